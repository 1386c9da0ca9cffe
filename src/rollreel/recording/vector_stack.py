"""What lies under a batched environment's wrappers, and what can be known of its ways."""

import re
from typing import Any, Literal, get_args

import gymnasium as gym
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from rollreel.core.episode import no_replay
from rollreel.core.values import as_number, clean_text
from rollreel.errors import InputError
from rollreel.recording.batches import is_batch
from rollreel.recording.filming import FILMABLE_MODES
from rollreel.recording.log_wrapper import Forwarding, LogWrapper, insert_log_wrapper, layers_of
from rollreel.recording.recipes import given_params, known_batch_labels, label_first_action
from rollreel.recording.replay_log import own_time_limit

Mode = Literal["NextStep", "SameStep", "Disabled"]

_IS_BEFORE_1_0 = not hasattr(gym.vector, "VectorWrapper")
VectorWrapper: Any = getattr(gym.vector, "VectorEnvWrapper" if _IS_BEFORE_1_0 else "VectorWrapper")

# Wrappers with a `step` of their own that pass rewards and endings on as they are.
_PASSIVE = (
    "DelayObservation FrameStack FrameStackObservation HumanRendering LogWrapper Monitor "
    "NormalizeObservation OrderEnforcing PassiveEnvChecker RecordEpisodeStatistics RecordEpisodes "
    "RecordVideo RenderCollection TimeAwareObservation TimeLimit"
)
# These add rewards up over several steps, so the return holds but the environment's facts do not.
_REPEATING = "AtariPreprocessing MaxAndSkipEnv MaxAndSkipObservation"
_STEP_COUNTERS = ("elapsed_steps", "episode_length_buf")  # ManiSkill's, and Isaac Lab's
_MANISKILL_PICTURES = ("sensors", "all")


class VectorStack:
    """`base` is the vector itself, or a simulator with its wrappers for one environment."""

    def __init__(self, envs: Any, autoreset_mode: Any) -> None:
        if hasattr(type(envs), "env_method") or not count_envs(envs):  # The first is SB3's.
            raise InputError(
                f"A {type(envs).__name__} does not follow Gymnasium's vector API. "
                "Wrap each environment with RecordEpisodes instead."
            )
        self.top = self.base = envs
        self._above: Any = None
        while name := _name_inner(self.base):
            self._above, self.base = self.base, getattr(self.base, name)
        self.unwrapped = getattr(self.base, "unwrapped", self.base)
        self.count = count_envs(self.base)
        self.has_sub_envs = hasattr(self.base, "env_fns")
        self.is_reset_from_above = _is_maniskill_vector(self._above)
        self.mode = "Disabled" if self.is_reset_from_above else self._read_mode(autoreset_mode)
        # Isaac Lab's count would not tell, as some of its tasks start it at random.
        self.counts_from_zero = hasattr(self.unwrapped, _STEP_COUNTERS[0])
        self.repeats_actions = _check_unreachable_wrappers(self.base)
        spec = self.base.get_attr("spec")[0] if self.has_sub_envs else None
        spec = spec or getattr(self.unwrapped, "spec", None) or getattr(self.base, "spec", None)
        name = spec.id if spec else type(self.unwrapped).__name__
        actions = getattr(envs, "single_action_space", None)
        self.labels = known_batch_labels(spec) | label_first_action(actions)
        self.wraps_observations = _hides_observations(self.base)
        self.time_limit = own_time_limit(name)
        # Isaac Lab's `cfg` is pages of text, which every episode would repeat.
        params = {key: value for key, value in given_params(spec).items() if key != "cfg"}
        self.facts = {"env": clean_text(name), "params": params}
        self.facts |= no_replay("it ran in a batched environment")
        metadata = [getattr(each, "metadata", {}) for each in (envs, self.base)]
        self.fps = metadata[0].get("render_fps") or metadata[1].get("render_fps")
        modes = self._read_render_modes()
        self.can_render = [mode in FILMABLE_MODES for mode in modes]
        self.render_mode = next((mode for mode in modes if mode in FILMABLE_MODES), modes[0])

    def insert(self, wrapper: Any) -> Any:
        """Put it around the base, and return the top of the stack."""
        if self._above is None:
            return wrapper
        setattr(self._above, _name_inner(self._above) or "", wrapper)
        return self.top

    def insert_log_wrappers(self) -> list[LogWrapper]:
        """One for each sub-environment, where those are in this process."""
        log_wrappers = []
        for index, env in enumerate(self.base.envs if isinstance(self.base, SyncVectorEnv) else []):
            self.base.envs[index], log_wrapper = insert_log_wrapper(env)
            log_wrappers.append(log_wrapper)
        return log_wrappers

    def step_counter(self) -> Any:
        """A simulator's own count of each episode's steps, which a reset clears; or None."""
        counters = (getattr(self.unwrapped, name, None) for name in _STEP_COUNTERS)
        return next((each for each in counters if is_batch(each, self.count)), None)

    def _read_mode(self, given: Any) -> str:
        base, own = self.base, None
        if isinstance(base, SyncVectorEnv | AsyncVectorEnv):
            # In Gymnasium 1.1, vectors of one class of environment overwrite each other's metadata.
            own = getattr(base, "autoreset_mode", "SameStep" if _IS_BEFORE_1_0 else "NextStep")
        mode = own or given or getattr(self.top, "metadata", {}).get("autoreset_mode")
        # Isaac Lab's convention, and Gymnasium 0.29's. EnvPool's are gym.Envs too, and differ.
        if mode is None and isinstance(base, gym.Env) and not hasattr(base, "async_reset"):
            return "SameStep"
        if mode is None and type(base).__module__.startswith("gymnasium."):
            return "NextStep"  # Those of 1.0 do not say so.
        if mode is None:
            raise InputError(
                f"{type(base).__name__} does not say when it resets a finished environment. Pass "
                "autoreset_mode='SameStep' to RecordVectorEpisodes if the step that ends an "
                "episode already shows the next one, as SuperSuit's does, or 'NextStep' if the "
                "following step does, as EnvPool's."
            )
        if (name := getattr(mode, "value", mode)) not in get_args(Mode):
            names = ", ".join(map(repr, get_args(Mode)))
            raise InputError(f"autoreset_mode is {mode!r}. Choose from: {names}.")
        return str(name)

    def _read_render_modes(self) -> list[Any]:
        if self.has_sub_envs:  # CleanRL gives only the first one a mode
            return list(self.base.get_attr("render_mode"))
        modes = (
            getattr(each, "render_mode", None) for each in (self.top, self.base, self.unwrapped)
        )
        mode = next(filter(None, modes), None)
        return ["rgb_array" if mode in _MANISKILL_PICTURES else mode] * self.count


