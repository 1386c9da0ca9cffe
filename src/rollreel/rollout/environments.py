"""Building an environment from a recipe, and setting it up to be played, capped and filmed."""

import contextlib
import copy
import importlib.util
import inspect
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rollreel import limits
from rollreel.core.rules import Rule
from rollreel.core.values import as_json, clean_text
from rollreel.errors import InputError, RollreelError, describe, nearest, suggest
from rollreel.recording.filming import FILMABLE_MODES, VideoOptions
from rollreel.recording.keeping import Keeping
from rollreel.recording.log_wrapper import Env, LogWrapper, insert_log_wrapper, layers_of
from rollreel.recording.recipes import (
    EnvRecipe,
    count_names,
    describe_replay,
    given_params,
    known_labels,
    natural_fps,
    step_seconds,
)
from rollreel.rollout.graphics import GL_CURE, close_own_context
from rollreel.rollout.policies import Noise, borrowed_env
from rollreel.rollout.usercode import UserCodeError, blame_user, load_module, load_object
from rollreel.video.ffmpeg import find_ffmpeg
from rollreel.video.writer import frame_rate

_OBSERVERS = ("_get_obs", "_get_ob", "get_obs", "_get_observation", "get_observation")

_EXTRAS = ("box2d", "mujoco")
# Importing these packages registers the ids of a namespace.
_NAMESPACES = {
    "ALE": (["ale_py"], "Install rollreel with its 'atari' extra."),
    "dm_control": (["dm_control", "shimmy"], "Install shimmy[dm-control]."),
}
# Not none at all, as some wrappers insist on a TimeLimit under them.
_LIFTED_LIMIT = 2**31 - 1

PROCESS_INDEX = "ROLLREEL_PROCESS_INDEX"

Maker = Callable[[bool], contextlib.AbstractContextManager[Env]]
"""Makes an environment, for filming or not, and closes it afterwards."""


def build_env(recipe: EnvRecipe, *, for_filming: bool) -> Env:
    sys.path += [folder for folder in dict.fromkeys(recipe.folders) if folder not in sys.path]
    env = _make_base(recipe, for_filming)
    try:
        if recipe.initial_state is not None:
            env = _start_from(env, recipe.initial_state)
        for wrapper in recipe.wrappers:
            for name, args in wrapper.items():
                env = _wrap(env, name, args)
    except BaseException:
        close_quietly(env)
        raise
    return env


def _make_base(recipe: EnvRecipe, for_filming: bool) -> Env:
    name, args = recipe.env or "", recipe.args
    if recipe.factory:
        return call_factory(load_object(recipe.factory, "factory"), args, for_filming=for_filming)
    if recipe.entry_point:
        spec = EnvSpec(name, load_object(recipe.entry_point, "environment"))
        # JSON turned tuples into lists, and Atari minds.
        registered = getattr(gym.registry.get(name), "kwargs", {})
        args = args | {k: v for k, v in registered.items() if as_json(v) == args.get(k, ...)}
    else:
        spec = find_env(name)
    if recipe.time_limit:
        spec = replace(spec, max_episode_steps=recipe.time_limit)
    return make_env(spec, args, is_capped=recipe.is_capped, for_filming=for_filming)


def find_env(name: str) -> EnvSpec:
    """`Id` or `module:Id`. An id without a version is the latest one."""
    module, _, env_id = name.rpartition(":")
    if module:
        load_module(module, "environment")
    if env_id not in gym.registry:
        _register_namespace(env_id)
    if env_id in gym.registry:
        return gym.registry[env_id]
    if versions := [
        spec for spec in gym.registry.values() if spec.id.rpartition("-v")[0] == env_id
    ]:
        return max(versions, key=lambda spec: spec.version or 0)
    hint = f"Did you mean {near!r}? " if (near := nearest(env_id, gym.registry)) else ""
    raise InputError(
        f"Unknown environment {env_id!r}. {hint}"
        "If a package or file of yours registers it, write MODULE:ID."
    )


