"""Where two policies part on the same seed, and what those states have in common.

Deterministic policies part where their actions first differ. Continuous or sampled ones differ at
once, also on the seeds that both solve. Those part where their states come further apart than
they do on such seeds.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rollreel.analysis.conditions import Floats, round_between
from rollreel.analysis.markers import first_difference
from rollreel.core import units
from rollreel.core.expressions import name_series, spell_name
from rollreel.core.steps import name_observation
from rollreel.core.trace import Trace

_NOTABLE_SHARE = 0.05
_EARLY = 0.15
"""The share of an episode within which policies differ "at once"."""
_USUAL = 0.9
_PLAIN_DISTANCE = 0.5
"""In standard deviations: how far is apart, if no seed that both solve can tell."""
_LEAST_DISTANCE = 0.1
_AROUND = 3
_FEWEST_STATES = 3
_MOST_AGREED = 20_000
_MOST_BOUNDS = 32
_CHANCE = 0.01


@dataclass(frozen=True, eq=False)
class Twins:
    """Two episodes of one seed."""

    a: Trace
    b: Trace

    @cached_property
    def step(self) -> int | None:
        """The state in which their actions first differ."""
        known = [each.actions for each in (self.a, self.b) if _has_actions(each)]
        return first_difference(known) if len(known) == 2 else None

    @property
    def length(self) -> int:
        return min(len(self.a.rewards), len(self.b.rewards))

    @property
    def start_apart(self) -> bool:
        a, b = map(read_start, (self.a, self.b))
        if a is None or b is None or a.shape != b.shape:
            return False
        return not np.allclose(a, b, rtol=1e-5, atol=1e-6, equal_nan=True)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of the numbers in `states`. Empty unless both kept the same ones at every step."""
        a, b = (
            () if (rows := e.observations) is None else tuple(name_observation(e, rows[0].size)[0])
            for e in (self.a, self.b)
        )
        return a if a == b else ()

    @cached_property
    def states(self) -> list[Floats]:
        """Of each, for as long as both lasted."""
        kept: Any = self.a.observations, self.b.observations
        length = min(map(len, kept))
        return [rows[:length].reshape(length, -1).astype(float) for rows in kept]


class Region(NamedTuple):
    bounds: str
    """As an expression over steps."""
    inside: int
    states: int
    elsewhere: float
    """The share of the states in which the policies had not parted that lie in it."""


class Parted(NamedTuple):
    differ_at_once: bool
    drifts: list[int | None]
    """Where they differ at once: each pair's last step before its states come apart."""
    region: Region | None
    deeds: str | None


def read_start(trace: Trace) -> Floats | None:
    rows = trace.observations
    first = trace.first_observation if rows is None else rows[0]
    return None if first is None else np.ravel(first).astype(float)


def study_partings(broken: Sequence[Twins], steady: Sequence[Twins]) -> Parted:
    """Of one environment. Each broken pair has a `step`, and `steady` are seeds that both solve."""
    names = Counter(each.names for each in broken if each.names).most_common(1)
    seen = [each for each in broken if names and each.names == names[0][0]]
    calm = [each for each in steady if seen and each.names == seen[0].names]
    at_once = _differ_at_once(broken, steady)
    drifts = _find_drifts(seen, calm) if at_once and seen else {}
    steps = drifts if at_once else {each: each.step or 0 for each in broken}
    located = {each: steps[each] for each in seen if each in steps}
    region = _find_region(located, calm, at_once) if located else None
    deeds = _tell_deeds(steps, _AROUND * at_once) if steps else None
    return Parted(at_once, [drifts.get(each) for each in broken], region, deeds)


def _has_actions(trace: Trace) -> bool:
    actions = trace.actions
    return any(e is not None for e in actions) if isinstance(actions, list) else len(actions) > 0


def _differ_at_once(broken: Sequence[Twins], steady: Sequence[Twins]) -> bool:
    if len(steady) < _FEWEST_STATES:
        return not _is_discrete(broken[0].a) and bool(np.median([e.step or 0 for e in broken]) < 1)
    is_early = [each.step is not None and each.step <= _EARLY * each.length for each in steady]
    # A harmless early difference on other seeds must not hide a late one on those that broke.
    first = min(each.step or 0 for each in broken)
    return bool(np.mean(is_early) > 0.5 and first <= _EARLY * np.median([e.length for e in steady]))


