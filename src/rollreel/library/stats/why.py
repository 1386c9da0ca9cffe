"""Why a side fails: under which conditions, and where its policy parts from an earlier one."""

import dataclasses
import functools
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sqlalchemy as sa

from rollreel import limits
from rollreel.analysis import tabulation
from rollreel.analysis.comparison import compare
from rollreel.analysis.conditions import Floats, Mask, Rule, find_rules, select
from rollreel.analysis.partings import Parted, Twins, study_partings
from rollreel.core.parsing import Condition
from rollreel.core.trace import Trace
from rollreel.core.units import counted, percent
from rollreel.errors import InputError
from rollreel.library.library import Library
from rollreel.library.query import FACETS, Query
from rollreel.library.runs import map_names
from rollreel.library.stats.diffs import Diff, diff_sides, find_change, names_groups
from rollreel.library.stats.sides import Pair, Side, read_played, read_side, spell_side
from rollreel.library.stats.starts import (
    Start,
    as_conditions,
    as_sample,
    list_features,
    list_patchy,
    read_starts,
    spell_rule,
)
from rollreel.library.stats.summaries import SUCCESS
from rollreel.library.step_cache import read_revisions
from rollreel.library.tables import episodes, traces

_BARS = 8
_MOST_STEADY = 100
_MOST_KEPT = 16


@dataclass(frozen=True)
class RateBar:
    low: float
    high: float
    episodes: int
    failure_rate: float
    is_inside: bool


@dataclass(frozen=True)
class Before:
    """The first side, under the same condition."""

    episodes: int
    failure_rate: float


@dataclass(frozen=True)
class FailureCondition:
    words: str
    where: list[str]
    """Selects exactly its episodes: `condition`, and then the side."""
    condition: list[str]
    episodes: int
    failure_rate: float
    others: int
    """The episodes that are known not to meet it."""
    otherwise: float
    before: Before | None
    is_new: bool
    """Under this condition, the second side fails significantly more than the first."""
    axis: str
    bars: list[RateBar]
    """The failure rate along the number `axis`, where the rest of the condition holds."""

    @property
    def parameters(self) -> list[tuple[str, str]]:
        """Of the gallery."""
        return [("where", each) for each in self.where]

    def spell_rates(self) -> str:
        rates = (
            f"{percent(self.failure_rate)} of {counted(self.episodes, 'episode')} fail, "
            f"against {percent(self.otherwise)} of the other {self.others:,}."
        )
        if not (before := self.before):
            return rates
        lead = "This is new: before," if self.is_new else "Before,"
        return f"{rates} {lead} {percent(before.failure_rate)} of {before.episodes:,} failed there."

    def __str__(self) -> str:
        return f"Fails when {self.words}: {self.spell_rates()}"


@dataclass(frozen=True)
class Parting:
    seed: str
    step: int
    """The state in which the actions first differ."""
    a: str
    b: str
    task: str | None
    drift: int | None
    """For policies that differ at once: the last step before the states come apart."""
    baseline: str
    """The side of `a` alone, as `RUN` or `RUN@CHECKPOINT`."""
    params: dict[str, Any]

    @property
    def moment(self) -> int:
        return self.step if self.drift is None else self.drift

    @property
    def parameters(self) -> list[tuple[str, str]]:
        """Of its comparison."""
        drift = [] if self.drift is None else [("drift", str(self.drift))]
        return [("e", self.a), ("e", self.b), *drift]


@dataclass(frozen=True)
class PartingPattern:
    """What the partings of one environment have in common."""

    env: str | None
    words: list[str]
    states: str | None
    """A condition on a step, for `ever()`."""


