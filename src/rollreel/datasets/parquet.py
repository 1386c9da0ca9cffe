"""Parquet: a row for each state, as in a search. It takes any episode as it is."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rollreel import limits
from rollreel.backend import Backend
from rollreel.core.trace import WRAPPED, Series, Trace
from rollreel.core.units import counted
from rollreel.datasets.labels import EPISODES
from rollreel.datasets.series import Columns, Values, is_blank, read_names, split
from rollreel.datasets.tables import Scratch, StepTable, read_parquet, repeat
from rollreel.datasets.writer import WRAPPERS, Writer, read_flags
from rollreel.library.records import EpisodeRecord

STEPS = "steps.parquet"


class ParquetWriter(Writer):
    def __init__(self, backend: Backend, scratch: Scratch, folder: Path, target: Path) -> None:
        super().__init__(backend, scratch, folder, target)
        self._steps = StepTable(scratch)
        self._steps.add(
            0, {"episode": repeat("", 0), "step": repeat(0, 0), "reward": repeat(0.0, 0)}
        )
        self._gaps = Counter[str]()

    def can_take(self, episode: EpisodeRecord, trace: Trace | None) -> bool:
        return True

    def add(self, index: int, episode: EpisodeRecord, trace: Trace | None) -> None:
        if trace is None or not len(trace.rewards):
            self._gaps["No steps were recorded"] += 1
            return
        states = len(trace.rewards) + 1
        columns = {"episode": repeat(episode.id, states), "step": np.arange(states)}
        gaps: set[str] = set()
        columns |= _read(trace, states, gaps) | _read_flags(episode, trace, states)
        for agent, own in trace.agents.items():
            columns |= {f"{agent}/{k}": v for k, v in _read(own, states, gaps).items()}
        self._steps.add(states, columns)
        self._gaps.update(sorted(gaps))

    def finish(self) -> list[str]:
        steps = self._steps
        steps.write(self.folder / STEPS, {name: steps.column(name) for name in steps.names})
        return [f"{gap}: {counted(count, 'episode')}." for gap, count in self._gaps.items()]

    def join(self, path: Path, metadata: Mapping[str, str]) -> None:
        """The finished tables as one, in which each step has its episode's columns."""
        steps, episodes = (read_parquet(self.folder / name) for name in (STEPS, EPISODES))
        joined = (
            f"SELECT e.episode, s.* EXCLUDE (episode), e.* EXCLUDE (episode) FROM {steps} s "
            f"RIGHT JOIN {episodes} e ON s.episode = e.episode ORDER BY e.episode_index, s.step"
        )
        self.scratch.copy(joined, len(self._steps.names) + 100, path, metadata)


def _read(trace: Trace, states: int, gaps: set[str]) -> Columns:
    def read(name: str, series: Series) -> Columns:
        if not (found := split(name, series[:states])) and not is_blank(series):
            most = limits.MAX_OBSERVATION_SIZE
            gaps.add(f"{name[:60]} is left out, as it is empty or has over {most} numbers")
        return found

    columns = {"reward": np.concatenate([[np.nan], trace.rewards])} | read("action", trace.actions)
    rows = trace.observations
    if rows is None and (rows := _read_ends(trace, states)) is not None:
        gaps.add("Observations are missing, apart from the first or the last")
    if rows is not None:
        whole = WRAPPED if trace.is_wrapped else "obs"
        if trace.is_wrapped:
            gaps.add(f"The observations under {WRAPPED} are {WRAPPERS}")
        found = read(whole, rows.reshape(len(rows), -1))
        labels = read_names(trace, "observation", len(found))
        names = [f"{whole}.{name.removeprefix(f'{whole}.')}" for name in labels]
        columns |= zip(names or found, found.values(), strict=True)
    for name, series in trace.signals.items():
        columns |= read(f"signals.{name}", series)
    return columns


def _read_ends(trace: Trace, states: int) -> Values | None:
    ends = {0: trace.first_observation, -1: trace.last_observation}
    if not (kept := {at: row.ravel() for at, row in ends.items() if row is not None}):
        return None
    some = next(iter(kept.values()))
    rows = np.full((states, some.size), np.nan, np.result_type(some, np.float32))
    for at, row in kept.items():
        rows[at] = row
    return rows


def _read_flags(episode: EpisodeRecord, trace: Trace, states: int) -> Columns:
    is_last = np.arange(states) == states - 1
    flags = zip(("terminated", "truncated"), read_flags(episode, trace), strict=True)
    return {name: is_last[:-1] if flag is None else is_last & flag for name, flag in flags}
