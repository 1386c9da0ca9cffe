"""Whether one set of episodes did better than another."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Literal

import numpy as np

from rollreel.analysis.rates import Interval
from rollreel.analysis.significance import (
    SIGNIFICANCE,
    Estimate,
    Evidence,
    Floats,
    Strata,
    compare_shares,
    compare_values,
    estimate_shares,
    estimate_values,
    find_holm_limit,
)
from rollreel.analysis.significance import Test as Test
from rollreel.analysis.tabulation import Episodes, Sample, tabulate

Verdict = Literal["regression", "improvement", "no_change", "cannot_tell"]
Subject = Literal["success", "value", "errors"]

_WORST_FIRST: list[Verdict] = ["regression", "cannot_tell", "no_change", "improvement"]
_DETECTABLE = 0.1
_POWER = 0.8
_TOO_FEW = "so few episodes compare that not even a collapse would show"


@dataclass(frozen=True)
class Finding:
    """One test's result."""

    subject: Subject
    test: Test
    p_value: float
    """Two-sided, before any correction."""
    is_loss: bool
    change: float | None
    """After minus before. None for the values of several tasks or environments."""
    interval: Interval | None
    """The change's 95% interval. None without a change, or for one pair of values."""
    is_significant: bool
    """After the correction for all that was tested, and however missing outcomes had ended."""
    env: str | None = None
    """Where it is of one among a task's environments."""
    threshold: float | None = None
    """Between groups: what the p-value has to be below."""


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
    grounds: list[Finding] = field(default_factory=list)
    """The findings that make it a regression or an improvement."""


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    lead: Finding | None
    findings: list[Finding]
    """Those over all the tasks that both sides have."""
    tasks: list[TaskComparison]
    """The worst first."""
    cause: str | None = None
    grounds: list[Finding] = field(default_factory=list)
    """Those of `findings` that make it a regression or an improvement. Tasks have their own."""
    missable: float | None = None
    """With no change: the largest loss within the 95% interval, whatever the unknown outcomes."""
    more_episodes: int | None = None
    """With no change: how many more a side would show a drop of `detectable`."""
    detectable: float | None = None
    """0.1 for success. For one task's value, a tenth of the baseline's mean or of its standard
    deviation, whichever is larger."""

    @property
    def small_tasks(self) -> int:
        """How many have too few episodes to be told singly."""
        return sum(row.cause == _TOO_FEW for row in self.tasks)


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
        return Comparison("cannot_tell", None, [], sorted(rows, key=order_tasks), cause)

    episodes, envs = tabulate(a, b, shared, by_success)
    tasks = [_Scope(part, envs) for part in episodes.split("task")]
    whole = tasks[0] if len(tasks) == 1 else _Scope(episodes, envs, tasks)
    scopes = list(dict.fromkeys([whole, *tasks]))
    _run_tests(whole, scopes)

    rivals = {whole} | {scope for scope in scopes if scope.lead and scope.lead.counts}
    told = [
        task.report(name, task.judge(whole, SIGNIFICANCE / (len(rivals) + (task not in rivals))))
        for name, task in zip(shared, tasks, strict=True)
    ]
    lacked = [task for task in in_a if task not in in_b]
    overall = whole.report(None, _judge_all(whole, scopes, told, lacked))
    rows = sorted(rows + told, key=order_tasks)
    result = Comparison(
        overall.verdict, overall.lead, overall.findings, rows, overall.cause, overall.grounds
    )
    if result.verdict == "no_change" and whole.lead:
        detectable, more = _plan(whole.lead, SIGNIFICANCE / sum(1 for s in scopes if s.lead))
        return replace(result, missable=whole.missable, detectable=detectable, more_episodes=more)
    return result


def name_tasks(tasks: Iterable[str | None], most: int = 5) -> str:
    names = sorted(task or "no task" for task in tasks)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


