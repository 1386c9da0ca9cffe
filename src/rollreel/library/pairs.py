"""The episodes of two selections that share an environment, parameters and a seed."""

import functools
import json
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rollreel import limits
from rollreel.episodes.episode import Result
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.scores import IS_WHOLE
from rollreel.library.selection import Selection
from rollreel.library.tables import IS_USUAL_RETURN, episodes

Case = tuple[str, str | None, str]
"""A seed, an environment, and parameters as JSON."""


@dataclass(frozen=True, slots=True)
class Attempt:
    id: str
    outcome: Result
    reason: str | None
    whole_return: float | None
    """None for an episode that was cut short."""


@dataclass(frozen=True, slots=True)
class Pair:
    seed: str
    env: str | None
    params: dict[str, Any]
    a: Attempt
    b: Attempt

    @property
    def is_decided(self) -> bool:
        return "unknown" not in (self.a.outcome, self.b.outcome)

    @property
    def gain(self) -> float | None:
        before, after = self.a.whole_return, self.b.whole_return
        return None if before is None or after is None else after - before


@dataclass(frozen=True)
class Pairing:
    pairs: list[Pair]
    """In the order of their seeds."""
    repeated: int
    """How many of the pairs were played more than once on a side."""
    superseded: int
    """How many episodes gave way to a later one."""
    shares_seeds: bool
    is_cut: bool


def pair_episodes(library: Library, a: Query, b: Query) -> Pairing:
    """Of repeats the latest stands: a vote would favour the side that has more of them."""
    with library.database.read() as connection:
        sides = _attempts(connection, a, b), _attempts(connection, b, a)
    before, after = sides
    shared = {case: (before[case], after[case]) for case in before if case in after}
    pairs = [
        Pair(seed, env, json.loads(params), first[0], second[0])
        for (seed, env, params), (first, second) in shared.items()
    ]
    extras = [len(first) + len(second) - 2 for first, second in shared.values()]
    loaded = max(sum(map(len, side.values())) for side in sides)
    is_cut = loaded >= limits.MAX_PAIRED_EPISODES
    return Pairing(pairs, sum(map(bool, extras)), sum(extras), bool(before), is_cut)


def _attempts(connection: sa.Connection, own: Query, other: Query) -> dict[Case, list[Attempt]]:
    """The attempts at each case whose seed the other side has too, the one that counts first."""
    column = episodes.c
    theirs = sa.select(column.seed_order).where(Selection(connection, other).clause)
    whole_return = sa.case((IS_WHOLE & IS_USUAL_RETURN, column["return"]))
    rows = connection.execute(
        sa.select(column.seed, column.env, sa.cast(column.params, sa.Text))
        .add_columns(column.id, column.outcome, column.reason, whole_return)
        .where(Selection(connection, own).clause, column.seed_order.in_(theirs.correlate(None)))
        .order_by(column.seed_order, column.outcome == "unknown", ~IS_WHOLE)
        .order_by(column.created_at.desc(), column.number.desc())
        .limit(limits.MAX_PAIRED_EPISODES)
    )
    found: dict[Case, list[Attempt]] = {}
    for seed, env, params, *facts in rows:
        found.setdefault((seed, env, _canonical(params)), []).append(Attempt(*facts))
    return found


@functools.lru_cache(maxsize=256)
def _canonical(params: str) -> str:
    """The same text whatever the order of the keys, and for 2 as for 2.0."""
    return json.dumps(json.loads(params, parse_float=_whole_if_exact), sort_keys=True)


def _whole_if_exact(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() else number
