"""What commands and `find_episodes` read. remote/reader.py answers the same over HTTP."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from rollreel.core.trace import Trace
from rollreel.library.episodes import find_all, get_trace, media_path
from rollreel.library.library import Library, address_of
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord
from rollreel.library.runs import check_runs_exist
from rollreel.library.stats.diffs import Diff, diff_run, diff_sides
from rollreel.library.stats.summaries import Summary, summarise
from rollreel.library.stats.totals import count_outcomes, list_value_names

Medium = Literal["video", "poster"]


@dataclass(frozen=True)
class SelectionCounts:
    total: int
    value_names: list[str]


class Reader(Protocol):
    def address(self) -> str: ...

    def survey(self, query: Query) -> SelectionCounts:
        """Refuses a run that does not exist."""

    def find_all(self, query: Query) -> Iterator[EpisodeRecord]: ...

    def get_trace(self, episode_id: str) -> Trace: ...

    def media_path(self, episode_id: str, kind: Medium, view: str | None = None) -> Path: ...

    def summarise(self, query: Query, by: Sequence[str], measure: str | None) -> Summary: ...

    def diff(
        self, before: str, after: str | None, where: Sequence[str], measure: str | None
    ) -> Diff: ...


class LibraryReader:
    def __init__(self, library: Library) -> None:
        self._library = library

    def address(self) -> str:
        return address_of(self._library)

    def survey(self, query: Query) -> SelectionCounts:
        check_runs_exist(self._library, query.run)
        total = count_outcomes(self._library, query).total
        return SelectionCounts(total, list_value_names(self._library, query))

    def find_all(self, query: Query) -> Iterator[EpisodeRecord]:
        return find_all(self._library, query)

    def get_trace(self, episode_id: str) -> Trace:
        return get_trace(self._library, episode_id)

    def media_path(self, episode_id: str, kind: Medium, view: str | None = None) -> Path:
        return media_path(self._library, episode_id, kind, view)

    def summarise(self, query: Query, by: Sequence[str], measure: str | None) -> Summary:
        check_runs_exist(self._library, query.run)
        return summarise(self._library, query, by, measure)

    def diff(
        self, before: str, after: str | None, where: Sequence[str], measure: str | None
    ) -> Diff:
        if after is None:
            return diff_run(self._library, before, where, measure)
        return diff_sides(self._library, before, after, where, measure)
