"""Groups of runs, as people name them, with each run at its last evaluation.

A group is a condition on runs: `group=NAME`, or `config.lr=0.001, config.gamma=0.9`.
"""

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import sqlalchemy as sa

from rollreel import limits
from rollreel.analysis.comparison import Comparison
from rollreel.analysis.groups import (
    Level,
    Measured,
    Runs,
    RunScore,
    Task,
    compare_groups,
    find_level,
)
from rollreel.analysis.rates import MOST_CUT_SHARE, Score, pool_scores
from rollreel.core.config import GROUP, PREFIX, RunValue, names_runs, order_value
from rollreel.core.parsing import Condition, parse_conditions
from rollreel.core.units import name_some
from rollreel.errors import InputError, NotFoundError, suggest
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.run_selection import list_passed_over, select_runs
from rollreel.library.run_values import is_run_field, list_differing, list_mixed_keys, read_values
from rollreel.library.runs import find_ids
from rollreel.library.selection import Selection
from rollreel.library.stats.sides import find_conflict
from rollreel.library.stats.summaries import Measure, score_groups
from rollreel.library.tables import episodes, run_values, runs, tallies

_LAST = Condition("last_evaluation", "=", "true")


class TaskScore(NamedTuple):
    """A run's episodes in one task."""

    score: Score
    envs: frozenset[str | None]
    checkpoint: int | None


@dataclass(frozen=True)
class Member:
    id: str
    name: str
    values: dict[str, RunValue]
    results: dict[Task, TaskScore] = field(default_factory=dict)


@dataclass(frozen=True)
class RunGroup:
    name: str
    """As a side of a diff."""
    label: str
    members: list[Member]
    """Those that count."""
    query: Query
    """All the episodes of its members."""
    is_evaluated: bool
    """Otherwise each run counts with all of its episodes."""
    notes: list[str]

    @property
    def last(self) -> Query:
        """Exactly the episodes behind its members' results."""
        return only_counted(_at_last(self.query) if self.is_evaluated else self.query)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.members]

    @cached_property
    def tasks(self) -> list[Task]:
        return sort_tasks(task for each in self.members for task in each.results)

    @property
    def checkpoints(self) -> tuple[int, int] | None:
        places = [r.checkpoint for each in self.members for r in each.results.values()]
        known = [place for place in places if place is not None]
        return (min(known), max(known)) if known else None

    def list_results(self, task: Task) -> list[TaskScore]:
        return [each.results[task] for each in self.members if task in each.results]

    def pool(self, tasks: Sequence[Task]) -> Score:
        """Of the episodes, for what they leave out. Its interval is not the group's."""
        return _pool(
            [r.score for t in tasks for r in self.list_results(t)], list_envs([self], tasks)
        )

    def list_scores(self, measure: Measure) -> Runs:
        return [
            {t: s for t, result in each.results.items() if (s := read_score(result.score, measure))}
            for each in self.members
        ]

    def find_level(self, measure: Measure, tasks: Sequence[Task]) -> Level | None:
        if measure.name == "return" and len(list_envs([self], tasks)) > 1:
            return None
        return find_level(self.list_scores(measure), tasks, is_share=measure.is_success)


def read_score(score: Score, measure: Measure) -> RunScore | None:
    """None where over a tenth of the episodes lack it, as the rest are then no fair sample."""
    counts, spread = score.counts, measure.spread_in(score)
    known = counts.decided if measure.is_success else spread.count if spread else 0
    if not known or known < (1 - MOST_CUT_SHARE) * counts.total or not score.is_searched_enough:
        return None
    if spread and not measure.is_success:
        # Or the rounding of a sum would tell apart two groups whose episodes all score the same.
        return RunScore(float(f"{spread.mean:.12g}"), spread.std**2 / max(known - 1, 1))
    smoothed = (counts.success + 1) / (known + 2)  # 20 of 20 is no proof of 100%
    return RunScore(counts.success / known, smoothed * (1 - smoothed) / known)


def only_counted(query: Query) -> Query:
    return query.narrowed("counted", "true")


def sort_tasks(tasks: Iterable[Task]) -> list[Task]:
    return sorted(set(tasks), key=lambda task: (task is None, task or ""))


