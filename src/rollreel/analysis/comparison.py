"""Whether one set of episodes did better than another."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from rollreel.analysis.rates import MOST_CUT_SHARE, Interval
from rollreel.analysis.significance import (
    SIGNIFICANCE,
    Estimate,
    Evidence,
    Flags,
    Floats,
    Ints,
    Strata,
    compare_shares,
    compare_values,
    estimate_shares,
    estimate_values,
    find_holm_limit,
)
from rollreel.analysis.significance import Test as Test
from rollreel.episodes.episode import Ended, Result

Verdict = Literal["regression", "improvement", "no_change", "cannot_tell"]
Subject = Literal["success", "value", "errors"]

_WORST_FIRST: list[Verdict] = ["regression", "cannot_tell", "no_change", "improvement"]
_DETECTABLE = 0.1
_POWER = 0.8


class Sample(NamedTuple):
    """An episode, as the tests see it."""

    task: str | None
    case: Hashable | None
    """Its parameters and seed. None without a seed."""
    outcome: Result
    value: float | None
    """Its return or other measure, of which more is better. None if it was cut short."""
    ended: Ended | None


@dataclass(frozen=True)
class Finding:
    """One test's result."""

    subject: Subject
    test: Test
    p_value: float
    """Two-sided, before any correction."""
    is_loss: bool
    change: float | None
    """After minus before. None for the values of several tasks, which share no scale."""
    interval: Interval | None
    """The change's 95% interval. None without a change, or for one pair of values."""
    is_significant: bool
    """After the correction for all that was tested, and however missing outcomes had ended."""


@dataclass(frozen=True)
class TaskComparison:
    task: str | None
    verdict: Verdict
    lead: Finding | None
    """The test of what was asked about: success or, without outcomes, the value."""
    findings: list[Finding] = field(default_factory=list)
    """All of its tests, the lead too."""
    cause: str | None = None
    """Why it cannot tell."""


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    lead: Finding | None
    findings: list[Finding]
    """Those over all the tasks that both sides have."""
    tasks: list[TaskComparison]
    """The worst first."""
    cause: str | None = None
    more_episodes: int | None = None
    """With no change: how many more a side would show a drop of `detectable`."""
    detectable: float | None = None
    """0.1 for success. For one task's value, a tenth of the baseline's mean or of its standard
    deviation, whichever is larger."""


def compare(a: Sequence[Sample], b: Sequence[Sample], *, by_success: bool = True) -> Comparison:
    """Without `by_success`, outcomes are ignored and the value leads."""
    in_a, in_b = (dict.fromkeys(sample.task for sample in side) for side in (a, b))
    rows = [
        TaskComparison(task, "cannot_tell", None, cause=f"only the {side} has this task")
        for side, has, other in (("baseline", in_a, in_b), ("candidate", in_b, in_a))
        for task in has
        if task not in other
    ]
    if not (shared := [task for task in in_a if task in in_b]):
        empty = "candidate" if a else "baseline"
        cause = "the sides have no task in common" if a and b else f"the {empty} has no episodes"
        return Comparison("cannot_tell", None, [], sorted(rows, key=_order), cause)

    episodes = _tabulate(a, b, shared, by_success)
    tasks = [_Scope(part, is_partial=part.is_partial) for part in episodes.split()]
    if len(tasks) == 1:
        whole, scopes = tasks[0], tasks
    else:
        whole = _Scope(episodes, is_partial=any(task.is_partial for task in tasks))
        scopes = [whole, *tasks]
    _run_tests(whole, scopes)

    rows += [_report(name, task, task.judge()) for name, task in zip(shared, tasks, strict=True)]
    judged = _judge_all(whole, dict(zip(shared, tasks, strict=True))) if len(tasks) > 1 else None
    all_tasks = _report(None, whole, judged or whole.judge())
    rows.sort(key=_order)
    result = Comparison(
        all_tasks.verdict, all_tasks.lead, all_tasks.findings, rows, all_tasks.cause
    )
    if result.verdict == "no_change" and whole.lead:
        tests = sum(1 for scope in scopes if scope.lead)
        tests += sum(1 for scope in scopes if scope.errors and scope.errors.counts)
        detectable, more = _plan(whole.lead, SIGNIFICANCE / tests)
        return replace(result, detectable=detectable, more_episodes=more)
    return result


