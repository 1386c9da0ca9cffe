"""The list of runs: finding, sorting and paging them, and each one's result and trend."""

import itertools
import math
import re
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Self

import sqlalchemy as sa

from rollreel import limits
from rollreel.analysis.rates import Counts, Score
from rollreel.core.config import GROUP, PREFIX, RunValue, names_runs
from rollreel.core.parsing import Condition
from rollreel.core.values import UNSTORABLE
from rollreel.errors import InputError, suggest
from rollreel.library.database import in_chunks
from rollreel.library.evaluations import Places, find_last_of_runs, select_places, spell_places
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.run_selection import select_runs
from rollreel.library.run_values import is_run_field, read_values, run_meets, value_of
from rollreel.library.selection import Clause, contains
from rollreel.library.stats.curves import trace_runs
from rollreel.library.stats.diffs import find_change
from rollreel.library.stats.summaries import (
    SUCCESS,
    Scored,
    narrow_to_counted,
    score_groups,
    score_selection,
)
from rollreel.library.stats.totals import TALLIED_COUNTS, read_counts
from rollreel.library.stats.verdicts import Totals, headline
from rollreel.library.tables import episodes, run_values, runs, tallies

_RUNS_AT_ONCE = 200
_CONDITION = re.compile(r'\s*"?(run|group|config\.[^<>=!]*)\s*[<>=!≤≥≠]')


def _of_tallies(total: Any) -> sa.ColumnElement[Any]:
    own = sa.select(total).where(tallies.c.run_id == runs.c.id)
    return own.correlate(runs).scalar_subquery()


_REVISION = _of_tallies(sa.func.sum(tallies.c.revision))
_SORTS: dict[str, sa.ColumnElement[Any]] = {
    "date": sa.func.coalesce(_of_tallies(sa.func.max(tallies.c.latest)), runs.c.created_at),
    "name": runs.c.name,
    "episodes": _of_tallies(sa.func.sum(tallies.c.episodes)),
    "disk": _of_tallies(sa.func.sum(tallies.c.media_bytes)),
}
_RESULT_SORTS: dict[str, Callable[[Score], float | None]] = {
    "success": lambda score: score.rate,
    "return": lambda score: score.returns.mean if score.returns else None,
}


@dataclass(frozen=True)
class RunQuery:
    search: tuple[str, ...] = ()
    """Words that the name, the group or a config value must hold, in either case."""
    where: tuple[Condition, ...] = ()
    by: tuple[str, ...] = ()
    """Runs that share the values of these keys come together."""
    sort: str = "-date"
    archived: bool | None = False
    """None for all runs."""

    @classmethod
    def of(
        cls,
        search: str = "",
        where: Iterable[str] = (),
        by: Iterable[str] = (),
        sort: str = "",
        archived: bool | None = False,
    ) -> Self:
        """A search may be a condition too. `lr=0.1` is none, since runs are often named so."""
        keys = tuple(dict.fromkeys(filter(None, by)))
        if any(map(UNSTORABLE.search, [search, sort, *keys])):
            raise InputError("The search, the sort or a key holds a byte that is not text.")
        is_condition = bool(_CONDITION.match(search))
        conditions = Query.of(where=[*where, search * is_condition]).where
        words = () if is_condition else tuple(search.split())
        if len(words) > limits.MAX_FILTERS or len(keys) > limits.MAX_SUMMARY_KEYS:
            raise InputError(
                f"Give at most {limits.MAX_FILTERS} words and {limits.MAX_SUMMARY_KEYS} keys."
            )
        return cls(words, conditions, keys, sort.strip() or "-date", archived)


@dataclass(frozen=True)
class RunSummary:
    id: str
    name: str
    values: dict[str, RunValue]
    """Its group and its config."""
    envs: list[str]
    counts: Counts
    filmed: int
    media_bytes: int
    archived: bool
    last_checkpoint: int | None
    evaluated: str
    """The checkpoint of its last evaluation, for people."""
    result: Score
    """Of each task's last evaluation, or else of the whole run."""
    created_at: datetime
    updated_at: datetime
    revision: int
    """Rises with every change to its episodes."""

    def text_of(self, field: str) -> str | None:
        return self.values[field].text if field in self.values else None


@dataclass(frozen=True)
class RunRow:
    """What `find_runs` and /api/runs give."""

    id: str
    name: str
    group: str | None
    config: dict[str, str | int | float]
    """Flat, with dots for nesting. What is no number is text."""
    envs: list[str]
    counts: Counts
    """Of all its episodes."""
    filmed: int
    media_bytes: int
    archived: bool
    last_checkpoint: int | None
    evaluated: str
    """The checkpoint of its last evaluation, for people."""
    result: Totals
    """Of each task's last evaluation, or else of the whole run."""
    mean_return: float | None
    created_at: datetime
    updated_at: datetime

    @classmethod
    def of(cls, run: RunSummary) -> Self:
        mean = run.result.returns.mean if run.result.returns else None
        own = {k: v for k, v in vars(run).items() if k not in ("values", "revision", "result")}
        config = {k.removeprefix(PREFIX): v.plain for k, v in run.values.items() if k != GROUP}
        result = Totals.of(run.result)
        return cls(**own, group=run.text_of(GROUP), config=config, result=result, mean_return=mean)


