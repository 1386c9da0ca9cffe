"""Pins, which keep the footage that something cites from being pruned."""

from collections.abc import Collection

import sqlalchemy as sa

from rollreel.episodes.ids import ID_PATTERN
from rollreel.library.episodes import get_episode
from rollreel.library.library import Library
from rollreel.library.tables import episodes


def pin(connection: sa.Connection, ids: Collection[str]) -> None:
    chosen = episodes.c.id.in_(sorted(filter(ID_PATTERN.fullmatch, ids))) & ~episodes.c.pinned
    connection.execute(episodes.update().where(chosen).values(pinned=True))


def set_pinned(library: Library, ids: Collection[str], pinned: bool) -> None:
    """Changes nothing if one of them is missing."""
    chosen = episodes.c.id.in_([get_episode(library, id).id for id in ids])
    with library.database.write() as connection:
        connection.execute(episodes.update().where(chosen).values(pinned=pinned))
