"""An episode's place in the list that it was opened from."""

from dataclasses import dataclass

from rollreel.app.gallery.shelves import group_of, within_group
from rollreel.library.episodes import count_before, find_page, is_selected
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord
from rollreel.library.totals import count_outcomes


@dataclass(frozen=True)
class Place:
    """Where an episode stands in its group of the selection."""

    number: int
    total: int
    previous: EpisodeRecord | None
    next: EpisodeRecord | None


def find_place(library: Library, query: Query, record: EpisodeRecord) -> Place | None:
    if not is_selected(library, query, record.id):
        return None
    query = within_group(query, group_of(record, query)).replace(cursor=record.id, limit=1)
    previous, following = (
        next(iter(find_page(library, query, backwards=backwards).episodes), None)
        for backwards in (True, False)
    )
    number = count_before(library, query, record.id) + 1
    return Place(number, count_outcomes(library, query).total, previous, following)
