"""What commands and the public functions work on: this machine's library, or a server.

`open_backend` chooses, by ROLLREEL_SERVER. A trainer never comes here: it writes to the spool.
"""

from __future__ import annotations

import getpass
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

from rollreel.settings import Settings

if TYPE_CHECKING:
    from rollreel.app.reports.editing import ReportSource
    from rollreel.clips.exporting import Export
    from rollreel.clips.sources import ClipRequest
    from rollreel.core.episode import StoredRecipe
    from rollreel.core.trace import Trace
    from rollreel.library.imports import Stored
    from rollreel.library.jobs import Job
    from rollreel.library.judging.orders import Order
    from rollreel.library.judging.previews import JudgingPreview
    from rollreel.library.library import Library
    from rollreel.library.observations import Chosen, Unobserved
    from rollreel.library.query import Query
    from rollreel.library.records import EpisodeRecord
    from rollreel.library.review.notes import Note
    from rollreel.library.stats.diffs import Diff
    from rollreel.library.stats.run_lists import RunRow
    from rollreel.library.stats.summaries import Summary
    from rollreel.library.stats.totals import SelectionCounts
    from rollreel.library.stats.why import Why
    from rollreel.library.step_cache import Progress

    Follow = Callable[[Library], AbstractContextManager[Callable[[Job], None]]]
    """Gives what is told of a job's progress, for as long as this process films."""

Medium = Literal["video", "poster"]


class Observed(NamedTuple):
    restored: int
    left: Unobserved
    errors: list[str]
    """What stopped whole jobs."""
    was_cancelled: bool


def open_backend(settings: Settings | None = None, *, keeps_connections: bool = True) -> Backend:
    """Without `keeps_connections` it needs no closing, and may be used after a fork."""
    settings = settings or Settings.from_env()
    # Imported late, so that a command loads only the one that it uses.
    if settings.server:
        from rollreel.backend.remote import RemoteBackend

        return RemoteBackend(settings, keeps_connections)
    from rollreel.backend.local import LocalBackend

    return LocalBackend(settings, keeps_connections)


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "rollreel"


class Backend(ABC):
    def __init__(self, settings: Settings, keeps_connections: bool) -> None:
        self.settings = settings
        self._keeps_connections = keeps_connections
        self._opened = ExitStack()

    @property
    def home(self) -> Path:
        """Holds the spool, and the digests of imported files."""
        return self.settings.recording_home

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    @abstractmethod
    def address(self) -> str:
        """Where people find its pages."""

    # Reading

    @abstractmethod
    def count_selection(self, query: Query) -> SelectionCounts:
        """Refuses a run that does not exist."""

    @abstractmethod
    def prepare_search(self, query: Query) -> Progress:
        """Cache the steps that it searches, for a moment. Call it until all is done."""

    @abstractmethod
    def find_all(self, query: Query) -> Iterator[EpisodeRecord]: ...

    @abstractmethod
    def get_episode(self, episode_id: str) -> EpisodeRecord: ...

    @abstractmethod
    def get_trace(self, episode_id: str) -> Trace: ...

    @abstractmethod
    def find_recipe(self, episode_id: str) -> StoredRecipe | None: ...

    @abstractmethod
    def list_notes(self, episode_id: str) -> list[Note]: ...

    @abstractmethod
    def media_path(self, episode_id: str, kind: Medium, view: str | None = None) -> Path:
        """A file to read now. It may lie in a cache."""

    @abstractmethod
    def list_runs(self, where: Sequence[str], sort: str, archived: bool) -> list[RunRow]: ...

    @abstractmethod
    def summarise(self, query: Query, by: Sequence[str], measure: str | None) -> Summary: ...

    @abstractmethod
    def diff(self, a: str, b: str | None, where: Sequence[str], measure: str | None) -> Diff: ...

    @abstractmethod
    def explain(self, a: str, b: str | None, where: Sequence[str]) -> Why: ...

    # Judging again

    @abstractmethod
    def judge(
        self, query: Query, order: Order, show: Callable[[JudgingPreview], None], *, dry_run: bool
    ) -> JudgingPreview:
        """`show` is called before anything changes."""

    @abstractmethod
    def add_metric(self, name: str, values: Mapping[str, float | None]) -> int:
        """Returns how many values changed."""

    # Filming and exporting

    @abstractmethod
    def film(
        self, ids: Sequence[str], processes: int | None = None, follow: Follow | None = None
    ) -> bool:
        """Replay those that have no video, and wait. False if that was cancelled."""

    @abstractmethod
    def observe(self, query: Chosen, processes: int | None, follow: Follow) -> Observed:
        """Bring a selection's missing observations back by replay, and wait."""

    @abstractmethod
    def export_clip(self, request: ClipRequest) -> Export:
        """Films what needs it first. The file lies in a cache."""

    @abstractmethod
    def find_gaps(self, source: ReportSource) -> tuple[list[str], list[str]]:
        """The report's episodes that a replay could film, and a sentence for all that it lacks."""

    @abstractmethod
    def save_draft(self, run: str) -> str:
        """Save a report on the run, and return its id."""

    @abstractmethod
    def export_page(self, source: ReportSource) -> bytes:
        """The report as one HTML file."""

    @abstractmethod
    def export_folder(self, source: ReportSource) -> dict[str, bytes]:
        """The report as a README and its pictures, by their names."""

    # Adding episodes

    @abstractmethod
    def open_job_library(self) -> AbstractContextManager[Library]:
        """Where a job runs in this process. What it stores ends up in this backend."""

    @abstractmethod
    def importing(self, *, dry_run: bool) -> AbstractContextManager[None]:
        """Around an import. At its end, it raises if some of the episodes were refused."""

    @abstractmethod
    def look_up(self, keys: Collection[str]) -> dict[str, Stored]:
        """What earlier imports stored under these keys."""

    @abstractmethod
    def count_episodes(self, run: str) -> int: ...

    @abstractmethod
    def store_spool(self) -> int:
        """Store the bundles that wait, and return how many episodes were new."""
