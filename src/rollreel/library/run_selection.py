"""The runs that a query reaches, and those that it passes over."""

import contextlib
from collections.abc import Collection

import sqlalchemy as sa

from rollreel.core.config import PREFIX
from rollreel.core.expressions import looks_like_expression, parse
from rollreel.core.parsing import Condition
from rollreel.errors import InputError
from rollreel.library.database import asked_once
from rollreel.library.query import Query
from rollreel.library.run_values import is_mixed, is_run_field, run_meets
from rollreel.library.runs import is_named
from rollreel.library.tables import runs, tallies

_ARCHIVED = sa.select(runs.c.id).where(runs.c.archived)


@asked_once
def list_archived(connection: sa.Connection) -> list[str]:
    """Their ids."""
    return list(connection.scalars(_ARCHIVED))


def select_runs(connection: sa.Connection, query: Query) -> sa.ColumnElement[bool]:
    """The rows of `runs` that a query's names, groups and config values allow."""
    clauses = [is_named(query.run)] if query.run else []
    for each in query.where:
        if each.field == "run" and each.op in ("=", "!=") and each.value:
            clauses.append(is_named([each.value]) if each.op == "=" else ~is_named([each.value]))
        else:
            try:
                if is_run_field(connection, each.field):
                    clauses.append(run_meets(connection, each, runs.c.id))
            except InputError:  # an expression may start with a config key
                if not looks_like_expression(each):
                    raise
    return sa.and_(sa.true(), *clauses)


def list_passed_over(connection: sa.Connection, query: Query) -> list[str]:
    """The names of the runs that a condition cannot judge, because a config value is mixed."""
    keys = {each: found for each in query.where if (found := _list_config_keys(each))}
    if not keys:
        return []
    others = query.replace(where=tuple(each for each in query.where if each not in keys))
    mixed = {each: sa.or_(*(is_mixed(key, runs.c.id) for key in keys[each])) for each in keys}
    chosen = sa.select(runs.c.name).where(select_runs(connection, others), sa.or_(*mixed.values()))
    for each in keys:
        chosen = chosen.where(select_runs(connection, Query(where=(each,))) | mixed[each])
    if not (query.run or any(each.field == "run" and each.op == "=" for each in query.where)):
        chosen = chosen.where(~runs.c.archived)
    return list(connection.scalars(chosen.order_by(runs.c.name)))


def _list_config_keys(condition: Condition) -> set[str]:
    """Those whose value it reads. Whether a run has a key at all is always known."""
    if PREFIX not in str(condition) or (condition.op and not condition.value):
        return set()
    names = {condition.field} if condition.op else set()
    with contextlib.suppress(InputError):
        names |= {each.name for each in parse(str(condition)).find("fact")}
    return {name for name in names if name.startswith(PREFIX)}


def list_searched_runs(
    connection: sa.Connection, query: Query, archived: Collection[str] = ()
) -> list[str]:
    """The ids of the runs whose steps a search reads."""
    chosen = sa.select(runs.c.id).where(select_runs(connection, query), runs.c.id.not_in(archived))
    if query.env:
        own = sa.select(tallies.c.run_id).where(tallies.c.env.in_(query.env))
        chosen = chosen.where(runs.c.id.in_(own))
    return list(connection.scalars(chosen))
