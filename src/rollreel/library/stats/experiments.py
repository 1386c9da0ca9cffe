"""Groups of runs beside each other: verdicts, curves, a table of tasks, and typical episodes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from statistics import fmean, median
from typing import NamedTuple, Self

from rollreel import limits
from rollreel.analysis.groups import Aligned, Level, Measurement, Task, align
from rollreel.core import units
from rollreel.core.parsing import Condition
from rollreel.core.units import name_some
from rollreel.errors import InputError, NotFoundError, suggest
from rollreel.library.library import Library
from rollreel.library.matches import count_unsearched
from rollreel.library.query import Query
from rollreel.library.records import spell_unsearched
from rollreel.library.runs import check_runs_exist
from rollreel.library.stats.curves import Axis, choose_shared_axis, trace_tasks
from rollreel.library.stats.diffs import Diff, diff_groups, read_group_side
from rollreel.library.stats.groups import (
    RunGroup,
    guess_keys,
    list_envs,
    only_counted,
    read_groups,
    read_score,
    sort_tasks,
    split_runs,
)
from rollreel.library.stats.sides import SampledEpisode, read_played
from rollreel.library.stats.summaries import Measure
from rollreel.library.tables import episodes

MOST_CURVES = 12
MOST_DRAWN_TASKS = 24
_MOST_READ_FOR_TYPICAL = 5000


@dataclass(frozen=True)
class ExperimentQuery:
    """What the address of a comparison of groups says."""

    side: tuple[str, ...] = ()
    """The groups, as the sides of a diff. Without them, `by` splits the runs."""
    by: tuple[str, ...] = ()
    run: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    measure: str = ""
    baseline: str = ""

    @classmethod
    def parse(cls, parameters: Iterable[tuple[str, str]]) -> Self:
        given: dict[str, dict[str, None]] = defaultdict(dict)
        for name, value in parameters:
            if value.strip():
                given[name][value] = None
        by = dict.fromkeys(key.strip() for text in given["by"] for key in text.split(","))
        measure, baseline = (next(reversed(given[name]), "") for name in ("measure", "baseline"))
        side, run, where = (tuple(given[name]) for name in ("side", "run", "where"))
        return cls(side, tuple(filter(None, by)), run, where, measure, baseline)

    def parameters(self, **changes: str | Sequence[str]) -> list[tuple[str, str]]:
        own = {each.name: getattr(self, each.name) for each in fields(self)} | changes
        listed = {name: [v] if isinstance(v, str) else v for name, v in own.items()}
        return [(name, value) for name in listed for value in listed[name] if value]


class GroupCell(NamedTuple):
    level: Level | None
    query: Query | None
    """Its episodes, if it has any."""


@dataclass(frozen=True)
class TaskRow:
    title: str
    tasks: list[Task]
    cells: list[GroupCell]
    """One for each group."""


@dataclass(frozen=True)
class GroupCurve:
    label: str
    points: list[tuple[Aligned, Query]]
    runs: dict[str, list[tuple[float, float]]]
    """Each run's own places and values."""


@dataclass(frozen=True)
class Experiment:
    keys: list[str]
    """Those by which the runs were split."""
    groups: list[RunGroup]
    """The baseline first."""
    measure: Measure
    """Of the rows and the curves: the return, if success was asked for and no outcome is known."""
    diffs: list[Diff]
    """Of each other group against the baseline."""
    overall: TaskRow | None
    """The interquartile mean, where the groups share several tasks."""
    rows: list[TaskRow]
    axis: Axis
    curves: list[tuple[TaskRow, list[GroupCurve]]]
    curve_notes: list[str]
    notes: list[str]


def build_experiment(library: Library, choice: ExperimentQuery) -> Experiment:
    asked = Measure.read(library, choice.measure, Query())
    keys, groups, notes = _choose_groups(library, choice, asked)
    where = Query.of(where=choice.where).where
    rivals = sum(bool(each.members) for each in groups[1:])
    diffs = [diff_groups(library, groups[0], b, asked, where, max(rivals, 1)) for b in groups[1:]]
    measure = _shown_measure(groups, asked)
    tasks = sort_tasks(task for group in groups for task in group.tasks)
    shared = [t for t in tasks if all(t in group.tasks for group in groups if group.members)]
    rows = [_build_row(task or "No task", groups, [task], measure) for task in tasks]
    overall = None
    if len(shared) > 1 and measure.name == "return" and len(list_envs(groups, shared)) > 1:
        notes.append(
            "Returns of different environments have no common scale, so there is no interquartile "
            "mean. Record a normalised score as a metric to get one."
        )
    elif len(shared) > 1:
        overall = _build_row(f"IQM of {len(shared):,} tasks", groups, shared, measure)
    drawn = [*filter(None, [overall]), *rows[:MOST_DRAWN_TASKS]]
    axis, curves, curve_notes = _trace_groups(library, groups[:MOST_CURVES], drawn, measure)
    for kind, size, most in ("groups", groups, MOST_CURVES), ("tasks", rows, MOST_DRAWN_TASKS):
        curve_notes += [f"The first {most} of {len(size):,} {kind} are drawn."] * (len(size) > most)
    notes += groups[0].notes * (not diffs)
    if where and (lacking := _count_unsearched(library, groups)):
        notes.append(f"Over all checkpoints, {spell_unsearched(lacking)}")
    return Experiment(keys, groups, measure, diffs, overall, rows, axis, curves, curve_notes, notes)


