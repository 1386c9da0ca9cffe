"""The one summary: how a selection's episodes did, by any measure and any keys."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import sqlalchemy as sa

from rollreel import limits
from rollreel.analysis.rates import Counts, Interval, Score, Spread, spread_of
from rollreel.core.config import GROUP, names_runs
from rollreel.core.episode import RESULTS
from rollreel.core.redaction import redact
from rollreel.errors import InputError, nearest, suggest
from rollreel.library.evaluations import Evaluations, Places
from rollreel.library.fields import FIELDS, KEYS, TALLIED
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.run_values import is_run_field
from rollreel.library.runs import check_runs_exist, find_ids
from rollreel.library.selection import Clause, Selection
from rollreel.library.stats.totals import list_mixed_runs, list_run_fields, list_value_names
from rollreel.library.tables import episode_values, episodes, run_values, runs, tags, tallies
from rollreel.library.tallies import (
    IS_WHOLE,
    WHOLE_LENGTH,
    WHOLE_RETURN,
    Value,
    sum_episodes,
    sum_values,
)

BUILT_IN = ("success", "return", "length")
_CAUSES = ("training", "extra", "abandoned", "repeated", "branch")
_MOST_LISTED = 30

Key = dict[str, Any]


@dataclass(frozen=True)
class Measure:
    """What a summary, a curve or a comparison is of."""

    name: str = "success"
    """As it is typed, without a leading minus."""
    metric: str | None = None
    less_is_better: bool = False

    @classmethod
    def read(cls, library: Library, text: str | None, query: Query) -> Self:
        """`-NAME` says that less is better. `metrics.NAME` reaches one named like a built-in."""
        text = (text or "success").strip()
        name, is_cost = text.removeprefix("-"), text.startswith("-")
        if text == "-success":
            raise InputError("More success is always better. Write success.")
        if name in BUILT_IN:
            return cls(name, None, is_cost)
        known = _list_metrics(library, query)
        for metric in name, name.removeprefix("metrics."):
            if metric in known:
                return cls(name, metric, is_cost)
        hint = f" Did you mean {near!r}?" if (near := nearest(name, [*BUILT_IN, *known])) else ""
        choices = ", ".join([*BUILT_IN, *known][:_MOST_LISTED])
        raise InputError(f"Unknown measure {name[:60]!r}.{hint} Choose from: {choices}.")

    def __str__(self) -> str:
        return "-" * self.less_is_better + self.name

    @property
    def is_success(self) -> bool:
        return self.name == "success"

    @property
    def value_name(self) -> str:
        """The return stands behind success, for where outcomes are equal or unknown."""
        return "return" if self.is_success else self.name

    @property
    def of_values(self) -> "Measure":
        return Measure("return") if self.is_success else self

    @property
    def value(self) -> sa.ColumnElement[Any]:
        """An episode's number. Null if it has none, or was cut short."""
        if self.metric is None:
            return WHOLE_LENGTH if self.name == "length" else WHOLE_RETURN
        row = episode_values.alias().c
        own = (row.episode == episodes.c.number) & (row.name == self.metric)
        number = sa.select(row.number).where(own, row.number.between(-1e100, 1e100))
        return sa.case((IS_WHOLE, number.correlate(episodes).scalar_subquery()))

    def spread_in(self, score: Score) -> Spread | None:
        if self.metric is not None:
            return score.metric
        return score.lengths if self.name == "length" else score.returns


SUCCESS = Measure()


def list_measures(library: Library, query: Query) -> list[str]:
    """The built-in ones, and the metrics of the selection's runs."""
    names = _list_metrics(library, query)
    return [*BUILT_IN, *(f"metrics.{n}" if n in BUILT_IN or n[:1] == "-" else n for n in names)]


def _list_metrics(library: Library, query: Query) -> list[str]:
    """Parameters are among them, except those that only label an episode."""
    labels = ("task", "instruction", "phase", "env_index")
    return [name for name in list_value_names(library, query) if name not in labels]


