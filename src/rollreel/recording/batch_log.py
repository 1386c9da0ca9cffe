"""A batch's steps, kept as columns so that a step costs no Python for each environment.

An episode's `BatchBuffer` takes its share of them when it ends.
"""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollreel.core.episode import Episode
from rollreel.core.trace import Cut, Ending, Series, Trace
from rollreel.recording.batches import Indices, list_parts, map_parts, pick, spread
from rollreel.recording.buffer import EnvBuffer
from rollreel.recording.observation_log import Flat
from rollreel.recording.replay_log import ReplayLog, Step, StepLog

Mask = NDArray[np.bool_]

_BLOCK_ROWS = 64
_BLOCK_BYTES = 4_000_000  # For more, NumPy asks for huge pages, which can take four times as long.
_UNSEEN = -1


class _Block:
    """Consecutive rows of one type and shape, for the environments that still need them."""

    def __init__(self, first: int, batch: Any, count: int) -> None:
        self.first, self.form = first, _form_of(batch)
        self.indices = np.arange(count)
        widest = max((part.nbytes for part in list_parts(batch)), default=0)
        self.room = min(max(_BLOCK_BYTES // max(widest, 1), 1), _BLOCK_ROWS)
        self.values = map_parts(lambda part: np.empty((self.room, *part.shape), part.dtype), batch)

    def place_of(self, index: int) -> int:
        return int(self.indices.searchsorted(index))

    def narrow(self, rows: int, needed: Mask) -> None:
        values = map_parts(lambda part: part[:rows].compress(needed, axis=1), self.values)
        self.values, self.indices, self.room = values, self.indices[needed], rows


def _form_of(batch: Any) -> Any:
    return map_parts(lambda part: (part.dtype, part.shape), batch)


class BatchColumn:
    """A row for each batch. It holds about twice what the open episodes need, at most."""

    def __init__(self, count: int) -> None:
        self.rows = 0
        self._firsts = np.zeros(count, int)
        """The first row of each environment's episode."""
        self._full: list[tuple[_Block, int]] = []
        """Each with the row after its last."""
        self._block: _Block | None = None

    def append(self, batch: Any) -> None:
        block = self._block
        if not block or self.rows - block.first == block.room or block.form != _form_of(batch):
            block = self._new_block(batch)
        at = self.rows - block.first
        if type(batch) is np.ndarray:
            block.values[at] = batch
        else:
            map_parts(lambda rows, part: rows.__setitem__(at, part), block.values, batch)
        self.rows += 1

    def restart(self, indices: Indices) -> None:
        self._firsts[indices] = self.rows

    def read(self, index: int, first: int | None = None) -> Iterator[Any]:
        """One environment's rows from `first` on, or all of its episode: a piece for each form."""
        first = int(self._firsts[index]) if first is None else first
        found = []
        for block, end in self._newest_first():
            if end <= first:
                break
            if block.first < end:
                rows = slice(max(first - block.first, 0), end - block.first)
                found.append((block.form, pick(block.values, (rows, block.place_of(index)))))
        for _, alike in itertools.groupby(reversed(found), key=lambda each: each[0]):
            yield map_parts(lambda *parts: np.concatenate(parts), *[rows for _, rows in alike])

    def _newest_first(self) -> Iterator[tuple[_Block, int]]:
        if self._block:
            yield self._block, self.rows
        yield from reversed(self._full)

    def _new_block(self, batch: Any) -> _Block:
        full = []
        for block, end in self._newest_first():
            needed = self._firsts[block.indices] < end
            if not (users := np.count_nonzero(needed)):
                break  # nor does anybody need an older one
            if 2 * users * (end - block.first) <= len(needed) * block.room:
                block.narrow(end - block.first, needed)
            full.append((block, end))
        new = _Block(self.rows, batch, len(self._firsts))
        self._full, self._block = full[::-1], new
        return new


class BatchLog:
    def __init__(self, count: int) -> None:
        self.count = count
        self.steps = 0
        self.starts = np.zeros(count, int)
        """The count of steps at which each environment's episode began."""
        self.ended_at = np.zeros((2, count), int)
        """The first step of each episode that terminated it, and that truncated it; or 0."""
        self.first_true: dict[str, NDArray[Any]] = {}
        """For each flag of the infos, the same. Where an episode has not shown it, `_UNSEEN`."""
        self.stale: dict[str, Mask] = {}
        """Where a verdict has stayed true since the episode before, as in Isaac Lab's extras."""
        self.actions, self.rewards = BatchColumn(count), BatchColumn(count)
        self.signals: dict[str, BatchColumn] = {}
        """Each row is a pair: the state of each episode, or `_UNSEEN`, and the values."""
        self.observations = BatchColumn(count)
        """The same, with the values under their form. It stays empty unless all are kept."""

    def add_step(self, actions: Any, rewards: NDArray[Any], flags: Mask) -> None:
        """If Ctrl-C cuts it short, it may be called again."""
        for column, batch in (self.actions, actions), (self.rewards, rewards):
            if column.rows == self.steps:
                column.append(batch)
        if np.count_nonzero(flags):
            np.copyto(
                self.ended_at, self.steps + 1 - self.starts, where=flags & (self.ended_at == 0)
            )
        self.steps += 1

    def add_signal(self, name: str, values: Any, where: Mask | bool = True) -> None:
        if name not in self.signals:
            self.signals[name] = BatchColumn(self.count)
        self.signals[name].append((self._list_states(where), spread(values, self.count)))

    def add_observations(self, flat: Flat, where: Mask) -> None:
        self.observations.append((self._list_states(where), {flat.form: flat.numbers}))

    def add_flag(self, name: str, values: Any, where: Mask, *, is_verdict: bool) -> None:
        """With several entries for an environment, all must be true."""
        with contextlib.suppress(TypeError, ValueError):  # It is no flag.
            if getattr(values, "dtype", None) != np.bool_ or values.ndim > 1:
                numbers = np.asarray(values, np.float32).reshape(self.count, -1)
                values, where = numbers.all(axis=1), where & ~np.isnan(numbers).any(axis=1)
            if name not in self.first_true:
                self.first_true[name] = np.full(self.count, _UNSEEN)
            if is_verdict:
                self.stale[name] = values & (self.stale.get(name, False) | ~where)
                values = values & ~self.stale[name]
            first = self.first_true[name]
            np.copyto(first, (self.steps - self.starts) * values, where=where & (first <= 0))

    def restart(self, indices: Indices) -> None:
        self.starts[indices], self.ended_at[:, indices] = self.steps, 0
        for first in self.first_true.values():
            first[indices] = _UNSEEN
        for column in self.actions, self.rewards, self.observations, *self.signals.values():
            column.restart(indices)

    def _list_states(self, where: Mask | bool) -> NDArray[Any]:
        return np.where(where, self.steps - self.starts, _UNSEEN).astype(np.int32)


class BatchBuffer(EnvBuffer):
    """An episode that grows with the batch's log, and is only visited at the steps that need it.

    Visiting a step again, as after Ctrl-C, changes nothing."""

    def join(
        self,
        log: BatchLog,
        index: int,
        replay_log: ReplayLog | None,
        time_limit: int | None,
    ) -> None:
        """`replay_log` is that of a sub-environment. With one, it is visited at every step."""
        self._log, self._index, self._start = log, index, log.steps
        self._is_shared = replay_log is None
        self._seen_at = self._visited_at = 0
        self.step_log = replay_log or StepLog(time_limit)

    @property
    def length(self) -> int:
        return self._log.steps - self._start

    def start_with(self, observation: Any, info: Mapping[str, Any]) -> None:
        if self._is_shared:
            self.step_log.observation = observation
        self.start(self.step_log, None, (observation, info))

    def visit(self, result: Step, *, has_reset: bool) -> None:
        """With `has_reset`, the vector has reset it since, which may have taken further steps."""
        if self._seen_at == self.length:
            return
        self._file_steps()
        for name, is_stale in self._log.stale.items():
            if is_stale[self._index] and not (result[2] or result[3]):
                result[4].pop(name, None)
        if self._is_shared:
            self.step_log.observation, self.step_log.is_replaced = result[0], has_reset
        self._visited_at = self.length
        self._arrive(None, result, has_reset)
        self._seen_at = self.length

    def pass_by(self) -> bool:
        """In place of a visit, at a step that ends nothing and has no info. Returns if it could."""
        is_busy = self.info or self.observation_log.wants_next or self.step_log.raised
        if is_busy or self.terminated or self.truncated:
            return False
        self._file_steps()
        return True

    def skip_step(self) -> None:
        """The batch's latest step was this environment's reset."""
        self.actions()
        self._actions.truncate(self._count_filed())
        self._log.starts[self._index] = self._start = self._log.steps - self._count_filed()

    def is_cut_short(self, cut: Cut) -> bool:
        self._file_steps()
        return super().is_cut_short(cut)

    def finish(self, cut: Cut | None = None) -> tuple[Episode, Trace]:
        self._file_steps()
        return super().finish(cut)

    def actions(self) -> Series:
        if (filed := self._actions.count) < self.length:
            self._actions.truncate(filed)
            for piece in self._log.actions.read(self._index, self._start + filed):
                self._actions.extend(_list_rows(piece))
        return super().actions()

    def _put_observation(self) -> None:
        """What it saw last belongs to an earlier state, unless it was visited at this one."""
        if self._visited_at == self.length:
            super()._put_observation()

    def _gather_steps(self) -> Trace:
        log = self.observation_log
        for states, values in self._log.observations.read(self._index) if log.keeps_all else ():
            if len(rows := np.flatnonzero(states != _UNSEEN)):
                [(form, numbers)] = values.items()
                log.extend(states[rows].tolist(), Flat(form, numbers[rows]))
        for name, column in self._log.signals.items():
            for states, values in column.read(self._index):
                if len(rows := np.flatnonzero(states != _UNSEEN)):
                    self._signals[name].extend(states[rows], _list_rows(pick(values, rows)))
        return super()._gather_steps()

    def _file_steps(self) -> None:
        log, index, filed, length = self._log, self._index, self._count_filed(), self.length
        if filed == length:
            return
        self.terminated = self.truncated = False
        for name, firsts in log.first_true.items():
            if (first := int(firsts[index])) != _UNSEEN and not self._first_true.get(name):
                self._first_true[name] = first or None
        if not self._is_shared:
            self._marks.extend([len(self.step_log.rewards)] * (length - filed))
            return
        self.step_log.note_ends(*log.ended_at[:, index].tolist())
        rewards = np.concatenate([*log.rewards.read(index, self._start + filed)], dtype=float)
        self.step_log.rewards.frombytes(rewards.tobytes())

    def _count_filed(self) -> int:
        return len(self.step_log.rewards) if self._is_shared else len(self._marks) - 1


class RepeatedBuffer(BatchBuffer):
    """Under a wrapper that repeats actions out of reach, the environment's own facts are unseen."""

    def ending(self) -> Ending:
        seen = super().ending()
        return Ending(
            terminated=seen.terminated, truncated=seen.truncated, first_true=seen.first_true
        )


def _list_rows(piece: Any) -> Any:
    """The value at each step, from a piece of a column."""
    if isinstance(piece, np.ndarray):
        return piece
    return [pick(piece, row) for row in range(max(map(len, list_parts(piece)), default=0))]
