"""What the gallery tells about a selection: the values of its facets, and its returns."""

import functools
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from rollreel.analysis.rates import Counts, Score
from rollreel.core.episode import RESULTS
from rollreel.library.library import Library
from rollreel.library.matches import reads_steps
from rollreel.library.query import FACETS, Query
from rollreel.library.runs import find_ids
from rollreel.library.selection import Clause, Selection
from rollreel.library.stats.summaries import Scored, score_groups, score_selection
from rollreel.library.stats.totals import count_outcomes
from rollreel.library.tables import IS_USUAL_RETURN, episodes, runs, tallies

Value = str | int | None
Floats = NDArray[np.float64]

MOST_READ = 20_000
SAMPLE_SIZE = 5_000
_LETTERS = "234567abcdefghijklmnopqrstuvwxyz"


def list_needless_facets(library: Library, query: Query) -> set[str]:
    """Which of task and phase tell none of the episodes of the selection's runs apart."""
    kinds = sa.select(tallies.c.task.is_distinct_from(tallies.c.env), tallies.c.phase).distinct()
    with library.database.read() as connection:
        own = Selection(connection, Query(run=query.run)).tally_clause
        rows = connection.execute(kinds.where(own)).all()
    is_useful = {
        "task": any(has_task for has_task, _ in rows),
        "phase": len({phase for _, phase in rows}) > 1,
    }
    return {name for name, it_is in is_useful.items() if not (it_is or getattr(query, name))}


def list_missing_runs(library: Library, query: Query) -> list[str]:
    """The runs that a query asks for and the library lacks."""
    typed = [c.value for c in query.where if c.field == "run" and c.op == "=" and c.value]
    names = list(dict.fromkeys([*query.run, *typed]))
    with library.database.read() as connection:
        found = find_ids(connection, names)
    return [name for name in names if name not in found]


def count_archived(library: Library, query: Query) -> int:
    """The episodes that would be selected if their runs were not archived. Their steps are not
    searched unasked."""
    if any(map(reads_steps, query.where)):
        return 0
    with library.database.read() as connection:
        names = tuple(connection.scalars(sa.select(runs.c.name).where(runs.c.archived)))
    return count_outcomes(library, query.replace(run=names)).total if names and not query.run else 0


def score_envs(library: Library, query: Query, *, is_searched: bool = False) -> list[Scored]:
    """The summary's score of each environment, the largest first."""
    with library.database.read() as connection:
        own = Selection(connection, Query(run=query.run, env=query.env), with_hidden=True)
        envs = list(connection.scalars(sa.select(tallies.c.env).where(own.tally_clause).distinct()))
    # Without a key, an index alone can answer many filters.
    by = ["env"] if len(envs) > 1 else []
    found = score_groups(library, query, by, with_means=False, is_searched=is_searched)
    found = [each for each in found if each.score.counts.total or each.score.left_out]
    keyed = [Scored(each.key or {"env": next(iter(envs), None)}, each.score) for each in found]
    return sorted(keyed, key=lambda each: -each.score.counts.total)


def score_values(
    library: Library, query: Query, field: str, values: Sequence[Value]
) -> dict[Value, Score]:
    """The summary's score of the selection's episodes with each of these values."""
    listed = [value for value in values if value is not None and field in FACETS]
    others = set(values).difference(listed)
    found = {value: score_selection(library, query.narrowed(field, value)) for value in others}
    if listed:
        # Asking only for these keeps a facet with very many values within the summary's limit.
        narrowed = query.replace(**{field: tuple(map(str, listed))})
        groups = score_groups(library, narrowed, [field], with_means=False)
        found |= {each.key[field]: each.score for each in groups}
    return {value: found.get(value, Score()) for value in values}


@dataclass(frozen=True)
class Bin:
    """The episodes with `low <= return < high`."""

    low: float
    high: float
    counts: Counts


@dataclass(frozen=True)
class Returns:
    bins: dict[str | None, list[Bin]]
    """By environment, since the returns of two have no common scale."""
    is_sampled: bool
    mixed: set[str]
    """Which of run, checkpoint and env differ between the episodes that were read."""
    has_instructions: bool


