"""A run's group and config values: storing them, and finding runs by them.

A job's spec never replaces what a trainer said, since both use keys such as `policy`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa

from rollreel.core.config import (
    GROUP,
    MIXED,
    PREFIX,
    RunValue,
    find_mixed,
    flatten,
    is_job_spec,
    names_runs,
    shorten,
)
from rollreel.core.episode import Run
from rollreel.core.parsing import OPERATORS, Condition, parse_number
from rollreel.errors import InputError, suggest
from rollreel.library.database import Database, in_chunks
from rollreel.library.tables import run_configs, run_values, runs, value_names

_row = run_values.c
_IS_MIXED = _row.text.startswith(MIXED) & (_row.name != GROUP)


def store_values(database: Database, connection: sa.Connection, run_id: str, run: Run) -> None:
    # Only a new group replaces one, or a resumed trainer would undo what a person chose since.
    is_new = (runs.c.id == run_id) & runs.c.recorded_group.is_distinct_from(run.group)
    noting = runs.update().where(is_new).values(recorded_group=run.group)
    is_job = is_job_spec(run.config, run.provenance)
    if run.group and connection.execute(noting).rowcount:
        store_group(database, connection, run_id, run.group)
    _upsert(database, connection, run_id, flatten(run.config, is_job=is_job), is_job)
    # Only now, since that has waited for any other writer of these keys.
    own = sa.select(*run_configs.c["config", "provenance"]).where(run_configs.c.run_id == run_id)
    alike = [row.config for row in connection.execute(own) if is_job_spec(*row) == is_job]
    _upsert(database, connection, run_id, find_mixed(alike, is_job=is_job), is_job)


def store_group(
    database: Database, connection: sa.Connection, run_id: str, group: str | None
) -> None:
    _upsert(database, connection, run_id, {GROUP: RunValue(group)}, False)


def _upsert(
    database: Database,
    connection: sa.Connection,
    run_id: str,
    values: dict[str, RunValue],
    is_job: bool,
) -> None:
    insert = database.insert(run_values)
    upsert = insert.on_conflict_do_update(
        index_elements=["run_id", "name"],
        set_={name: insert.excluded[name] for name in ("text", "number", "is_from_job")},
        where=_row.is_from_job if is_job else None,
    )
    own = {"run_id": run_id, "is_from_job": is_job}
    if rows := [own | {"name": name} | values[name]._asdict() for name in sorted(values)]:
        connection.execute(upsert, rows)


def is_run_field(connection: sa.Connection, field: str) -> bool:
    """A name that no run has may be a parameter's. One that nothing has is refused."""
    if not names_runs(field):
        return False
    if _has_any(connection, _row.name == field, _row.text.is_not(None)):
        return True
    if _has_any(connection, value_names.c.name == field):
        return False
    if field == GROUP or _has_any(connection, _row.name == field):
        return True
    known = [name for name in list_names(connection) if name != GROUP]
    nested = [name for name in known if name.endswith(f".{field.removeprefix(PREFIX)}")]
    hint = suggest(field, nested or known) if known else "Pass config= when you record."
    raise InputError(f"No run has {field[:60]!r}. {hint}")


def list_names(connection: sa.Connection) -> list[str]:
    return list(connection.scalars(sa.select(_row.name).distinct().order_by(_row.name)))


def value_of(
    field: str, run_id: sa.ColumnElement[Any], part: str = "text"
) -> sa.ColumnElement[Any]:
    """The `text` or the `number` of that run's value."""
    row = run_values.alias().c
    own = sa.select(row[part]).where(row.run_id == run_id, row.name == field)
    return own.correlate_except(row.name.table).scalar_subquery()


def rank_of(
    connection: sa.Connection, field: str, run_id: sa.ColumnElement[Any]
) -> sa.ColumnElement[Any]:
    """What sorts by the value: its number if any run has one, and else its text."""
    has_numbers = _has_any(connection, _row.name == field, _row.number.is_not(None))
    return value_of(field, run_id, "number" if has_numbers else "text")


def run_meets(
    connection: sa.Connection, condition: Condition, run_id: sa.ColumnElement[Any]
) -> sa.ColumnElement[bool]:
    field, op, text = condition.field, condition.op, condition.value
    if op == "!=":
        is_other = ~run_meets(connection, Condition(field, "=", text), run_id)
        return is_other if text is None else is_other & ~is_mixed(field, run_id)
    having = sa.select(_row.run_id).where(_row.name == field).correlate(None)
    if op == "=" and text is None:
        return run_id.not_in(having.where(_row.text.is_not(None)))
    if op == "=" and text is not None:
        return run_id.in_(having.where(_row.text == _as_stored(connection, field, text)))
    if field == GROUP or (number := parse_number(text or "")) is None:
        raise InputError(f"Cannot read {str(condition)[:100]}: {op} compares numbers.")
    return run_id.in_(having.where(OPERATORS[op](_row.number, number)))


def _as_stored(connection: sa.Connection, field: str, typed: str) -> str | None:
    """`1e-3`, `True` and `[64,64]` are other spellings, unless a run has that very text."""
    text = shorten(typed)
    if field == GROUP or _has_any(connection, _row.name == field, _row.text == text):
        return text
    if text.lower() in ("true", "false"):
        return text.lower()
    if (number := parse_number(text)) is not None and abs(number) < 2**53:
        return RunValue.of(number).text
    return shorten(", ".join(part.strip() for part in typed.split(",")))


def read_values(connection: sa.Connection, ids: Iterable[str]) -> dict[str, dict[str, RunValue]]:
    """By the run's id, and then by name."""
    found: dict[str, dict[str, RunValue]] = defaultdict(dict)
    known = sa.select(*_row["run_id", "name", "text", "number"]).where(_row.text.is_not(None))
    for some in in_chunks(ids):
        for id, name, text, number in connection.execute(known.where(_row.run_id.in_(some))):
            found[id][name] = RunValue(text, number)
    return found


def list_differing(values: Collection[dict[str, RunValue]]) -> list[str]:
    """The names whose value is not the same in all these runs."""
    names = sorted({name for own in values for name in own})
    return [name for name in names if len({own.get(name) for own in values}) > 1]


def is_mixed(field: str, run_id: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    """Whether the run was started with several values of the field."""
    having = sa.select(_row.run_id).where(_row.name == field, _IS_MIXED).correlate(None)
    return run_id.in_(having)


def list_mixed_keys(connection: sa.Connection, ids: Iterable[str]) -> dict[str, list[str]]:
    """By the run's id. Not those of jobs, which differ in their policies and seeds as a rule."""
    found = defaultdict(list)
    mixed = sa.select(_row.run_id, _row.name).where(_IS_MIXED, ~_row.is_from_job)
    for some in in_chunks(ids):
        for id, name in connection.execute(mixed.where(_row.run_id.in_(some)).order_by(_row.name)):
            found[id].append(name.removeprefix(PREFIX))
    return dict(found)


def _has_any(connection: sa.Connection, *clauses: sa.ColumnElement[bool]) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(*clauses))))
