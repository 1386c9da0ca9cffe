"""An episode's place in the list that it was opened from."""

from dataclasses import dataclass

from rollreel.app.gallery.shelves import within_group
from rollreel.app.gallery.state import ModeQuery
from rollreel.library.episodes import count_before, find_group, find_page, is_selected
from rollreel.library.library import Library
from rollreel.library.modes import find_modes
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord
from rollreel.library.totals import count_outcomes

MODE_PAGE_SIZE = 48


@dataclass(frozen=True)
class Place:
    """Where an episode stands in its group of the selection, or in its failure mode."""

    number: int
    total: int
    previous: str | None
    next: str | None
    group: object = None
    mode_page: int | None = None


def find_place(library: Library, query: Query, record: EpisodeRecord) -> Place | None:
    if isinstance(query, ModeQuery):
        return _place_in_mode(library, query.whole, record.id)
    if not is_selected(library, query, record.id):
        return None
    group = find_group(library, query, record)
    query = within_group(query, group).replace(cursor=record.id, limit=1)
    previous, following = (
        next((each.id for each in find_page(library, query, backwards=backwards).episodes), None)
        for backwards in (True, False)
    )
    number = count_before(library, query, record.id) + 1
    return Place(number, count_outcomes(library, query).total, previous, following, group)


def _place_in_mode(library: Library, query: Query, id: str) -> Place | None:
    for mode in find_modes(library, query).modes:
        if id in mode.episodes:
            at, padded = mode.episodes.index(id), [None, *mode.episodes, None]
            page = at // MODE_PAGE_SIZE + 1
            return Place(at + 1, mode.size, padded[at], padded[at + 2], mode_page=page)
    return None