def count_returns(library: Library, query: Query, total: int, bins: int = 40) -> Returns:
    """About `bins` bins with round edges. Of a `total` above MOST_READ, a fixed sample."""
    select = _select_returns(library.database.is_sqlite)
    if is_sampled := total > MOST_READ:
        # The sample is drawn before the conditions apply, so it must allow for a few hits.
        share = SAMPLE_SIZE / max(total, count_outcomes(library, Query()).total / 2)
        select = select.where(_sample(share, library.database.is_sqlite))
    with library.database.read() as connection:
        selection = Selection(connection, query, reads_few=is_sampled)
        rows = connection.execute(select.where(selection.clause)).all()
    seen = {
        "env": {row.env for row in rows},
        "run": {id for row in rows for id in (row.first_run, row.last_run)},
        "checkpoint": {at for row in rows for at in (row.first, row.last)}
        | {None for row in rows if row.unplaced},
    }
    known: dict[str | None, dict[str, Floats]] = defaultdict(dict)
    for row in rows:
        if row.returns:
            known[row.env][row.outcome] = np.array(row.returns.split(","), float)
    by_env = {env: _sort_into_bins(returns, bins) for env, returns in known.items()}
    mixed = {name for name, values in seen.items() if len(values) > 1}
    return Returns(by_env, is_sampled, mixed, any(row.instructed for row in rows))


@functools.cache
def _select_returns(is_sqlite: bool) -> sa.Select[*tuple[Any, ...]]:
    """The returns come as text, in a few rows. For each row, Python's sqlite3 gives up the
    interpreter's lock, and on a busy server waits for all other pages to get it back."""
    row, count = episodes.c, sa.func.count
    # SQLite's own cast keeps only 15 digits, and could move a return across an edge.
    exact = sa.func.quote(row["return"]) if is_sqlite else sa.cast(row["return"], sa.Text)
    return sa.select(
        row.env,
        row.outcome,
        sa.func.aggregate_strings(sa.case((IS_USUAL_RETURN, exact)), ",").label("returns"),
        sa.func.min(row.run_id).label("first_run"),
        sa.func.max(row.run_id).label("last_run"),
        sa.func.min(row.checkpoint).label("first"),
        sa.func.max(row.checkpoint).label("last"),
        (count() - count(row.checkpoint)).label("unplaced"),
        count(row.instruction).label("instructed"),
    ).group_by(row.env, row.outcome)


def _sample(share: float, is_sqlite: bool) -> Clause:
    """Ids are random, so those that sort first are a fair sample, and an index finds them."""
    place = math.ceil(share * len(_LETTERS) ** 2)
    first, second = divmod(place, len(_LETTERS))
    bound = _LETTERS[first] + _LETTERS[second]
    if not is_sqlite:
        return episodes.c.id < bound
    drawn = episodes.alias().c  # or SQLite would go by the index of another condition
    return episodes.c.number.in_(sa.select(drawn.number).where(drawn.id < bound))


def _sort_into_bins(by_outcome: dict[str, Floats], bins: int) -> list[Bin]:
    returns = np.concatenate(list(by_outcome.values()))
    edges = _round_edges(float(returns.min()), float(returns.max()), bins)
    # Compared with the very edges that a filter would use, so that both count alike.
    found = [np.histogram(by_outcome.get(each, []), edges)[0].tolist() for each in RESULTS]
    return [
        Bin(low, high, Counts(*counts))
        for (low, high), *counts in zip(pairwise(edges), *found, strict=True)
    ]


def _round_edges(least: float, greatest: float, bins: int) -> list[float]:
    spread = (greatest - least) / bins or 1.0
    rough = max(spread, abs(least) * 1e-9, abs(greatest) * 1e-9, 1e-9)
    power = math.floor(math.log10(rough))
    unit = next(unit for unit in (1, 2, 5, 10) if unit * 10.0**power >= rough)
    width = unit * 10.0**power
    multiples = range(math.floor(least / width) - 1, math.floor(greatest / width) + 3)
    edges = [float(f"{multiple * unit}e{power}") for multiple in multiples]
    return edges[bisect_right(edges, least) - 1 : bisect_right(edges, greatest) + 1]
