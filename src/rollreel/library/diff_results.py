"""A diff as JSON: for the API, `rollreel diff --format json` and `rollreel.compare`."""

from dataclasses import dataclass
from typing import Any, Self

from pydantic import TypeAdapter

from rollreel.analysis.comparison import Finding, Test, Verdict
from rollreel.analysis.rates import Counts, Interval, Score, Spread
from rollreel.library import verdicts
from rollreel.library.diffs import Diff, Search, TaskDiff
from rollreel.library.pairs import Pair
from rollreel.library.sides import Side


@dataclass(frozen=True)
class Totals:
    counts: Counts
    rate: float | None
    """None where it is unknown, or only a range can be given."""
    interval: Interval | None
    returns: Spread | None
    lengths: Spread | None
    metric: Spread | None
    left_out: list[str]

    @classmethod
    def of(cls, score: Score) -> Self:
        spreads = score.returns, score.lengths, score.metric
        return cls(score.counts, score.rate, score.interval, *spreads, score.gaps)


@dataclass(frozen=True)
class Compared:
    name: str
    run: str
    checkpoint: int | None
    totals: Totals

    @classmethod
    def of(cls, side: Side) -> Self:
        return cls(side.name, side.run, side.checkpoint, Totals.of(side.score))


@dataclass(frozen=True)
class Change:
    seed: str
    task: str | None
    env: str | None
    params: dict[str, Any]
    episodes: tuple[str, str]
    return_change: float | None
    """Or that of another measure, if one was asked for."""

    @classmethod
    def of(cls, pair: Pair) -> Self:
        return cls(pair.seed, pair.task, pair.env, pair.params, (pair.a.id, pair.b.id), pair.gain)


@dataclass(frozen=True)
class TestResult:
    measure: str
    test: Test
    p_value: float
    change: float | None
    interval: Interval | None
    is_loss: bool
    is_significant: bool
    env: str | None
    """Where it is of one among a task's environments."""

    @classmethod
    def of(cls, diff: Diff, finding: Finding) -> Self:
        measure, change = verdicts.spell_subject(diff, finding), verdicts.read_change(diff, finding)
        flags = finding.is_loss, finding.is_significant
        return cls(measure, finding.test, finding.p_value, *change, *flags, finding.env)


@dataclass(frozen=True)
class TaskResult:
    task: str | None
    verdict: Verdict
    cause: str | None
    a: Totals
    b: Totals
    change: float | None
    interval: Interval | None
    p_value: float | None
    tests: list[TestResult]
    broke: list[str]
    fixed: list[str]

    @classmethod
    def of(cls, diff: Diff, task: TaskDiff) -> Self:
        result = task.result
        change, interval = verdicts.read_change(diff, result.lead)
        return cls(
            task=result.task,
            verdict=verdicts.verdict_of(diff, task),
            cause=result.cause,
            a=Totals.of(task.a),
            b=Totals.of(task.b),
            change=change,
            interval=interval,
            p_value=result.lead.p_value if result.lead else None,
            tests=[TestResult.of(diff, each) for each in result.findings],
            broke=_list_seeds(task.changes.worse) if task.by_outcome else [],
            fixed=_list_seeds(task.changes.better) if task.by_outcome else [],
        )


@dataclass(frozen=True)
class DiffResult:
    verdict: Verdict
    regression: bool
    cause: str | None
    """Why it cannot tell."""
    evidence: list[str]
    measure: str
    change: float | None
    interval: Interval | None
    p_value: float | None
    test: Test | None
    tests: list[TestResult]
    more_seeds: int | None
    """With no change: how many more a side would show a loss of `detectable`."""
    detectable: float | None
    search: Search | None
    tasks: list[TaskResult]
    broke: list[str]
    fixed: list[str]
    pairs: int
    notes: list[str]
    a: Compared
    b: Compared
    worse: list[Change]
    better: list[Change]

    @classmethod
    def of(cls, diff: Diff) -> Self:
        comparison, lead = diff.comparison, diff.comparison.lead
        change, interval = verdicts.read_change(diff, lead)
        worse, better = diff.worse, diff.better
        return cls(
            verdict=diff.verdict,
            regression=diff.verdict == "regression",
            cause=comparison.cause if diff.verdict == "cannot_tell" else None,
            evidence=verdicts.explain(diff),
            measure=diff.measure.name,
            change=change,
            interval=interval,
            p_value=lead.p_value if lead else None,
            test=lead.test if lead else None,
            tests=[TestResult.of(diff, each) for each in comparison.findings],
            more_seeds=comparison.more_episodes,
            detectable=comparison.detectable,
            search=diff.search,
            tasks=[TaskResult.of(diff, each) for each in diff.tasks],
            broke=_list_seeds(worse) if diff.by_outcome else [],
            fixed=_list_seeds(better) if diff.by_outcome else [],
            pairs=diff.shared,
            notes=diff.notes,
            a=Compared.of(diff.a),
            b=Compared.of(diff.b),
            worse=list(map(Change.of, worse)),
            better=list(map(Change.of, better)),
        )

    def __str__(self) -> str:
        title = f"{verdicts.HEADLINES[self.verdict]} from {self.a.name} to {self.b.name}"
        return "\n".join([title, *self.evidence, *self.notes])

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = TypeAdapter(DiffResult).dump_python(self, mode="json")
        return fields


def _list_seeds(pairs: list[Pair]) -> list[str]:
    return list(dict.fromkeys(pair.seed for pair in pairs))