def _find_drifts(broken: list[Twins], steady: list[Twins]) -> dict[Twins, int]:
    states = np.concatenate([each.states[0] for each in broken + steady])
    spread = np.ma.masked_invalid(states).std(axis=0).filled(0)
    scale = np.where(spread > 0, spread, np.inf)

    def measure(twins: Twins) -> Floats:
        gaps = np.nan_to_num((twins.states[0] - twins.states[1]) / scale, posinf=0, neginf=0)
        distances: Floats = np.sqrt(np.mean(gaps**2, axis=1))
        return distances

    longest = max(len(each.states[0]) for each in broken + steady)
    usual = np.full(longest, _PLAIN_DISTANCE)
    if len(steady) >= _FEWEST_STATES:
        furthest = (np.maximum.accumulate(measure(each)) for each in steady)
        padded = [np.pad(each, (0, longest - len(each)), "edge") for each in furthest]
        usual = np.quantile(padded, _USUAL, axis=0)
    drifts = {}
    for twins in broken:
        distances = measure(twins)
        excess = distances - usual[: len(distances)] - _LEAST_DISTANCE
        if excess.max() > 0:
            # Noise may cross the line earlier, and come back.
            crossed = int(max(np.flatnonzero(excess[: excess.argmax()] <= 0), default=0)) + 1
            # A gap takes a while to grow that wide. It began at the knee of its curve.
            rise = np.maximum.accumulate(distances[: crossed + 1])
            drifts[twins] = int((np.linspace(0, rise[-1], len(rise)) - rise).argmax())
    return drifts


def _find_region(steps: dict[Twins, int], steady: list[Twins], at_once: bool) -> Region | None:
    """The one or two bounds that hold the partings, and the fewest other states."""
    parted = np.array([each.states[1][step] for each, step in steps.items()])
    others = _list_unparted(steps, steady, at_once)
    is_known = np.isfinite(parted).all(axis=0)
    others = others[np.isfinite(others[:, is_known]).all(axis=1)]
    if (count := len(np.unique(parted, axis=0))) < _FEWEST_STATES or not len(others):
        return None
    names = [name for name, known in zip(next(iter(steps)).names, is_known, strict=True) if known]
    # With each number's negative beside it, every bound is a lower one.
    parted, others = (np.hstack([e[:, is_known], -e[:, is_known]]) for e in (parted, others))
    strays = int(len(parted) * (1 - _USUAL)) * at_once
    lows = np.sort(parted, axis=0)[strays]
    within = others >= lows
    chosen = _choose_bounds(within, count - 2 * strays)
    if not chosen:
        return None
    bounds, inside, elsewhere = [], np.ones(len(parted), bool), np.ones(len(others), bool)
    for at in sorted(chosen, key=lambda each: each % len(names)):
        rivals = within[:, [each for each in chosen if each != at]].all(axis=1) & ~within[:, at]
        slack = np.ptp(np.append(others[:, at], lows[at])) / 50
        # A drift is too rough for the digits that would keep the nearest other state out.
        floor = others[rivals & (not at_once), at].max(initial=lows[at] - slack)
        low = round_between(float(floor), float(lows[at]))
        inside &= parted[:, at] > low
        elsewhere &= others[:, at] > low
        op, value = (">", low) if at < len(names) else ("<", 0.0 - low)
        bounds.append(f"{spell_name(name_series(names[at % len(names)]))} {op} {spell(value)}")
    return Region(" and ".join(bounds), int(inside.sum()), len(parted), float(elsewhere.mean()))


def spell(value: float) -> str:
    """So that it reads back as the same number."""
    return repr(float(value)).removesuffix(".0")


