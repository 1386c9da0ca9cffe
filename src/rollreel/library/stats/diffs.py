"""The one comparison: what changed between two sides, or anywhere on a run's curve."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rollreel import limits
from rollreel.analysis.comparison import (
    Comparison,
    Finding,
    TaskComparison,
    Verdict,
    compare,
    name_tasks,
)
from rollreel.analysis.falls import CurveData, find_fall
from rollreel.analysis.groups import Level, Task
from rollreel.analysis.rates import MOST_CUT_SHARE, Score
from rollreel.analysis.significance import SIGNIFICANCE
from rollreel.analysis.tabulation import Sample
from rollreel.core.parsing import Condition
from rollreel.errors import InputError, NotFoundError
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.records import spell_unsearched
from rollreel.library.runs import map_names
from rollreel.library.selection import Clause
from rollreel.library.stats.confounds import compare_fairly, list_confounds
from rollreel.library.stats.groups import RunGroup, parse_group, read_groups
from rollreel.library.stats.sides import (
    Changes,
    Pair,
    SampledEpisode,
    Side,
    Worth,
    explain_empty,
    find_changes,
    find_conflict,
    find_shared_envs,
    read_played,
    read_run,
    read_side,
    read_unsearched,
    spell_side,
)
from rollreel.library.stats.summaries import (
    Measure,
    list_evaluations,
    score_groups,
    score_selection,
)
from rollreel.library.stats.totals import count_outcomes
from rollreel.library.tables import episodes

_MOST_POINTS = 200
_TRAINING_POINTS, _LEAST_TRAINING_EPISODES = 50, 20
_UNSEARCHED = "over a tenth of the episodes that might match are unsearched"

ByTask = dict[str | None, list[SampledEpisode]]
Envs = dict[str | None, set[str | None]]
"""For each task that both sides have, the environments that both play it in."""


@dataclass(frozen=True)
class TaskDiff:
    result: TaskComparison
    a: Score
    b: Score
    by_outcome: bool
    """Whether `changes` are of outcomes, or else of the measure's value."""
    changes: Changes
    levels: tuple[Level | None, Level | None] | None = None
    """Of two groups, in the terms of its lead."""


@dataclass(frozen=True)
class Search:
    """What came of searching a run's whole curve."""

    checkpoints: int
    p_value: float | None = None
    """Of the fall, if one was found."""
    task: str | None = None
    """The one that fell, if the whole run did not."""
    recovered_at: int | None = None


@dataclass(frozen=True)
class Diff:
    a: Side
    b: Side
    measure: Measure
    where: tuple[Condition, ...]
    verdict: Verdict
    comparison: Comparison
    tasks: list[TaskDiff]
    """The worst first."""
    notes: list[str]
    has_conflict: bool = False
    """In some task the sides cannot be compared: by their rules, or for unsearched episodes."""
    search: Search | None = None
    """Where the two sides were chosen by one. It then has the last word on the verdict."""

    @property
    def is_of_groups(self) -> bool:
        return self.a.runs is not None

    @property
    def by_outcome(self) -> bool:
        return any(each.by_outcome for each in self.tasks)

    @property
    def shared(self) -> int:
        return sum(each.changes.shared for each in self._alike)

    @property
    def worse(self) -> list[Pair]:
        return [pair for each in self._alike for pair in each.changes.worse]

    @property
    def better(self) -> list[Pair]:
        return [pair for each in self._alike for pair in each.changes.better]

    @property
    def parameters(self) -> list[tuple[str, str]]:
        """Of the page that gives this same verdict, and of /api/diff."""
        sides = self.between(self.a, self.b)
        return [("a", self.a.run), *sides[2:]] if self.search else sides

    def between(self, a: Side, b: Side) -> list[tuple[str, str]]:
        measure = [] if self.measure.is_success else [("measure", str(self.measure))]
        where = [("where", str(condition)) for condition in self.where]
        return [("a", a.name), ("b", b.name), *where, *measure]

    def of_task(self, task: str | None) -> list[tuple[str, str]]:
        return [*self.between(self.a, self.b), ("where", str(Condition("task", "=", task)))]

    @property
    def _alike(self) -> list[TaskDiff]:
        by_outcome = self.by_outcome
        return [each for each in self.tasks if each.by_outcome == by_outcome]