@dataclass(frozen=True)
class Why:
    a: str | None
    """The side that `b` is held against, if there is one."""
    b: str
    selection: str
    """The query string of the episodes of `b`."""
    episodes: int
    """Those that were examined, and have an outcome."""
    failures: int
    fails_when: list[FailureCondition]
    notes: list[str]
    broke: int = 0
    partings: list[Parting] = field(default_factory=list)
    patterns: list[PartingPattern] = field(default_factory=list)
    parting_notes: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"Why {self.b} fails" + (f", against {self.a}" if self.a else "")

    def spell_seeds(self) -> list[str]:
        """Of each parting. If a seed broke several times, with the parameters that vary."""
        own = [{name: str(value) for name, value in e.params.items()} for e in self.partings]
        is_swept = len({(each.task, each.seed) for each in self.partings}) < len(own)
        names = dict.fromkeys(name for params in own for name in params if is_swept)
        varied = [name for name in names if len({params.get(name) for params in own}) > 1]
        return [
            " ".join([each.seed, *(f"{name}={params[name]}" for name in varied if name in params)])
            for each, params in zip(self.partings, own, strict=True)
        ]

    def spell_conditions(self) -> list[str]:
        return list(map(str, self.fails_when)) or [self.spell_nothing()]

    def spell_nothing(self) -> str:
        if not self.episodes:
            return "No episode with a known outcome was examined."
        if self.failures in (0, self.episodes):
            return f"{self.failures:,} of {counted(self.episodes, 'episode')} failed."
        return (
            f"No task, parameter or first observation sets the {counted(self.failures, 'failure')} "
            f"among {self.episodes:,} episodes apart by more than chance."
        )

    def spell_partings(self) -> list[str]:
        return [line for each in self.patterns for line in each.words] + self.parting_notes


def find_why(library: Library, a: str, b: str | None = None, where: Sequence[str] = ()) -> Why:
    """Of `b` against `a`. A run alone stands for its fall, or else for its last evaluation."""
    if where:  # it may name marks, which no revision follows
        return _explain(library, a, b, where)
    with library.database.read() as connection:
        revisions = frozenset(read_revisions(connection).items())
    return _remember(library, a, b, (revisions, frozenset(map_names(library).items())))


@functools.lru_cache(_MOST_KEPT)
def _remember(library: Library, a: str, b: str | None, _state: object) -> Why:
    """Kept, since a report's preview asks at every pause in typing."""
    return _explain(library, a, b, ())


def _explain(library: Library, a: str, b: str | None, where: Sequence[str]) -> Why:
    if names_groups(library, a, b):
        raise InputError("A group has many policies. Name one of its runs, or two.")
    diff = None
    if b is not None:
        diff = diff_sides(library, a, b, where)
    elif run := map_names(library).get(a):
        change = find_change(library, run, where)
        diff = change if change and change.verdict == "regression" else None
    if diff is None:
        return _explain_side(library, read_side(library, a, Query.of(where=where).where), None)
    why = _explain_side(library, diff.b, None if diff.has_conflict else diff.a)
    return _add_partings(library, dataclasses.replace(why, a=diff.a.name), diff)


def _explain_side(library: Library, side: Side, earlier: Side | None) -> Why:
    starts, since = read_starts(library, side.query)
    before = read_starts(library, earlier.query)[0] if earlier else []
    outcomes = Counter(each.row.outcome for each in starts)
    scope = [Condition(name, "=", value) for name in FACETS for value in getattr(side.query, name)]
    scope += [*side.query.where, *filter(None, [since])]
    scope += [Condition("outcome", "!=", "unknown")] * bool(outcomes["unknown"])
    # The earlier side shares the features, so that a rule selects its episodes too.
    found = find_rules(as_sample(starts, before), *list_features(starts + before))
    described = (_describe(rule, starts, before, scope) for rule in found.rules)
    findings = sorted(filter(None, described), key=lambda each: not each.is_new)
    blind = sum(not each.is_observed for each in starts)
    patchy = textwrap.shorten(", ".join(list_patchy(starts)), 200, placeholder=" …")
    notes = [
        side.score.gaps and f"Left out: {'; '.join(side.score.gaps)}.",
        since and f"Only the latest {len(starts):,} of {side.score.counts.total:,} were examined.",
        blind and f"No first observation was kept for {counted(blind, 'episode')}.",
        bool(patchy)
        and f"Episodes that lack a parameter were not held against the others: {patchy}.",
        found.is_withheld and "A condition is not shown, since the unknown outcomes could undo it.",
    ]
    known, told = len(starts) - outcomes["unknown"], [e for e in notes if isinstance(e, str)]
    return Why(None, side.name, str(side.query), known, outcomes["failure"], findings, told)