@dataclass
class _PendingTest:
    """A test, until the correction has said whether it is significant."""

    subject: Subject
    strata: Strata
    evidence: Evidence
    estimate: Estimate | None
    safe_p: float
    """The p-value that holds whatever is missing."""
    is_significant: bool = False
    env: str | None = None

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

    def is_too_small(self, level: float) -> bool:
        """Whether not even a total collapse could be significant."""
        if self.evidence.least_p < level or len(self.strata.values) > 2 / level:
            return False
        collapse = replace(self.strata, values=np.where(self.strata.is_b, 0.0, 1.0))
        return compare_shares(collapse).p_value >= level

    def report(self) -> Finding:
        change, interval = self.estimate[:2] if self.estimate else (None, None)
        numbers = *self.evidence[:2], self.is_loss, change, interval
        return Finding(self.subject, *numbers, self.is_significant, self.env)


_Judgement = tuple[Verdict, str | None]


class _Scope:
    """The tests of one task, or of all of them."""

    def __init__(
        self, episodes: Episodes, envs: list[str | None], tasks: Sequence["_Scope"] = ()
    ) -> None:
        self.episodes, self.envs, self.is_one_task = episodes, envs, not tasks
        self.is_partial: bool = (
            any(task.is_partial for task in tasks) if tasks else bool(episodes.describe_missing())
        )
        self.success = self._test_shares("success", episodes.success)
        self.values = [] if self.success else self.test_values()
        self.lead = self.success or next(iter(self.values), None)
        raised = episodes.raised
        self.errors = (
            self._test_shares("errors", raised.astype(np.float64)) if raised.any() else None
        )

    def _test_shares(self, subject: Subject, values: Floats) -> _PendingTest | None:
        if not (strata := self.episodes.stratify(values)):
            return None
        evidence = compare_shares(strata)
        safe_p = evidence.p_value
        if subject == "success" and self.is_partial:
            worst = compare_shares(self.episodes.assume(b_succeeds=evidence.is_lower))
            safe_p = max(safe_p, worst.p_value) if worst.is_lower == evidence.is_lower else 1.0
        return _PendingTest(subject, strata, evidence, estimate_shares(strata), safe_p)

    def test_values(self) -> list[_PendingTest]:
        """Of them all, and of each of a task's environments, lest a gain in one hide a loss."""
        if not (test := self._test_value(self.episodes)):
            return []
        if not self.is_one_task or test.strata.is_one_task:
            return [test]
        parts = (self._test_value(e, self.envs[e.env[0]]) for e in self.episodes.split("env"))
        return [test, *filter(None, parts)]

    def _test_value(self, episodes: Episodes, env: str | None = None) -> _PendingTest | None:
        if not (strata := episodes.stratify(episodes.value)):
            return None
        evidence = compare_values(strata)
        estimate = estimate_values(strata) if self.is_one_task and strata.is_one_task else None
        is_doubtful = not evidence.is_lower and (self.is_partial or episodes.lacks_values)
        safe_p = 1.0 if is_doubtful else evidence.p_value
        return _PendingTest("value", strata, evidence, estimate, safe_p, env=env)

    @property
    def tests(self) -> list[_PendingTest]:
        return [test for test in (self.success, *self.values, self.errors) if test]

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
    def gains(self) -> list[_PendingTest]:
        """Errors that became successes show in success, and those that became failures are none."""
        tests = [self.success, *self.values, None if self.success else self.errors]
        return [test for test in tests if test and test.is_gain]

    @property
    def losses(self) -> list[_PendingTest]:
        tests = [self.success, *([] if self.success_rose else self.values), self.errors]
        return [test for test in tests if test and test.is_significant and test.is_loss]

    @property
    def missable(self) -> float | None:
        estimates = [self.lead.estimate] if self.lead and self.lead.estimate else []
        if self.success and np.isnan(self.episodes.success).any():
            estimates.append(estimate_shares(self.episodes.assume(b_succeeds=False)))
        low = min((each.interval[0] for each in estimates if each.interval), default=0)
        return -low if low < 0 else None

    def doubt_missing(self, *, excuse_errors: bool) -> str | None:
        if not self.is_partial or self.succeeds_more:
            return None
        return self.episodes.describe_missing(excuse_errors=excuse_errors or self.raises_less)

    def doubt_value(self) -> str | None:
        if self.success_rose and any(each.is_significant and each.is_loss for each in self.values):
            return (
                "the return fell while success rose by no more than chance, "
                "which may mean quicker wins or worse play"
            )
        return None

    def judge(self, whole: "_Scope", level: float) -> _Judgement:
        """`level` is what the correction would ask of a collapse here."""
        if self.losses:
            return "regression", None
        if cause := self.doubt_missing(excuse_errors=whole.raises_less) or self.doubt_value():
            return "cannot_tell", cause
        return ("improvement", None) if self.gains else self.judge_no_change(level)

    def judge_no_change(self, level: float) -> _Judgement:
        if self.lead:
            is_small = self.lead.is_too_small(level)
            return ("cannot_tell", _TOO_FEW) if is_small else ("no_change", None)
        if len(sides := set(self.episodes.is_b[np.isfinite(self.episodes.success)])) == 1:
            side = "candidate" if sides.pop() else "baseline"
            return "cannot_tell", f"only the {side} has outcomes, and there are no values to test"
        return "cannot_tell", "there are no outcomes or values that both sides have"

    def report(self, task: str | None, judgement: _Judgement) -> TaskComparison:
        verdict, cause = judgement
        findings = [test.report() for test in self.tests]
        tests = self.losses if verdict == "regression" else self.gains * (verdict == "improvement")
        lead, grounds = findings[0] if self.lead else None, [test.report() for test in tests]
        return TaskComparison(task, verdict, lead, findings, cause, grounds)


