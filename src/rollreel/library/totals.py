"""How many episodes a selection lists, and the names that they use. Rates are in summaries.py."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from rollreel.analysis.rates import Counts
from rollreel.episodes.episode import RESULTS
from rollreel.library.library import Library
from rollreel.library.query import TALLIED_FACETS, Query
from rollreel.library.run_names import is_named
from rollreel.library.selection import FIELDS, Clause, Selection
from rollreel.library.tables import episodes, runs, signal_names, tags, tallies, value_names

COUNTS = [sa.func.count().filter(episodes.c.outcome == result) for result in RESULTS]
TALLIED_COUNTS = [
    sa.cast(sa.func.sum(sa.case((tallies.c.outcome == result, tallies.c.episodes))), sa.BigInteger)
    for result in RESULTS
]


@dataclass(frozen=True)
class Group:
    value: str | int | None
    counts: Counts


class _Source(NamedTuple):
    table: sa.Table
    clause: Clause
    counts: list[Any]
    latest: sa.ColumnElement[Any]


def count_outcomes(library: Library, query: Query) -> Counts:
    with library.database.read() as connection:
        source = _source(connection, query, "outcome")
        return read_counts(connection.execute(sa.select(*source.counts).where(source.clause)).one())


def count_groups(
    library: Library, query: Query, field: str, limit: int = 200, offset: int = 0
) -> list[Group]:
    """The values that a facet takes in a selection, each with its counts.

    Seeds rise, checkpoints fall, the latest run comes first, and other values go by size.
    """
    with library.database.read() as connection:
        table, clause, counts, latest = _source(connection, query, field)
        named = {"tag": tags.c.tag, "run": runs.c.name}.get(field)
        column = table.c[FIELDS[field].column.name] if named is None else named
        size = sa.func.sum(tallies.c.episodes) if table is tallies else sa.func.count()
        orders: dict[str, Any] = {
            "seed": column.asc().nulls_last(),
            "checkpoint": column.desc().nulls_last(),
            "run": sa.func.max(latest).desc(),
            "outcome": sa.case({result: at for at, result in enumerate(RESULTS)}, value=column),
        }
        rows = connection.execute(
            sa.select(sa.func.min(episodes.c.seed) if field == "seed" else column, *counts)
            .select_from(table if named is None else table.join(named.table))
            .where(clause)
            .group_by(column)
            .order_by(orders.get(field, size.desc()), column)
            .limit(limit)
            .offset(offset)
        )
        return [Group(value, read_counts(found)) for value, *found in rows]


def find_checkpoints(library: Library, query: Query) -> tuple[int, int] | None:
    """The first and the last."""
    ends = sa.select(sa.func.min(episodes.c.checkpoint), sa.func.max(episodes.c.checkpoint))
    with library.database.read() as connection:
        first, last = connection.execute(ends.where(Selection(connection, query).clause)).one()
    return None if first is None else (first, last)


def list_warnings(library: Library, query: Query, limit: int = 5) -> list[str]:
    """Some of the different warnings that the episodes carry."""
    text = sa.cast(episodes.c.warnings, sa.Text)
    with library.database.read() as connection:
        warned = sa.select(text).where(Selection(connection, query).clause, text != "[]")
        lists = connection.scalars(warned.distinct().limit(limit))
        return list(dict.fromkeys(each for found in lists for each in json.loads(found)))[:limit]


def read_counts(values: Sequence[int | None]) -> Counts:
    return Counts(*(value or 0 for value in values))


def _source(connection: sa.Connection, query: Query, field: str) -> _Source:
    selection = Selection(connection, query)
    if field in TALLIED_FACETS and query.is_tallied:
        return _Source(tallies, selection.tally_clause, TALLIED_COUNTS, tallies.c.latest)
    return _Source(episodes, selection.clause, COUNTS, episodes.c.created_at)


def list_mixed_fields(library: Library, query: Query) -> set[str]:
    """Which of run and checkpoint take more than one value in a selection."""
    columns = {"run": episodes.c.run_id, "checkpoint": sa.func.coalesce(episodes.c.checkpoint, -1)}
    differ = sa.select(*(sa.func.min(each) != sa.func.max(each) for each in columns.values()))
    with library.database.read() as connection:
        row = connection.execute(differ.where(Selection(connection, query).clause)).one()
    return {field for field, is_mixed in zip(columns, row, strict=True) if is_mixed}


def list_value_names(library: Library, query: Query) -> list[str]:
    """The metrics and parameters of the selection's runs."""
    return _list_names(library, query, value_names)


def list_signal_names(library: Library, query: Query) -> list[str]:
    """The scalar signals of the selection's runs."""
    return _list_names(library, query, signal_names)


def _list_names(library: Library, query: Query, table: sa.Table) -> list[str]:
    names = sa.select(table.c.name).distinct().order_by(table.c.name)
    if query.run:
        names = names.join(runs).where(is_named(query.run))
    with library.database.read() as connection:
        return list(connection.scalars(names))
