"""How a selection's returns are spread."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

import sqlalchemy as sa

from rollreel.analysis.rates import Counts
from rollreel.episodes.episode import RESULTS
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.selection import Clause, Selection
from rollreel.library.tables import IS_USUAL_RETURN, episodes
from rollreel.library.totals import count_outcomes

MOST_READ = 20_000
SAMPLE_SIZE = 5_000
_LETTERS = "234567abcdefghijklmnopqrstuvwxyz"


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
    clause: Clause = sa.true()
    if is_sampled := total > MOST_READ:
        # The sample is drawn before the conditions apply, so it must allow for a few hits.
        clause = _sample(SAMPLE_SIZE / max(total, count_outcomes(library, Query()).total / 2))
    value = sa.case((IS_USUAL_RETURN, episodes.c["return"]))
    is_instructed = episodes.c.instruction.is_not(None)
    facts = sa.select(value, *episodes.c["outcome", "env", "run_id", "checkpoint"], is_instructed)
    with library.database.read() as connection:
        selection = Selection(connection, query, reads_few=is_sampled)
        rows = connection.execute(facts.where(clause, selection.clause)).all()
    places = {"env": 2, "run": 3, "checkpoint": 4}
    mixed = {name for name, at in places.items() if len({row[at] for row in rows}) > 1}
    known = defaultdict(list)
    for number, outcome, env, *_ in rows:
        if number is not None:
            known[env].append((number, outcome))
    by_env = {env: _sort_into_bins(returns, bins) for env, returns in known.items()}
    return Returns(by_env, is_sampled, mixed, any(row[-1] for row in rows))


def _sample(share: float) -> Clause:
    """Ids are random, so those that sort first are a fair sample, and an index finds them."""
    place = math.ceil(share * len(_LETTERS) ** 2)
    first, second = divmod(place, len(_LETTERS))
    drawn = episodes.alias()
    is_drawn = drawn.c.id < _LETTERS[first] + _LETTERS[second]
    return episodes.c.number.in_(sa.select(drawn.c.number).where(is_drawn))


def _sort_into_bins(returns: list[tuple[float, str]], bins: int) -> list[Bin]:
    edges = _round_edges(min(returns)[0], max(returns)[0], bins)
    # Compared with the very edges that a filter would use, so that both count alike.
    found = Counter((bisect_right(edges, value) - 1, outcome) for value, outcome in returns)
    return [
        Bin(low, high, Counts(*(found[at, outcome] for outcome in RESULTS)))
        for at, (low, high) in enumerate(pairwise(edges))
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
