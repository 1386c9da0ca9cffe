"""A run's outcomes by seed and checkpoint, a page of seeds at a time."""

from dataclasses import dataclass

import sqlalchemy as sa

from rollreel.analysis.rates import Counts, Score
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.selection import Selection
from rollreel.library.summaries import list_evaluations, score_groups, score_selection
from rollreel.library.sums import WHOLE_RETURN
from rollreel.library.tables import episodes
from rollreel.library.totals import COUNTS

MAX_ROWS = 20
SEEDS_PER_PAGE = 120


@dataclass(frozen=True)
class Cell:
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
class Row:
    checkpoint: int | None
    score: Score
    cells: dict[str, Cell]
    """By seed."""


@dataclass(frozen=True)
class Grid:
    seeds: list[str]
    rows: list[Row]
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
        rows = [Row(at, score, _cells(connection, clause, at)) for at, score in scores.items()]
    return Grid([each.seed for each in shown], rows, page, total, len(evaluations) > MAX_ROWS)


def _cells(
    connection: sa.Connection, clause: sa.ColumnElement[bool], checkpoint: int | None
) -> dict[str, Cell]:
    if checkpoint is not None:
        clause &= episodes.c.checkpoint == checkpoint
    env = sa.func.coalesce(episodes.c.env, episodes.c.task, "")
    mean = sa.case((sa.func.min(env) == sa.func.max(env), sa.func.avg(WHOLE_RETURN)))
    cells = sa.select(episodes.c.seed, sa.func.min(episodes.c.id), mean, *COUNTS).where(clause)
    rows = connection.execute(cells.group_by(episodes.c.seed))
    return {seed: Cell(id, Counts(*counts), mean) for seed, id, mean, *counts in rows}