def make_env(spec: EnvSpec, args: dict[str, Any], *, is_capped: bool, for_filming: bool) -> Env:
    try:
        mode = {"render_mode": _render_mode(spec)} if for_filming else {}
        with warnings.catch_warnings():
            # Gymnasium repeats its advice on old versions for every new environment.
            warnings.filterwarnings("ignore", message=".*is out of date")
            limit = _LIFTED_LIMIT if is_capped else None
            return gym.make(spec, limit, disable_env_checker=True, **mode | args)
    except RollreelError:
        raise
    except gym.error.DependencyNotInstalled as error:
        extra = next((extra for extra in _EXTRAS if extra in str(spec.entry_point)), None)
        cure = f"Install rollreel with its {extra!r} extra." if extra else str(error)
        raise InputError(f"{spec.id} needs a package that is missing. {cure}") from None
    except Exception as error:
        if isinstance(error, TypeError) and "unexpected keyword argument" in str(error):
            cause = str(error).partition(" was raised from")[0]
            raise InputError(f"{spec.id} refuses its arguments: {cause}.") from None
        raise UserCodeError(f"Making {spec.id}", error) from None


@contextlib.contextmanager
def closing(env: Env) -> Iterator[Env]:
    try:
        yield env
    finally:
        close_quietly(env)


def close_quietly(env: Env) -> None:
    # The episode is whole by now, and a failing close must not cost it.
    with contextlib.suppress(Exception):
        close_own_context(env)  # or collecting it later would delete the next one's buffers
    with contextlib.suppress(Exception):
        env.close()


def _register_namespace(env_id: str) -> None:
    # Atari's older ids, such as PongNoFrameskip-v4, have no namespace.
    may_be_atari = "/" not in env_id and importlib.util.find_spec("ale_py")
    namespace = "ALE" if may_be_atari else env_id.partition("/")[0]
    packages, cure = _NAMESPACES.get(namespace, ([], ""))
    for package in packages:
        if importlib.util.find_spec(package) is None:
            raise InputError(f"{env_id} needs the package {package}, which is missing. {cure}")
        load_module(package, "environment")


def _render_mode(spec: EnvSpec) -> str:
    creator: Any = spec.entry_point
    creator = load_env_creator(creator) if isinstance(creator, str) else creator
    metadata = getattr(creator, "metadata", None)
    modes = metadata.get("render_modes") if isinstance(metadata, dict) else None
    for mode in "rgb_array", "ansi":
        if modes is None or mode in modes:
            return mode
    raise InputError(
        f"{spec.id} cannot be filmed: its render modes are {modes}, and neither rgb_array nor "
        "ansi is among them. Add one, or record with --film none."
    )


def call_factory(factory: Callable[..., Any], args: dict[str, Any], *, for_filming: bool) -> Env:
    """It is given `render_mode` and `index` if it has parameters of those names."""
    with blame_user("The factory"):
        parameters = inspect.signature(factory).parameters
        offered = {
            "render_mode": "rgb_array" if for_filming else None,
            "index": int(os.environ.get(PROCESS_INDEX) or 0),
        }
        env = factory(**{k: value for k, value in offered.items() if k in parameters} | args)
    return _check_env(env, "The factory")


def _wrap(env: Env, name: str, args: dict[str, Any]) -> Env:
    exported = getattr(gym.wrappers, "__all__", vars(gym.wrappers))  # 0.29 has no such list
    if ":" in name:
        wrapper = load_object(name, "wrapper")
    elif name in (known := [each for each in exported if each[0].isupper()]):
        wrapper, args = None, {key: _as_gymnasium_wants(key, value) for key, value in args.items()}
    else:
        raise InputError(
            f"Unknown wrapper {name!r}. {suggest(name, known)} Write your own as MODULE:NAME."
        )
    with blame_user(f"The wrapper {name}"):
        wrapped = (wrapper or getattr(gym.wrappers, name))(env, **args)
    return _check_env(wrapped, f"The wrapper {name}")


def _as_gymnasium_wants(name: str, value: Any) -> Any:
    """A spec has only lists, and Gymnasium's wrappers insist on arrays and tuples."""
    if not isinstance(value, list):
        return value
    return np.array(value, np.float32) if name.startswith(("min_", "max_")) else tuple(value)


