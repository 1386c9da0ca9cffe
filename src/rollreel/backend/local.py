"""The backend that opens the library itself.

Clips, reports, replays and comparisons are slow to load, so they are imported when they are used.
"""

import contextlib
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from rollreel.backend import Backend, Medium, Observed, user_name
from rollreel.core.episode import StoredRecipe
from rollreel.core.trace import Trace
from rollreel.errors import InputError
from rollreel.library import episodes, matches
from rollreel.library.claims import OpenElsewhereError
from rollreel.library.imports import Stored, look_up_keys
from rollreel.library.ingest import catch_up, store_spool
from rollreel.library.library import Library, address_of
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord
from rollreel.library.review.notes import Note, list_notes
from rollreel.library.stats import summaries, totals
from rollreel.library.step_cache import Progress
from rollreel.settings import Settings

if TYPE_CHECKING:
    from rollreel.app.reports.editing import Document, ReportSource
    from rollreel.backend import Follow
    from rollreel.clips.exporting import Export
    from rollreel.clips.sources import ClipRequest
    from rollreel.library.judging.orders import Order
    from rollreel.library.judging.previews import JudgingPreview
    from rollreel.library.observations import Chosen
    from rollreel.library.stats.diffs import Diff
    from rollreel.library.stats.run_lists import RunRow
    from rollreel.library.stats.why import Why