@dataclass(frozen=True)
class Scored:
    key: Key
    score: Score


@dataclass(frozen=True)
class Group:
    """A row of a summary. Its JSON is the API's."""

    key: Key
    episodes: int
    value: float | None
    """None where it is unknown, or only a range can be given."""
    interval: Interval | None
    """The 95% interval, or that range."""
    measured: int
    """How many of the episodes the value rests on."""
    note: str | None
    """What it leaves out."""
    unsearched: int = 0
    """How many more might belong to it, but lack what an expression names."""

    @classmethod
    def of(cls, scored: Scored, measure: Measure) -> Self:
        score = scored.score
        value, interval, measured = score.rate, score.interval, score.counts.decided
        gaps = score.gaps
        if not measure.is_success:
            spread = measure.spread_in(score)
            value, interval = (spread.mean, spread.interval) if spread else (None, None)
            measured = spread.count if spread else 0
            lacking = score.counts.total - measured - score.errors - score.interrupted
            gaps = [gap for gap in gaps if not gap.endswith("unknown")]
            gaps += [f"{lacking:,} without {measure.name}"] * (lacking > 0)
        if any(map(names_runs, scored.key)) and "run" not in scored.key:
            gaps = [*gaps, "the spread between runs, which a diff of groups has"]
        note = "; ".join(gaps) or None
        return cls(
            scored.key, score.counts.total, value, interval, measured, note, score.unsearched
        )


@dataclass(frozen=True)
class Summary:
    measure: str
    by: list[str]
    groups: list[Group]
    mixed_runs: list[str] = field(default_factory=list)
    """Those that are left out for having had several values of a config key."""


def summarise(
    library: Library, query: Query, by: Sequence[str] = (), measure: str | None = None
) -> Summary:
    """Returns of several environments are never pooled, so those get the key `env` as well."""
    check_runs_exist(library, query.run)
    chosen = Measure.read(library, measure, query)
    keys = list(dict.fromkeys(key.strip() for text in by for key in text.split(",") if key.strip()))
    found = score_groups(library, query, keys, chosen)
    for key in "env", "task":  # without an environment, only the task tells them apart
        if chosen.name == "return" and key not in keys and any(e.score.is_mixed for e in found):
            found = score_groups(library, query, keys := [*keys, key], chosen)
    groups = [Group.of(each, chosen) for each in found]
    return Summary(chosen.name, keys, groups, list_mixed_runs(library, query))


def score_selection(library: Library, query: Query, measure: Measure = SUCCESS) -> Score:
    found = score_groups(library, query, (), measure)
    return found[0].score if found else Score()


def score_groups(
    library: Library,
    query: Query,
    by: Sequence[str],
    measure: Measure = SUCCESS,
    *,
    with_means: bool = True,
    is_searched: bool = False,
    only: Clause | None = None,
) -> list[Scored]:
    """In the order of their keys. A large selection is read sooner without the means, and if the
    caller knows that each of its episodes `is_searched`."""
    if len(by) > limits.MAX_SUMMARY_KEYS:
        raise InputError(f"A summary has at most {limits.MAX_SUMMARY_KEYS} keys.")
    names = [_read_key(library, query, key) for key in by]
    of_runs = {key for key, name in zip(by, names, strict=True) if names_runs(key) and not name}
    is_tallied = query.is_tallied and not measure.metric and {*by} <= TALLIED | of_runs
    with library.database.read() as connection:
        table = tallies if is_tallied and only is None else episodes
        scorer = Scorer(connection, query, measure, table, "phase" in by, with_means)

        def read_by_key(select: sa.Select[Any]) -> Iterator[tuple[Any, Key, sa.Row[Any]]]:
            select = select.where(sa.true() if only is None else only)
            return _read_by_key(connection, select, table, list(zip(by, names, strict=True)))

        found = {id: Scored(key, scorer.read(row)) for id, key, row in read_by_key(scorer.select())}
        unsearched = None if is_searched else scorer.unsearched
        for id, key, row in () if unsearched is None else read_by_key(unsearched):
            score = found[id].score if id in found else Score()
            found[id] = Scored(key, replace(score, unsearched=row[0]))
    kept = (each for each in found.values() if each.score.counts.total or each.score.gaps)
    return sorted(kept, key=lambda each: [_order(k, v) for k, v in each.key.items()])


