"""What an environment was given and what it answered: all that replay needs."""

import zlib
from array import array
from collections.abc import Mapping, Sequence
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rollreel.episodes.packing import pack, unpack
from rollreel.episodes.trace import Series
from rollreel.episodes.values import as_number, from_tensor
from rollreel.recording.columns import Column

Env = gym.Env[Any, Any]
Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]

# What gym.make itself puts around an environment.
_STANDARD_WRAPPERS = ("PassiveEnvChecker", "OrderEnforcing", "TimeLimit")


class Tape:
    """One game, from a reset to the next."""

    def __init__(self, base: Env, seed: int | None, options: Any) -> None:
        self.seed = seed
        self._actions = Column()
        self._rewards = array("d")
        self._seen = 0
        """A checksum of the observations."""
        self.backlog: list[tuple[Any, float, bytes]] = []
        """The action, reward and observation of steps that are filed when somebody looks."""
        self.observation: Any = None
        self.ended = False
        self.fault: str | None = None
        try:
            state = base.np_random.bit_generator.state if seed is None else None
            # The options are copied, as environments change them, and must be fit to store.
            options = None if options is None else unpack(pack(options))
            self._start = {"seed": seed, "random_state": state, "options": options}
        except (TypeError, AttributeError, ValueError) as error:
            self.fault = f"its reset cannot be stored ({error})"
        if seed is None and "ale" in vars(base):
            self.fault = "an Atari game replays only from a seeded reset"

    @property
    def actions(self) -> Column:
        if self.backlog:
            self._file_backlog()
        return self._actions

    @property
    def rewards(self) -> "array[float]":
        if self.backlog:
            self._file_backlog()
        return self._rewards

    @property
    def digest(self) -> int:
        rewards = self.rewards  # first, as filing the backlog also adds to the checksum
        return zlib.crc32(rewards, self._seen)

    def see(self, observation: Any) -> None:
        self.observation, self._seen = observation, _digest(observation, self._seen)

    def add_answer(self, answer: Step) -> None:
        """To the action that was appended last."""
        observation, reward, terminated, truncated, _ = answer
        self._rewards.append(reward if isinstance(reward, float) else reward_as_float(reward))
        self.see(observation)
        self.ended = terminated or truncated

    def to_replay(self) -> dict[str, Any]:
        return {"start": self._start, "native": self.actions.is_native, "digest": self.digest}

    def list_changes(self, marks: Sequence[int], shown: Series) -> dict[str, Any]:
        """What replay also needs if wrappers changed it: the actions, where the agent's own are
        `shown`, and `marks`, the count of them before each state that the agent saw."""
        actions = self.actions.series()[: len(self.rewards)]
        if list(marks) != list(range(len(actions) + 1)):
            return {"marks": np.array(marks), "actions": actions}
        return {} if _are_same(actions, shown) else {"actions": actions}

    def _file_backlog(self) -> None:
        backlog, self.backlog = self.backlog, []
        actions, rewards, observations = zip(*backlog, strict=True)
        for action in actions:
            self._actions.append(action)
        self._rewards.extend(rewards)
        self._seen = zlib.crc32(b"".join(observations), self._seen)


def _are_same(first: Series, second: Series) -> bool:
    if isinstance(first, list) or isinstance(second, list):
        return False
    is_same_form = first.dtype == second.dtype and first.shape == second.shape
    return is_same_form and first.tobytes() == second.tobytes()


class Tap(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps a tape of whatever passes through it, and changes nothing."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.tape: Tape | None = None
        self._base = env.unwrapped

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        return self.env.spec

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        tape = Tape(self._base, None if seed is None else int(seed), options)
        observation, info = self.env.reset(seed=seed, options=options)
        tape.see(observation)
        self.tape = tape
        return observation, info

    def step(self, action: Any) -> Step:
        if (tape := self.tape) is None:
            return self.env.step(action)
        tape.actions.append(action)  # first, as some environments change it
        try:
            answer = self.env.step(action)
        except Exception:
            tape.actions.drop_last()
            raise
        tape.add_answer(answer)
        return answer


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
    number = float(reward) if type(reward) is int else as_number(reward)
    return np.nan if number is None else number


def _digest(value: Any, digest: int) -> int:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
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