@dataclass(frozen=True)
class RunList:
    runs: list[RunRow]
    total: int


@dataclass(frozen=True)
class Trend:
    """A run's curve in small."""

    measure: str
    points: list[tuple[float, float]]
    fall: str | None
    """The headline of its regression, if it has one."""
    has_recovered: bool


class _Result(NamedTuple):
    evaluated: str
    score: Score
    values: dict[str, float | None]
    """What it is sorted by."""


class _Memory:
    """Results and trends read a run's episodes, so they are kept until its revision rises."""

    def __init__(self) -> None:
        self.results: dict[str, tuple[int | None, _Result]] = {}
        self.trends: dict[str, tuple[int, Trend]] = {}


_memories = weakref.WeakKeyDictionary[Library, _Memory]()


def count_runs(library: Library, query: RunQuery) -> int:
    with library.database.read() as connection:
        count = sa.select(sa.func.count()).select_from(runs).where(_select(connection, query))
        return connection.scalar(count) or 0


def sum_media(library: Library, query: RunQuery) -> int:
    with library.database.read() as connection:
        own = tallies.c.run_id.in_(sa.select(runs.c.id).where(_select(connection, query)))
        stored = sa.select(sa.func.sum(tallies.c.media_bytes))
        return int(connection.scalar(stored.where(tallies.c.media_bytes > 0, own)) or 0)


def list_runs(
    library: Library,
    query: RunQuery = RunQuery(archived=None),
    limit: int | None = None,
    offset: int = 0,
) -> list[RunSummary]:
    """Runs without the value that they are sorted by come last."""
    field, is_falling = query.sort.removeprefix("-"), query.sort.startswith("-")
    with library.database.read() as connection:
        chosen = sa.select(runs.c.id).where(_select(connection, query))
        for key in query.by:
            chosen = chosen.order_by(*_order(connection, key, False, ()))
        if field not in _RESULT_SORTS:
            order = _order(connection, field, is_falling, [*_SORTS, *_RESULT_SORTS])
            page = chosen.order_by(*order, runs.c.name).limit(limit).offset(offset)
            ids = list(connection.scalars(page))
        else:
            keys = (value_of(key, runs.c.id) for key in query.by)
            named = chosen.add_columns(runs.c.name, _REVISION, *keys)
            rows = list(map(tuple, connection.execute(named.order_by(runs.c.name))))
    if field in _RESULT_SORTS:
        results, sign = _read_results(library, rows), -1 if is_falling else 1

        def rank(row: tuple[Any, ...]) -> float:
            value = results[row[0]].values[field]
            return math.inf if value is None else sign * value

        groups = itertools.groupby(rows, lambda row: row[3:])
        ids = [row[0] for _, same in groups for row in sorted(same, key=rank)][offset:][:limit]
    return get_runs(library, ids)


def get_runs(library: Library, ids: Sequence[str]) -> list[RunSummary]:
    """Those that exist, in the order given."""
    last_checkpoint = sa.select(sa.func.max(episodes.c.checkpoint))
    totals = sa.select(
        *runs.c["id", "name", "archived", "created_at"],
        *(sa.func.sum(tallies.c[n]).label(n) for n in ("filmed", "media_bytes", "revision")),
        last_checkpoint.where(episodes.c.run_id == runs.c.id).label("last_checkpoint"),
        sa.func.max(tallies.c.latest).label("latest"),
        *TALLIED_COUNTS,
    )
    totals = totals.select_from(runs.outerjoin(tallies)).group_by(runs.c.id)
    pairs = sa.select(tallies.c.run_id, tallies.c.env).distinct().order_by(tallies.c.env)
    pairs = pairs.where(tallies.c.episodes > 0, tallies.c.env != "")
    rows: dict[str, sa.Row[Any]] = {}
    envs = defaultdict(list)
    with library.database.read() as connection:
        for some in in_chunks(ids):
            rows |= {row.id: row for row in connection.execute(totals.where(runs.c.id.in_(some)))}
            for run_id, env in connection.execute(pairs.where(tallies.c.run_id.in_(some))):
                envs[run_id].append(env)
        values = read_values(connection, ids)
    results = _read_results(library, [(r.id, r.name, r.revision) for r in rows.values()])
    return [
        RunSummary(
            id=row.id,
            name=row.name,
            values=values[row.id],
            envs=envs[row.id],
            counts=read_counts(row[-3:]),
            filmed=int(row.filmed or 0),
            media_bytes=int(row.media_bytes or 0),
            archived=row.archived,
            last_checkpoint=row.last_checkpoint,
            evaluated=results[row.id].evaluated,
            result=results[row.id].score,
            created_at=row.created_at,
            updated_at=row.latest or row.created_at,
            revision=int(row.revision or 0),
        )
        for row in (rows[id] for id in ids if id in rows)
    ]