def list_envs(groups: Iterable[RunGroup], tasks: Sequence[Task]) -> set[str | None]:
    results = (result for group in groups for task in tasks for result in group.list_results(task))
    return {env for result in results for env in result.envs}


def parse_group(library: Library, text: str) -> Query | None:
    """None unless the text is a condition on runs. A run of that very name comes first."""
    with library.database.read() as connection, contextlib.suppress(InputError):
        if find_ids(connection, [text, text.rpartition("@")[0]]):
            return None
    # A shell eats the quotes of group="lr=0.1" and config.net="[64, 64]".
    key, _, value = text.partition("=")
    for spelling in text, str(Condition(key, "=", value)) * bool(value):
        with contextlib.suppress(InputError):
            conditions = parse_conditions(spelling)
            if conditions and all(names_runs(each.field) for each in conditions):
                return Query(where=tuple(conditions))
    return None


def split_runs(library: Library, query: Query, keys: Sequence[str]) -> dict[str, Query]:
    """A group for each combination of these keys' values among the query's runs, by its name."""
    with library.database.read() as connection:
        for key in keys:
            if key != "run" and not is_run_field(connection, key):
                raise InputError(f"Runs are grouped by group or config.KEY, not by {key[:60]!r}.")
        members = _find_members(connection, query)
    settings: dict[tuple[RunValue, ...], list[str]] = defaultdict(list)
    for each in members:
        own = each.values | {"run": RunValue(each.name)}
        settings[tuple(own.get(key, RunValue(None)) for key in keys)].append(each.name)
    if len(settings) > limits.MAX_COMPARED_GROUPS:
        raise InputError(
            f"That gives over {limits.MAX_COMPARED_GROUPS} groups. Use fewer keys or runs."
        )
    groups = {}
    for setting in sorted(settings, key=lambda values: list(map(order_value, values))):
        where = tuple(Condition(k, "=", v.text) for k, v in zip(keys, setting, strict=True))
        named = tuple(settings[setting]) if query.run else ()
        groups[", ".join(map(str, where))] = Query(run=named, where=where)
    return groups


def guess_keys(library: Library, query: Query) -> list[str]:
    """What most likely names the runs' settings: their group, or else the config's keys that
    differ and are no seed. One that names the task makes the table's rows, and no groups."""
    with library.database.read() as connection:
        values = [each.values for each in _find_members(connection, query)]
        played = connection.execute(sa.select(tallies.c.env, tallies.c.task).distinct())
        tasks = {name for row in played for name in row}
    if GROUP in list_differing(values):
        return [GROUP]
    keys = [
        k for k in list_settings(values) if any(v[k].text not in tasks for v in values if k in v)
    ]
    return keys[: limits.MAX_SUMMARY_KEYS] or ["run"]


def list_settings(values: Collection[dict[str, RunValue]]) -> list[str]:
    """The keys that differ between these runs, but for seeds and what is each run's own."""
    keys = (key for key in list_differing(values) if "seed" not in key.lower())
    return [key for key in keys if len({own.get(key) for own in values}) < len(values)]


def read_groups(
    library: Library, sides: Mapping[str, Query], where: tuple[Condition, ...], measure: Measure
) -> list[RunGroup]:
    """Where some runs have evaluations, those without are left out: training is another test."""
    queries = {name: own.replace(where=(*own.where, *where)) for name, own in sides.items()}
    with library.database.read() as connection:
        found = {name: _find_members(connection, query) for name, query in queries.items()}
        notes = {
            name: _note_members(connection, name, queries[name], found[name]) for name in found
        }
    _check_apart(found)
    results = {name: _read_results(library, _at_last(queries[name]), measure) for name in found}
    if not (is_evaluated := any(results.values())):
        results = {name: _read_results(library, queries[name], measure) for name in found}
    groups, identity = [], _find_identity([each for own in found.values() for each in own])
    for name, query in queries.items():
        scored = [
            dataclasses.replace(m, results=results[name].get(m.name, {})) for m in found[name]
        ]
        members = _drop_repeats([each for each in scored if each.results], identity)
        kept = {each.name for each in members}
        if empty := [each.name for each in scored if not each.results]:
            lack = "evaluation" if is_evaluated else "episode"
            cause = f"with no {lack}" + " that meets the conditions" * bool(where)
            notes[name].append(f"Left out of {name}, {cause}: {name_some(empty)}.")
        if repeats := [each.name for each in scored if each.results and each.name not in kept]:
            cause = "for having another run's config, seed and results"
            notes[name].append(f"Left out of {name}, {cause}: {name_some(repeats)}.")
        if members and len(members) < len(scored):
            query = query.replace(run=tuple(each.name for each in members))
        label = _label(sides[name]) or name
        groups.append(RunGroup(name, label, members, query, is_evaluated, notes[name]))
    return groups