def find_diff(
    library: Library, a: str, b: str | None, where: Sequence[str] = (), measure: str | None = None
) -> Diff:
    """Between two sides or, without `b`, anywhere on the curve of the run `a`."""
    if names_groups(library, a, b):
        if b is None or a == b:
            raise InputError(f"Name a second group to compare {a[:200]} with.")
        groups = {text: read_group_side(library, text) for text in (a, b)}
        chosen, conditions = Measure.read(library, measure, Query()), Query.of(where=where).where
        first, second = read_groups(library, groups, conditions, chosen)
        return diff_groups(library, first, second, chosen, conditions)
    if b is not None:
        return diff_sides(library, a, b, where, measure)
    name = read_run(library, a, whole=True)
    if found := find_change(library, name, where, measure):
        return found
    query = Query.of(run=name, where=where)
    if not ((score := score_selection(library, query)).counts.total or score.unsearched):
        raise NotFoundError(explain_empty(library, name, query, score))
    raise InputError(f"The run {a[:60]!r} has no two checkpoints to compare. Name a second run.")


def diff_sides(
    library: Library, first: str, second: str, where: Sequence[str] = (), measure: str | None = None
) -> Diff:
    conditions = Query.of(where=where).where
    runs = Query(run=tuple(read_run(library, text) for text in (first, second)))
    chosen = Measure.read(library, measure, runs)
    a, b = (read_side(library, text, conditions, chosen) for text in (first, second))
    (before, a_copies), (after, b_copies) = (_read_tasks(library, side, chosen) for side in (a, b))
    shared = [task for task in before if task in after]
    scores = [_score_tasks(library, *each, chosen) for each in ((a, before), (b, after))]
    conflicts = _find_unsearched(*scores) | {
        task: cause
        for task in shared
        if (cause := find_conflict(_rules(before[task]), _rules(after[task]), chosen))
    }
    envs = {task: find_shared_envs(before[task], after[task]) for task in shared}
    samples = [_list_samples(side, chosen, conflicts, envs) for side in (before, after)]
    comparison = compare(*samples, by_success=chosen.is_success)
    if conflicts:
        comparison = _add_conflicts(comparison, conflicts)
    tasks = []
    for result in comparison.tasks:
        task = result.task
        played = [[] if task in conflicts else side.get(task, []) for side in (before, after)]
        by_outcome = result.lead is not None and result.lead.subject == "success"
        by_outcome |= chosen.is_success and all(_has_outcomes(side) for side in played)
        worth = _succeeded if by_outcome else _worth(chosen, envs.get(task, set()))
        changes = find_changes(played[0], played[1], worth)
        own = [each.get(task, Score()) for each in scores]
        tasks.append(TaskDiff(result, own[0], own[1], by_outcome, changes))
    lone = (before.keys() ^ after.keys()) - conflicts.keys()
    notes = _list_notes(a, b, a_copies + b_copies, before, after, envs, lone)
    notes += _note_missing(comparison, samples, chosen)
    if comparison.lead and comparison.lead.test in ("fisher", "welch"):
        notes.append("There are no shared seeds with the same parameters, so nothing is paired.")
    verdict = comparison.verdict
    return Diff(a, b, chosen, conditions, verdict, comparison, tasks, notes, bool(conflicts))


def read_group_side(library: Library, text: str) -> Query:
    """A run is a group of one."""
    if group := parse_group(library, text):
        return group
    side = read_side(library, text)
    ends = zip((">=", "<="), map(str, side.checkpoints or ()), strict=False)
    bounds = (Condition("checkpoint", op, end) for op, end in ends if text != side.run)
    return Query(run=(side.run,), where=tuple(bounds))


def names_groups(library: Library, *sides: str | None) -> bool:
    return any(text and parse_group(library, text) for text in sides)