def _read_by_key(
    connection: sa.Connection,
    select: sa.Select[Any],
    table: sa.Table,
    by: list[tuple[str, str | None]],
) -> Iterator[tuple[tuple[Any, ...], Key, sa.Row[Any]]]:
    """Each group's key as it is stored and as it is shown, and its row."""
    keys = []
    for key, name in by:
        select, columns = _join_key(select, table, key, name)
        keys.append(columns)
    grouping = [column for columns in keys for column in columns]
    select = select.add_columns(*grouping).group_by(*grouping)
    rows = connection.execute(select.limit(limits.MAX_SUMMARY_GROUPS + 1)).all()
    if len(rows) > limits.MAX_SUMMARY_GROUPS:
        raise InputError(f"That gives over {limits.MAX_SUMMARY_GROUPS:,} groups. Use fewer keys.")
    for row in rows:
        values = iter(stored := row[len(row) - len(grouping) :])
        shown = {
            key: _read_value([next(values) for _ in own])
            for (key, _), own in zip(by, keys, strict=True)
        }
        yield stored, shown | {key: redact(shown[key], key) for key, name in by if name}, row


def list_evaluations(library: Library, query: Query, limit: int) -> list[int]:
    """The last checkpoints of one run that were evaluated, in rising order."""
    with library.database.read() as connection:
        return _evaluations_of(connection, query).list_checkpoints(limit)


def find_last_evaluation(library: Library, query: Query) -> tuple[Query, Places]:
    """One run's query, narrowed to each task's last evaluation if there is any."""
    with library.database.read() as connection:
        places = _evaluations_of(connection, query).find_last()
    if len(distinct := set(places.values())) > 1:
        return query.narrowed("last_evaluation", "true"), places
    return query.narrowed("checkpoint", *distinct) if distinct else query, places


def _evaluations_of(connection: sa.Connection, query: Query) -> Evaluations:
    run_id = find_ids(connection, query.run).get(query.run[0], "")
    selection = Selection(connection, query)
    # Or an earlier evaluation would stand in for one that could not be searched.
    possible = selection.clause | selection.unsearched if selection.searches else selection.clause
    return Evaluations(connection, run_id, possible)


def narrow_to_counted(query: Query, score: Score) -> Query:
    """The query of one run that lists just the episodes behind its score."""
    if "training" in score.left_out:
        query = query.narrowed("phase", "eval")
    return query.narrowed("left_out", None) if score.left_out.keys() - {"training"} else query


