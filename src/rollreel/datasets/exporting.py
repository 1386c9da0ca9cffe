"""Exporting a selection: filming what the format needs, and accounting for every episode."""

import functools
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
from rollreel.library.records import EpisodeRecord, spell_unsearched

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
    follow: "Follow | None" = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Exported:
    target = path.expanduser().resolve()
    is_file = target.suffix.lower() == ".parquet"
    if is_file and format != "parquet":
        raise InputError(f"A {format} dataset is a folder. Give a name without .parquet.")
    counts = backend.count_selection(query)
    remarks = [spell_unsearched(counts.unsearched)] if counts.unsearched else []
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
                for episode in export.film(some, processes, follow):
                    export.add(episode)
                    on_progress(export.labels.count + export.causes.total(), total)
            remarks += export.finish(tables)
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

    def film(
        self, episodes: list[EpisodeRecord], processes: int | None, follow: "Follow | None"
    ) -> Iterator[EpisodeRecord]:
        """The same episodes, after a replay of those that it helps."""
        wanted = [
            each.id
            for each in episodes
            if each.video.state in ("renderable", "rendering")
            and self._writer.wants_replay(each, functools.partial(self._find_trace, each.id))
        ]
        if wanted and not self._backend.film(wanted, processes, follow):
            raise KeyboardInterrupt
        for each in episodes:
            yield self._with_footage(each) if each.id in wanted else each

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

    def finish(self, folder: Path) -> list[str]:
        """Returns remarks."""
        skipped = [
            f"Skipped {counted(count, 'episode')}, such as {self._examples[cause]}. {cause}"
            for cause, count in self.causes.most_common(_LISTED_CAUSES)
        ]
        if not self.labels.count:
            raise InputError("\n".join(["No episode of the selection fits this format.", *skipped]))
        self.labels.write(folder)
        if skipped:
            self._skipped.write(folder / SKIPPED)
            skipped.append(f"{SKIPPED} lists all {self.causes.total():,} that were skipped.")
        warned = f"There are warnings on {counted(self._warned, 'episode')}: {self._warning}"
        return [*self._writer.finish(), *[warned] * bool(self._warned), *skipped]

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
