"""The step at which an episode meets a search inside it."""

from collections.abc import Sequence

import sqlalchemy as sa

from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.selection import mentions, parse_extreme
from rollreel.library.tables import episodes, notes, signal_extremes


def find_moments(library: Library, query: Query, ids: Sequence[str]) -> dict[str, int]:
    """By episode, for the query's first condition on a signal or a note, or else its sort."""
    if (steps := _steps(query)) is None:
        return {}
    with library.database.read() as connection:
        rows = connection.execute(steps.where(episodes.c.id.in_(ids)).group_by(episodes.c.id))
        return {id: step for id, step in rows if step is not None}


def _steps(query: Query) -> sa.Select[str, int] | None:
    asked = [(each.field, each.value) for each in query.where if each.op != "!=" and each.value]
    for field, text in [*asked, (query.sort.removeprefix("-"), None)]:
        if extreme := parse_extreme(field):
            kind, name = extreme
            first = sa.select(episodes.c.id, sa.func.min(signal_extremes.c[f"{kind}_step"]))
            return first.join(signal_extremes).where(signal_extremes.c.name == name)
        if field == "note" and text:
            first = sa.select(episodes.c.id, sa.func.min(notes.c.first_step))
            return first.join(notes).where(mentions(text))
    return None