def count_envs(envs: Any) -> int:
    """Gymnasium's wrappers for one environment do not pass `num_envs` on."""
    if name := _name_inner(envs):
        return count_envs(getattr(envs, name))
    base = envs.unwrapped if isinstance(envs, gym.Wrapper) else envs
    return int(as_number(getattr(base, "num_envs", 0)) or 0)


def is_vector(envs: Any) -> bool:
    """Before Gymnasium 1.0, wrappers for one environment went around vectors too."""
    return not isinstance(envs, gym.Env) or isinstance(layers_of(envs)[-1], VectorEnv)


def is_batched(env: Any) -> bool:
    """A simulator with one environment gives batches of one, unless a wrapper unpacks them."""
    if (count := count_envs(env)) != 1 or is_vector(env):
        return bool(count)
    base = env.unwrapped
    if (single := getattr(base, "single_observation_space", None)) is not None:
        return all(
            getattr(each, "observation_space", None) is not single for each in layers_of(env)
        )
    shape = getattr(getattr(base, "action_space", None), "shape", None) or ()
    return bool(getattr(base, "is_vector_env", False)) or (len(shape) > 1 and shape[:1] == (1,))


def _is_maniskill_vector(envs: Any) -> bool:
    """It resets a simulator that never does so itself. Under it, last frames can still be drawn."""
    return {"ignore_terminations", "_env"} <= getattr(envs, "__dict__", {}).keys()


def _name_inner(envs: Any) -> str | None:
    """The attribute in which a wrapper of the whole batch holds what it wraps."""
    if _is_maniskill_vector(envs):
        return "_env"
    is_wrapper = isinstance(envs, VectorWrapper) or (
        isinstance(envs, gym.Wrapper) and is_vector(envs)
    )
    is_ours = isinstance(envs, Forwarding) and not isinstance(envs, LogWrapper)
    return "env" if is_wrapper or is_ours else None


def _check_unreachable_wrappers(base: Any) -> bool:
    """Raises if any might change the return. Returns whether one repeats actions."""
    if isinstance(base, AsyncVectorEnv):
        found = {name for text in base.call("__str__") for name in _name_wrappers(text)}
        names = found - {*_PASSIVE.split(), *_list_stepless(gym.Wrapper)}
        # Their functions would have to be pickled to read the spec, which ends the worker.
        names |= {name for name in found if name.startswith("Transform")}
        cure = "Wrap each sub-environment with RecordEpisodes instead."
    else:
        wrappers = layers_of(base)[:-1]
        names = {type(each).__name__ for each in wrappers if isinstance(each, gym.RewardWrapper)}
        names |= {name for each in wrappers if "Reward" in (name := type(each).__name__)}
        cure = "Apply RecordEpisodes first, and that wrapper around it."
    if unknown := sorted(names - set(_REPEATING.split())):
        raise InputError(
            f"{', '.join(unknown)} may hide the environment's own rewards, endings or arguments, "
            f"which cannot be reached from here. {cure}"
        )
    return bool(names)


def _hides_observations(base: Any) -> bool:
    """Whether a wrapper that is out of reach changes them."""
    if isinstance(base, AsyncVectorEnv):
        names = {name for text in base.call("__str__") for name in _name_wrappers(text)}
    else:
        names = {type(each).__name__ for each in layers_of(base)[:-1]}
    is_changing = re.compile("Observation|FrameStack|AtariPreprocessing|MaxAndSkip").search
    return any(map(is_changing, names)) or bool(names & _list_kinds(gym.ObservationWrapper))


def _list_kinds(kind: type) -> set[str]:
    return {kind.__name__}.union(*map(_list_kinds, kind.__subclasses__()))


def _name_wrappers(text: str) -> list[str]:
    """From `<Wrapper<Wrapper<Env<Id>>>>`, or `<Wrapper<Env instance>>` for one without an id."""
    names = re.findall(r"<(\w+)(?=<|,)", text)
    return names if " instance>" in text else names[:-1]


def _list_stepless(kind: type) -> set[str]:
    """The names of the wrappers that change only observations, actions or resets."""
    plain = gym.Wrapper.step, gym.ObservationWrapper.step, gym.ActionWrapper.step
    own = {kind.__name__} if kind.step in plain else set()  # type: ignore[attr-defined]
    return own.union(*map(_list_stepless, kind.__subclasses__()))
