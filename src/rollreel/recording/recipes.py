"""Describing an environment: how to build it again, its speed, and the names of its numbers."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from typing_extensions import Self

from rollreel import limits
from rollreel.core.episode import StoredRecipe, from_stored, no_replay, stored_names, to_stored
from rollreel.core.redaction import NO_REPLAY, holds_secret
from rollreel.core.trace import fit_fields
from rollreel.core.values import as_json, as_number
from rollreel.errors import InputError
from rollreel.recording.filming import VideoOptions
from rollreel.recording.log_wrapper import Env
from rollreel.video.writer import frame_rate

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


@dataclass(frozen=True)
class EnvRecipe:
    """An environment in names and plain values, which any process can build again.

    It is stored in one of two shapes, which only this class knows: with its class as `entry_point`,
    or with its names under `blueprint`. rollout/environments.py builds it.
    """

    STORED: ClassVar = stored_names("env factory args wrappers initial_state is_capped")

    env: str | None = None
    factory: str | None = None
    args: dict[str, Any] = field(default_factory=dict)
    wrappers: list[dict[str, dict[str, Any]]] = field(default_factory=list)
    initial_state: Any = None
    is_capped: bool = False
    """The loop has a cap of its own, which replaces an id's time limit."""
    entry_point: str | None = None
    """The class of `env`, since another process may lack the id's registration."""
    folders: tuple[str, ...] = ()
    """Where the user's modules lay when it was recorded."""
    time_limit: int | None = None
    """In place of the id's. It is not stored, since a replay ends with its actions."""

    @classmethod
    def from_spec(cls, spec: EnvSpec | None) -> Self:
        """What `gym.make` built."""
        if spec is None:
            raise NoRecipe("the environment was not made by gym.make")
        args = _as_plain({k: v for k, v in spec.kwargs.items() if k != "render_mode"})
        if spec.namespace == "dm_control":  # Shimmy registers functions that have no name.
            return cls(spec.id, args=args)
        return cls(spec.id, args=args, entry_point=_name_entry_point(spec.entry_point))

    @classmethod
    def from_stored(cls, stored: StoredRecipe) -> Self:
        named = [] if stored.get("portable") else [stored["folder"], stored.get("path")]
        folders = tuple(filter(None, named))
        if "blueprint" in stored:
            return cls(**from_stored(cls, stored["blueprint"]), folders=folders)
        entry_point = stored["entry_point"]
        return cls(stored["env"], args=stored["args"], entry_point=entry_point, folders=folders)

    def to_stored(self, video_options: VideoOptions, *, is_portable: bool) -> StoredRecipe:
        stored: StoredRecipe = {"env": self.factory or self.env}
        named = {"entry_point": self.entry_point} if self.entry_point else {}
        if self.entry_point or self.folders:
            module = (self.entry_point or "").partition(":")[0]
            stored["path"] = _import_root(module) if module else self.folders[-1]
        if named and self.is_plain:
            stored |= named | {"args": self.args}
            # For a server, which builds an upload's environment by its id, from a list of its own.
            registered = as_json(getattr(gym.registry.get(self.env or ""), "kwargs", {}))
            stored["given"] = {k: v for k, v in self.args.items() if registered.get(k, ...) != v}
        else:
            stored["blueprint"] = _as_plain(to_stored(self) | named)
        runtime = {"python": sys.executable, "folder": str(Path.cwd())}
        return stored | runtime | {"lens": to_stored(video_options), "portable": is_portable}

    @property
    def is_plain(self) -> bool:
        """Whether it builds just what `gym.make` does."""
        return not (self.factory or self.wrappers) and self.initial_state is None

    @property
    def names_user_code(self) -> bool:
        names = [self.env or "", *(name for wrapper in self.wrappers for name in wrapper)]
        return bool(self.factory) or any(":" in name for name in names)


def describe_replay(
    spec: EnvSpec | None, video_options: VideoOptions, recipe: EnvRecipe | None = None
) -> dict[str, Any]:
    """The fields of an episode that say how to replay it, or why that cannot be done.

    `spec` is the base environment's. Without a recipe, a replay builds what `gym.make` did.
    """
    if spec and spec.nondeterministic:
        return no_replay("the environment is registered as nondeterministic")
    try:
        recipe = recipe or EnvRecipe.from_spec(spec)
        is_portable = not recipe.names_user_code and _is_portable(spec)
        return {"recipe": recipe.to_stored(video_options, is_portable=is_portable)}
    except NoRecipe as cause:
        return no_replay(str(cause))


def read_video_options(stored: StoredRecipe) -> VideoOptions:
    return VideoOptions(**from_stored(VideoOptions, stored["lens"]))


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


def known_labels(env: Env) -> dict[str, Any]:
    """Labels for a trace, leaving out those of actions that a wrapper has changed."""
    base: Any = env.unwrapped
    labels = {}
    if "ale" in vars(base) and isinstance(base.action_space, gym.spaces.Discrete):
        labels["action"] = list(base.get_action_meanings())
    elif type(base).__module__.startswith("gymnasium.") and type(base).__name__ in _NAMES:
        discrete, continuous, observation = _NAMES[type(base).__name__]
        action = discrete if isinstance(base.action_space, gym.spaces.Discrete) else continuous
        labels = {"action": action.split(", "), "observation": observation.split(", ")}
    if labels and count_names(env.action_space) != len(labels["action"]):
        del labels["action"]
    return labels | label_first_action(getattr(env, "action_space", None))


def label_first_action(space: object) -> dict[str, Any]:
    first = int(space.start) if isinstance(space, gym.spaces.Discrete) else 0
    return {"first_action": first} if first else {}


def known_batch_labels(spec: EnvSpec | None) -> dict[str, list[str]]:
    """Those of the observations, where the environments themselves may be out of reach."""
    module, _, name = str(getattr(spec, "entry_point", "")).partition(":")
    is_known = module.startswith("gymnasium.") and name in _NAMES
    return {"observation": _NAMES[name][2].split(", ")} if is_known else {}


def count_names(space: gym.Space[Any]) -> int | None:
    """One for each choice or each number, where that is plain."""
    if isinstance(space, gym.spaces.Discrete):
        return int(space.n)
    return gym.spaces.flatdim(space) if isinstance(space, gym.spaces.Box) else None


def _is_portable(spec: EnvSpec | None) -> bool:
    """Whether it needs none of the user's code, and no file of theirs such as a MuJoCo model."""
    if spec is None or any(name.endswith(("_file", "_path")) for name in spec.kwargs):
        return False
    creator = getattr(spec.entry_point, "func", spec.entry_point)
    module = creator if isinstance(creator, str) else getattr(creator, "__module__", "")
    return module.replace(":", ".").partition(".")[0] in _LIBRARIES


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
