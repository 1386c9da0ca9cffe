"""What a run was made with."""

import contextlib
import dataclasses
import platform
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rollreel import limits
from rollreel.episodes.fitting import fit_fields
from rollreel.errors import InputError

_PACKAGES = (
    "rollreel gymnasium gym numpy torch jax tensorflow stable_baselines3 sb3_contrib pettingzoo "
    "mujoco ale_py Box2D dm_control mani_skill"
)


def as_config(config: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(config) and not isinstance(config, type):
        config = {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}
    elif hasattr(config, "model_dump"):
        config = config.model_dump()
    elif not isinstance(config, Mapping) and hasattr(config, "__dict__"):
        config = vars(config)
    if not isinstance(config, Mapping | None):
        raise InputError(f"config must be a mapping, a dataclass or a namespace; got {config!r}.")
    return fit_fields(config or {}, limits.MAX_CONFIG_BYTES)


def find_provenance() -> dict[str, Any]:
    """The versions of the packages in use, and the commit of the script's repository."""
    loaded = {name: sys.modules.get(name) for name in _PACKAGES.split()}
    versions = {name: getattr(module, "__version__", None) for name, module in loaded.items()}
    packages = {name: str(version) for name, version in versions.items() if version}
    return {"python": platform.python_version(), "packages": packages} | _git()


def _git() -> dict[str, Any]:
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    for folder in [Path(script).parent, Path()] if script else [Path()]:
        command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"]
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            done = subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=3)
            lines = done.stdout.decode(errors="replace").splitlines()
            changed = any(not line.startswith("#") for line in lines)
            return {"git_commit": lines[0].split()[-1], "git_changed": changed}
    return {}