class _Episodes(NamedTuple):
    """Both sides, with an entry for each episode in every array. NaN is unknown."""

    is_b: Flags
    task: Ints
    case: Ints
    success: Floats
    value: Floats
    raised: Flags
    interrupted: Flags

    def split(self) -> list["_Episodes"]:
        order = np.argsort(self.task, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(self.task[order])) + 1)
        return [_Episodes._make(column[part] for column in self) for part in parts]

    def stratify(self, values: Floats) -> Strata:
        """Each case that both sides have is a stratum, and so is the rest of each task."""
        known = np.isfinite(values)
        is_b, task, case = self.is_b[known], self.task[known], self.case[known]
        _, place, sizes = np.unique(case, return_inverse=True, return_counts=True)
        in_b = np.bincount(place[is_b], minlength=len(sizes))
        is_shared = ((in_b > 0) & (in_b < sizes))[place] & (case >= 0)
        return Strata.of(values[known], is_b, task, np.where(is_shared, place, len(sizes) + task))

    def assume(self, *, b_succeeds: bool) -> Strata:
        """The outcomes, had all that were cut short gone one side's way."""
        missing = (self.raised | self.interrupted) & np.isnan(self.success)
        return self.stratify(np.where(missing, self.is_b == b_succeeds, self.success))

    @property
    def is_partial(self) -> bool:
        return self.describe_missing() is not None

    def describe_missing(self, *, excuse_errors: bool = False) -> str | None:
        """Which side lost over a tenth of its episodes. Only the baseline's errors are excused."""
        for name, side in (("candidate", self.is_b), ("baseline", ~self.is_b)):
            total, interrupted = int(side.sum()), int(self.interrupted[side].sum())
            raised = 0 if excuse_errors and name == "baseline" else int(self.raised[side].sum())
            if raised + interrupted > MOST_CUT_SHARE * total:
                ways = {"raised an error": raised, "were interrupted": interrupted}
                how = " or ".join(way for way, count in ways.items() if count)
                return f"{raised + interrupted} of the {name}'s {total} episodes {how}"
        return None


def _tabulate(
    a: Sequence[Sample], b: Sequence[Sample], shared: list[str | None], by_success: bool
) -> _Episodes:
    tasks = {task: number for number, task in enumerate(shared)}
    a, b = ([sample for sample in side if sample.task in tasks] for side in (a, b))
    both = [*a, *b]
    cases: dict[Hashable, int] = {}
    outcomes = {"success": 1.0, "failure": 0.0} if by_success else {}
    return _Episodes(
        is_b=np.arange(len(both)) >= len(a),
        task=np.array([tasks[each.task] for each in both]),
        case=np.array(
            [-1 if each.case is None else cases.setdefault(each[:2], len(cases)) for each in both]
        ),
        success=np.array([outcomes.get(each.outcome, math.nan) for each in both]),
        value=np.array([each.value for each in both], dtype=np.float64),
        raised=np.array([each.ended == "error" for each in both]),
        interrupted=np.array([each.ended == "interrupted" for each in both]),
    )


