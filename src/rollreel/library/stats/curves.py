"""How runs did as they trained: curves of bounded size, and outcomes by seed and checkpoint."""

from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Any, Literal, Self

import sqlalchemy as sa

from rollreel.analysis.rates import Counts, Score
from rollreel.core.episode import Result
from rollreel.core.parsing import Condition
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.selection import Selection, rank_episodes
from rollreel.library.stats.summaries import (
    Measure,
    Scorer,
    list_evaluations,
    score_groups,
    score_selection,
)
from rollreel.library.stats.totals import COUNTS
from rollreel.library.tables import episodes
from rollreel.library.tallies import WHOLE_RETURN

MAX_POINTS = 60
MAX_REASONS = 6
MAX_ROWS = 20
SEEDS_PER_PAGE = 120
_LEAST_EPISODES_PER_BIN = 10
_EXTENT = sa.select(
    sa.func.count(episodes.c.checkpoint.distinct()).label("checkpoints"),
    sa.func.min(episodes.c.checkpoint).label("least"),
    sa.func.max(episodes.c.checkpoint).label("greatest"),
    sa.func.count().label("total"),
    sa.func.count().filter(episodes.c.phase == "eval").label("evaluated"),
)


@dataclass(frozen=True)
class Axis:
    by: Literal["checkpoint", "episode"]
    width: int
    """How many checkpoints or episodes one point spans."""

    @classmethod
    def whole(cls, score: Score) -> Self:
        """With one point for all these episodes."""
        return cls("episode", max(score.counts.total, 1))


@dataclass(frozen=True)
class Point:
    first: int
    last: int
    score: Score
    query: Query
    """Exactly this point's episodes."""


@dataclass(frozen=True)
class EndingCounts:
    """An outcome with one reason, or with all of its rarer ones."""

    outcome: Result
    reason: str | None
    rarer_than: tuple[str | None, ...] | None
    counts: list[int]
    """One for each point."""

    def narrow(self, query: Query) -> Query:
        query = query.narrowed("outcome", self.outcome)
        if self.rarer_than is None:
            return query.narrowed("reason", self.reason)
        others = (Condition("reason", "!=", reason) for reason in self.rarer_than)
        return query.replace(where=(*query.where, *others))


def trace_runs(
    library: Library, queries: dict[str, Query], measure: Measure
) -> tuple[Axis, dict[str, list[Point]], set[str]]:
    """One axis for all, each one's curve, and those that evaluated a fixed policy.

    The axis is checkpoints if each curve has some, else episodes in the order played. A fixed
    policy has no curve: it is one point, which spans the others' curves.
    """
    with library.database.read() as connection:
        rows = {
            run: connection.execute(_EXTENT.where(Selection(connection, query).clause)).one()
            for run, query in queries.items()
        }
    fixed = {run for run, r in rows.items() if r.checkpoints < 2 and r.evaluated == r.total > 0}
    curved = [row for run, row in rows.items() if row.total and run not in fixed]
    axis = _choose_axis(curved or list(rows.values()), is_fixed=not curved)
    flat = fixed if curved else set()
    curves = {
        run: [] if run in flat else trace_curve(library, query, axis, measure)
        for run, query in queries.items()
    }
    ends = [end for points in curves.values() for each in points for end in (each.first, each.last)]
    for run in flat if ends else ():
        score = score_selection(library, queries[run], measure)
        curves[run] = [Point(min(ends), max(ends), score, queries[run])]
    return axis, curves, fixed


def trace_curve(library: Library, query: Query, axis: Axis, measure: Measure) -> list[Point]:
    when = episodes.c.created_at
    with library.database.read() as connection:
        binned, place = _binned(connection, query, axis)
        ends = sa.func.min(place), sa.func.max(place), sa.func.min(when), sa.func.max(when)
        scorer = Scorer(connection, query, measure)
        rows = connection.execute(binned.add_columns(*ends, *scorer.columns))
        return [
            Point(first, last, scorer.read(values), _within(query, axis, first, last, t0, t1))
            for _, first, last, t0, t1, *values in rows
        ]


