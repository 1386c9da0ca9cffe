"""Pins, which keep the footage that something cites from being pruned."""

from collections.abc import Collection

import sqlalchemy as sa

from rollreel.episodes.ids import ID_PATTERN
from rollreel.library.tables import episodes


def pin(connection: sa.Connection, ids: Collection[str]) -> None:
    chosen = episodes.c.id.in_(sorted(filter(ID_PATTERN.fullmatch, ids))) & ~episodes.c.pinned
    connection.execute(episodes.update().where(chosen).values(pinned=True))