def diff_groups(
    library: Library,
    a: RunGroup,
    b: RunGroup,
    measure: Measure,
    where: tuple[Condition, ...],
    rivals: int = 1,
) -> Diff:
    """`rivals` is how many groups are held against `a`, which share the false alarms."""
    comparison = compare_fairly(library, a, b, measure, SIGNIFICANCE / rivals)

    def find_levels(lead: Finding | None, tasks: list[Task]) -> tuple[Level | None, Level | None]:
        own = measure.of_values if lead and lead.subject == "value" else measure
        return a.find_level(own, tasks), b.find_level(own, tasks)

    no_pairs = Changes(0, [], [])
    rows = [
        TaskDiff(row, a.pool(own), b.pool(own), False, no_pairs, find_levels(row.lead, own))
        for row in comparison.tasks
        for own in [[row.task]]
    ]
    shared = [task for task in a.tasks if task in b.tasks]
    first, second = (
        Side(g.name, g.label, g.checkpoints, g.last, g.pool(g.tasks), g.names, level)
        for g, level in zip((a, b), find_levels(comparison.lead, shared), strict=True)
    )
    notes = [*a.notes, *b.notes, *list_confounds(a, b), *_note_gaps(first, second)]
    if lone := set(b.tasks).difference(a.tasks):
        notes.append(f"Tasks that only {b.name} has are not compared: {name_tasks(lone)}.")
    if rivals > 1:
        notes.append(f"The threshold is corrected for {rivals} comparisons with this baseline.")
    return Diff(first, second, measure, where, comparison.verdict, comparison, rows, notes)


def find_change(
    library: Library, run: str, where: Sequence[str] = (), measure: str | None = None
) -> Diff | None:
    """A fall anywhere on the run's curve, or else its last step. None without two checkpoints."""
    query = Query.of(run=run, where=where)
    chosen = Measure.read(library, measure, query)
    played, points = _read_curve(library, query, chosen)
    if len(points) < 2:
        return None
    names, lacking = map_names(library), sum(each.is_unsearched for each in played)

    def diff(*spans: tuple[int, int]) -> Diff:
        a, b = (spell_side(run, points[i][0], names, points[j][1]) for i, j in spans)
        found = diff_sides(library, a, b, where, measure)
        if lacking > found.a.score.unsearched + found.b.score.unsearched:
            found.notes.append(f"Over the whole curve, {spell_unsearched(lacking)}")
        return found

    last = len(points) - 1
    if last == 1:  # there is nothing to search
        return diff((0, 0), (1, 1))
    data, tasks = _as_curve_data(played, points, chosen)
    checkpoints = len({each.checkpoint for each in played})
    is_blind = _has_many(data.point, [each.is_unsearched for each in played]).any()
    if (fall := find_fall(data)) is None:
        step = diff((last - 1, last - 1), (last, last))
        if is_blind and not step.has_conflict:
            cause = f"at some checkpoints {_UNSEARCHED}, so a fall may have been missed"
            unsure = dataclasses.replace(step.comparison, verdict="cannot_tell", cause=cause)
            step = dataclasses.replace(step, verdict="cannot_tell", comparison=unsure)
        if is_blind:
            return step
        verdict = "no_change" if step.verdict == "regression" else step.verdict
        return dataclasses.replace(step, verdict=verdict, search=Search(checkpoints))
    found = diff(fall.before, fall.after)
    if found.has_conflict and found.verdict != "regression":
        return found
    task = None if fall.task is None else tasks[fall.task]
    back = None if fall.recovered_at is None else points[fall.recovered_at][0]
    search = Search(checkpoints, fall.p_value, task, back)
    return dataclasses.replace(found, verdict="regression", search=search)


def _read_tasks(library: Library, side: Side, measure: Measure) -> tuple[ByTask, int]:
    if side.score.counts.total > limits.MAX_COMPARED_EPISODES:
        raise InputError(
            f"{side.name[:60]!r} has over {limits.MAX_COMPARED_EPISODES:,} episodes. "
            "Name a checkpoint, or narrow it with a condition."
        )
    played, copies = read_played(library, side.query, measure)
    tasks: ByTask = defaultdict(list)
    for each in played:
        tasks[each.task].append(each)
    return dict(tasks), copies