def _describe(
    rule: Rule, starts: list[Start], before: list[Start], scope: list[Condition]
) -> FailureCondition | None:
    """None for one that holds within strata and not in all, which would read as its opposite."""
    both = starts + before
    outcomes = np.array([each.row.outcome for each in both])
    failed, is_own = outcomes == "failure", np.arange(len(both)) < len(starts)
    known = outcomes != "unknown"
    chosen = select(rule)
    # Outside its scope an episode does not meet it. Inside, it may lack what the rule names.
    lacks = np.isnan([cut.feature.column for cut in rule]).any(axis=0)
    if (scoped := rule[0].feature.inside) is not None:
        lacks &= scoped
    inside, outside = known & is_own & chosen, known & is_own & ~chosen & ~lacks
    if not (inside.any() and outside.any()) or failed[inside].mean() <= failed[outside].mean():
        return None
    earlier = known & ~is_own & chosen
    tested = (_list_samples(both, chosen & side) for side in (~is_own, is_own))
    lead = compare(*tested).lead if earlier.any() else None
    condition = list(map(str, as_conditions(rule)))
    first, *rest = rule
    along = (
        known & is_own & ~np.isnan(first.feature.values) & (select(tuple(rest)) if rest else True)
    )
    values = np.where(along, first.feature.values, np.nan)
    return FailureCondition(
        words=spell_rule(rule),
        where=[*condition, *map(str, scope)],
        condition=condition,
        episodes=int(inside.sum()),
        failure_rate=float(failed[inside].mean()),
        others=int(outside.sum()),
        otherwise=float(failed[outside].mean()),
        before=Before(int(earlier.sum()), float(failed[earlier].mean())) if earlier.any() else None,
        is_new=bool(lead and lead.is_significant and lead.is_loss),
        axis=as_conditions((first,))[-1].field,
        bars=[] if first.feature.texts else _draw_bars(values, failed, chosen),
    )


def _list_samples(starts: list[Start], chosen: Mask) -> list[tabulation.Sample]:
    """One for each seed, since its repeats say little that is new."""
    rows = {
        (row.task, row.env, row.seed or row.number, params): (row, params)
        for (row, _), is_chosen in zip(starts, chosen, strict=True)
        if is_chosen
        for params in [str(sorted(row.params.items()))]
    }
    return [
        tabulation.Sample(row.task, row.seed, row.outcome, None, row.ended, params, row.env)
        for row, params in rows.values()
    ]


