"""A diff in words and as JSON, the same on pages, in commands and in reports."""

from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import TypeAdapter

from rollreel import limits
from rollreel.analysis.comparison import Finding, Test, Verdict, name_tasks
from rollreel.analysis.groups import Level
from rollreel.analysis.rates import Counts, Interval, Score, Spread
from rollreel.analysis.significance import SIGNIFICANCE
from rollreel.core.units import MISSING, checkpoint, counted, number, percent
from rollreel.library.stats.diffs import Diff, Search, TaskDiff
from rollreel.library.stats.sides import Pair, Side

HEADLINES: dict[Verdict, str] = {
    "regression": "Regression",
    "improvement": "Improvement",
    "no_change": "No significant change",
    "cannot_tell": "Cannot tell",
}
_TEST_NAMES = {
    "mcnemar": "exact McNemar test",
    "fisher": "Fisher's exact test",
    "stratified": "exact stratified test",
    "wilcoxon": "Wilcoxon signed-rank test",
    "welch": "Welch's t-test",
    "stratified_rank": "stratified rank test",
    "jackknife": "jackknife of the interquartile mean",
}
_MOST_TASKS = 5


def headline(diff: Diff, *, named: bool = False) -> str:
    """With `named`, it says between which sides."""
    text = HEADLINES[diff.verdict]
    if lost := [each.result.task for each in diff.tasks if verdict_of(diff, each) == "regression"]:
        text += f" in {name_tasks(lost, 3)}" if len(lost) < len(diff.tasks) else ""
    if not named:
        return text
    a, b = diff.a, diff.b
    if diff.is_of_groups:
        return f"{text} from {a.run} to {b.run}"
    is_one_run = a.run == b.run and a.place and b.place
    return (
        f"{text} from {a.place} to {b.place}" if is_one_run else f"{text} from {a.name} to {b.name}"
    )


def verdict_of(diff: Diff, task: TaskDiff) -> Verdict:
    """A search has the last word on each task too."""
    own, search = task.result.verdict, diff.search
    if search and search.p_value is None and own == "regression":
        return "no_change"
    is_found = search and search.p_value is not None and search.task == task.result.task
    return (
        "regression" if is_found or (len(diff.tasks) == 1 and diff.verdict == "regression") else own
    )


def explain(diff: Diff) -> list[str]:
    """The evidence for the verdict, with what it rests on first."""
    comparison, lead = diff.comparison, diff.comparison.lead
    lines = []
    if diff.verdict == "cannot_tell" and (cause := comparison.cause):
        lines.append(cause[0].upper() + cause[1:].removesuffix(".") + ".")
    is_several = len(diff.tasks) > 1
    in_tasks = [
        _spell_finding(diff, finding, row.task or "No task")
        for row in comparison.tasks
        if is_several and row.verdict == comparison.verdict
        for finding in row.grounds
    ][:_MOST_TASKS]
    others = [each for each in comparison.findings if each.is_significant or each == lead]
    grounds, rest = (
        [_spell_finding(diff, each, _name_scope(diff, each) * is_several) for each in findings]
        for findings in (comparison.grounds, [e for e in others if e not in comparison.grounds])
    )
    lines += in_tasks + grounds if comparison.verdict == "regression" else grounds or in_tasks
    # These two rest on the last step alone, and the others on the search.
    place = len(lines) if diff.verdict in ("cannot_tell", "improvement") else 0
    lines[place:place] = _explain_search(diff)
    return lines + rest + _explain_misses(diff) + _explain_small_tasks(diff) + _explain_runs(diff)


def _name_scope(diff: Diff, finding: Finding) -> str:
    """Between groups, a task with too few runs is no part of the whole."""
    rows = diff.comparison.tasks
    tested = sum(any(each.subject == finding.subject for each in row.findings) for row in rows)
    is_part = diff.is_of_groups and tested < len(rows)
    return f"Over {tested:,} of the {len(rows):,} tasks" if is_part else "Over all tasks"


