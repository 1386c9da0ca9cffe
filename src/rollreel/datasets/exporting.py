"""Exporting a selection: replaying what the format needs, and accounting for every episode."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from rollreel import __version__, limits
from rollreel.backend import Backend
from rollreel.core.trace import Trace
from rollreel.core.units import counted
from rollreel.datasets.destination import MARK, drafting, seal
from rollreel.datasets.labels import Labels
from rollreel.datasets.lerobot import LeRobotWriter
from rollreel.datasets.minari import MinariWriter
from rollreel.datasets.parquet import ParquetWriter
from rollreel.datasets.tables import RowTable, Scratch
from rollreel.datasets.writer import Unfit, Writer
from rollreel.errors import InputError, NotFoundError
from rollreel.library.parquet import connect
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord
from rollreel.remote.client import ServerError

if TYPE_CHECKING:
    from rollreel.backend import Follow

WRITERS: dict[str, type[Writer]] = {
    "parquet": ParquetWriter,
    "lerobot": LeRobotWriter,
    "minari": MinariWriter,
}
SKIPPED = "skipped.parquet"
_MEMORY = "512MB"
_LISTED_CAUSES = 8
_NONE_FITS = "No episode of the selection fits this format."


@dataclass(frozen=True)
class Exported:
    path: Path
    episodes: int
    remarks: list[str]
    """All that it leaves out or cannot vouch for."""


def export_dataset(
    backend: Backend,
    query: Query,
    format: str,
    path: Path,
    *,
    limit: int | None = None,
    processes: int | None = None,
    follow: "Follow" = lambda library: contextlib.nullcontext(lambda job: None),
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Exported:
    target = path.expanduser().resolve()
    is_file = target.suffix.lower() == ".parquet"
    if is_file and format != "parquet":
        raise InputError(f"A {format} dataset is a folder. Give a name without .parquet.")
    counts = backend.count_selection(query)
    remarks = counts.remarks
    if not (total := min(counts.total, limit or counts.total)):
        raise InputError(" ".join(["No episode is in that selection.", *remarks]))
    with (
        drafting(target, is_file=is_file) as (draft, folder),
        connect(threads=1, memory_limit=_MEMORY, temp_directory=str(folder / "duckdb")) as duck,
    ):
        scratch = Scratch(duck, folder)
        tables = folder / "tables" if is_file else draft
        with WRITERS[format](backend, scratch, tables, target) as writer:
            export = _Export(backend, scratch, writer, notes_inline=is_file)
            selected = itertools.islice(backend.find_all(query), limit)
            while some := list(itertools.islice(selected, limits.MAX_PAGE_SIZE)):
                for episode in export.replay(some, processes, follow):
                    export.add(episode)
                    on_progress(export.labels.count + export.causes.total(), total)
            remarks = export.finish(tables, remarks)
        count = export.labels.count
        heading = f"{counted(count, 'episode')}, exported by rollreel {__version__} as {format}."
        about = "\n".join([heading, f"Selection: {query}", *remarks])
        if isinstance(writer, ParquetWriter) and is_file:
            writer.join(draft, {MARK: about})
        else:
            seal(draft, about)
    return Exported(target, count, remarks)


class _Export:
    def __init__(
        self, backend: Backend, scratch: Scratch, writer: Writer, *, notes_inline: bool
    ) -> None:
        self._backend, self._writer = backend, writer
        self.labels = Labels(scratch, notes_inline=notes_inline)
        self.causes = Counter[str]()
        self._examples: dict[str, str] = {}
        self._skipped = RowTable(scratch, {"episode": "VARCHAR", "cause": "VARCHAR"})
        self._warned, self._warning = 0, ""
        self._unobserved = Counter[str]()

    def replay(
        self, episodes: list[EpisodeRecord], processes: int | None, follow: "Follow"
    ) -> Iterator[EpisodeRecord]:
        """The same episodes, after a replay of those that it helps."""
        unfilmed, unobserved = [], []
        for each in episodes:
            if not self._writer.can_take(each, trace := self._find_trace(each.id)):
                continue
            if self._writer.needs_video and each.video.state in ("renderable", "rendering"):
                unfilmed.append(each.id)  # which brings its observations too
            elif trace and trace.replay and trace.replay_may_observe:
                unobserved.append(each.id)
        if unfilmed and not self._backend.film(unfilmed, processes, follow):
            raise KeyboardInterrupt
        if unobserved:
            self._observe(unobserved, processes, follow)
        for each in episodes:
            yield self._with_footage(each) if each.id in unfilmed else each

    def add(self, episode: EpisodeRecord) -> None:
        try:
            notes = self._backend.list_notes(episode.id) if episode.note_count else []
            self._writer.add(self.labels.count, episode, self._find_trace(episode.id))
        except NotFoundError:
            self._skip(
                episode, "It was just deleted, or its video is missing; see `rollreel check`."
            )
        except Unfit as cause:
            self._skip(episode, str(cause))
        else:
            self.labels.add(episode, notes)
            if episode.warnings:
                self._warned += 1
                self._warning = self._warning or episode.warnings[0]

    def finish(self, folder: Path, remarks: list[str]) -> list[str]:
        """Returns those remarks with its own."""
        skipped = [
            f"Skipped {counted(count, 'episode')}, such as {self._examples[cause]}. {cause}"
            for cause, count in self.causes.most_common(_LISTED_CAUSES)
        ]
        unobserved = [
            f"No replay brought the observations of {counted(count, 'episode')}. {cause}"
            for cause, count in self._unobserved.most_common(_LISTED_CAUSES)
        ]
        if not self.labels.count:
            raise InputError("\n".join([_NONE_FITS, *skipped, *unobserved, *remarks]))
        self.labels.write(folder)
        if skipped:
            self._skipped.write(folder / SKIPPED)
            skipped.append(f"{SKIPPED} lists all {self.causes.total():,} that were skipped.")
        warned = f"There are warnings on {counted(self._warned, 'episode')}: {self._warning}"
        own = [*self._writer.finish(), *[warned] * bool(self._warned), *skipped, *unobserved]
        return remarks + own

    def _observe(self, ids: list[str], processes: int | None, follow: "Follow") -> None:
        try:
            done = self._backend.observe(ids, processes, follow)
        except ServerError as error:  # as without a worker; what is stored can still be had
            self._unobserved[str(error)] += len(ids)
            return
        if done.was_cancelled:
            raise KeyboardInterrupt
        for cause, count in done.left.causes.items():
            self._unobserved[" ".join([cause, *done.errors[:1]])[:300]] += count

    def _skip(self, episode: EpisodeRecord, cause: str) -> None:
        self._skipped.add({"episode": episode.id, "cause": cause})
        self.causes[cause := cause[:300]] += 1
        self._examples.setdefault(cause, episode.id)

    def _find_trace(self, episode_id: str) -> Trace | None:
        try:
            return self._backend.get_trace(episode_id)
        except NotFoundError:
            return None

    def _with_footage(self, episode: EpisodeRecord) -> EpisodeRecord:
        """Its labels stay as they were selected."""
        try:
            now = self._backend.get_episode(episode.id)
        except NotFoundError:
            return episode
        return replace(episode, video=now.video, views=now.views, warnings=now.warnings)