def _check_env(env: object, source: str) -> Env:
    if not isinstance(env, gym.Env):
        raise InputError(f"{source} returned a {type(env).__name__}, not a Gymnasium environment.")
    return env


def _start_from(env: Env, state: Any) -> Env:
    """The state is set under every wrapper, so that they all see its observation first."""
    *wrappers, base = layers_of(env)
    if not wrappers:
        return InitialState(base, state)
    wrappers[-1].env = InitialState(base, state)  # type: ignore[attr-defined]
    return env


class InitialState(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, state: Any) -> None:
        super().__init__(env)
        self._state = state

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        try:
            return _set_state(self.unwrapped, copy.deepcopy(self._state), observation), info
        except Exception as error:
            name = type(self.unwrapped).__name__
            raise InputError(f"Cannot set the initial state of {name}. {describe(error)}") from None


def _set_state(env: Any, state: Any, stale: Any) -> Any:
    """Returns the new observation."""
    if hasattr(env, "set_state"):
        observation = _call_set_state(env, state)
        if observation is not None:
            return observation
    elif name := next((name for name in ("state", "s") if _holds_numbers(env, name)), None):
        old = np.asarray(getattr(env, name))
        new = _numbers(state, old.size, "state").reshape(old.shape)
        new = new if old.dtype.kind == "f" else new.astype(old.dtype)
        setattr(env, name, new if new.ndim else new.item())
        if np.shape(stale) == old.shape and np.allclose(stale, old):  # it observes its state
            return new.astype(np.asarray(stale).dtype) if new.ndim else new.item()
    else:
        raise InputError(
            "It has neither a `state` nor a `set_state` method. Add one, or give the seed instead."
        )
    for name in _OBSERVERS:
        if hasattr(env, name):
            return getattr(env, name)()
    raise InputError("Its observation is unknown. Give it a `set_state` that returns it.")


def _call_set_state(env: Any, state: Any) -> Any:
    parameters = list(inspect.signature(env.set_state).parameters)
    if parameters == ["qpos", "qvel"] and hasattr(env, "model"):
        return env.set_state(*_split_mujoco(state, env.model.nq, env.model.nv))
    if isinstance(state, Mapping) and state.keys() <= set(parameters):
        return env.set_state(**state)
    return env.set_state(state)


def _split_mujoco(state: Any, nq: int, nv: int) -> list[np.ndarray]:
    if isinstance(state, Mapping):
        qvel = state.get("qvel", np.zeros(nv))
        return [_numbers(state.get("qpos", []), nq, "qpos"), _numbers(qvel, nv, "qvel")]
    return np.split(_numbers(np.hstack(state), nq + nv, "qpos and qvel"), [nq])


def _holds_numbers(env: Any, name: str) -> bool:
    return isinstance(getattr(env, name, None), np.ndarray | np.number | tuple | list | int | float)


def _numbers(values: Any, count: int, name: str) -> np.ndarray:
    numbers = np.array(values, np.float64).ravel()
    if numbers.size != count or not np.isfinite(numbers).all():
        raise InputError(f"Give {count} finite numbers for its {name}; got {str(values)[:80]}.")
    return numbers


@dataclass(frozen=True)
class BuiltEnv:
    """An EnvSetup, built for one episode."""

    env: Env
    base: LogWrapper
    logged: LogWrapper
    """Around whatever the recipe builds."""
    video_options: VideoOptions
    facts: dict[str, Any]
    labels: dict[str, Any]
    max_steps: int | None
    is_cap_ours: bool
    max_base_steps: float

    @property
    def is_out_of_time(self) -> bool:
        return (
            self.base.replay_log is not None
            and len(self.base.replay_log.rewards) >= self.max_base_steps
        )


