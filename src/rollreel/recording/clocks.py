"""How much simulated time a step of the base environment takes."""

from typing import Any

from rollreel.episodes.values import as_number
from rollreel.errors import InputError
from rollreel.recording.tape import Env
from rollreel.video import frame_rate

_ATARI_FPS = 60


def step_seconds(env: Env) -> float:
    base: Any = env.unwrapped
    if "ale" in vars(base) and isinstance(base._frameskip, int):
        return base._frameskip / _ATARI_FPS
    for name in "dt", "tau":
        if (seconds := as_number(getattr(base, name, None))) and seconds > 0:
            return seconds
    if (fps := as_number(base.metadata.get("render_fps"))) and fps > 0:
        return 1 / fps
    raise InputError(
        "max_seconds needs the duration of a step, and the environment has neither `dt` nor "
        "`render_fps` in its metadata. Add one, or use max_steps."
    )


def natural_fps(env: Env) -> float:
    # Shimmy's render_fps is the step in milliseconds.
    if type(env.unwrapped).__name__.startswith("DmControlCompatibility"):
        return frame_rate(1 / step_seconds(env))
    return frame_rate(env.metadata.get("render_fps"))
