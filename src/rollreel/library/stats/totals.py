"""How many episodes a selection lists, and the names that they use. Rates are in summaries.py."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rollreel.analysis.rates import Counts
from rollreel.core.config import names_runs
from rollreel.core.episode import RESULTS
from rollreel.library.fields import TALLIED
from rollreel.library.library import Library
from rollreel.library.matches import count_unsearched
from rollreel.library.query import Query
from rollreel.library.records import spell_mixed_runs, spell_unsearched
from rollreel.library.run_selection import list_passed_over, select_runs
from rollreel.library.run_values import list_differing, read_values
from rollreel.library.runs import check_runs_exist, is_named
from rollreel.library.selection import Selection
from rollreel.library.tables import (
    episodes,
    run_values,
    runs,
    signal_names,
    tags,
    tallies,
    value_names,
)

_RUNS_FOR_MENUS = 200
COUNTS = [sa.func.count().filter(episodes.c.outcome == result) for result in RESULTS]
TALLIED_COUNTS = [
    sa.cast(sa.func.sum(sa.case((tallies.c.outcome == result, tallies.c.episodes))), sa.BigInteger)
    for result in RESULTS
]


@dataclass(frozen=True)
class GroupCounts:
    value: str | int | None
    counts: Counts


@dataclass(frozen=True)
class SelectionCounts:
    total: int
    value_names: list[str]
    unsearched: int = 0
    mixed_runs: list[str] = dataclasses.field(default_factory=list)

    @property
    def remarks(self) -> list[str]:
        """On what the selection leaves out."""
        remarks = [spell_unsearched(self.unsearched)] if self.unsearched else []
        return remarks + ([spell_mixed_runs(self.mixed_runs)] if self.mixed_runs else [])


def count_selection(library: Library, query: Query) -> SelectionCounts:
    """What a list of episodes starts with. Refuses a run that does not exist."""
    check_runs_exist(library, query.run)
    total, names = count_outcomes(library, query).total, list_value_names(library, query)
    unsearched, mixed = count_unsearched(library, query), list_mixed_runs(library, query)
    return SelectionCounts(total, names, unsearched, mixed)


def list_mixed_runs(library: Library, query: Query) -> list[str]:
    """The runs that a query leaves out for having had several values of a config key."""
    with library.database.read() as connection:
        return list_passed_over(connection, query)


def count_outcomes(library: Library, query: Query) -> Counts:
    with library.database.read() as connection:
        rows = _weigh(connection, query, "outcome")
        return read_counts(connection.execute(sa.select(*_sum_outcomes(rows))).one())


def count_groups(
    library: Library, query: Query, field: str, limit: int = 200, offset: int = 0
) -> list[GroupCounts]:
    """The values that a facet takes in a selection, each with its counts.

    Seeds and config values rise, checkpoints fall, the latest run comes first, and other values
    go by size.
    """
    with library.database.read() as connection:
        source = _weigh(connection, query, field)
        column, size = source.c.value, sa.func.sum(source.c.weight)
        orders: dict[str, Any] = {
            "seed": column.asc().nulls_last(),
            "checkpoint": column.desc().nulls_last(),
            "run": sa.func.max(source.c.latest).desc(),
            "outcome": sa.case({result: at for at, result in enumerate(RESULTS)}, value=column),
        }
        if names_runs(field):
            orders[field] = _order_values(field, column)
        shown = sa.func.min(source.c.seed) if field == "seed" else column
        rows = connection.execute(
            sa.select(shown, *_sum_outcomes(source))
            .group_by(column)
            .having(size > 0)
            .order_by(orders.get(field, size.desc()), column)
            .limit(limit)
            .offset(offset)
        )
        return [GroupCounts(value, read_counts(found)) for value, *found in rows]


def _order_values(field: str, text: sa.ColumnElement[Any]) -> Any:
    alike = (run_values.c.name == field) & (run_values.c.text == text)
    return sa.select(run_values.c.number).where(alike).limit(1).scalar_subquery().nulls_last()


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


def _sum_outcomes(rows: sa.Subquery) -> list[Any]:
    sums = (sa.func.sum(rows.c.weight).filter(rows.c.outcome == result) for result in RESULTS)
    return [sa.cast(each, sa.BigInteger) for each in sums]


def _weigh(connection: sa.Connection, query: Query, field: str) -> sa.Subquery:
    """Rows with an `outcome`, the field's `value`, and the number of episodes as `weight`."""
    selection, present = Selection(connection, query), query.replace(as_of=None)
    # Tallies do not tell what a run's latest episode was before.
    is_unknown = field == "run" and selection.history.has_grown
    if field not in TALLIED or not present.is_tallied or is_unknown:
        return _weigh_episodes(selection, field, 1).subquery()
    value = runs.c.name if field == "run" else tallies.c[field]
    columns = value.label("value"), tallies.c.episodes.label("weight")
    kept = sa.select(tallies.c.outcome, *columns, tallies.c.latest).join(runs)
    parts = [kept.where(selection.tally_clause)]
    # The tallies are of the present, so what differs is taken out, and put back as it was.
    added, changed = selection.history.differing(sorted({"outcome", "reason", "replaced", field}))
    now = Selection(connection, present, reads_few=True) if query.as_of else selection
    if added is not None:
        parts.append(_weigh_episodes(now, field, -1).where(added))
    if changed is not None:
        then = Selection(connection, query, reads_few=True)
        parts.append(_weigh_episodes(now, field, -1).where(changed))
        parts.append(_weigh_episodes(then, field, 1).where(changed))
    return sa.union_all(*parts).subquery()


def _weigh_episodes(selection: Selection, field: str, weight: int) -> sa.Select[Any]:
    named = {"tag": tags.c.tag, "run": runs.c.name}.get(field)
    select = sa.select(
        selection.column("outcome").label("outcome"),
        (selection.column(field) if named is None else named).label("value"),
        sa.literal_column(str(weight), sa.Integer).label("weight"),
        episodes.c.created_at.label("latest"),
        *([episodes.c.seed] if field == "seed" else []),
    )
    source = episodes if named is None else episodes.join(named.table)
    return select.select_from(source).where(selection.clause)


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


def list_run_fields(library: Library, query: Query) -> list[str]:
    """`group` and the config keys, where they differ between the selection's latest runs."""
    with library.database.read() as connection:
        chosen = sa.select(runs.c.id).where(select_runs(connection, query))
        latest = chosen.order_by(runs.c.archived, runs.c.created_at.desc()).limit(_RUNS_FOR_MENUS)
        ids = connection.scalars(latest).all()
        values = read_values(connection, ids)
    return list_differing([values[id] for id in ids])


def list_signal_names(library: Library, query: Query) -> list[str]:
    """The scalar signals of the selection's runs."""
    return _list_names(library, query, signal_names)


def _list_names(library: Library, query: Query, table: sa.Table) -> list[str]:
    names = sa.select(table.c.name).distinct().order_by(table.c.name)
    if query.run:
        names = names.join(runs).where(is_named(query.run))
    with library.database.read() as connection:
        return list(connection.scalars(names))
