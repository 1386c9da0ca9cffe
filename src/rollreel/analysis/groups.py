"""Statistics over training seeds, in which the run is the unit.

One task is summed up by the mean over its runs, and several by the interquartile mean. Their errors
come from a jackknife over whole runs, which for a mean is Student's and Welch's. A bootstrap of
three runs is far too narrow, and one by task also misses that a good seed is good in every task.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, fmean, variance
from typing import NamedTuple

import numpy as np

from rollreel.analysis.comparison import (
    Comparison,
    Finding,
    Subject,
    TaskComparison,
    Verdict,
    name_tasks,
    order_tasks,
)
from rollreel.analysis.rates import Interval
from rollreel.analysis.significance import SIGNIFICANCE, Flags, Floats, Test

LEAST_RUNS = 3
"""With two a side, seeds that either learn or do not would part by chance one time in eight."""
_VALUE_SHARE = 0.2  # of the false alarms, where success is tested too
_MOST_MISSED = 0.5
_NEAR = 0.02  # of the way to the next checkpoint
_NORMAL = NormalDist()

Task = str | None


class RunScore(NamedTuple):
    value: float
    noise: float
    """The variance that its finite number of episodes alone gives it."""


Runs = Sequence[Mapping[Task, RunScore]]


@dataclass(frozen=True)
class Level:
    """How well a group does."""

    value: float
    interval: Interval | None
    """95%, over training seeds. None where a task has only one run."""
    runs: int


@dataclass(frozen=True)
class _Fit:
    value: float
    parts: list[tuple[float, int]]
    """Independent parts of its variance, each with its degrees of freedom."""
    least_variance: float
    """A few runs can agree by chance more closely than their episodes allow."""

    def minus(self, other: "_Fit") -> "_Fit":
        least = self.least_variance + other.least_variance
        change = (
            0.0
            if math.isclose(self.value, other.value, rel_tol=1e-12)
            else self.value - other.value
        )
        return _Fit(change, self.parts + other.parts, least)

    @property
    def _error(self) -> tuple[float, float]:
        """The standard error, and Satterthwaite's degrees of freedom."""
        if not (total := sum(part for part, _ in self.parts)):
            return 0.0, 1.0
        return math.sqrt(total), 1 / sum((part / total) ** 2 / n for part, n in self.parts)

    @property
    def interval(self) -> Interval:
        from scipy.special import stdtrit

        error, freedom = self._error
        least = _NORMAL.inv_cdf(0.975) * math.sqrt(self.least_variance)
        margin = max(float(stdtrit(freedom, 0.975)) * error, least)
        return self.value - margin, self.value + margin

    @property
    def p_value(self) -> float:
        from scipy.special import stdtr

        if not (size := abs(self.value)):
            return 1.0
        error, freedom = self._error
        least = math.sqrt(self.least_variance)
        by_runs = float(stdtr(freedom, -size / error)) if error else 0.0
        return 2 * max(by_runs, _NORMAL.cdf(-size / least) if least else 0.0)


def find_level(runs: Runs, tasks: Collection[Task], *, is_share: bool) -> Level | None:
    """None unless each of the tasks has a run."""
    runs = _within(runs, tasks)
    if not tasks or not (fewest := min(_count(runs, task) for task in tasks)):
        return None
    fit = _fit(runs)
    low, high = fit.interval
    interval = (max(low, 0.0), min(high, 1.0)) if is_share else (low, high)
    return Level(fit.value, interval if fewest > 1 else None, len(runs))