def _list_samples(
    side: ByTask, measure: Measure, conflicts: dict[str | None, str], envs: Envs
) -> list[Sample]:
    samples = []
    for task, played in side.items():
        if task not in conflicts:
            shared = envs.get(task, set())
            worth = _worth(measure, shared)
            samples += [
                each.as_sample(worth(each), shared) for each in played if not each.is_window
            ]
    return samples


def _succeeded(each: SampledEpisode) -> float | None:
    if each.outcome == "unknown":
        return 0.0 if each.ended == "error" else None
    return float(each.outcome == "success")


def _worth(measure: Measure, shared_envs: set[str | None]) -> Worth:
    """A return means something only within its environment."""
    sign, is_return = -1 if measure.less_is_better else 1, measure.value_name == "return"

    def worth(each: SampledEpisode) -> float | None:
        if each.value is None or (is_return and each.env not in shared_envs):
            return None
        return sign * each.value

    return worth


def _has_outcomes(played: list[SampledEpisode]) -> bool:
    return any(each.outcome != "unknown" for each in played)


def _rules(played: list[SampledEpisode]) -> set[str | None]:
    return {each.rule for each in played if each.outcome != "unknown"}


def _find_unsearched(
    before: dict[str | None, Score], after: dict[str | None, Score]
) -> dict[str | None, str]:
    causes = {}
    for task in (task for task in before if task in after):
        sides = ("before", before[task]), ("after", after[task])
        if thin := [f"{s.unsearched:,} {when}" for when, s in sides if not s.is_searched_enough]:
            causes[task] = f"{_UNSEARCHED} ({', '.join(thin)})"
    return causes


def _add_conflicts(comparison: Comparison, conflicts: dict[str | None, str]) -> Comparison:
    rows = [TaskComparison(task, "cannot_tell", None, [], why) for task, why in conflicts.items()]
    lost = [each for each in comparison.tasks if each.verdict == "regression"]
    tasks = lost + rows + [each for each in comparison.tasks if each.verdict != "regression"]
    if comparison.verdict == "regression":
        return dataclasses.replace(comparison, tasks=tasks)
    cause = f"in {name_tasks(conflicts)}, {rows[0].cause}" if len(tasks) > 1 else rows[0].cause
    return Comparison("cannot_tell", comparison.lead, comparison.findings, tasks, cause)


def _score_tasks(
    library: Library, side: Side, tasks: ByTask, measure: Measure
) -> dict[str | None, Score]:
    if len(tasks) == 1 and not side.score.unsearched:
        return dict.fromkeys(tasks, side.score)
    return {e.key["task"]: e.score for e in score_groups(library, side.query, ["task"], measure)}


def _list_notes(
    a: Side, b: Side, copies: int, before: ByTask, after: ByTask, envs: Envs, lone: set[Task]
) -> list[str]:
    mixed = [t for t in envs if any(each.env not in envs[t] for each in before[t] + after[t])]
    notes = [
        copies
        and f"Repeats with the same actions and rewards are tested once: {copies:,} dropped.",
        lone and f"Tasks that only one side has are not compared: {name_tasks(lone)}.",
        mixed and f"Returns of different environments are not compared: {name_tasks(mixed)}.",
    ]
    return _note_gaps(a, b) + [note for note in notes if isinstance(note, str)]


def _note_gaps(a: Side, b: Side) -> list[str]:
    def spell(score: Score) -> str:
        """Where no outcome is known, the values are tested, and none is left out for that."""
        return " and ".join(g for g in score.gaps if score.interval or not g.endswith("unknown"))

    gaps = [
        f"{when}, {spell(side.score)}"
        for when, side in (("before", a), ("after", b))
        if side.score.gaps and (side.score.interval or side.score.left_out or side.score.unsearched)
    ]
    return [f"Left out: {'; '.join(gaps)}."] if gaps else []