@dataclass
class _Trial:
    """A test, until the correction has said whether it is significant."""

    subject: Subject
    strata: Strata
    evidence: Evidence
    estimate: Estimate | None
    safe_p: float
    """The p-value that holds whatever is missing."""
    is_significant: bool = False

    @property
    def counts(self) -> bool:
        return self.evidence.least_p < SIGNIFICANCE

    @property
    def is_loss(self) -> bool:
        if self.subject == "errors":
            return self.estimate is not None and self.estimate.change > 1e-12
        return self.evidence.is_lower

    @property
    def is_gain(self) -> bool:
        return self.is_significant and not self.is_loss

    @property
    def is_too_small(self) -> bool:
        """Whether not even a total collapse could be significant."""
        if self.counts or len(self.strata.values) > 2 / SIGNIFICANCE:
            return False
        collapse = replace(self.strata, values=np.where(self.strata.is_b, 0.0, 1.0))
        return compare_shares(collapse).p_value >= SIGNIFICANCE

    def report(self) -> Finding:
        change, interval = self.estimate[:2] if self.estimate else (None, None)
        test, p_value = self.evidence[:2]
        return Finding(
            self.subject, test, p_value, self.is_loss, change, interval, self.is_significant
        )


_Judgement = tuple[Verdict, str | None]


class _Scope:
    """The tests of one task, or of all of them."""

    def __init__(self, episodes: _Episodes, *, is_partial: bool) -> None:
        self.episodes = episodes
        self.is_partial = is_partial
        self.success = self._test_shares("success", episodes.success)
        self.value = None if self.success else self.test_value()
        self.lead = self.success or self.value
        raised = episodes.raised
        self.errors = (
            self._test_shares("errors", raised.astype(np.float64)) if raised.any() else None
        )

    def _test_shares(self, subject: Subject, values: Floats) -> _Trial | None:
        if not (strata := self.episodes.stratify(values)):
            return None
        evidence = compare_shares(strata)
        safe_p = evidence.p_value
        if subject == "success" and self.is_partial:
            worst = compare_shares(self.episodes.assume(b_succeeds=evidence.is_lower))
            safe_p = max(safe_p, worst.p_value) if worst.is_lower == evidence.is_lower else 1.0
        return _Trial(subject, strata, evidence, estimate_shares(strata), safe_p)

    def test_value(self) -> _Trial | None:
        if not (strata := self.episodes.stratify(self.episodes.value)):
            return None
        evidence = compare_values(strata)
        is_one_task = (self.episodes.task == self.episodes.task[0]).all()
        estimate = estimate_values(strata) if is_one_task else None
        safe_p = 1.0 if self.is_partial and not evidence.is_lower else evidence.p_value
        return _Trial("value", strata, evidence, estimate, safe_p)

    @property
    def trials(self) -> list[_Trial]:
        return [trial for trial in (self.success, self.value, self.errors) if trial]

    @property
    def success_rose(self) -> bool:
        return bool(self.success and self.success.estimate and self.success.estimate.change > 1e-12)

    @property
    def succeeds_more(self) -> bool:
        """Significantly."""
        return bool(self.success and self.success.is_gain)

    @property
    def raises_less(self) -> bool:
        return bool(self.errors and self.errors.is_gain)

    @property
    def has_gain(self) -> bool:
        return any(trial.is_gain for trial in self.trials)

    @property
    def has_loss(self) -> bool:
        trials = [self.success, self.errors, None if self.success_rose else self.value]
        return any(trial and trial.is_significant and trial.is_loss for trial in trials)

    @property
    def may_hide_loss(self) -> bool:
        if not self.success:
            return True
        worst = compare_shares(self.episodes.assume(b_succeeds=False))
        return worst.is_lower and worst.p_value < SIGNIFICANCE

    def doubt_missing(self, *, excuse_errors: bool) -> str | None:
        if not self.is_partial or self.succeeds_more:
            return None
        return self.episodes.describe_missing(excuse_errors=excuse_errors or self.raises_less)

    def doubt_value(self) -> str | None:
        if self.success_rose and self.value and self.value.is_significant and self.value.is_loss:
            return (
                "the return fell while success rose by no more than chance, "
                "which may mean quicker wins or worse play"
            )
        return None

    def judge(self) -> _Judgement:
        if self.has_loss:
            return "regression", None
        if cause := self.doubt_missing(excuse_errors=False) or self.doubt_value():
            return "cannot_tell", cause
        return ("improvement", None) if self.has_gain else self.judge_no_change()

    def judge_no_change(self) -> _Judgement:
        if self.lead and self.lead.is_too_small:
            return "cannot_tell", "so few episodes compare that not even a collapse would show"
        if self.lead:
            return "no_change", None
        if len(sides := set(self.episodes.is_b[np.isfinite(self.episodes.success)])) == 1:
            side = "candidate" if sides.pop() else "baseline"
            return "cannot_tell", f"only the {side} has outcomes, and there are no values to test"
        return "cannot_tell", "there are no outcomes or values that both sides have"


