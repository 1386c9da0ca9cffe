"""Counts over a selection: by outcome, by group and by return."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import sqlalchemy as sa

from rollreel.analysis.rates import Counts
from rollreel.episodes.episode import RESULTS
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.run_names import is_named
from rollreel.library.selection import FIELDS, Selection
from rollreel.library.tables import episodes, runs, signal_names, tags, value_names

COUNTS = [sa.func.count().filter(episodes.c.outcome == result) for result in RESULTS]
# Returns beyond this would overflow the arithmetic of bins and means.
IS_USUAL_RETURN = episodes.c["return"].between(-1e100, 1e100)


@dataclass(frozen=True)
class Group:
    value: str | int | None
    counts: Counts


@dataclass(frozen=True)
class Bin:
    """The episodes with `low <= return < high`."""

    low: float
    high: float
    counts: Counts


def count_outcomes(library: Library, query: Query) -> Counts:
    with library.database.read() as connection:
        clause = Selection(connection, query).clause
        counts = list(connection.execute(sa.select(*COUNTS).where(clause)).one())
    return Counts(*counts)


def count_groups(
    library: Library, query: Query, field: str, limit: int = 200, offset: int = 0
) -> list[Group]:
    """The values that a facet takes in a selection, each with its counts.

    Seeds rise, checkpoints fall, the latest run comes first, and other values go by size.
    """
    column = tags.c.tag if field == "tag" else FIELDS[field].column
    source = {"tag": episodes.join(tags), "run": episodes.join(runs)}.get(field, episodes)
    column = runs.c.name if field == "run" else column
    shown = sa.func.min(episodes.c.seed) if field == "seed" else column
    orders: dict[str, Any] = {
        "seed": column.asc().nulls_last(),
        "checkpoint": column.desc().nulls_last(),
        "run": sa.func.max(episodes.c.created_at).desc(),
        "outcome": sa.case({result: at for at, result in enumerate(RESULTS)}, value=column),
    }
    with library.database.read() as connection:
        rows = connection.execute(
            sa.select(shown, *COUNTS)
            .select_from(source)
            .where(Selection(connection, query).clause)
            .group_by(column)
            .order_by(orders.get(field, sa.func.count().desc()), column)
            .limit(limit)
            .offset(offset)
        )
        return [Group(value, Counts(*counts)) for value, *counts in rows]


def count_returns(library: Library, query: Query, bins: int = 40) -> list[Bin]:
    """A histogram of at most about `bins` bins with round edges, empty bins included."""
    value = episodes.c["return"]
    with library.database.read() as connection:
        clause = Selection(connection, query).clause & IS_USUAL_RETURN
        extremes = sa.select(sa.func.min(value), sa.func.max(value)).where(clause)
        least, greatest = connection.execute(extremes).one()
        if least is None:
            return []
        edges = _round_edges(least, greatest, bins)
        # Compared with the very edges that a filter would use, so that both count alike.
        at = sa.case(*[(value < high, index) for index, high in enumerate(edges[1:])]).label("bin")
        rows = connection.execute(sa.select(at, *COUNTS).where(clause).group_by(sa.text("bin")))
        found = {index: Counts(*counts) for index, *counts in rows}
    return [Bin(low, high, found.get(i, Counts())) for i, (low, high) in enumerate(pairwise(edges))]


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


def _round_edges(least: float, greatest: float, bins: int) -> list[float]:
    spread = (greatest - least) / bins or 1.0
    rough = max(spread, abs(least) * 1e-9, abs(greatest) * 1e-9, 1e-9)
    power = math.floor(math.log10(rough))
    unit = next(unit for unit in (1, 2, 5, 10) if unit * 10.0**power >= rough)
    width = unit * 10.0**power
    multiples = range(math.floor(least / width) - 1, math.floor(greatest / width) + 3)
    edges = [float(f"{multiple * unit}e{power}") for multiple in multiples]
    return edges[bisect_right(edges, least) - 1 : bisect_right(edges, greatest) + 1]
