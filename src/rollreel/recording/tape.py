"""What an environment was given and what it answered: all that replay needs."""

import struct
import zlib
from array import array
from collections.abc import Mapping
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rollreel.episodes.packing import NUMERIC_KINDS, pack
from rollreel.episodes.values import as_number, from_tensor
from rollreel.recording.columns import Column

Env = gym.Env[Any, Any]
Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]

_DOUBLE = struct.Struct("<d")
# What gym.make itself puts around an environment.
_STANDARD_WRAPPERS = ("PassiveEnvChecker", "OrderEnforcing", "TimeLimit")


class Tape:
    """One game, from a reset to the next."""

    def __init__(self, env: Env, seed: int | None, options: Any) -> None:
        self.seed = seed
        self.actions = Column()
        self.digest = 0
        self.observation: Any = None
        self.ended = False
        self.unclaimed_reward = 0.0
        self.fault: str | None = None
        self._marks = array("q")
        try:
            state = env.np_random.bit_generator.state if seed is None else None
            self._start = pack({"seed": seed, "random_state": state, "options": options})
        except (TypeError, AttributeError, ValueError) as error:
            self.fault = f"its reset cannot be stored ({error})"
        if seed is None and hasattr(env.unwrapped, "ale"):
            self.fault = "an Atari game replays only from a seeded reset"

    def note(self, observation: Any, reward: float = 0.0) -> None:
        self.observation = observation
        self.unclaimed_reward += reward
        self.digest = zlib.crc32(_DOUBLE.pack(reward), _digest(observation, self.digest))

    def claim_reward(self) -> float:
        """The reward since the last claim, over however many steps the wrappers took."""
        reward, self.unclaimed_reward = self.unclaimed_reward, 0.0
        return reward

    def mark(self) -> None:
        """The agent sees a state here."""
        self._marks.append(len(self.actions))
        self._marked_digest = self.digest

    def to_replay(self) -> dict[str, Any]:
        taken = self._marks[-1]
        return {
            "start": self._start,
            "actions": self.actions.series()[:taken],
            "native": self.actions.is_native,
            # How many of the actions lie before each state; nearly always 0, 1, 1, ...
            "strides": np.diff(np.array(self._marks, np.int32), prepend=0).astype(np.int32),
            "digest": self._marked_digest,
        }


class Tap(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps a tape of whatever passes through it, and changes nothing."""

    tape: Tape | None = None

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        return self.env.spec

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        tape = Tape(self.env, None if seed is None else int(seed), options)
        observation, info = self.env.reset(seed=seed, options=options)
        tape.note(observation)
        self.tape = tape
        return observation, info

    def step(self, action: Any) -> Step:
        if (tape := self.tape) is None:
            return self.env.step(action)
        tape.actions.append(action)
        result = self.env.step(action)
        tape.note(result[0], reward_as_float(result[1]))
        tape.ended = result[2] or result[3]
        return result


def layers_of(env: Env) -> list[Env]:
    """From the outermost wrapper to the environment itself."""
    return [env, *layers_of(env.env)] if isinstance(env, gym.Wrapper) else [env]


def tap_base(env: Env) -> tuple[Env, Tap]:
    """Tap what `gym.make` returned, under the user's wrappers. Returns the top and the tap."""
    layers = layers_of(env)
    standard = [
        at for at, layer in enumerate(layers) if type(layer).__name__ in _STANDARD_WRAPPERS[:2]
    ]
    at = standard[-1] if standard else len(layers) - 1
    while at and type(layers[at - 1]).__name__ in _STANDARD_WRAPPERS:
        at -= 1
    above = layers[at - 1] if at else None
    if isinstance(above, Tap):
        return env, above
    tap = Tap(layers[at])
    if not isinstance(above, gym.Wrapper):
        return tap, tap
    above.env = tap
    return env, tap


def reward_as_float(reward: Any) -> float:
    if isinstance(reward, float | int | np.number):
        return float(reward)
    number = as_number(reward)
    return np.nan if number is None else number


def _digest(value: Any, digest: int) -> int:
    if isinstance(value, np.ndarray) and value.dtype.kind in NUMERIC_KINDS:
        return zlib.crc32(value.tobytes(), digest)
    if isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            digest = _digest(item, digest)
        return digest
    if hasattr(value, "detach"):
        return _digest(from_tensor(value), digest)
    # Other objects have no stable bytes; their repr may hold an address.
    stable = isinstance(value, int | float | str | bytes | np.generic)
    return (
        zlib.crc32(ascii(value.item() if isinstance(value, np.generic) else value).encode(), digest)
        if stable
        else digest
    )