def _draw_bars(values: Floats, failed: Mask, chosen: Mask) -> list[RateBar]:
    """Of about equal size. None lies across the threshold."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    bars = []
    for side in np.split(order, np.flatnonzero(np.diff(chosen[order])) + 1):
        parts = np.array_split(values[side], max(round(_BARS * len(side) / len(order)), 1))
        starts = np.unique(np.searchsorted(values[side], [e[0] for e in parts if len(e)]))
        for own in np.split(side, starts[1:]):
            ends = float(values[own[0]]), float(values[own[-1]])
            bars.append(RateBar(*ends, len(own), float(failed[own].mean()), bool(chosen[own[0]])))
    return bars


def _add_partings(library: Library, why: Why, diff: Diff) -> Why:
    broken = diff.worse if diff.by_outcome else []
    if not broken:
        cause = "No seed broke." if diff.shared and diff.by_outcome else _explain_unpaired(diff)
        return dataclasses.replace(why, parting_notes=[cause])
    asked = broken[: limits.MAX_EXPLAINED_PAIRS]
    read = list(_read_pairs(library, [(pair.a.id, pair.b.id) for pair in asked]))
    gaps = Counter({"past the limit of what is read": len(broken) - len(read)})
    by_env: dict[str | None, dict[Twins, tuple[Pair, int | None]]] = defaultdict(dict)
    for pair, (twins, checkpoint) in zip(asked, read, strict=False):
        if twins and twins.start_apart:
            gaps["whose episodes start in different states"] += 1
        elif twins is None or twins.step is None:
            gaps["with the same actions on both sides, or none recorded"] += 1
        else:
            by_env[pair.env][twins] = pair, checkpoint
    names, steady = map_names(library), _list_steady(library, diff)
    partings, patterns = [], []
    for env, own in by_env.items():
        calm = _read_pairs(library, steady[env][:_MOST_STEADY])
        parted = study_partings(list(own), [e for e, _ in calm if e and not e.start_apart])
        for (twins, (pair, at)), drift in zip(own.items(), parted.drifts, strict=True):
            baseline = diff.a.run if at is None else spell_side(diff.a.run, at, names)
            facts = pair.a.id, pair.b.id, pair.task, drift, baseline, pair.params
            partings.append(Parting(pair.seed, twins.step or 0, *facts))
        words = _spell_parted(parted, list(own), partings[-len(own) :])
        words[0] = f"{env}: {words[0]}" if len(by_env) > 1 else words[0]
        patterns.append(PartingPattern(env, words, parted.region and parted.region.bounds))
    notes = [f"Left out: {counted(n, 'broken seed')} {cause}." for cause, n in gaps.items() if n]
    return dataclasses.replace(
        why, broke=len(broken), partings=partings, patterns=patterns, parting_notes=notes
    )


def _explain_unpaired(diff: Diff) -> str:
    if diff.has_conflict:
        return f"The sides cannot be compared: {diff.comparison.cause}."
    return "The sides share no seed with known outcomes, so no two episodes can be held together."


def _spell_parted(parted: Parted, twins: list[Twins], partings: list[Parting]) -> list[str]:
    steps = [e.moment for e in partings if e.drift is not None or not parted.differ_at_once]
    words = [_spell_when("the actions first differ", [each.step for each in partings])]
    if parted.differ_at_once:
        words[0] += " These policies tend to differ early, so their states are compared too."
        words += [_spell_when("the states come unusually far apart", steps)] if steps else []
        if close := sum(bool(e.names) for e in twins) - len(steps):
            words.append(f"On {counted(close, 'broken seed')}, they stay as close as usual.")
    if region := parted.region:
        share = "All" if region.inside == region.states else f"{region.inside:,} of"
        words.append(
            f"{share} {region.states:,} of those states have {region.bounds}, against "
            f"{percent(region.elsewhere)} of comparable states before a parting."
        )
    elif any(each.names for each in twins) and len(steps) > 1:
        words.append("No bound on the observation sets those states apart by more than chance.")
    if blind := sum(not each.names for each in twins):
        words.append(f"For {counted(blind, 'seed')}, the observations were not kept on both sides.")
    return words + list(filter(None, [parted.deeds]))


def _spell_when(event: str, steps: list[int]) -> str:
    span = "–".join(f"{step:,}" for step in sorted({min(steps), max(steps)}))
    return f"On {counted(len(steps), 'broken seed')}, {event} at step{'s' * ('–' in span)} {span}."


def _list_steady(library: Library, diff: Diff) -> dict[str | None, list[tuple[str, str]]]:
    """By environment, the two ids of each seed on which both sides always succeed."""
    solved = []
    for side in diff.a, diff.b:
        played = [each for each in read_played(library, side.query, SUCCESS)[0] if each.case]
        cases = [((each.env, each.task, each.case), each) for each in played]
        shaky = {case for case, each in cases if each.outcome != "success"}
        solved.append({case: each.id for case, each in cases if case not in shaky})
    steady = defaultdict(list)
    for case in sorted(solved[0].keys() & solved[1].keys(), key=solved[0].__getitem__):
        steady[case[0]].append((solved[0][case], solved[1][case]))
    return steady


def _read_pairs(
    library: Library, pairs: list[tuple[str, str]]
) -> Iterator[tuple[Twins | None, int | None]]:
    """With the first episode's checkpoint. It stops once the traces pass their limit."""
    stored = sa.select(episodes.c.id, episodes.c.checkpoint, traces.c.data).join(traces)
    size = 0
    with library.database.read() as connection:
        for a, b in pairs:
            rows = {
                row.id: row for row in connection.execute(stored.where(episodes.c.id.in_((a, b))))
            }
            if (size := size + sum(len(row.data) for row in rows.values())) > (
                limits.MAX_EXPLAINED_TRACE_BYTES
            ):
                return
            if len(rows) < 2:
                yield None, None
            else:
                yield Twins(*(Trace.from_bytes(rows[id].data) for id in (a, b))), rows[a].checkpoint