def recall_trend(library: Library, run: RunSummary) -> Trend | None:
    """Only if it is known already, since the search for a fall is slow."""
    revision, trend = _memories.setdefault(library, _Memory()).trends.get(run.id, (-1, None))
    return trend if revision == run.revision else None


def find_trend(library: Library, run: RunSummary) -> Trend:
    """The curve and the verdict of the run's own page."""
    if trend := recall_trend(library, run):
        return trend
    query = Query(run=(run.name,))
    counted = narrow_to_counted(query, score := score_selection(library, query))
    _, curves, _ = trace_runs(library, {run.name: counted}, SUCCESS)
    measure = "success" if score.counts.decided else "return"
    values = (((p.first + p.last) / 2, _RESULT_SORTS[measure](p.score)) for p in curves[run.name])
    points = [(place, value) for place, value in values if value is not None]
    change = find_change(library, run.name)
    fall = headline(change, named=True) if change and change.verdict == "regression" else None
    has_recovered = bool(change and change.search and change.search.recovered_at is not None)
    trend = Trend(measure, points, fall, has_recovered)
    _memories[library].trends[run.id] = run.revision, trend
    return trend


def _select(connection: sa.Connection, query: RunQuery) -> Clause:
    clauses = [] if query.archived is None else [runs.c.archived == query.archived]
    for word in query.search:
        holders = sa.select(run_values.c.run_id).where(contains(run_values.c.text, word))
        clauses.append(contains(runs.c.name, word) | runs.c.id.in_(holders))
    for each in query.where:
        if each.field == "run" and each.op in ("=", "!=") and each.value:
            clauses.append(select_runs(connection, Query(where=(each,))))
        elif is_run_field(connection, each.field):
            clauses.append(run_meets(connection, each, runs.c.id))
        else:
            raise InputError(
                f"Runs cannot be found by {each.field[:60]!r}. Write a condition on run, group or "
                f"the config, such as {PREFIX}{each.field[:60]}{each.op}VALUE."
            )
    return sa.and_(sa.true(), *clauses)


def _order(
    connection: sa.Connection, field: str, is_falling: bool, others: Sequence[str]
) -> list[Any]:
    """Of mixed values, the numbers come first."""
    if field in others:
        columns = [_SORTS[field]]
    elif names_runs(field) and is_run_field(connection, field):
        columns = [value_of(field, runs.c.id, part) for part in ("number", "text")]
    else:
        hint = suggest(field, [*others, GROUP, f"{PREFIX}KEY"])
        raise InputError(
            f"Runs cannot be {'sorted' if others else 'grouped'} by {field[:60]!r}. {hint}"
        )
    return [(each.desc() if is_falling else each.asc()).nulls_last() for each in columns]


def _read_results(library: Library, rows: Sequence[tuple[Any, ...]]) -> dict[str, _Result]:
    """By id, for rows that start with a run's id, name and revision."""
    known = _memories.setdefault(library, _Memory()).results
    stale = [row[:3] for row in rows if row[0] not in known or known[row[0]][0] != row[2]]
    with library.database.read() as connection:
        evaluated = find_last_of_runs(connection, [id for id, _, _ in stale])
    scores = _score_results(library, {id: name for id, name, _ in stale}, evaluated)
    for id, name, revision in stale:
        score = scores.get(name, Score())
        values = {field: read(score) for field, read in _RESULT_SORTS.items()}
        known[id] = revision, _Result(spell_places(evaluated.get(id, {})), score, values)
    return {row[0]: known[row[0]][1] for row in rows}


def _score_results(
    library: Library, names: dict[str, str], evaluated: dict[str, Places]
) -> dict[str, Score]:
    """By the name of the run."""
    found: list[Scored] = []
    ordered = sorted(names, key=evaluated.__contains__)
    for has_evaluation, same in itertools.groupby(ordered, evaluated.__contains__):
        for some in in_chunks(same, _RUNS_AT_ONCE):
            query, only = Query(run=tuple(names[id] for id in some)), None
            if has_evaluation:
                alike = defaultdict(list)
                for id in some:
                    alike[frozenset(evaluated[id].items())].append(id)
                own = (
                    episodes.c.run_id.in_(ids) & select_places(dict(at))
                    for at, ids in alike.items()
                )
                places = {place for at in alike for _, place in at}
                # With the checkpoints listed too, both databases go by the index.
                listed = sa.true() if None in places else episodes.c.checkpoint.in_(places)
                only = listed & sa.or_(*own)
            found += score_groups(library, query, ["run"], only=only)
    return {each.key["run"]: each.score for each in found}
