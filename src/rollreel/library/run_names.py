"""A run answers to its name, and to every name that it had before."""

from collections.abc import Collection

import sqlalchemy as sa

from rollreel.library.library import Library
from rollreel.library.tables import former_names, runs

_POSTGRES_LOCK = 0x6E616D65
_NAMES = sa.bindparam("names", type_=sa.Text, expanding=True)
_IDS = sa.union_all(
    sa.select(runs.c.name, runs.c.id).where(runs.c.name.in_(_NAMES)),
    sa.select(former_names.c.name, former_names.c.run_id).where(former_names.c.name.in_(_NAMES)),
)


def is_named(names: Collection[str]) -> sa.ColumnElement[bool]:
    """A clause on `runs`."""
    renamed = sa.select(former_names.c.run_id).where(former_names.c.name.in_(names))
    return runs.c.name.in_(names) | runs.c.id.in_(renamed)


def find_ids(connection: sa.Connection, names: Collection[str]) -> dict[str, str]:
    """The id of the run that answers to each name, where one does."""
    return {row.name: row.id for row in connection.execute(_IDS, {"names": list(names)})}


def map_names(library: Library) -> dict[str, str]:
    """Each name, former ones included, with the name that its run has now."""
    former = sa.select(former_names.c.name, runs.c.name.label("now")).join(runs)
    both = former.union_all(sa.select(runs.c.name, runs.c.name.label("now")))
    with library.database.read() as connection:
        return {row.name: row.now for row in connection.execute(both)}


def list_former_names(connection: sa.Connection) -> dict[str, tuple[str, ...]]:
    """By the name that each renamed run has now."""
    found: dict[str, tuple[str, ...]] = {}
    for old, now in connection.execute(sa.select(former_names.c.name, runs.c.name).join(runs)):
        found[now] = (*found.get(now, ()), old)
    return found


def lock_names(connection: sa.Connection, *, shared: bool) -> None:
    """Keeps a renaming or deletion apart from writers who look runs up by name, as ingest does.

    SQLite has only one writer at a time.
    """
    if connection.dialect.name == "postgresql":
        lock = sa.func.pg_advisory_xact_lock_shared if shared else sa.func.pg_advisory_xact_lock
        connection.execute(sa.select(lock(_POSTGRES_LOCK)))
