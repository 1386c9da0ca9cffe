"""Runs' names and configs. A run answers to its name, and to every name that it had before."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from rollreel.core.config import GROUP
from rollreel.core.episode import Run, derive_id, new_id
from rollreel.core.redaction import redact, redact_run
from rollreel.core.values import UNSTORABLE
from rollreel.errors import NotFoundError, suggest
from rollreel.library.library import Library
from rollreel.library.run_values import store_values, value_of
from rollreel.library.tables import former_names, run_configs, runs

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
    storable = [name for name in names if not UNSTORABLE.search(name)]
    return {row.name: row.id for row in connection.execute(_IDS, {"names": storable})}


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


def list_run_names(library: Library) -> dict[str, str]:
    """Each run's name by its id, the newest run first."""
    newest = sa.select(runs.c.id, runs.c.name).order_by(runs.c.created_at.desc(), runs.c.name)
    with library.database.read() as connection:
        return {row.id: row.name for row in connection.execute(newest)}


def get_run_name(library: Library, run_id: str) -> str:
    if name := list_run_names(library).get(run_id):
        return name
    raise NotFoundError(f"There is no run with the id {run_id[:60]!r}.")


def get_run_id(library: Library, name: str) -> str:
    ids = {name: id for id, name in list_run_names(library).items()}
    if (now := map_names(library).get(name)) not in ids:
        raise NotFoundError(f"There is no run {name[:60]!r}. {suggest(name, ids)}")
    return ids[now]


def get_group(library: Library, run_id: str) -> str | None:
    with library.database.read() as connection:
        own = sa.select(value_of(GROUP, runs.c.id)).where(runs.c.id == run_id)
        group: str | None = connection.scalar(own)
    return group


def is_archived(library: Library, run_id: str) -> bool:
    with library.database.read() as connection:
        return bool(connection.scalar(sa.select(runs.c.archived).where(runs.c.id == run_id)))


def check_runs_exist(library: Library, names: Iterable[str]) -> None:
    for name in names:
        get_run_id(library, name)


def ensure_runs(
    library: Library, connection: sa.Connection, names: Iterable[str]
) -> dict[str, str]:
    """The id of each named run, which is created if it is new."""
    lock_names(connection, shared=True)
    names = set(names)
    ids = find_ids(connection, names)
    if new := sorted(names - ids.keys()):
        rows = [{"id": new_id(), "name": name, "created_at": datetime.now(UTC)} for name in new]
        connection.execute(library.database.insert_new(runs), rows)
        ids |= find_ids(connection, new)
    return ids


@dataclass(frozen=True)
class RunConfig:
    config: dict[str, Any]
    provenance: dict[str, Any]
    created_at: datetime


def add_config(library: Library, connection: sa.Connection, run_id: str, run: Run) -> None:
    run = redact_run(run)
    row = {"config": run.config, "provenance": run.provenance}
    key = {"run_id": run_id, "digest": derive_id(row), "created_at": datetime.now(UTC)}
    if run.config or run.provenance.keys() - {"uploaded_by"} or not run.group:
        connection.execute(library.database.insert_new(run_configs), row | key)
    store_values(library.database, connection, run_id, run)


def list_configs(library: Library, run_id: str) -> list[RunConfig]:
    """What the run was started with each time that this differed, the latest first."""
    columns = run_configs.c.config, run_configs.c.provenance, run_configs.c.created_at
    own = sa.select(*columns).where(run_configs.c.run_id == run_id)
    with library.database.read() as connection:
        rows = connection.execute(own.order_by(columns[2].desc())).all()
    # The first release stored secrets.
    return [RunConfig(redact(row.config), redact(row.provenance), row.created_at) for row in rows]