def _count_unsearched(library: Library, groups: list[RunGroup]) -> int:
    return sum(count_unsearched(library, only_counted(g.query)) for g in groups if g.members)


def _choose_groups(
    library: Library, choice: ExperimentQuery, measure: Measure
) -> tuple[list[str], list[RunGroup], list[str]]:
    query, keys, notes = Query.of(run=choice.run, where=choice.where), [], []
    check_runs_exist(library, query.run)
    if len(choice.by) > limits.MAX_SUMMARY_KEYS:
        raise InputError(f"Runs are grouped by at most {limits.MAX_SUMMARY_KEYS} keys.")
    if len(choice.side) > limits.MAX_COMPARED_GROUPS:
        raise InputError(f"At most {limits.MAX_COMPARED_GROUPS} groups can be compared.")
    if not (sides := {text: read_group_side(library, text) for text in choice.side}):
        keys = list(choice.by) or guess_keys(library, query)
        sides = split_runs(library, query, keys)
        blank = [name for name, own in sides.items() if all(c.value is None for c in own.where)]
        # Among all of a library's runs, those without the keys are of other experiments.
        if blank and len(sides) > 2 and not query.run:
            del sides[blank[0]]
            notes.append(f"Runs without {' or '.join(keys)} are left out. Tick runs to add them.")
    if not sides:
        raise NotFoundError("No run matches. Tick some in the list of runs, and compare those.")
    if choice.baseline and choice.baseline not in sides:
        hint = suggest(choice.baseline, sides)
        raise InputError(f"The baseline {choice.baseline[:200]!r} is none of the groups. {hint}")
    groups = read_groups(library, sides, query.where, measure)
    is_named = bool(choice.side)
    groups.sort(key=lambda each: (each.name != choice.baseline, not (each.members or is_named)))
    return keys, groups, notes


def _shown_measure(groups: list[RunGroup], asked: Measure) -> Measure:
    results = (r for group in groups for each in group.members for r in each.results.values())
    has_outcomes = any(each.score.counts.decided for each in results)
    return asked if has_outcomes else asked.of_values


def _build_row(title: str, groups: list[RunGroup], tasks: list[Task], measure: Measure) -> TaskRow:
    return TaskRow(title, tasks, [_build_cell(group, tasks, measure) for group in groups])


def _build_cell(group: RunGroup, tasks: list[Task], measure: Measure) -> GroupCell:
    if not (played := [each for each in group.members if each.results.keys() & tasks]):
        return GroupCell(None, None)
    level, query = group.find_level(measure, tasks), _in_tasks(group, group.last, tasks)
    if level and level.runs < len(played):
        scores = zip(group.names, group.list_scores(measure), strict=True)
        query = query.replace(run=tuple(name for name, own in scores if own.keys() & tasks))
    return GroupCell(level, query)


def _in_tasks(group: RunGroup, query: Query, tasks: Sequence[Task]) -> Query:
    if len(tasks) == 1:
        return query.narrowed("task", tasks[0])
    others = (Condition("task", "!=", task) for task in group.tasks if task not in tasks)
    return query.replace(where=(*query.where, *others))


def _trace_groups(
    library: Library, groups: list[RunGroup], rows: list[TaskRow], measure: Measure
) -> tuple[Axis, list[tuple[TaskRow, list[GroupCurve]]], list[str]]:
    # A group of fixed policies has no checkpoint, and lies flat beside the others.
    curved = [
        each for each in groups if each.members and (each.checkpoints or not each.is_evaluated)
    ]
    axis = choose_shared_axis(library, [only_counted(each.query) for each in curved])
    measured: dict[str, dict[Task, list[Measurement]]] = defaultdict(lambda: defaultdict(list))
    unknown = 0
    for group in curved:
        for run, task, first, last, score in trace_tasks(library, group.query, axis, measure):
            if known := read_score(score, measure):
                measured[run][task].append(Measurement(first, last, known))
            unknown += not known
    charts, short = [], dict[str, None]()
    for row in rows:
        traced = [_trace_group(group, measured, row.tasks, axis, measure) for group in groups]
        places = [place for curve in traced for run in curve.runs.values() for place, _ in run]
        for group, curve, cell in zip(groups, traced, row.cells, strict=False):
            if places and group not in curved and cell.level and cell.query:
                flat = (Aligned(x, cell.level, 0, 0, False) for x in (min(places), max(places)))
                curve.points.extend((point, cell.query) for point in flat)
            elif _is_cut_short(curve):
                short[curve.label] = None
        if len(set(places)) > 1:
            charts.append((row, traced))
    points = (point for _, traced in charts for curve in traced for point, _ in curve.points)
    unit = "checkpoints" if axis.by == "checkpoint" else "numbers of episodes"
    notes = [
        axis.width > 1 and f"A point spans {units.checkpoint(axis.width)} on the {axis.by} axis.",
        any(point.is_interpolated for point in points)
        and f"The runs' {unit} do not line up, so each run is interpolated linearly between its "
        "own two nearest.",
        short and f"A group's curve spans only what all its runs cover: {name_some(short)}.",
        unknown
        and f"Left out: {units.counted(unknown, 'point')} of single runs at which over a tenth "
        f"of the episodes have no {'outcome' if measure.is_success else measure.name}.",
    ]
    return axis, charts, [note for note in notes if isinstance(note, str) and charts]