@dataclass(frozen=True)
class EnvSetup:
    make: Maker
    rule: Rule | None = None
    max_steps: int | None = None
    fps: float | None = None
    stride: int = 1
    size: int | None = None
    keeping: Keeping = field(default_factory=Keeping)
    labels: dict[str, Any] = field(default_factory=dict)
    max_seconds: float | None = None
    action_repeat: int = 1
    action_noise: float = 0
    recipe: EnvRecipe | None = None
    """What `make` builds, where that has a name."""

    @contextlib.contextmanager
    def build(self, *, for_filming: bool) -> Iterator[BuiltEnv]:
        """Anew for each episode, because some environments keep state across resets."""
        with self.make(for_filming) as env:
            if for_filming:
                check_render_mode(env)
            env, base = insert_log_wrapper(env)
            logged, spec = base, env.unwrapped.spec
            fps = frame_rate(self.fps, natural_fps(env) / self.action_repeat)
            video_options = VideoOptions(fps, self.stride, self.size)
            replay = describe_replay(spec, video_options)
            if self.recipe and not (self.recipe.is_plain and replay["recipe"]):
                env = logged = LogWrapper(env)
                replay = describe_replay(spec, video_options, self.recipe)
            name = clean_text(spec.id if spec else type(env.unwrapped).__name__)
            is_cap_ours = not (self.max_steps or self.max_seconds or _has_time_limit(env))
            yield BuiltEnv(
                env,
                base,
                logged,
                video_options,
                facts={"env": name, "params": given_params(spec), **replay},
                labels=known_labels(env) | self.labels,
                max_steps=limits.DEFAULT_MAX_STEPS if is_cap_ours else self.max_steps,
                is_cap_ours=is_cap_ours,
                max_base_steps=self._count_base_steps(env),
            )

    def check(self, *, film: bool, reset: bool = True) -> None:
        """Raise now what would otherwise fail every episode."""
        if film:
            find_ffmpeg()
        with blame_user("Making the environment"), self.build(for_filming=film) as built:
            self._check_spaces(built.env, built.base.env)
            if not reset:
                return
            try:
                built.env.reset(seed=0)
            except RollreelError:
                raise
            except Exception:
                return  # It may be this seed alone; the episodes will tell.
            try:
                if film:
                    built.env.render()
            except Exception as error:
                cure = f"{GL_CURE} Or film" if "mujoco" in sys.modules else "Mend it, or film"
                raise InputError(f"{UserCodeError('Rendering', error)}\n\n{cure} none.") from None

    def _count_base_steps(self, env: Env) -> float:
        if self.max_seconds is None:
            return math.inf
        return round(self.max_seconds / step_seconds(env), 6)

    def _check_spaces(self, env: Env, base: Env) -> None:
        if self.action_noise:
            Noise(env.action_space, self.action_noise, seed=0)
        if names := self.labels.get("action"):
            _check_names("action_names", names, env.action_space)
        names = self.labels.get("observation")
        fits_own = names and count_names(base.observation_space) == len(names)
        if names and env.observation_space.shape and not fits_own:
            _check_names("observation_names", names, env.observation_space)


def check_render_mode(env: Env) -> None:
    if env.render_mode not in FILMABLE_MODES:
        raise InputError(
            f"The environment's render_mode is {env.render_mode!r}, so it cannot be filmed. Make "
            "it with render_mode='rgb_array', or film none."
        )


def maker_of(env: object, args: dict[str, Any], *, is_capped: bool) -> Maker:
    """From an id, a function that makes one, or an environment, which stays the caller's."""
    if isinstance(env, gym.Env):
        return lambda _: borrowed_env(env)
    if isinstance(env, str):
        spec = find_env(env)
        return lambda film: _owned(make_env(spec, args, is_capped=is_capped, for_filming=film))
    if callable(env):
        return lambda film: _owned(call_factory(env, args, for_filming=film))
    raise InputError(
        f"A {type(env).__name__} is no environment. Give a Gymnasium id, a function that makes "
        "one environment, or the environment itself."
    )


@contextlib.contextmanager
def _owned(env: Env) -> Iterator[Env]:
    # A new environment may still share a space or statistics with the trainer's.
    with closing(env), borrowed_env(env):
        yield env


def _has_time_limit(env: Env) -> bool:
    is_atari = "ale" in vars(env.unwrapped)
    return is_atari or any(isinstance(each, gym.wrappers.TimeLimit) for each in layers_of(env))


def _check_names(key: str, names: list[str], space: gym.Space[Any]) -> None:
    if (count := count_names(space)) not in (None, len(names)):
        raise InputError(f"{key} has {len(names)} names, and the environment needs {count}.")