class Scorer:
    """The aggregates of a Score, over episodes or over their tallies."""

    def __init__(
        self,
        connection: sa.Connection,
        query: Query,
        measure: Measure = SUCCESS,
        table: sa.Table = episodes,
        keeps_phases: bool = False,
        with_means: bool = True,
    ) -> None:
        selection = Selection(connection, query)
        self._table = table
        self._clause = selection.tally_clause if table is tallies else selection.clause
        cause = selection.left_out(table, keeps_phases=keeps_phases)
        counts = sa.true() if cause is None else cause.is_(None)
        lacking = sa.select(sa.func.count()).select_from(episodes)
        self.unsearched = (
            lacking.where(selection.unsearched, counts) if selection.searches else None
        )
        """Counts those. It is a statement of its own, since a search's clause is long."""

        def size(*clauses: Any) -> Value:
            total = sa.func.sum(tallies.c.episodes) if table is tallies else sa.func.count()
            return total.filter(*clauses)

        sums: dict[str, Any] = sum_episodes() if with_means else {}
        if table is tallies:
            sums = {name: sa.func.sum(tallies.c[name]) for name in sums}
        if measure.metric is not None:
            sums |= sum_values("metric", measure.value)
        env, is_unknown = (
            sa.func.coalesce(table.c.env, table.c.task, ""),
            table.c.outcome == "unknown",
        )
        if with_means:
            sums |= {"first_env": sa.func.min(env), "last_env": sa.func.max(env)}
        if cause is not None:
            sums = {name: total.filter(counts) for name, total in sums.items()}
            sums |= {each: size(cause == each) for each in _CAUSES}
        for end in "error", "interrupted":
            sums[end] = size(counts, is_unknown, table.c.ended == end)
        self._columns = sums | {each: size(counts, table.c.outcome == each) for each in RESULTS}

    @property
    def columns(self) -> list[Value]:
        return list(self._columns.values())

    def select(self) -> sa.Select[Any]:
        """More columns may be added after these."""
        return sa.select(*self.columns).select_from(self._table).where(self._clause)

    def read(self, row: Sequence[Any]) -> Score:
        found = dict(zip(self._columns, row, strict=False))

        def count(name: str) -> int:
            return int(found.get(name) or 0)

        def spread(name: str) -> Any:
            return spread_of(
                count(f"{name}s"), found.get(f"{name}_sum"), found.get(f"{name}_squares")
            )

        is_mixed = found.get("first_env") != found.get("last_env")
        return Score(
            counts=Counts(*map(count, RESULTS)),
            errors=count("error"),
            interrupted=count("interrupted"),
            filmed=count("filmed"),
            returns=None if is_mixed else spread("return"),
            lengths=spread("length"),
            metric=spread("metric"),
            is_mixed=is_mixed,
            left_out={cause: count(cause) for cause in _CAUSES if count(cause)},
        )


def _read_key(library: Library, query: Query, key: str) -> str | None:
    """The parameter or metric that it names, if it is not built in."""
    with library.database.read() as connection:
        if key in KEYS or is_run_field(connection, key):
            return None
    known = list_value_names(library, query)
    for name in key, key.removeprefix("params."), key.removeprefix("metrics."):
        if name in known:
            return name
    choices = list(dict.fromkeys([*KEYS, GROUP, *known, *list_run_fields(library, query)]))
    hint = suggest(key, choices)
    listed = "" if hint.startswith("Choose") else f" Choose from: {', '.join(choices[:30])}."
    raise InputError(f"Cannot summarise by {key[:60]!r}. {hint}{listed}")


def _join_key(
    select: sa.Select[Any], table: sa.Table, key: str, name: str | None
) -> tuple[sa.Select[Any], list[Value]]:
    """The key's value is the first of its columns that is not null."""
    if name is not None:
        values = episode_values.alias()
        own = (values.c.episode == episodes.c.number) & (values.c.name == name)
        return select.outerjoin(values, own), [values.c.number, values.c.text]
    if names_runs(key):
        values = run_values.alias()
        own = (values.c.run_id == table.c.run_id) & (values.c.name == key)
        return select.outerjoin(values, own), [values.c.number, values.c.text]
    if key == "run":
        return select.join(runs, runs.c.id == table.c.run_id), [runs.c.name]
    if key == "tag":
        return select.outerjoin(tags, tags.c.episode == episodes.c.number), [tags.c.tag]
    return select, [tallies.c[key] if table is tallies else FIELDS[key].value]


def _read_value(values: list[Any]) -> Any:
    value = next((each for each in values if each is not None), None)
    if isinstance(value, float) and str(values[-1]).lstrip("-").isdigit():
        return int(values[-1])  # a config's text keeps every digit
    return (
        int(value)
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53
        else value
    )


def _order(key: str, value: Any) -> tuple[bool, bool, Any]:
    if value is None:
        return True, False, 0
    value = int(value) if key == "seed" else value
    return False, isinstance(value, str), value