def spell_change(diff: Diff, finding: Finding | None) -> tuple[str, str]:
    """After minus before, and its 95% interval."""
    change, interval = read_change(diff, finding)
    if finding is None or change is None:
        return MISSING, ""
    unit, spell = ("", _signed) if finding.subject == "value" else (" points", _signed_points)
    return spell(change) + unit, " to ".join(map(spell, interval or ()))


def read_change(
    diff: Diff, finding: Finding | None
) -> tuple[float | None, tuple[float, float] | None]:
    """In the measure's own direction, where the tests had it turned round."""
    if finding is None or finding.change is None:
        return None, None
    if not (finding.subject == "value" and diff.measure.less_is_better):
        return finding.change, finding.interval
    return -finding.change, finding.interval and (-finding.interval[1], -finding.interval[0])


def spell_verdict(diff: Diff, task: TaskDiff) -> str:
    """With what it rests on, where that is not the change that the task's row shows."""
    verdict, result = verdict_of(diff, task), task.result
    text = HEADLINES[verdict].lower().replace(" significant", "")
    if verdict == "cannot_tell":
        return f"{text}: {result.cause}" if result.cause and len(diff.tasks) > 1 else text
    causes = result.grounds if verdict == result.verdict else []
    if verdict == "no_change" or not causes or result.lead in causes:
        return text
    cause = next((each for each in causes if each.change is not None), causes[0])
    return f"{text}: {_name_finding(diff, cause)} {_spell_movement(diff, cause)}"


def spell_subject(diff: Diff, finding: Finding) -> str:
    return diff.measure.value_name if finding.subject == "value" else finding.subject


def spell_levels(diff: Diff, task: TaskDiff) -> list[str]:
    """Each side's rate or mean, in the terms of the task's lead."""
    if not task.levels:
        return [_spell_score(diff, task, score) for score in (task.a, task.b)]
    return [spell_level(level, _is_share(diff, task.result.lead)) for level in task.levels]


def spell_level(level: Level | None, is_share: bool) -> str:
    """Such as `85% (64% to 95%)`."""
    if level is None:
        return MISSING
    spell = percent if is_share else number
    ends = f" ({' to '.join(map(spell, level.interval))})" if level.interval else ""
    return spell(level.value) + ends


def spell_group(diff: Diff, side: Side) -> str:
    lead = diff.comparison.lead
    subject = spell_subject(diff, lead) if lead else diff.measure.name
    shared = sum(bool(each.a.counts.total and each.b.counts.total) for each in diff.tasks)
    kind = "interquartile mean of " * (shared > 1)
    size = counted(len(side.runs or ()), "run") + (f" at {side.place}" if side.place else "")
    return f"{size}, {kind}{subject} {spell_level(side.level, _is_share(diff, lead))}"


def _is_share(diff: Diff, lead: Finding | None) -> bool:
    return diff.measure.is_success and not (lead and lead.subject == "value")


def _spell_score(diff: Diff, task: TaskDiff, score: Score) -> str:
    if not score.counts.total:
        return MISSING
    if score.interval and _is_share(diff, task.result.lead):
        counts = score.counts
        rate = score.spell_rate().partition(" (")[0]
        return rate if score.is_range else f"{rate} ({counts.success:,} of {counts.decided:,})"
    spread = diff.measure.spread_in(score)
    return f"{number(spread.mean)} ± {number(spread.std)}" if spread else "unknown"


def tabulate_tasks(diff: Diff) -> list[list[str]]:
    """The headings, and then a row for each task."""
    rows = (
        [
            each.result.task or "no task",
            *spell_levels(diff, each),
            *spell_change(diff, each.result.lead),
            spell_verdict(diff, each),
        ]
        for each in diff.tasks
    )
    return [["Task", "Before", "After", "Change", "95% interval", "Verdict"], *rows]


def name_changes(diff: Diff) -> tuple[str, str]:
    """What happened to the worse seeds, and to the better ones."""
    if diff.by_outcome:
        return "broke", "fixed"
    name = diff.measure.value_name
    if diff.measure.less_is_better:
        return f"had more {name}", f"had less {name}"
    return f"lost {name}", f"gained {name}"


