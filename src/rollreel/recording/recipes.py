"""Describing an environment: how to build it again, its speed, and the names of its numbers."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rollreel import limits
from rollreel.core.episode import to_stored
from rollreel.core.redaction import NO_REPLAY, holds_secret
from rollreel.core.trace import fit_fields
from rollreel.core.values import as_json, as_number
from rollreel.errors import InputError
from rollreel.recording.filming import VideoOptions
from rollreel.recording.replay_log import Env
from rollreel.video.writer import frame_rate

Recipe = dict[str, Any]

_PICTURE_ARGUMENTS = ("render_", "camera_", "default_camera_", "max_geom", "visual_options")
_LIBRARIES = ("gymnasium", "ale_py", "shimmy")

_ATARI_FPS = 60

_LANDER = "x, y, x speed, y speed, angle, spin, left leg, right leg"
_ACROBOT = "cos 1, sin 1, cos 2, sin 2, spin 1, spin 2"
# By class, so that an id registered with other arguments has them too: discrete actions,
# continuous actions, observations.
_NAMES = {
    "CartPoleEnv": ("left, right", "", "position, speed, angle, spin"),
    "LunarLander": ("idle, left, main, right", "main, side", _LANDER),
    "MountainCarEnv": ("left, coast, right", "", "position, speed"),
    "Continuous_MountainCarEnv": ("", "force", "position, speed"),
    "AcrobotEnv": ("torque -1, torque 0, torque +1", "", _ACROBOT),
    "PendulumEnv": ("", "torque", "cos, sin, spin"),
}


class NoRecipe(Exception):
    """The message says why the environment cannot be built again."""


def env_params(args: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that change what happens, and not just how it is drawn."""
    kept = {
        name: value
        for name, value in args.items()
        if not name.startswith(_PICTURE_ARGUMENTS) and name not in ("width", "height")
    }
    return fit_fields(kept, limits.MAX_PARAMS_BYTES)


def given_params(spec: EnvSpec | None) -> dict[str, Any]:
    """Those that the user gave, on top of the registered ones."""
    registered = gym.registry.get(spec.id) if spec else None
    defaults = env_params(registered.kwargs) if registered else {}
    params = env_params(getattr(spec, "kwargs", {}))
    return {k: v for k, v in params.items() if k not in defaults or defaults[k] != v}


def describe_replay(spec: EnvSpec | None, video_options: VideoOptions) -> dict[str, Any]:
    """The fields of an episode that say how to replay it, or why that cannot be done."""
    try:
        return {"recipe": _write_recipe(spec, video_options)}
    except NoRecipe as cause:
        return no_replay(str(cause))


def describe_recipe(
    env_recipe: dict[str, Any],
    spec: EnvSpec | None,
    video_options: VideoOptions,
    names_user_code: bool,
) -> dict[str, Any]:
    """The same for an environment that is built from names; see rollout/environments.py."""
    try:
        _check_deterministic(spec)
        recipe = {
            "env": env_recipe["factory"] or env_recipe["env"],
            "blueprint": _as_plain(env_recipe),
        }
    except NoRecipe as cause:
        return no_replay(str(cause))
    return {"recipe": _finish(recipe, video_options, not names_user_code and _is_portable(spec))}


def no_replay(cause: str) -> dict[str, Any]:
    return {"no_video_cause": f"It cannot be replayed: {cause}."}


def step_seconds(env: Env) -> float:
    """How much simulated time a step of the base environment takes."""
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


def known_labels(env: Env) -> dict[str, list[str]]:
    """Labels for a trace, leaving out those of a space that a wrapper has changed."""
    base: Any = env.unwrapped
    labels = {}
    if "ale" in vars(base) and isinstance(base.action_space, gym.spaces.Discrete):
        labels["action"] = list(base.get_action_meanings())
    elif type(base).__module__.startswith("gymnasium.") and type(base).__name__ in _NAMES:
        discrete, continuous, observation = _NAMES[type(base).__name__]
        action = discrete if isinstance(base.action_space, gym.spaces.Discrete) else continuous
        labels = {"action": action.split(", "), "observation": observation.split(", ")}
    return {
        kind: names
        for kind, names in labels.items()
        if count_names(getattr(env, f"{kind}_space")) == len(names)
    }


def count_names(space: gym.Space[Any]) -> int | None:
    """One for each choice or each number, where that is plain."""
    if isinstance(space, gym.spaces.Discrete):
        return int(space.n)
    return gym.spaces.flatdim(space) if isinstance(space, gym.spaces.Box) else None


def _write_recipe(spec: EnvSpec | None, video_options: VideoOptions) -> Recipe:
    """How to build what `gym.make` built. It names the class, as an id needs its registration."""
    if spec is None:
        raise NoRecipe("the environment was not made by gym.make")
    _check_deterministic(spec)
    args = _as_plain({name: value for name, value in spec.kwargs.items() if name != "render_mode"})
    built: Recipe
    if spec.namespace == "dm_control":  # Shimmy registers functions that have no name.
        built = {"blueprint": {"env": spec.id, "args": args}}
    else:
        entry_point = _name_entry_point(spec.entry_point)
        path = _import_root(entry_point.partition(":")[0])
        built = {"entry_point": entry_point, "args": args, "path": path}
        # For a server, which builds an upload's environment by its id, from a list of its own.
        registered = as_json(getattr(gym.registry.get(spec.id), "kwargs", {}))
        built["given"] = {k: v for k, v in args.items() if registered.get(k, ...) != v}
    return _finish({"env": spec.id} | built, video_options, _is_portable(spec))


def _finish(recipe: Recipe, video_options: VideoOptions, is_portable: bool) -> Recipe:
    site = {"python": sys.executable, "folder": str(Path.cwd())}
    return recipe | site | {"lens": to_stored(video_options), "portable": is_portable}


def _is_portable(spec: EnvSpec | None) -> bool:
    """Whether it needs none of the user's code, and no file of theirs such as a MuJoCo model."""
    if spec is None or any(name.endswith(("_file", "_path")) for name in spec.kwargs):
        return False
    creator = getattr(spec.entry_point, "func", spec.entry_point)
    module = creator if isinstance(creator, str) else getattr(creator, "__module__", "")
    return module.replace(":", ".").partition(".")[0] in _LIBRARIES


def _check_deterministic(spec: EnvSpec | None) -> None:
    if spec and spec.nondeterministic:
        raise NoRecipe("the environment is registered as nondeterministic")


def _as_plain(values: dict[str, Any]) -> Any:
    try:
        text = json.dumps(values, allow_nan=False)
    except (TypeError, ValueError):
        raise NoRecipe("the environment's arguments are not plain JSON values") from None
    if len(text) > limits.MAX_RECIPE_BYTES:
        raise NoRecipe(f"the environment's arguments take over {limits.MAX_RECIPE_BYTES >> 10} KiB")
    if holds_secret(plain := json.loads(text)):
        raise NoRecipe(NO_REPLAY)
    return plain


def _name_entry_point(entry_point: object) -> str:
    if not isinstance(entry_point, str):
        module, name = (getattr(entry_point, part, "<") for part in ("__module__", "__qualname__"))
        entry_point = f"{module}:{name}"
    if "<" in entry_point or entry_point.startswith(("__main__:", "__mp_main__:")):
        raise NoRecipe("the environment's class is not in a module that can be imported")
    return entry_point


def _import_root(module: str) -> str | None:
    """The folder on this process's path that holds the module, such as the script's own."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None:
        return None
    depth = module.count(".") + (Path(file).stem == "__init__")
    return str(Path(file).absolute().parents[depth])
