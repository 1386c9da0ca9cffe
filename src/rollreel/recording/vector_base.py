"""What lies under a vector's wrappers: how it resets, and how to hear its own rewards and flags."""

import re
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

from rollreel.errors import InputError
from rollreel.recording.batches import to_numpy
from rollreel.recording.guard import Guard
from rollreel.recording.tap import Forwarding, Tap, layers_of, tap_base

# Wrappers with a `step` of their own that pass rewards and endings on as they are.
_PASSIVE = (
    "DelayObservation FrameStackObservation HumanRendering Monitor OrderEnforcing "
    "PassiveEnvChecker RecordEpisodeStatistics RecordEpisodes RecordVideo RenderCollection Tap "
    "TimeAwareObservation TimeLimit"
)
# These add rewards up over several steps, so the return holds but the environment's facts do not.
_REPEATING = "AtariPreprocessing MaxAndSkipEnv MaxAndSkipObservation"


class VectorTap(Forwarding, VectorWrapper):  # type: ignore[type-arg,unused-ignore]
    """Sits under the user's wrappers, and holds the latest step or reset until it is filed."""

    def __init__(
        self, envs: Any, guard: Guard, on_reset: Callable[..., None], on_step: Callable[..., None]
    ) -> None:
        # Simulators such as Isaac Lab are batched without being a VectorEnv.
        super().__init__(envs if isinstance(envs, VectorEnv) else VectorEnv())
        self.env = envs
        self._tap_guard, self._on_reset, self._on_step = guard, on_reset, on_step
        self._unfiled: list[Callable[..., None]] = []
        self._is_forwarding = True

    @property
    def num_envs(self) -> int:  # type: ignore[override,unused-ignore]
        return count_lanes(self.env) or 0

    def file(self, *above: Any) -> None:
        """`above` is how it looked to the agent. What the agent never saw is filed without."""
        with self._tap_guard:
            if self._unfiled:
                self._unfiled.pop()(*above)

    def reset(self, *arguments: Any, **given: Any) -> Any:
        self.file()
        options = dict(given.get("options") or {})  # Gymnasium removes the mask from them
        result = self.env.reset(*arguments, **given)
        seed = given.get("seed")
        self._unfiled.append(lambda seen=result: self._on_reset(seed, options, result, seen))
        return result

    def step(self, actions: Any) -> Any:
        self.file()
        result = self.env.step(actions)
        with self._tap_guard:
            # Copied, as wrappers change these in place.
            own = result[0], *(np.ravel(to_numpy(each)).tolist() for each in result[1:4]), result[4]
            self._unfiled.append(lambda given=actions, seen=result: self._on_step(given, own, seen))
        return result


def count_lanes(envs: Any) -> int | None:
    """Gymnasium's wrappers for one environment do not pass `num_envs` on."""
    return getattr(envs.unwrapped if isinstance(envs, gym.Wrapper) else envs, "num_envs", None)


def find_base(envs: Any) -> tuple[Any, Any]:
    """The vector itself, and the wrapper right above it, if any."""
    above = None
    while isinstance(envs, VectorWrapper):
        above, envs = envs, envs.env
    return envs, above


def read_mode(base: Any, envs: Any, given: AutoresetMode | str | None) -> AutoresetMode:
    # In Gymnasium 1.1, vectors of one class of environment overwrite each other's metadata.
    own = base.autoreset_mode if isinstance(base, SyncVectorEnv | AsyncVectorEnv) else None
    mode = own or given or getattr(envs, "metadata", {}).get("autoreset_mode")
    # Isaac Lab's and ManiSkill's convention. EnvPool's are gym.Envs too, and do not share it.
    if mode is None and isinstance(base, gym.Env) and not hasattr(base, "async_reset"):
        return AutoresetMode.SAME_STEP
    if mode is None:
        raise InputError(
            f"{type(base).__name__} does not say when it resets a finished environment. Pass "
            "autoreset_mode='SameStep' if the step that ends an episode already shows the next "
            "one, as SuperSuit's does, or 'NextStep' if the following step does, as EnvPool's."
        )
    try:
        return AutoresetMode(mode)
    except ValueError:
        names = ", ".join(repr(each.value) for each in AutoresetMode)
        raise InputError(f"autoreset_mode is {mode!r}. Choose from: {names}.") from None


def read_spec(base: Any) -> EnvSpec | None:
    spec: EnvSpec | None = base.get_attr("spec")[0] if hasattr(base, "env_fns") else None
    return spec or getattr(base, "spec", None)


def tap_lanes(base: Any) -> list[Tap]:
    """One for each sub-environment, where those are in this process."""
    taps = []
    for lane, env in enumerate(base.envs if isinstance(base, SyncVectorEnv) else []):
        base.envs[lane], tap = tap_base(env)
        taps.append(tap)
    return taps


def check_unreachable_wrappers(base: Any) -> bool:
    """Raises if any might change the return. Returns whether the steps are the environment's."""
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
        cure = "Apply RecordVectorEpisodes first, and that wrapper around it."
    if unknown := sorted(names - set(_REPEATING.split())):
        raise InputError(
            f"{', '.join(unknown)} may hide the environment's own rewards, endings or arguments, "
            f"which cannot be reached from here. {cure}"
        )
    return not names


def _name_wrappers(text: str) -> list[str]:
    """From `<Wrapper<Wrapper<Env<Id>>>>`, or `<Wrapper<Env instance>>` for one without an id."""
    names = re.findall(r"<(\w+)(?=<|,)", text)
    return names if " instance>" in text else names[:-1]


def _list_stepless(kind: type) -> set[str]:
    """The names of the wrappers that change only observations, actions or resets."""
    plain = gym.Wrapper.step, gym.ObservationWrapper.step, gym.ActionWrapper.step
    own = {kind.__name__} if kind.step in plain else set()  # type: ignore[attr-defined]
    return own.union(*map(_list_stepless, kind.__subclasses__()))