def _note_missing(comparison: Comparison, sides: list[list[Sample]], measure: Measure) -> list[str]:
    """What the tests made of episodes without an outcome or a value."""
    subjects = {row.task: {each.subject for each in row.findings} for row in comparison.tasks}
    notes = []
    if any({"success", "errors"} <= each for each in subjects.values()):
        notes.append("In the test of success, an episode that raised counts as a failure.")
    tested = {task for task in subjects if "value" in subjects[task]}
    cut = ("error", "interrupted")
    before, after = (
        sum(each.value is None and each.task in tested and each.ended not in cut for each in side)
        for side in sides
    )
    if before or after:
        name = measure.value_name
        notes.append(f"Episodes with no {name} to compare: {before:,} before, {after:,} after.")
    return notes


def _read_curve(
    library: Library, query: Query, measure: Measure
) -> tuple[list[SampledEpisode], list[tuple[int, int]]]:
    """The episodes, and each point's first and last checkpoint: evaluations, or else training."""
    only: Clause = episodes.c.checkpoint.is_not(None)
    total = count_outcomes(library, Query(run=query.run)).total
    if excess := total // limits.MAX_SEARCHED_EPISODES:
        # An odd stride, so as not to follow one lane of a vector.
        only &= episodes.c.number % (2 * excess + 1) == 0
    played, _ = read_played(library, query, measure, only, with_details=False)
    played += read_unsearched(library, query, only)
    evaluations = list_evaluations(library, query, limits.MAX_COMPARED_EPISODES)
    if len(evaluations) > 1:
        wanted = set(evaluations)
        played = [each for each in played if each.checkpoint in wanted]
    checkpoints = np.sort(np.array([each.checkpoint for each in played], np.int64))
    if len(evaluations) > 1:
        distinct = np.unique(checkpoints)
        starts = distinct[:: -(-len(distinct) // _MOST_POINTS)]
    else:
        size = max(len(checkpoints) // _TRAINING_POINTS, _LEAST_TRAINING_EPISODES)
        starts = np.unique(checkpoints[: max(len(checkpoints) - size + 1, 0) : size])
    ends = (
        checkpoints[np.searchsorted(checkpoints, starts[1:]) - 1].tolist()
        + checkpoints[-1:].tolist()
    )
    return played, list(zip(starts.tolist(), ends, strict=False))


def _as_curve_data(
    played: list[SampledEpisode], points: list[tuple[int, int]], measure: Measure
) -> tuple[CurveData, list[str | None]]:
    """With the names of its tasks. A task that is played in two environments counts as two."""
    tasks: dict[tuple[str | None, str | None], int] = {}
    task = [tasks.setdefault((each.task, each.env), len(tasks)) for each in played]
    cases: dict[object, int] = {}
    case = [
        -1 if each.seed is None else cases.setdefault((own, each.case), len(cases))
        for own, each in zip(task, played, strict=True)
    ]
    starts = [first for first, _ in points]
    point = np.searchsorted(starts, [each.checkpoint or 0 for each in played], "right") - 1
    outcomes = {"success": 1.0, "failure": 0.0} if measure.is_success else {}
    success = np.array([outcomes.get(each.outcome, np.nan) for each in played])
    value = np.array([each.value for each in played], float) * (-1 if measure.less_is_better else 1)
    # Where many were cut short, those that ended are the short ones, and no fair sample.
    is_unfair = _has_many(point, [e.ended == "interrupted" or e.is_unsearched for e in played])
    success[is_unfair] = value[is_unfair] = np.nan
    raised = np.array([each.ended == "error" for each in played])
    data = CurveData(point, np.array(task), np.array(case), success, value, raised)
    return data, [name for name, _ in tasks]


def _has_many(point: NDArray[np.int64], flags: list[bool]) -> NDArray[np.bool_]:
    """For each episode, whether over a tenth of those at its point are flagged."""
    return (np.bincount(point, flags) > MOST_CUT_SHARE * np.bincount(point))[point]