def _trace_group(
    group: RunGroup,
    measured: dict[str, dict[Task, list[Measurement]]],
    tasks: list[Task],
    axis: Axis,
    measure: Measure,
) -> GroupCurve:
    if measure.name == "return" and len(list_envs([group], tasks)) > 1:
        return GroupCurve(group.label, [], {})
    own = {each.name: measured[each.id] for each in group.members}
    query = _in_tasks(group, only_counted(group.query), tasks)
    field = "checkpoint" if axis.by == "checkpoint" else "nth"

    def select(point: Aligned) -> Query:
        bounds = [Condition(field, ">=", str(point.first)), Condition(field, "<=", str(point.last))]
        if point.is_interpolated and axis.width == 1:
            bounds.append(Condition("around_checkpoint", "=", str(round(point.place))))
        return query.replace(where=(*query.where, *bounds))

    points = align(list(own.values()), tasks, is_share=measure.is_success)
    # A run that has only some of the tasks is drawn in those tasks' own charts.
    alone = {name: align([run], tasks, is_share=False) for name, run in own.items()}
    runs = {name: [(p.place, p.level.value) for p in line] for name, line in alone.items() if line}
    return GroupCurve(group.label, [(point, select(point)) for point in points], runs)


def _is_cut_short(curve: GroupCurve) -> bool:
    places = [place for run in curve.runs.values() for place, _ in run]
    covered = curve.points[-1][0].place - curve.points[0][0].place if curve.points else 0
    return bool(places) and covered < 0.95 * (max(places) - min(places))


def find_typical(library: Library, choice: ExperimentQuery, task: Task) -> list[str]:
    """An episode of each group's median run in this task, all on one seed if they share any.

    The seed is that on which the runs come nearest to their usual outcomes, and then values."""
    asked = Measure.read(library, choice.measure, Query())
    _, groups, _ = _choose_groups(library, choice, asked)
    measure = _shown_measure(groups, asked)
    sides = [
        _read_median_run(library, each, task, measure) for each in groups if task in each.tasks
    ]
    if not (sides := list(filter(None, sides))[: limits.MAX_COMPARED]):
        raise NotFoundError(f"No group has episodes of the task {str(task)[:60]!r}.")
    ranked = [sorted(zip(_measure_distances(s, measure), s, strict=True)) for s in sides]
    # The parameters may differ, where they are the setting under test.
    for case_of in attrgetter("case"), attrgetter("seed"):
        nearest = [{case_of(e): (distance, e.id) for distance, e in side[::-1]} for side in ranked]
        if shared := [case for case in nearest[0] if case and all(case in s for s in nearest)]:
            best = min(shared, key=lambda case: sum(side[case][0] for side in nearest))
            return [side[best][1] for side in nearest]
    return [side[0][1].id for side in ranked]


def _read_median_run(
    library: Library, group: RunGroup, task: Task, measure: Measure
) -> list[SampledEpisode]:
    def rank(name: str) -> tuple[float, float]:
        score = scores[name]
        known = read_score(score, measure)
        return known.value if known else float("-inf"), score.returns.mean if score.returns else 0

    scores = {each.name: each.results[task].score for each in group.members if task in each.results}
    run = sorted(scores, key=rank)[(len(scores) - 1) // 2]
    query = group.last.replace(run=(run,)).narrowed("task", task)
    stride = 2 * (scores[run].counts.total // _MOST_READ_FOR_TYPICAL) + 1
    sample = episodes.c.number % stride == 0
    return (
        read_played(library, query, measure, sample)[0] or read_played(library, query, measure)[0]
    )


def _measure_distances(played: list[SampledEpisode], measure: Measure) -> list[float]:
    """From what is usual. A rarer outcome is further than any value."""
    values = [each.value for each in played if each.value is not None] or [0.0]
    middle, width = median(values), max(values) - min(values) or 1.0
    shares = {o: fmean(e.outcome == o for e in played) for o in {each.outcome for each in played}}
    return [
        limits.MAX_COMPARED * (measure.is_success and shares[each.outcome] < max(shares.values()))
        + (1.0 if each.value is None else abs(each.value - middle) / width)
        for each in played
    ]
