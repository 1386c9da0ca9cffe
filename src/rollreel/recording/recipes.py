"""Describing an environment, so that episodes can be told apart and replayed."""

from collections.abc import Mapping
from typing import Any

from rollreel.episodes.values import as_json

_PICTURE_ARGUMENTS = ("render_", "camera_", "default_camera_", "max_geom", "visual_options")


def env_params(args: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that change what happens, and not just how it is drawn."""
    return {
        name: as_json(value)
        for name, value in args.items()
        if not name.startswith(_PICTURE_ARGUMENTS) and name not in ("width", "height")
    }