def choose_shared_axis(library: Library, queries: list[Query]) -> Axis:
    """For every run in these selections. Among evaluations, a fixed policy has no say."""
    with library.database.read() as connection:
        by_run = _EXTENT.group_by(episodes.c.run_id)
        extents = [
            row
            for query in queries
            for row in connection.execute(by_run.where(Selection(connection, query).clause))
            if row.checkpoints or row.evaluated < row.total
        ]
    return _choose_axis(extents, is_fixed=False) if extents else Axis("checkpoint", 1)


def trace_tasks(
    library: Library, query: Query, axis: Axis, measure: Measure
) -> list[tuple[str, str | None, int, int, Score]]:
    """For each run's id, task and bin in rising order: its first and last place, and its score."""
    with library.database.read() as connection:
        scorer = Scorer(connection, query, measure)
        place: sa.ColumnElement[int] = episodes.c.checkpoint
        select = scorer.select()
        if axis.by == "episode":
            ranked = rank_episodes(Selection(connection, query).chosen_runs)
            select, place = select.join(ranked, ranked.c.number == episodes.c.number), ranked.c.nth
        keys = episodes.c.run_id, episodes.c.task
        start = place - 1 if axis.by == "episode" else place
        select = select.where(place.is_not(None), Selection(connection, query).counted)
        ends = sa.func.min(place), sa.func.max(place), (start // axis.width).label("bin")
        select = select.add_columns(*keys, *ends).group_by(*keys, sa.text("bin"))
        rows = connection.execute(select.order_by(sa.text("bin")))
        return [(id, task, a, b, scorer.read(sums)) for *sums, id, task, a, b, _ in map(list, rows)]


def count_endings(library: Library, query: Query, axis: Axis) -> list[EndingCounts]:
    """The commonest reasons at each point of `trace_curve`, successes first."""
    outcome, reason = episodes.c.outcome, episodes.c.reason
    with library.database.read() as connection:
        kinds = sa.select(outcome, reason).where(Selection(connection, query).clause)
        kinds = kinds.group_by(outcome, reason).order_by(sa.func.count().desc(), outcome, reason)
        common = connection.execute(kinds.limit(MAX_REASONS)).all()
        ranks = [((outcome == o) & (reason == r), rank) for rank, (o, r) in enumerate(common)]
        if not ranks:
            return []
        rank = sa.case(*ranks, else_=MAX_REASONS).label("kind")
        binned = _binned(connection, query, axis)[0].add_columns(outcome, rank, sa.func.count())
        rows = connection.execute(binned.group_by(outcome, sa.text("kind"))).all()
    bins = list(dict.fromkeys(row[0] for row in rows))
    sizes = {(at, result, kind): size for at, result, kind, size in rows}
    endings = []
    for result, kind in sorted({key[1:] for key in sizes}, key=_successes_first):
        counts = [sizes.get((at, result, kind), 0) for at in bins]
        if kind < MAX_REASONS:
            endings.append(EndingCounts(result, common[kind].reason, None, counts))
        else:
            named = tuple(each.reason for each in common if each.outcome == result)
            endings.append(EndingCounts(result, None, named, counts))
    return endings


def _choose_axis(extents: list[Any], *, is_fixed: bool) -> Axis:
    if not all(each.checkpoints for each in extents):
        most = max(each.total for each in extents)
        return Axis(
            "episode", max(most if is_fixed else _round_width(most), _LEAST_EPISODES_PER_BIN)
        )
    if max(each.checkpoints for each in extents) <= MAX_POINTS:
        return Axis("checkpoint", 1)
    span = max(each.greatest for each in extents) - min(each.least for each in extents) + 1
    return Axis("checkpoint", _round_width(span))


def _successes_first(kind: tuple[str, int]) -> tuple[bool, tuple[str, int]]:
    return kind[0] != "success", kind


def _binned(
    connection: sa.Connection, query: Query, axis: Axis
) -> tuple[sa.Select[Any], sa.ColumnElement[int]]:
    """A select that is grouped by bin, and an episode's place on the axis."""
    clause = Selection(connection, query).clause
    place: sa.ColumnElement[int] = episodes.c.checkpoint
    if axis.by == "checkpoint":
        select = sa.select((place // axis.width).label("bin")).where(clause, place.is_not(None))
    else:
        # Episodes of one instant share a rank and so a bin, which a range of times can then name.
        rank = sa.func.rank(type_=sa.BigInteger).over(order_by=episodes.c.created_at)
        ranked = sa.select(episodes.c.number, rank.label("place")).where(clause).subquery()
        place = ranked.c.place
        source = episodes.join(ranked, ranked.c.number == episodes.c.number)
        select = sa.select(((place - 1) // axis.width).label("bin")).select_from(source)
    return select.group_by(sa.text("bin")).order_by(sa.text("bin")), place


def _within(
    query: Query, axis: Axis, first: int, last: int, earliest: datetime, latest: datetime
) -> Query:
    if axis.by == "episode":
        field, low, high = "date", earliest.isoformat(), latest.isoformat()
    elif first == last:
        return query.narrowed("checkpoint", first)
    else:
        field, low, high = "checkpoint", str(first), str(last)
    bounds = Condition(field, ">=", low), Condition(field, "<=", high)
    return query.replace(where=(*query.where, *bounds))


def _round_width(span: int) -> int:
    widths: Any = (unit * 10**power for power in count() for unit in (1, 2, 5))
    return int(next(width for width in widths if width * (MAX_POINTS - 1) >= span))


@dataclass(frozen=True)
class GridCell:
    episode: str
    """The id of one of its episodes."""
    counts: Counts
    mean_return: float | None

    @property
    def outcome(self) -> str:
        if self.counts.success:
            return "mixed" if self.counts.failure else "success"
        return "failure" if self.counts.failure else "unknown"


@dataclass(frozen=True)
class GridLine:
    checkpoint: int | None
    score: Score
    cells: dict[str, GridCell]
    """By seed."""


@dataclass(frozen=True)
class Grid:
    seeds: list[str]
    rows: list[GridLine]
    page: int
    seed_count: int
    has_earlier_rows: bool

    @property
    def offset(self) -> int:
        return (self.page - 1) * SEEDS_PER_PAGE


def build_grid(library: Library, query: Query, page: int, known: dict[int, Score]) -> Grid | None:
    """A row for each evaluated checkpoint, or else one for the whole run. None without seeds.

    `known` has the scores of some checkpoints."""
    evaluations = list_evaluations(library, query, MAX_ROWS + 1)
    if evaluations:
        query = query.replace(checkpoint=tuple(map(str, evaluations[-MAX_ROWS:])))
    scores: dict[int | None, Score] = {each: known[each] for each in evaluations if each in known}
    if len(scores) < len(evaluations):
        groups = score_groups(library, query, ["checkpoint"], with_means=False)
        scores = {each.key["checkpoint"]: each.score for each in groups}
    scores = dict(list(scores.items())[-MAX_ROWS:]) or {None: score_selection(library, query)}
    order, seed = episodes.c.seed_order, episodes.c.seed
    with library.database.read() as connection:
        clause = Selection(connection, query).clause & order.is_not(None)
        total = connection.scalar(sa.select(sa.func.count(order.distinct())).where(clause))
        if not total:
            return None
        page = min(page, (total - 1) // SEEDS_PER_PAGE + 1)
        every = sa.select(order, seed).where(clause).distinct().order_by(order)
        shown = connection.execute(
            every.limit(SEEDS_PER_PAGE).offset((page - 1) * SEEDS_PER_PAGE)
        ).all()
        clause &= order.between(shown[0].seed_order, shown[-1].seed_order)
        rows = [GridLine(at, score, _cells(connection, clause, at)) for at, score in scores.items()]
    return Grid([each.seed for each in shown], rows, page, total, len(evaluations) > MAX_ROWS)


def _cells(
    connection: sa.Connection, clause: sa.ColumnElement[bool], checkpoint: int | None
) -> dict[str, GridCell]:
    if checkpoint is not None:
        clause &= episodes.c.checkpoint == checkpoint
    env = sa.func.coalesce(episodes.c.env, episodes.c.task, "")
    mean = sa.case((sa.func.min(env) == sa.func.max(env), sa.func.avg(WHOLE_RETURN)))
    cells = sa.select(episodes.c.seed, sa.func.min(episodes.c.id), mean, *COUNTS).where(clause)
    rows = connection.execute(cells.group_by(episodes.c.seed))
    return {seed: GridCell(id, Counts(*counts), mean) for seed, id, mean, *counts in rows}