class LocalBackend(Backend):
    def __init__(self, settings: Settings, keeps_connections: bool) -> None:
        super().__init__(settings, keeps_connections)
        self._documents: dict[ReportSource, Document] = {}

    @cached_property
    def library(self) -> Library:
        """Opened on first use. Only a job or an import makes a new one."""
        library = Library.existing(self.settings, pooled=self._keeps_connections)
        catch_up(self._opened.enter_context(library))
        return library

    def address(self) -> str:
        return address_of(self.library)

    def count_selection(self, query: Query) -> totals.SelectionCounts:
        return totals.count_selection(self.library, query)

    def prepare_search(self, query: Query) -> Progress:
        return matches.prepare_search(self.library, query)

    def find_all(self, query: Query) -> Iterator[EpisodeRecord]:
        return episodes.find_all(self.library, query)

    def get_episode(self, episode_id: str) -> EpisodeRecord:
        return episodes.get_episode(self.library, episode_id)

    def get_trace(self, episode_id: str) -> Trace:
        return episodes.get_trace(self.library, episode_id)

    def find_recipe(self, episode_id: str) -> StoredRecipe | None:
        return episodes.find_recipe(self.library, episode_id)

    def list_notes(self, episode_id: str) -> list[Note]:
        return list_notes(self.library, episode_id)

    def media_path(self, episode_id: str, kind: Medium, view: str | None = None) -> Path:
        return episodes.media_path(self.library, episode_id, kind, view)

    def list_runs(self, where: Sequence[str], sort: str, archived: bool) -> "list[RunRow]":
        from rollreel.library.stats.run_lists import RunQuery, RunRow, list_runs

        query = RunQuery.of("", where, (), sort, archived)
        return list(map(RunRow.of, list_runs(self.library, query)))

    def summarise(self, query: Query, by: Sequence[str], measure: str | None) -> summaries.Summary:
        return summaries.summarise(self.library, query, by, measure)

    def diff(self, a: str, b: str | None, where: Sequence[str], measure: str | None) -> "Diff":
        from rollreel.library.stats.diffs import find_diff

        return find_diff(self.library, a, b, where, measure)

    def explain(self, a: str, b: str | None, where: Sequence[str]) -> "Why":
        from rollreel.library.stats.why import find_why

        return find_why(self.library, a, b, where)

    def judge(
        self,
        query: Query,
        order: "Order",
        show: "Callable[[JudgingPreview], None]",
        *,
        dry_run: bool,
    ) -> "JudgingPreview":
        from rollreel.library.judging.orders import judge
        from rollreel.rollout.usercode import is_reference, load_object

        function = None
        if order.rule and is_reference(order.rule):
            sys.path.insert(0, str(Path.cwd()))  # as in a job
            if not callable(function := load_object(order.rule, "rule")):
                raise InputError(f"The rule {order.rule} is not a function.")
        return judge(self.library, query, order, None if dry_run else user_name(), show, function)

    def add_metric(self, name: str, values: Mapping[str, float | None]) -> int:
        from rollreel.library.judging.orders import add_values

        return add_values(self.library, name, values, user_name())

    def film(
        self, ids: Sequence[str], processes: int | None = None, follow: "Follow | None" = None
    ) -> bool:
        if not (wanted := [id for id in ids if self.get_episode(id).video.state != "ready"]):
            return True
        from rollreel.worker.launching import usable_cores
        from rollreel.worker.runner import JobRunner

        following = follow(self.library) if follow else contextlib.nullcontext(lambda _: None)
        processes = min(processes or usable_cores(), len(wanted))
        with following as on_progress, JobRunner(self.library, processes) as runner:
            return all(job.state != "cancelled" for job in runner.film(wanted, on_progress))

    def observe(self, query: "Chosen", processes: int | None, follow: "Follow") -> Observed:
        from rollreel.library.job_reports import report_on
        from rollreel.library.observations import find_unobserved
        from rollreel.worker.launching import usable_cores
        from rollreel.worker.runner import JobRunner

        library = self.library
        processes = processes or usable_cores()
        with follow(library) as on_progress, JobRunner(library, processes) as runner:
            jobs = runner.observe(query, on_progress)
        reports = [report_on(library, job) for job in jobs]
        return Observed(
            sum(each.done - each.errors for each in reports),
            find_unobserved(library, query),
            [each.job.error for each in reports if each.job.error],
            any(job.state == "cancelled" for job in jobs),
        )

    def export_clip(self, request: "ClipRequest") -> "Export":
        from rollreel.clips.exporting import export_clip
        from rollreel.clips.sources import list_unfilmed

        if not self.film(list_unfilmed(self.library, request.parts)):
            raise KeyboardInterrupt
        return export_clip(self.library, request)

    def find_gaps(self, source: "ReportSource") -> tuple[list[str], list[str]]:
        from rollreel.app.reports.rendering import find_gaps

        gaps = find_gaps(self.library, self._load(source).figures)
        return gaps.unfilmed, gaps.absences

    def save_draft(self, run: str) -> str:
        from rollreel.app.reports.editing import ReportEditor, ReportSource

        draft = self._load(ReportSource(run=run))
        return ReportEditor(self.library).create(draft.title, draft.text, user_name()).id

    def export_page(self, source: "ReportSource") -> bytes:
        from rollreel.app.reports.publishing import export_html

        return export_html(self.library, *self._load(source), self.address()).encode()

    def export_folder(self, source: "ReportSource") -> dict[str, bytes]:
        from rollreel.app.reports.publishing import Folder

        return Folder(self.library, *self._load(source), self.address()).files

    def _load(self, source: "ReportSource") -> "Document":
        """Once, so that the draft of a growing run cites the episodes that were filmed for it."""
        from rollreel.app.reports.editing import ReportEditor

        if source not in self._documents:
            self._documents[source] = ReportEditor(self.library).load(source)
        return self._documents[source]

    def open_job_library(self) -> contextlib.AbstractContextManager[Library]:
        try:
            return Library(self.settings)
        except OpenElsewhereError:
            from rollreel.backend.scratch import open_scratch_library

            return open_scratch_library(self.settings, self.settings.public_url)

    @contextlib.contextmanager
    def importing(self, *, dry_run: bool) -> Iterator[None]:
        if not dry_run:
            self.library = self._opened.enter_context(Library(self.settings))
        yield

    def look_up(self, keys: Collection[str]) -> dict[str, Stored]:
        # A dry run must not make a library.
        exists = self.settings.database_url or (self.home / "rollreel.db").exists()
        return look_up_keys(self.library, keys) if exists else {}

    def count_episodes(self, run: str) -> int:
        return totals.count_outcomes(self.library, Query(run=(run,))).total

    def store_spool(self) -> int:
        return store_spool(self.library)
