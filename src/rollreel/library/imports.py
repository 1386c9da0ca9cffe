"""What an import asks of a library, and the facts that it may add to an episode later."""

from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from rollreel.core.episode import ID_PATTERN, read_missing_view
from rollreel.core.rules import is_rule
from rollreel.library.library import Library
from rollreel.library.runs import list_former_names
from rollreel.library.tables import episodes, runs, traces
from rollreel.library.tallies import Tally

# Each fact with the columns that hold it.
_FACTS = {
    "env": ("env",),
    "task": ("task",),
    "instruction": ("instruction",),
    "phase": ("phase",),
    "seed": ("seed", "seed_order"),
    "checkpoint": ("checkpoint",),
    "return": ("return",),
    "length": ("length", "ended"),
    "outcome": ("outcome", "reason", "rule"),
    "file": ("file",),
    "trace": (),
}
_TRACE = sa.select(traces.c.episode).where(traces.c.episode == episodes.c.number).label("trace")


class Stored(NamedTuple):
    id: str
    run: str
    is_filmed: bool
    unknown: tuple[str, ...]
    """The facts that it lacks."""
    former_runs: tuple[str, ...] = ()
    """The names that its run had before."""
    task: str | None = None
    """Its own, if it has one besides its environment."""
    missing_views: tuple[str, ...] = ()
    """The cameras that its footage had to leave out."""


def look_up_keys(
    library: Library, keys: Collection[str], uploader: str | None = None
) -> dict[str, Stored]:
    """The episodes that are stored under any of the keys. An id serves as a key too."""
    facts = (column for own in _FACTS.values() for column in own)
    columns = episodes.c[
        "key", "id", "video_state", "warnings", "is_window", "corrections", "uploader", *facts
    ]
    ids = list(filter(ID_PATTERN.fullmatch, keys))
    is_wanted = episodes.c.key.in_(keys) | episodes.c.id.in_(ids)
    select = sa.select(*columns, _TRACE, runs.c.name).join_from(episodes, runs).where(is_wanted)
    with library.database.read() as connection:
        former = list_former_names(connection)
        return {
            key: _stored(row, uploader)._replace(former_runs=former.get(row.name, ()))
            for row in connection.execute(select)
            for key in (row.key, row.id)
            if key in keys
        }


def _stored(row: sa.Row[*tuple[Any, ...]], uploader: str | None) -> Stored:
    if uploader not in (None, row.uploader):  # it can add nothing, and is not told the id
        return Stored("", row.name, True, ())
    is_filmed = row.video_state == "ready"
    missing = tuple(filter(None, map(read_missing_view, row.warnings)))
    return Stored(row.id, row.name, is_filmed, _unknown(row), (), _own_task(row), missing)


def add_facts(connection: sa.Connection, tally: Tally, told: dict[str, Any]) -> int | None:
    """Fill an import's gaps from a fuller row of it, and give its number if there were any."""
    same = (episodes.c.id == told["id"]) & (episodes.c.origin == told["origin"])
    same &= episodes.c.key.is_not(None) & episodes.c.uploader.is_not_distinct_from(told["uploader"])
    row = connection.execute(
        sa.select(episodes, _TRACE).where(same).with_for_update(of=episodes)
    ).first()
    if not row:
        return None
    if told["task"] == told["env"]:  # it names no task, so the stored environment stays the task
        told = told | {"task": None if row.env else told["env"]}
    if not (facts := [fact for fact in _unknown(row) if _is_known(told[fact])]):
        return None
    values = {column: told[column] for fact in facts for column in _FACTS[fact]}
    values |= {name: told[name] | getattr(row, name) for name in ("metrics", "params")}
    tally.about_to_change([row.number])
    connection.execute(episodes.update().where(same).values(run_id=told["run_id"], **values))
    return int(row.number)


def _unknown(row: sa.Row[*tuple[Any, ...]]) -> tuple[str, ...]:
    # An unknown outcome that names a rule is that rule's answer.
    settled = {"outcome"} if row.corrections or is_rule(row.rule) else set()
    known = {**row._mapping, "task": _own_task(row)}
    gaps = (fact for fact in _FACTS if fact not in settled and not _is_known(known[fact]))
    return tuple(fact for fact in gaps if fact == "file" or not row.is_window)


def _own_task(row: sa.Row[*tuple[Any, ...]]) -> str | None:
    return None if row.task == row.env else row.task


def _is_known(value: object) -> bool:
    return value not in (None, "unknown")