def _run_tests(whole: _Scope, scopes: list[_Scope]) -> None:
    """In stages, so that errors and values take no power from what was asked about."""
    tested = _correct([scope.lead for scope in scopes], earlier=[])
    tested = _correct([scope.errors for scope in scopes], earlier=tested)
    for scope in scopes:
        is_explained = scope.success_rose and whole.succeeds_more
        if scope.success and not scope.success.is_significant and not is_explained:
            scope.values = scope.test_values()
    values = [test for scope in scopes for test in scope.values if test is not scope.lead]
    _correct(values, earlier=tested)


def _correct(
    tests: Sequence[_PendingTest | None], *, earlier: list[_PendingTest]
) -> list[_PendingTest]:
    """Returns all that have counted so far."""
    counted = [test for test in tests if test and test.counts]
    limit = find_holm_limit([test.safe_p for test in earlier + counted])
    for test in counted:
        test.is_significant = test.safe_p < limit
    return earlier + counted


def _judge_all(
    whole: _Scope, scopes: list[_Scope], told: list[TaskComparison], lacked: list[str | None]
) -> _Judgement:
    if any(scope.losses for scope in scopes):
        return "regression", None
    causes = [f"the candidate has no episodes of {name_tasks(lacked)}"] if lacked else []
    if untold := [row for row in told if row.cause and row.cause != _TOO_FEW]:
        cause = str(untold[0].cause)
        alike = name_tasks(row.task for row in untold if row.cause == cause)
        causes.append(f"in {alike}, {cause}" if lacked or len(told) > 1 else cause)
        if others := [row.task for row in untold if row.cause != cause]:
            causes.append(f"nor can {name_tasks(others)} be told")
    if causes:
        return "cannot_tell", "; ".join(causes)
    if not any(scope.succeeds_more for scope in scopes) and (doubt := whole.doubt_value()):
        return "cannot_tell", doubt
    if any(scope.gains for scope in scopes):
        return "improvement", None
    return whole.judge_no_change(SIGNIFICANCE)


def order_tasks(row: TaskComparison) -> tuple[int, float, float, str]:
    """Values have no common scale, so their evidence orders them."""
    lead = row.lead
    change = (lead.change or 0.0) if lead and lead.subject == "success" else 0.0
    evidence = (1 - lead.p_value) * (-1 if lead.is_loss else 1) if lead else 0.0
    return _WORST_FIRST.index(row.verdict), change, evidence, row.task or ""


def _plan(lead: _PendingTest, level: float) -> tuple[float | None, int | None]:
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
