"""Tags on episodes."""

from collections.abc import Collection

import sqlalchemy as sa

from rollreel.library.history import logging_changes
from rollreel.library.library import Library
from rollreel.library.selection import Clause
from rollreel.library.tables import episodes, tags
from rollreel.library.texts import check_line


def check_tag(tag: str) -> str:
    return check_line("A tag", tag)


def add_tag(library: Library, connection: sa.Connection, chosen: Clause, tag: str) -> None:
    """`chosen` picks rows of `episodes`. In order, so that two writers cannot deadlock."""
    rows = sa.select(episodes.c.number, sa.literal(check_tag(tag))).where(chosen).order_by("number")
    insert = library.database.insert(tags).from_select(["episode", "tag"], rows)
    connection.execute(insert.on_conflict_do_nothing())


def tag_episodes(library: Library, ids: Collection[str], tag: str) -> None:
    chosen = episodes.c.id.in_(ids)
    with library.database.write() as connection, logging_changes(connection, chosen, "tag"):
        add_tag(library, connection, chosen, tag)