def _at_last(query: Query) -> Query:
    return query.replace(where=(*query.where, _LAST))


def _find_members(connection: sa.Connection, query: Query, archived: bool = False) -> list[Member]:
    chosen = sa.select(runs.c.id, runs.c.name).where(select_runs(connection, query))
    if archived or not query.run:
        chosen = chosen.where(runs.c.archived == archived)
    rows = connection.execute(
        chosen.order_by(runs.c.name).limit(limits.MAX_COMPARED_RUNS + 1)
    ).all()
    if len(rows) > limits.MAX_COMPARED_RUNS and not archived:
        raise InputError(
            f"At most {limits.MAX_COMPARED_RUNS:,} runs can be compared. Choose fewer."
        )
    values = read_values(connection, [row.id for row in rows])
    return [Member(row.id, row.name, values[row.id]) for row in rows]


def _note_members(
    connection: sa.Connection, name: str, query: Query, members: list[Member]
) -> list[str]:
    """Refuses a group without runs."""
    archived = [] if query.run else _find_members(connection, query, archived=True)
    passed = list_passed_over(connection, query)
    if not members:
        hints = ["Those that do are archived."] if archived else _list_hints(connection, query)
        hints += [f"Started with several values: {name_some(passed)}."] * bool(passed)
        raise NotFoundError(" ".join([f"No run meets {name[:200]}.", *hints]))
    notes = [f"Left out of {name}, as archived: {name_some(each.name for each in archived)}."]
    notes *= bool(archived)
    if passed:
        notes.append(f"Left out of {name}, as started with several values: {name_some(passed)}.")
    if mixed := list_mixed_keys(connection, [each.id for each in members]):
        names = name_some(f"{m.name} ({name_some(mixed[m.id])})" for m in members if m.id in mixed)
        notes.append(f"Started with several configs, whose episodes count together: {names}.")
    return notes


def _list_hints(connection: sa.Connection, query: Query) -> list[str]:
    hints = []
    for each in query.where:
        if each.op == "=" and each.value and is_run_field(connection, each.field):
            texts = sa.select(run_values.c.text).where(run_values.c.name == each.field).distinct()
            known = list(filter(None, connection.scalars(texts.limit(limits.MAX_PAGE_SIZE))))
            hints += [suggest(each.value, known)] * (each.value not in known)
    return hints


def _check_apart(groups: dict[str, list[Member]]) -> None:
    owners: dict[str, str] = {}
    for name, members in groups.items():
        for each in members:
            if (other := owners.setdefault(each.name, name)) != name:
                raise InputError(
                    f"The run {each.name[:60]!r} is in both {other[:200]} and {name[:200]}. "
                    "Groups can be compared only if they share no run."
                )
    if len(owners) > limits.MAX_COMPARED_RUNS:
        raise InputError(
            f"At most {limits.MAX_COMPARED_RUNS:,} runs can be compared. Choose fewer."
        )


def _read_results(
    library: Library, query: Query, measure: Measure
) -> dict[str, dict[Task, TaskScore]]:
    """By the name of the run."""
    keys = ["run", "task", "env", *["checkpoint"] * (_LAST in query.where)]
    parts = defaultdict(list)
    for each in score_groups(library, query, keys, measure):
        if each.score.counts.total or each.score.unsearched:
            parts[each.key["run"], each.key["task"]].append(each)
    found: dict[str, dict[Task, TaskScore]] = defaultdict(dict)
    for (run, task), own in parts.items():
        envs = frozenset(each.key["env"] or task for each in own)
        score = _pool([each.score for each in own], envs)
        found[run][task] = TaskScore(score, envs, own[0].key.get("checkpoint"))
    return dict(found)


