"""Reading episodes from Python."""

import functools
import itertools
from collections.abc import Iterable
from pathlib import Path

from rollreel.episodes.trace import Trace
from rollreel.library.episodes import find_all, get_trace, media_path
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord
from rollreel.library.runs import check_runs_exist

Values = str | int | Iterable[str | int] | None


class FoundEpisode(EpisodeRecord):
    """A dataclass, so `pandas.DataFrame(episodes)` works. The trace is read when asked for."""

    _library: Library

    @functools.cached_property
    def trace(self) -> Trace:
        return get_trace(self._library, self.id)

    def video_path(self, view: str | None = None) -> Path:
        return media_path(self._library, self.id, "video", view)


def find_episodes(
    *,
    run: Values = None,
    env: Values = None,
    outcome: Values = None,
    reason: Values = None,
    seed: Values = None,
    checkpoint: Values = None,
    tag: Values = None,
    where: str | Iterable[str] | None = None,
    sort: str = "date",
    limit: int | None = None,
) -> list[FoundEpisode]:
    """The stored episodes that match, by default all of them and the oldest first."""
    facets = {"env": env, "outcome": outcome, "reason": reason, "seed": seed, "tag": tag}
    query = Query.of(run=run, checkpoint=checkpoint, where=where, sort=sort, **facets)
    # Traces are read later, perhaps after a fork, so no connection stays open between reads.
    library = Library.existing(pooled=False)
    check_runs_exist(library, query.run)
    found = [
        FoundEpisode(**vars(each)) for each in itertools.islice(find_all(library, query), limit)
    ]
    for each in found:
        object.__setattr__(each, "_library", library)
    return found
