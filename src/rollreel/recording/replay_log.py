"""What an environment was given and answered under the user's wrappers, for judging and replay.

log_wrapper.py fills these logs. This module needs no Gymnasium, since `open_run` imports it.
"""

import zlib
from array import array
from collections.abc import Mapping, Sequence
from typing import Any, SupportsFloat

import numpy as np

from rollreel.core.packing import pack, unpack
from rollreel.core.trace import Series, read_end_flag, read_flag
from rollreel.core.values import as_number, from_tensor, is_tensor
from rollreel.recording.columns import Column
from rollreel.recording.fingerprint import Fingerprint, Fingerprinter
from rollreel.recording.observation_log import copy_observation

Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]


class StepLog:
    """What an environment answered under its wrappers, from one of its resets to the next."""

    def __init__(self, time_limit: int | None = None) -> None:
        self.time_limit = time_limit
        """The one that the environment is registered with."""
        self.observation: Any = None
        self.copies_each = False
        """Whether every observation is copied before a wrapper gets it, and not just the ends."""
        self.last: Step | None = None
        self.terminated_at: int | None = None
        self.truncated_at: int | None = None
        self.is_timed_out = False
        """Whether it was a time limit that truncated it."""
        self.is_replaced = False
        """Whether the environment has been reset since."""
        self.has_lives = False
        """Whether a wrapper may end the agent's episode and keep the game going."""
        self.watched: set[str] = set()
        self.raised: set[str] = set()
        """Of the watched keys of infos, those that were true since somebody emptied this."""
        self._rewards = array("d")
        self._seen: int | None = None
        """A checksum of the observations, where a replay needs one."""

    @property
    def rewards(self) -> "array[float]":
        return self._rewards

    @property
    def ended_at(self) -> int:
        """The latest step that first raised one of its flags, or 0."""
        return max(self.terminated_at or 0, self.truncated_at or 0)

    def add_answer(self, answer: Step) -> None:
        observation, reward, terminated, truncated, info = answer
        seen = None if self._seen is None else _checksum(observation, self._seen)
        if type(terminated) is not bool or type(truncated) is not bool:
            if is_by_agent(answer):
                reward = sum(map(reward_as_float, reward.values()))
            terminated, truncated = read_end_flag(terminated), read_end_flag(truncated)
        paid = reward if isinstance(reward, float) else reward_as_float(reward)
        if self.watched and info and isinstance(info, Mapping):
            self.raised.update(key for key in info.keys() & self.watched if read_flag(info[key]))
        if terminated or truncated:
            count = len(self._rewards) + 1
            if truncated and not self.truncated_at:
                self.is_timed_out, self.truncated_at = self._has_run_out(count), count
            if terminated and not self.terminated_at:
                self.terminated_at = count
        if terminated or truncated or self.copies_each:
            observation = copy_observation(observation)
        self.observation, self.last = observation, answer
        self._rewards.append(paid)
        self._seen = seen

    def note_ends(self, terminated_at: int, truncated_at: int) -> None:
        """For steps that were logged elsewhere. 0 stands for a flag that was never raised."""
        self.terminated_at, self.truncated_at = terminated_at or None, truncated_at or None
        self.is_timed_out = self._has_run_out(truncated_at)

    def preserve(self) -> None:
        """Keep what a reset would overwrite."""
        self.observation = copy_observation(self.observation)

    def _has_run_out(self, steps: int) -> bool:
        return steps == self.time_limit