def _fit(runs: Runs) -> _Fit:
    places = {task: at for at, task in enumerate({task: 0 for run in runs for task in run})}
    cells = sorted(
        (*score, at, places[task]) for at, run in enumerate(runs) for task, score in run.items()
    )
    values, noises, run_of, task_of = (np.array(each) for each in zip(*cells, strict=True))
    # As scipy.stats.trim_mean, and so rliable, whole scores are cut.
    cut = len(cells) // 4 / len(cells) if len(places) > 1 else 0.0

    def weigh(kept: Flags) -> Floats:
        """Each task weighs the same, however many runs it has."""
        weights = kept / np.maximum(np.bincount(task_of, kept), 1)[task_of]
        return np.asarray(weights / weights.sum())

    def average(kept: Flags) -> float:
        ends = np.clip(np.concatenate([[0], weigh(kept).cumsum()]), cut, 1 - cut)
        weights = np.diff(ends).round(14)
        base = values[len(values) // 2]  # so that equal scores give exactly that score
        return float(base + weights @ (values - base) / weights.sum())

    parts = [
        (float(np.var([average(run_of != at) for at in stratum])) * freedom, freedom)
        for stratum in _stratify(runs)
        if (freedom := len(stratum) - 1)
    ]
    every = np.ones(len(cells), bool)
    return _Fit(average(every), parts, float(weigh(every) ** 2 @ noises))


def _stratify(runs: Runs) -> list[list[int]]:
    """The runs that share tasks: all of them, or each task's own."""
    strata: list[tuple[set[Task], list[int]]] = []
    for at, run in enumerate(runs):
        tasks, members = set(run), [at]
        for other in [each for each in strata if not each[0].isdisjoint(run)]:
            strata.remove(other)
            tasks, members = tasks | other[0], members + other[1]
        strata.append((tasks, members))
    return [members for _, members in strata]


def _within(runs: Runs, tasks: Collection[Task]) -> Runs:
    return [own for run in runs if (own := {task: run[task] for task in tasks if task in run})]


def _count(runs: Runs, task: Task) -> int:
    return sum(task in run for run in runs)


class Measured(NamedTuple):
    """Two groups' scores in one subject, of which more is better."""

    subject: Subject
    a: Runs
    b: Runs
    has_one_scale: bool = True
    """False for the returns of several environments."""


def compare_groups(
    measured: Sequence[Measured],
    tasks: Mapping[Task, str | None],
    significance: float = SIGNIFICANCE,
) -> Comparison:
    """The first subject that a task has leads there. `tasks` says why one cannot be compared."""
    usable = [
        [task for task in tasks if not tasks[task] and _has_enough(each, task)] for each in measured
    ]
    # A subject in which all runs score the same cannot raise a false alarm.
    shares = [
        (1 - _VALUE_SHARE if each.subject == "success" else _VALUE_SHARE) * _varies(each, own)
        for each, own in zip(measured, usable, strict=True)
    ]
    overall: list[Finding] = []
    by_task: dict[Task, list[Finding]] = {task: [] for task in tasks}
    for each, own, share in zip(measured, usable, shares, strict=True):
        if own:
            whole, singly = _test(each, own, significance * share / (sum(shares) or 1))
            overall.append(whole)
            for task in own:
                by_task[task].append(singly[task])
    rows = [
        _judge(task, found) if found else _cannot_tell(task, tasks[task], measured)
        for task, found in by_task.items()
    ]
    return _judge_all(overall, sorted(rows, key=order_tasks))


def _has_enough(measured: Measured, task: Task) -> bool:
    return min(_count(measured.a, task), _count(measured.b, task)) >= LEAST_RUNS


def _values(runs: Runs, task: Task) -> list[float]:
    return [run[task].value for run in runs if task in run]


def _varies(measured: Measured, tasks: list[Task]) -> bool:
    return any(len(set(_values([*measured.a, *measured.b], task))) > 1 for task in tasks)


def _test(
    measured: Measured, tasks: list[Task], level: float
) -> tuple[Finding, dict[Task, Finding]]:
    """Of several tasks, the whole gets half of the level, and the tasks share the rest."""
    subject, a, b, has_one_scale = measured
    fits = {task: _fit(_within(b, [task])).minus(_fit(_within(a, [task]))) for task in tasks}
    if len(tasks) == 1:
        finding = _report(subject, fits[tasks[0]], level, is_whole=False)
        return finding, {tasks[0]: finding}
    ranges = {task: (0.0, 1.0) if has_one_scale else _find_range([*a, *b], task) for task in tasks}
    a, b = (_rescale(_within(side, tasks), ranges) for side in (a, b))
    whole = _report(subject, _fit(b).minus(_fit(a)), level / 2, is_whole=True)
    # Among many tasks, some have runs that agree by luck. None is taken as steadier than usual.
    usual = fmean(variance(_values(side, task)) for side in (a, b) for task in tasks)
    for task, fit in fits.items():
        least = usual * ranges[task][1] ** 2 * (1 / _count(a, task) + 1 / _count(b, task))
        fits[task] = replace(fit, least_variance=max(fit.least_variance, least))
    return (
        whole if has_one_scale else replace(whole, change=None, interval=None),
        {t: _report(subject, fits[t], level / 2 / len(tasks), is_whole=False) for t in tasks},
    )


def _find_range(runs: Runs, task: Task) -> tuple[float, float]:
    """Its start and its width."""
    values = _values(runs, task)
    return min(values), max(values) - min(values) or 1.0


def _rescale(runs: Runs, ranges: Mapping[Task, tuple[float, float]]) -> Runs:
    return [
        {
            task: RunScore(
                (value - ranges[task][0]) / ranges[task][1], noise / ranges[task][1] ** 2
            )
            for task, (value, noise) in run.items()
        }
        for run in runs
    ]


def _report(subject: Subject, fit: _Fit, level: float, *, is_whole: bool) -> Finding:
    (low, high), p_value = fit.interval, fit.p_value
    interval = (max(low, -1.0), min(high, 1.0)) if subject == "success" else (low, high)
    test: Test = "jackknife" if is_whole else "welch"
    numbers = p_value, fit.value < 0, fit.value, interval
    return Finding(subject, test, *numbers, p_value < level, threshold=level)


def _cannot_tell(task: Task, cause: str | None, measured: Sequence[Measured]) -> TaskComparison:
    a, b = max((_count(each.a, task), _count(each.b, task)) for each in measured)
    few = f"each side needs {LEAST_RUNS} runs with a result, and they have {a:,} and {b:,}"
    return TaskComparison(task, "cannot_tell", None, cause=cause or few)


def _judge(task: Task, findings: list[Finding]) -> TaskComparison:
    lead = findings[0]
    if not (found := next((each for each in findings if each.is_significant), None)):
        if lead.subject == "success" and max(map(abs, lead.interval or [0])) > _MOST_MISSED:
            cause = "the runs vary so much that it takes more of them"
            return TaskComparison(task, "cannot_tell", lead, findings, cause)
        return TaskComparison(task, "no_change", lead, findings)
    if lead.change and lead.is_loss != found.is_loss:
        cause = "the return moved one way, and success the other by what may be chance"
        return TaskComparison(task, "cannot_tell", lead, findings, cause)
    verdict: Verdict = "regression" if found.is_loss else "improvement"
    return TaskComparison(task, verdict, lead, findings, grounds=[found])


def _judge_all(findings: list[Finding], rows: list[TaskComparison]) -> Comparison:
    whole = _judge(None, findings) if findings else None
    verdicts = Counter(row.verdict for row in [*rows, *filter(None, [whole])])
    lead = whole.lead if whole else None
    if verdicts["regression"]:
        grounds = whole.grounds if whole and whole.verdict == "regression" else []
        return Comparison("regression", lead, findings, rows, grounds=grounds)
    # A task that is only too noisy singly is still part of the whole.
    unsure = [row for row in rows if row.verdict == "cannot_tell"]
    if blocked := [r for r in unsure if not r.lead or any(f.is_significant for f in r.findings)]:
        same = [row.task for row in blocked if row.cause == blocked[0].cause]
        cause = f"in {name_tasks(same)}, " * (len(rows) > 1) + str(blocked[0].cause)
        return Comparison("cannot_tell", lead, findings, rows, cause)
    if whole is None or whole.verdict == "cannot_tell":
        cause = str(whole.cause) if whole else "neither side has a run with a result"
        return Comparison("cannot_tell", lead, findings, rows, cause)
    if verdicts["improvement"]:
        return Comparison("improvement", lead, findings, rows, grounds=whole.grounds)
    missable = max(-lead.interval[0], 0) if lead and lead.interval else None
    return Comparison("no_change", lead, findings, rows, missable=missable)


class Measurement(NamedTuple):
    """A run's score in one task, over some checkpoints or episodes."""

    first: int
    last: int
    score: RunScore

    @property
    def place(self) -> float:
        return (self.first + self.last) / 2


@dataclass(frozen=True)
class Aligned:
    place: float
    level: Level
    first: int
    last: int
    """With `first`, the ends of all the measurements that it rests on."""
    is_interpolated: bool


def align(
    runs: Sequence[Mapping[Task, Sequence[Measurement]]], tasks: Collection[Task], *, is_share: bool
) -> list[Aligned]:
    """A group's curve, at the places of its middling run, with the others interpolated.

    It spans only what all runs cover, or it would jump where a weak run ends."""
    lines = [run[task] for run in runs for task in tasks if run.get(task)]
    if not lines:
        return []
    start, end = max(line[0].place for line in lines), min(line[-1].place for line in lines)
    middling = sorted(lines, key=len)[len(lines) // 2]
    places = sorted({min(max(each.place, start), end) for each in middling}) if start <= end else []
    curve, before = [], None
    for place in places:
        near = [{t: _around(run[t], place) for t in tasks if run.get(t)} for run in runs]
        # Checkpoints that are a few steps apart, as vectors of two sizes give them, are one.
        snapped = [{task: _snap(*pair, place) for task, pair in run.items()} for run in near]
        if all(left == right for run in snapped for left, right in run.values()):
            if snapped == before:
                continue
            near = before = snapped
        scores = [{task: _interpolate(*pair, place) for task, pair in run.items()} for run in near]
        pairs = [pair for run in near for pair in run.values()]
        if level := find_level(scores, tasks, is_share=is_share):
            first, last = (
                min(left.first for left, _ in pairs),
                max(right.last for _, right in pairs),
            )
            curve.append(Aligned(place, level, first, last, any(a != b for a, b in pairs)))
    return curve


def _around(line: Sequence[Measurement], place: float) -> tuple[Measurement, Measurement]:
    at = bisect_left(line, place, key=lambda each: each.place)
    return line[at if line[at].place == place else at - 1], line[at]


def _snap(left: Measurement, right: Measurement, place: float) -> tuple[Measurement, Measurement]:
    reach = _NEAR * (right.place - left.place)
    near = [each for each in (left, right) if each.first - reach <= place <= each.last + reach]
    return (near[0], near[0]) if near else (left, right)


def _interpolate(left: Measurement, right: Measurement, place: float) -> RunScore:
    share = (place - left.place) / ((right.place - left.place) or 1)
    return RunScore(*(a + share * (b - a) for a, b in zip(left.score, right.score, strict=True)))
