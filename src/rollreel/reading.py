"""Episodes, summaries and comparisons from Python, on a library or a server."""

import functools
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any, SupportsIndex, overload

from rollreel import limits
from rollreel.core.trace import Trace
from rollreel.errors import NotFoundError
from rollreel.library import records
from rollreel.library.query import Query
from rollreel.library.reader import Reader
from rollreel.library.records import EpisodeRecord
from rollreel.library.stats.summaries import Group
from rollreel.library.stats.verdicts import DiffResult
from rollreel.remote.reader import open_reader
from rollreel.video.notebook import figure

Values = str | int | Iterable[str | int] | None
_SHOWN, _SHOWN_WIDTH = 12, 300

Texts = str | Iterable[str] | None


class FoundEpisode(EpisodeRecord):
    """A dataclass, so `pandas.DataFrame(episodes)` works. The trace is read when asked for."""

    _reader: Reader

    @functools.cached_property
    def trace(self) -> Trace:
        return self._reader.get_trace(self.id)

    def video_path(self, view: str | None = None) -> Path:
        return self._reader.media_path(self.id, "video", view)

    def _repr_html_(self) -> str:
        return self._figure(limits.MAX_NOTEBOOK_BYTES)

    def _figure(self, most_bytes: int, width: int | None = None) -> str:
        lines = [records.caption(self), self.id]
        if self.video.state == "renderable":
            return figure(None, [*lines, "Not filmed yet; rollreel.export_clip films it."], width)
        try:
            if (path := self.video_path()).stat().st_size > most_bytes:
                path = self._reader.media_path(self.id, "poster")
                lines.append("Too large to play here; rollreel.export_clip cuts a part.")
        except NotFoundError as error:
            return figure(None, [*lines, str(error)], width)
        return figure(path, lines, width)


class FoundEpisodes(list[FoundEpisode]):
    """A list whose first episodes play in a notebook, as do those of its slices."""

    @overload
    def __getitem__(self, index: SupportsIndex) -> FoundEpisode: ...
    @overload
    def __getitem__(self, index: slice) -> "FoundEpisodes": ...
    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return FoundEpisodes(found) if isinstance(index, slice) else found

    def _repr_html_(self) -> str:
        shown = self[:_SHOWN]
        share = limits.MAX_NOTEBOOK_BYTES // max(len(shown), 1)
        figures = "".join(each._figure(share, _SHOWN_WIDTH) for each in shown)
        part = f"The first {len(shown)} of " if len(shown) < len(self) else ""
        return f"<div>{figures}<p>{part}{len(self):,} episode{'s' * (len(self) != 1)}</p></div>"


def find_episodes(
    *,
    run: Values = None,
    env: Values = None,
    task: Values = None,
    instruction: Values = None,
    phase: Values = None,
    outcome: Values = None,
    reason: Values = None,
    seed: Values = None,
    checkpoint: Values = None,
    tag: Values = None,
    where: str | Iterable[str] | None = None,
    sort: str = "date",
    limit: int | None = None,
) -> FoundEpisodes:
    """The stored episodes that match, by default all of them and the oldest first."""
    facets = {"env": env, "outcome": outcome, "reason": reason, "seed": seed, "tag": tag}
    facets |= {"task": task, "instruction": instruction, "phase": phase}
    query = Query.of(run=run, checkpoint=checkpoint, where=where, sort=sort, **facets)
    reader = open_reader()
    reader.survey(query)
    found = FoundEpisodes(
        FoundEpisode(**vars(each)) for each in itertools.islice(reader.find_all(query), limit)
    )
    for each in found:
        object.__setattr__(each, "_reader", reader)
    return found


def summarise(*, by: Texts = None, measure: str = "success", **selection: Values) -> list[Group]:
    """A success rate or a mean for each group of episodes. It selects as `find_episodes` does."""
    return open_reader().summarise(Query.of(**selection), _as_list(by), measure).groups


def compare(
    a: str, b: str | None = None, *, where: Texts = None, measure: str = "success"
) -> DiffResult:
    """Whether side `b` is worse than side `a`. A run alone is searched for a fall."""
    return DiffResult.of(open_reader().diff(a, b, _as_list(where), measure))


def _as_list(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or ())