def _run_tests(whole: _Scope, scopes: list[_Scope]) -> None:
    """The values come second, so that they take no power from the tests of success."""
    first = [trial for scope in scopes for trial in scope.trials if trial.counts]
    _correct(first, among=first)
    second = []
    for scope in scopes:
        is_explained = scope.success_rose and whole.succeeds_more
        if scope.success and not scope.success.is_significant and not is_explained:
            scope.value = scope.test_value()
            second += [scope.value] if scope.value and scope.value.counts else []
    _correct(second, among=first + second)


def _correct(trials: list[_Trial], *, among: list[_Trial]) -> None:
    limit = find_holm_limit([trial.safe_p for trial in among])
    for trial in trials:
        trial.is_significant = trial.safe_p < limit


def _judge_all(whole: _Scope, tasks: dict[str | None, _Scope]) -> _Judgement:
    scopes = [whole, *tasks.values()]
    if any(scope.has_loss for scope in scopes):
        return "regression", None
    for name, task in tasks.items():
        missing = task.doubt_missing(excuse_errors=whole.raises_less)
        if missing and whole.succeeds_more and not task.may_hide_loss:
            missing = None
        if cause := missing or task.doubt_value():
            return "cannot_tell", cause if name is None else f"in {name}, {cause}"
    if not any(scope.succeeds_more for scope in scopes) and (cause := whole.doubt_value()):
        return "cannot_tell", cause
    if any(scope.has_gain for scope in scopes):
        return "improvement", None
    return whole.judge_no_change()


def _report(task: str | None, scope: _Scope, judgement: _Judgement) -> TaskComparison:
    verdict, cause = judgement
    findings = [trial.report() for trial in scope.trials]
    return TaskComparison(task, verdict, findings[0] if scope.lead else None, findings, cause)


def _order(row: TaskComparison) -> tuple[int, float, float, str]:
    """Values have no common scale, so their evidence orders them."""
    lead = row.lead
    change = (lead.change or 0.0) if lead and lead.subject == "success" else 0.0
    evidence = (1 - lead.p_value) * (-1 if lead.is_loss else 1) if lead else 0.0
    return _WORST_FIRST.index(row.verdict), change, evidence, row.task or ""


def _plan(lead: _Trial, level: float) -> tuple[float | None, int | None]:
    """A drop worth finding, and how many more episodes a side would find it, by a normal law."""
    if not lead.estimate:
        return None, None
    strata = lead.strata
    baseline = strata.values[~strata.is_b]
    mean, have = float(baseline.mean()), 2 * float(strata.weights.sum())
    variance = lead.estimate.variance * have  # of one episode a side
    z_level, z_power = NormalDist().inv_cdf(1 - level / 2), NormalDist().inv_cdf(_POWER)
    if lead.subject == "success":
        drop = _DETECTABLE
        # The drop adds variance of its own, by turning successes at random into failures.
        variance = max(variance + drop * (1 - variance / max(mean, drop)), drop)
        spread = z_level * math.sqrt(variance) + z_power * math.sqrt(variance - drop**2)
        continuity = (1 if strata.is_paired else 2) / drop
        need = (spread / drop) ** 2 + continuity
    elif drop := _DETECTABLE * max(abs(mean), float(baseline.std())):
        efficiency = 1 if lead.evidence.test == "welch" else 3 / math.pi  # of ranks
        need = ((z_level + z_power) / drop) ** 2 * variance / efficiency + z_level**2 / 2
    else:
        return None, None
    return drop, max(0, math.ceil(need - have))