def _pool(scores: list[Score], envs: Collection[str | None]) -> Score:
    score = pool_scores(scores)
    return dataclasses.replace(score, returns=None, is_mixed=True) if len(envs) > 1 else score


def _find_identity(members: list[Member]) -> list[str]:
    """The keys that are the same when a run is repeated: all but names and paths, which are texts
    that no two runs share."""
    found: dict[str, list[RunValue]] = defaultdict(list)
    for each in members:
        for key, value in each.values.items():
            found[key].append(value)
    unique = (key for key, own in found.items() if len(set(own)) == len(own))
    names = {key for key in unique if all(each.number is None for each in found[key])} | {GROUP}
    return [key for key in found if "seed" in key.lower() or key not in names]


def _drop_repeats(members: list[Member], identity: list[str]) -> list[Member]:
    """A setting and a training seed that are run again with the same results are no new evidence.

    Equal results alone prove nothing, since many runs solve a task fully, or not at all."""
    seen, kept = set(), []
    for each in members:
        scores = [(t, r.score.counts, r.score.returns) for t, r in each.results.items()]
        facts = tuple(map(each.values.get, identity)), frozenset(scores)
        if not (each.values.get("config.seed") and facts in seen):
            kept.append(each)
        seen.add(facts)
    return kept


def _label(query: Query) -> str:
    """Without the words that only a machine needs."""

    def spell(each: Condition) -> str:
        if each.op == "=" and each.value is None:
            return f"no {each.field.removeprefix(PREFIX)}"
        if each.op == "=" and each.field in (GROUP, "run"):
            return str(each.value)
        value = "null" if each.value is None else each.value or '""'
        return f"{each.field.removeprefix(PREFIX)}{each.op}{value}"

    return ", ".join(spell(e) for e in query.where if names_runs(e.field) or e.field == "run")


def compare_run_groups(
    library: Library, a: RunGroup, b: RunGroup, measure: Measure, significance: float
) -> Comparison:
    """In the tasks of `a`."""
    value = measure.of_values
    before, after = (_read_rules(library, group) for group in (a, b))
    causes = {
        task: find_conflict(before[task], after[task], measure) or _find_gap(a, b, task, measure)
        for task in a.tasks
    }
    whole = [task for task in a.tasks if not _find_gap(a, b, task, value)]
    sign = -1 if value.less_is_better else 1
    values = (
        [{t: RunScore(sign * run[t].value, run[t].noise) for t in whole if t in run} for run in own]
        for own in (a.list_scores(value), b.list_scores(value))
    )
    has_one_scale = value.name != "return" or len(list_envs([a, b], whole)) < 2
    measured = [Measured("value", next(values), next(values), has_one_scale)]
    if measure.is_success:
        measured.insert(0, Measured("success", a.list_scores(measure), b.list_scores(measure)))
    return compare_groups(measured, causes, significance)


def _read_rules(library: Library, group: RunGroup) -> dict[Task, set[str | None]]:
    found = defaultdict(set)
    judged = sa.select(episodes.c.task, episodes.c.rule).where(episodes.c.outcome != "unknown")
    with library.database.read() as connection:
        own = Selection(connection, group.last).clause
        for task, rule in connection.execute(judged.where(own).distinct()):
            found[task].add(rule)
    return found


def _find_gap(a: RunGroup, b: RunGroup, task: Task, measure: Measure) -> str | None:
    """Dropping a run whose episodes raised or were cut short would flatter its group."""
    scores = {m.name: m.results[task].score for m in a.members + b.members if task in m.results}
    if thin := [name for name, score in scores.items() if not score.is_searched_enough]:
        return f"over a tenth of the episodes that might match are unsearched in {name_some(thin)}"
    if measure.is_success and not any(score.counts.decided for score in scores.values()):
        measure = measure.of_values
    if lacking := [name for name, score in scores.items() if not read_score(score, measure)]:
        what = "outcome" if measure.is_success else measure.name
        return f"over a tenth of the episodes have no {what} in {name_some(lacking)}"
    if measure.name == "return" and len(list_envs([a, b], [task])) > 1:
        return "the returns are of different environments"
    return None