def _list_unparted(steps: dict[Twins, int], steady: list[Twins], at_once: bool) -> Floats:
    """With discrete actions, only states that called for an action like those at the partings:
    a dead engine goes unnoticed wherever it is not needed."""
    ends = {each: each.length if at_once or each.step is None else each.step for each in steady}
    ends |= steps
    states: Floats = np.concatenate([each.states[1][:end] for each, end in ends.items()])
    if not at_once and all(_is_discrete(each.a) for each in ends):
        actions = np.concatenate([each.a.actions[:end] for each, end in ends.items()])
        if len(actions) == len(states):
            states = states[np.isin(actions, [each.a.actions[at] for each, at in steps.items()])]
    return states[:: len(states) // _MOST_AGREED + 1]


def _choose_bounds(within: Any, states: int) -> list[int]:
    """`within` tells for each other state and bound whether it holds."""
    total, tried = within.shape

    def is_telling(kept: float, of: float, searched: int) -> bool:
        """As many states, drawn from the others, would rarely leave so few within any bound."""
        share = (kept + 1) / (of + 1)
        return share <= 0.5 and searched * states * share ** (states - 1) < _CHANCE

    best = np.argsort(within.sum(axis=0), kind="stable")[:_MOST_BOUNDS]
    if not len(best):
        return []
    held = within[:, best].astype(np.float32)
    both = held.T @ held
    first, second = np.unravel_index(both.argmin(), both.shape)
    pair, single = float(both[first, second]), float(both[0, 0])
    if is_telling(pair, single, tried) and is_telling(pair, total, tried**2):
        return [int(best[first]), int(best[second])]
    return [int(best[0])] if is_telling(single, total, tried) else []


def _is_discrete(trace: Trace) -> bool:
    actions = trace.actions
    return isinstance(actions, np.ndarray) and actions.ndim == 1 and actions.dtype.kind in "biu"


def _tell_deeds(steps: dict[Twins, int], around: int) -> str | None:
    """What each policy did at these steps, or within so many of them."""
    spans = {
        e: slice(max(at - around, 0), min(at + around + 1, e.length)) for e, at in steps.items()
    }
    taken: Any = [[getattr(e, side).actions[span] for e, span in spans.items()] for side in "ab"]
    arrays = [each for side in taken for each in side]
    if any(isinstance(e, list) for e in arrays) or len({e.shape[1:] for e in arrays}) > 1:
        return None
    a, b = map(np.concatenate, taken)
    if not len(a) or a.shape != b.shape:
        return None
    trace = next(iter(steps)).b
    labels = list(map(str, trace.labels.get("action") or ()))
    if all(_is_discrete(each.a) and _is_discrete(each.b) for each in steps):
        names = dict(enumerate(labels, trace.first_action))
        return _tell_choices(a.astype(int), b.astype(int), names, around)
    a, b = (each.reshape(len(each), -1).astype(float) for each in (a, b))
    gaps = np.nan_to_num(np.abs(a - b)).mean(axis=0)
    at = int(gaps.argmax())
    name = labels[at] if len(labels) == len(gaps) else f"action[{at}]"
    before, after, gap = map(units.number, (a[:, at].mean(), b[:, at].mean(), gaps[at]))
    return (
        f"{'Around' if around else 'In'} those states, {name} was {before} before and is {after} "
        f"after, on average. The two lie {gap} apart."
    )


def _tell_choices(a: Any, b: Any, labels: dict[int, str], around: int) -> str:
    def name(action: int) -> str:
        return f"“{labels[action]}”" if action in labels else f"action {action}"

    if around:
        action = max(np.union1d(a, b), key=lambda e: abs(np.mean(a == e) - np.mean(b == e)))
        shares = [float(np.mean(each == action)) for each in (a, b)]
        if abs(shares[0] - shares[1]) < _NOTABLE_SHARE:
            return "Around those states, both took each action about as often."
        before, after = map(units.percent, shares)
        return f"Around those states, {name(action)} was {before} of the actions, and is {after}."
    swaps = Counter(zip(a.tolist(), b.tolist(), strict=True)).most_common(3)
    told = [f"{name(old)} became {name(new)} in {n:,} of {len(a):,}" for (old, new), n in swaps]
    return f"There, {'; '.join(told)}."