class ReplayLog(StepLog):
    """A step log with all that it takes to play the episode again."""

    def __init__(
        self, time_limit: int | None, limiters: Sequence[Any], fingerprinter: Fingerprinter | None
    ) -> None:
        super().__init__(time_limit)
        self.seed: int | None = None
        self.fault: str | None = None
        """Why it cannot be replayed."""
        self.backlog: list[Any] = []
        """Action, reward and observation in turn, of steps that are filed when somebody looks."""
        self.resets: list[int] = []
        """The counts of steps after which a reset kept the game going."""
        self.fingerprints: dict[str, Fingerprint] = {}
        """Under "start" and "end"."""
        self._limiters, self._fingerprinter = limiters, fingerprinter
        self._actions = Column()
        self._seen: int = 0
        self._before_backlog: tuple[int, int] | None = None
        self._preserved_at: int | None = None
        self._start: dict[str, Any] = {}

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

    @property
    def state(self) -> tuple[int, int]:
        """The count of steps, and a checksum of the observations so far."""
        return len(self.rewards), self._seen

    @property
    def endings(self) -> list[int | None]:
        """Without a time limit's, as a replay has none."""
        return [self.terminated_at, None if self.is_timed_out else self.truncated_at]

    def note_reset(self, base: Any, seed: Any = None, options: Any = None) -> None:
        """Before the environment has it."""
        self.seed = None if seed is None else int(seed)
        if seed is None and not hasattr(base.np_random, "bit_generator"):
            self.fault = "its kind of random generator replays only from a seeded reset"
            return
        state = base.np_random.bit_generator.state if seed is None else None
        # The options are copied, as environments change them, and must be fit to store.
        options = None if options is None else unpack(pack(options))
        self._start = {"seed": self.seed, "random_state": state, "options": options}
        if seed is None and "ale" in vars(base):
            self.fault = "an Atari game replays only from a seeded reset"

    def begin(self, observation: Any) -> None:
        self.observation, self._seen = copy_observation(observation), _checksum(observation)
        if self._fingerprinter:
            self.fingerprints["start"] = self._fingerprinter.compute()

    def drop_unanswered(self) -> None:
        """After a step that raised. It may have changed the environment in part."""
        self.actions.truncate(len(self.rewards))
        self.fingerprints.pop("end", None)
        self._preserved_at = len(self.rewards)

    def preserve(self) -> None:
        if self.is_replaced or self._preserved_at == (steps := len(self.rewards)):
            return
        super().preserve()
        if self._fingerprinter:
            self.fingerprints["end"] = self._fingerprinter.compute()
        self._preserved_at = steps

    def to_replay(self) -> dict[str, Any]:
        self.preserve()
        return {
            "start": self._start,
            "native": self.actions.is_native,
            "digest": self.digest,
            "endings": self.endings,
            "fingerprints": self.fingerprints,
            "resets": self.resets,
            "limit": min((int(each._max_episode_steps) for each in self._limiters), default=None),
        }

    def list_changes(self, marks: Sequence[int], shown: Series) -> dict[str, Any]:
        """What replay also needs if wrappers changed it: the actions, where the agent's own are
        `shown`, and `marks`, the count of them before each state that the agent saw."""
        actions = self.actions.series()[: len(self.rewards)]
        if list(marks) != list(range(len(actions) + 1)):
            return {"marks": np.array(marks), "actions": actions}
        return {} if _are_same(actions, shown) else {"actions": actions}

    def differs_from(self, observation: Any) -> bool:
        """Whether its latest observation is another than this, in its numbers or their form."""
        return _outline(observation) != _outline(self.observation)

    def _has_run_out(self, steps: int) -> bool:
        return any(each._elapsed_steps >= each._max_episode_steps for each in self._limiters)

    def _file_backlog(self) -> None:
        # It starts from the same place each time, so Ctrl-C halfway loses and doubles nothing.
        steps, seen = self._before_backlog = self._before_backlog or (
            len(self._rewards),
            self._seen,
        )
        self._actions.truncate(steps)
        self._actions.extend(self.backlog[::3])
        self._rewards[steps:] = array("d", self.backlog[1::3])
        self._seen = zlib.crc32(b"".join(self.backlog[2::3]), seen)
        self.backlog, self._before_backlog = [], None


def is_by_agent(answer: Step) -> bool:
    """Whether it is RLlib's form, with a mapping of rewards and one of flags."""
    return isinstance(answer[1], Mapping) and isinstance(answer[2], Mapping)


def reward_as_float(reward: Any) -> float:
    number = float(reward) if type(reward) is int else as_number(reward)
    return np.nan if number is None else number


def own_time_limit(env_id: str | None) -> int | None:
    try:
        from gymnasium import registry
    except ImportError:
        return None
    registered = registry.get(env_id or "")
    return registered.max_episode_steps if registered else None


def _checksum(value: Any, crc: int = 0) -> int:
    """Of an observation."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return zlib.crc32(value.tobytes(), crc)
    if isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            crc = _checksum(item, crc)
        return crc
    if is_tensor(value):
        return _checksum(from_tensor(value), crc)
    # Other objects have no stable bytes; their repr may hold an address.
    if not isinstance(value, int | float | str | bytes | np.generic):
        return crc
    return zlib.crc32(ascii(value.item() if isinstance(value, np.generic) else value).encode(), crc)


def _outline(observation: Any) -> object:
    if isinstance(observation, Mapping):
        return {key: _outline(part) for key, part in observation.items()}
    if isinstance(observation, tuple | list):
        return list(map(_outline, observation))
    return getattr(observation, "shape", ()), _checksum(observation)


def _are_same(first: Series, second: Series) -> bool:
    if isinstance(first, list) or isinstance(second, list):
        return False
    is_same_form = first.dtype == second.dtype and first.shape == second.shape
    return is_same_form and first.tobytes() == second.tobytes()