def list_seeds(diff: Diff, pairs: list[Pair], most: int) -> str:
    """Task by task, where there are several. A seed that stands for several settings comes once."""
    by_task: dict[str | None, dict[str, None]] = {}
    for pair in pairs[:most]:
        by_task.setdefault(pair.task, {})[pair.seed] = None
    lists = [
        (f"{task or 'no task'} " if len(diff.tasks) > 1 else "") + ", ".join(seeds)
        for task, seeds in by_task.items()
    ]
    return "; ".join(lists) + (f" and {len(pairs) - most:,} more" if len(pairs) > most else "")


def list_compared(pairs: list[Pair]) -> list[tuple[str, str]]:
    """The parameters of /compare, on which each before lies beside its after, or above it."""
    ids = [(pair.a.id, pair.b.id) for pair in pairs[: limits.MAX_COMPARED // 2]]
    rows = zip(*ids, strict=True) if len(ids) == 3 else ids
    return [("e", id) for row in rows for id in row]


def _explain_search(diff: Diff) -> list[str]:
    if (search := diff.search) is None:
        return []
    searched = counted(search.checkpoints, "checkpoint")
    if search.p_value is None:
        line = f"No fall anywhere in the {searched} is more than chance. This is the last step."
        alone = " Alone it would look like a fall, as one step in many does by chance."
        return [line + alone * (diff.comparison.verdict == "regression")]
    recovery = (
        "The run has not recovered."
        if search.recovered_at is None
        else f"The run has recovered since {checkpoint(search.recovered_at)}."
    )
    return [f"A search of all {searched} found this fall, {_spell_p(search.p_value)}. {recovery}"]


def _explain_misses(diff: Diff) -> list[str]:
    comparison, lead = diff.comparison, diff.comparison.lead
    if comparison.verdict != "no_change" or diff.verdict != "no_change" or lead is None:
        return []
    lines = []
    spell = number if lead.subject == "value" else _points
    if missable := comparison.missable:
        lines.append(f"A loss of up to {spell(missable)} could have been missed.")
    if comparison.detectable and (more := comparison.more_episodes) is not None:
        size = f"a loss of {spell(comparison.detectable)}"
        if more:
            lines.append(f"About {more:,} more seeds a side would show {size}.")
        elif (missable or 0) <= comparison.detectable:
            lines.append(f"There are enough seeds to show {size}.")
    return [" ".join(lines)] if lines else []


def _explain_small_tasks(diff: Diff) -> list[str]:
    small, tasks = diff.comparison.small_tasks, len(diff.tasks)
    if not small or tasks == 1:
        return []
    which = f"{small:,} of the {tasks:,} tasks {'has' if small == 1 else 'each have'}"
    return [f"{which} too few episodes for even a collapse to show."]


def _explain_runs(diff: Diff) -> list[str]:
    a, b = (len(side.runs or ()) for side in (diff.a, diff.b))
    return [f"The run is the unit: {a:,} against {b:,}."] if diff.is_of_groups else []


def _spell_finding(diff: Diff, finding: Finding, scope: str) -> str:
    subject, change = _name_finding(diff, finding), _spell_movement(diff, finding)
    size = f"{change} ({interval})" if (interval := spell_change(diff, finding)[1]) else change
    name = f"{scope}: {subject}" if scope else subject[0].upper() + subject[1:]
    line = f"{name} {size}, {_spell_p(finding.p_value)} ({_TEST_NAMES[finding.test]})."
    if finding.threshold and finding.threshold <= finding.p_value < SIGNIFICANCE:
        line += f" With all that is tested, it takes p < {finding.threshold:.2g}."
    return line


def _name_finding(diff: Diff, finding: Finding) -> str:
    return spell_subject(diff, finding) + (f" in {finding.env}" if finding.env else "")


def _spell_movement(diff: Diff, finding: Finding) -> str:
    has_fallen = finding.is_loss != (finding.subject == "errors" or diff.measure.less_is_better)
    moved = "fell" if has_fallen else "rose"
    if finding.change is None:
        return moved if finding.is_significant else "did not change"
    change = spell_change(diff, finding)[0]
    # The test is of ranks, and a few outliers can pull the mean the other way.
    is_contrary = finding.subject == "value" and finding.is_loss != (finding.change < 0)
    if finding.is_significant and is_contrary:
        return f"mostly {moved}, though its mean changed by {change}"
    return change


def _spell_p(p_value: float) -> str:
    return "p < 0.0001" if p_value < 0.0001 else f"p = {p_value:.4f}"


def _signed(value: float) -> str:
    return "+" * (value > 0) + number(value)


def _signed_points(share: float) -> str:
    return _signed(round(100 * share, 1 if abs(share) < 0.01 else 0)).removesuffix(".0")


def _points(share: float) -> str:
    return f"{_signed_points(share).removeprefix('+')} points"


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
    unsearched: int

    @classmethod
    def of(cls, score: Score) -> Self:
        spreads = score.returns, score.lengths, score.metric
        return cls(score.counts, score.rate, score.interval, *spreads, score.gaps, score.unsearched)

    @classmethod
    def of_side(cls, diff: Diff, score: Score, level: Level | None, lead: Finding | None) -> Self:
        """A group's rate and interval are over its runs."""
        if not diff.is_of_groups:
            return cls.of(score)
        share = level if _is_share(diff, lead) else None
        rate, interval = (share.value, share.interval) if share else (None, None)
        return replace(cls.of(score), rate=rate, interval=interval)


@dataclass(frozen=True)
class Compared:
    name: str
    run: str
    checkpoint: int | None
    totals: Totals
    runs: list[str] | None
    """Of a group: those that count."""
    level: Level | None
    """Of a group: the mean over its runs, or the interquartile mean of several tasks."""

    @classmethod
    def of(cls, diff: Diff, side: Side) -> Self:
        totals = Totals.of_side(diff, side.score, side.level, diff.comparison.lead)
        return cls(side.name, side.run, side.checkpoint, totals, side.runs, side.level)


@dataclass(frozen=True)
class ChangedPair:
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
        measure, change = spell_subject(diff, finding), read_change(diff, finding)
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
        change, interval = read_change(diff, result.lead)
        before, after = task.levels or (None, None)
        return cls(
            task=result.task,
            verdict=verdict_of(diff, task),
            cause=result.cause,
            a=Totals.of_side(diff, task.a, before, result.lead),
            b=Totals.of_side(diff, task.b, after, result.lead),
            change=change,
            interval=interval,
            p_value=result.lead.p_value if result.lead else None,
            tests=[TestResult.of(diff, each) for each in result.findings],
            broke=_distinct_seeds(task.changes.worse) if task.by_outcome else [],
            fixed=_distinct_seeds(task.changes.better) if task.by_outcome else [],
        )


@dataclass(frozen=True)
class DiffResult:
    """What `compare`, /api/diff and `rollreel diff --format json` give."""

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
    worse: list[ChangedPair]
    better: list[ChangedPair]

    @classmethod
    def of(cls, diff: Diff) -> Self:
        comparison, lead = diff.comparison, diff.comparison.lead
        change, interval = read_change(diff, lead)
        worse, better = diff.worse, diff.better
        return cls(
            verdict=diff.verdict,
            regression=diff.verdict == "regression",
            cause=comparison.cause if diff.verdict == "cannot_tell" else None,
            evidence=explain(diff),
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
            broke=_distinct_seeds(worse) if diff.by_outcome else [],
            fixed=_distinct_seeds(better) if diff.by_outcome else [],
            pairs=diff.shared,
            notes=diff.notes,
            a=Compared.of(diff, diff.a),
            b=Compared.of(diff, diff.b),
            worse=list(map(ChangedPair.of, worse)),
            better=list(map(ChangedPair.of, better)),
        )

    def __str__(self) -> str:
        title = f"{HEADLINES[self.verdict]} from {self.a.name} to {self.b.name}"
        return "\n".join([title, *self.evidence, *self.notes])

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = TypeAdapter(DiffResult).dump_python(self, mode="json")
        return fields


def _distinct_seeds(pairs: list[Pair]) -> list[str]:
    return list(dict.fromkeys(pair.seed for pair in pairs))
