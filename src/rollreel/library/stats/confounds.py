"""What else than the setting could explain a verdict between two groups of runs."""

from dataclasses import replace
from statistics import fmean, median

from rollreel.analysis.comparison import Comparison
from rollreel.analysis.groups import Task
from rollreel.core import units
from rollreel.core.config import GROUP, PREFIX, RunValue
from rollreel.core.parsing import Condition
from rollreel.core.units import name_some
from rollreel.library.library import Library
from rollreel.library.run_values import list_differing
from rollreel.library.stats.groups import (
    Member,
    RunGroup,
    compare_run_groups,
    list_settings,
    read_groups,
)
from rollreel.library.stats.summaries import Measure

_AS_LONG = 0.95
_CHANGES = "regression", "improvement"


def compare_fairly(
    library: Library, a: RunGroup, b: RunGroup, measure: Measure, significance: float
) -> Comparison:
    """A group that did worse may only have stopped sooner, or be training still. The verdict then
    has to hold at equal training too, unless a condition says how much training is enough."""
    found = compare_run_groups(library, a, b, measure, significance)
    worse, better = (b, a) if found.verdict == "regression" else (a, b)
    is_accepted = any(c.field == "checkpoint" and ">" in c.op for c in worse.query.where)
    if found.verdict not in _CHANGES or is_accepted or not _trained_less(worse, better):
        return found
    bound = _bound(min(_find_short(a, b).values()))
    early = read_groups(library, {a.name: a.query, b.name: b.query}, (bound,), measure)
    if [each.names for each in early] != [a.names, b.names]:  # some were first evaluated later
        return found
    again = compare_run_groups(library, early[0], early[1], measure, significance)
    if again.verdict == found.verdict:
        return found
    cause = (
        f"the group {worse.label} did worse but also trained less, and at equal training that "
        "does not hold. To compare the runs as they ended, add the condition checkpoint>=0"
    )
    rows = [
        replace(row, verdict="cannot_tell", cause="the runs did not train equally long", grounds=[])
        if row.verdict in _CHANGES
        else row
        for row in found.tasks
    ]
    return Comparison("cannot_tell", found.lead, found.findings, rows, cause)


def _list_ends(members: list[Member], task: Task) -> dict[str, int]:
    """By run, the checkpoint of its last evaluation."""
    ends = {each.name: each.results[task].checkpoint for each in members if task in each.results}
    return {name: end for name, end in ends.items() if end is not None}


def _trained_less(group: RunGroup, other: RunGroup) -> bool:
    ends = ([_list_ends(g.members, task).values() for g in (group, other)] for task in group.tasks)
    return any(own and theirs and fmean(own) < _AS_LONG * fmean(theirs) for own, theirs in ends)


def _find_short(a: RunGroup, b: RunGroup) -> dict[str, int]:
    """The runs that stopped before others, and where. Each task may have a budget of its own."""
    short: dict[str, int] = {}
    for task in a.tasks:
        ends = _list_ends(a.members + b.members, task)
        least = _AS_LONG * max(ends.values(), default=0)
        short |= {name: min(end, short.get(name, end)) for name, end in ends.items() if end < least}
    return short


def _bound(checkpoint: int) -> Condition:
    """The others' evaluation may have come a few steps later."""
    bound = checkpoint + checkpoint // 50
    return Condition("checkpoint", "<=", str(round(bound, 3 - len(str(bound)))))


def list_confounds(a: RunGroup, b: RunGroup) -> list[str]:
    if not (a.members and b.members):
        return []
    notes = []
    if short := _find_short(a, b):
        names = name_some(f"{name} at {units.checkpoint(end)}" for name, end in short.items())
        notes.append(
            f"Some runs stopped before the others: {names}. "
            f"To compare equal training, add the condition {_bound(min(short.values()))}."
        )
    if not a.is_evaluated:
        sizes = [
            sum(r.score.counts.total for r in m.results.values()) for m in a.members + b.members
        ]
        span = " to ".join(dict.fromkeys(map(units.number, (min(sizes), max(sizes)))))
        notes.append(
            f"No run has an evaluation, so each counts with all of its {span} episodes. "
            "A condition on checkpoint or nth keeps the same part of each."
        )
    elif few := _find_few(a) + _find_few(b):
        notes.append(f"The last evaluation is small, and may be unfinished, in {name_some(few)}.")
    apart = _list_apart(a, b)
    return notes + [f"The groups' configs differ in {name_some(apart)}."] * bool(apart)


def _find_few(group: RunGroup) -> list[str]:
    few = {}
    for task in group.tasks:
        usual = median(each.score.counts.total for each in group.list_results(task))
        for each in group.members:
            if task in each.results and (size := each.results[task].score.counts.total) < usual / 2:
                few[each.name] = f"{each.name} ({size:,} of the usual {usual:,.0f} episodes)"
    return list(few.values())


def _list_apart(a: RunGroup, b: RunGroup) -> list[str]:
    values = [each.values for each in a.members + b.members]
    named = {GROUP, *(each.field for group in (a, b) for each in group.query.where)}
    settings, apart = list_settings(values), []
    for key in list_differing(values):
        first, second = (
            sorted({str(m.values.get(key, RunValue("none")).text) for m in g.members})
            for g in (a, b)
        )
        is_setting = key in settings or len(first) == len(second) == 1
        if is_setting and key not in named and first != second:
            own, theirs = (
                " or ".join(each[:3]) + " or more" * (len(each) > 3) for each in (first, second)
            )
            apart.append(f"{key.removeprefix(PREFIX)} ({own} against {theirs})")
    return apart
