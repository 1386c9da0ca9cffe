"""Failures grouped by how they ended, each group with what sets it apart."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rollreel.analysis.clusters import MOST_GROUPS, Labels, Points, cluster, standardise

Verdict = Literal["grouped", "by_reason", "no_structure", "too_few"]

FEWEST_FAILURES = 10
_MOST_FEATURES = 1000
_KNOWN_FOR = 0.8  # of the failures, or a feature would mostly tell who has it
_MOST_TRAITS = 3
_TELLING = 0.5


@dataclass(frozen=True)
class Ending:
    """A failure, and the numbers that it ended with."""

    id: str
    features: Mapping[str, float | None]
    reason: str | None = None
    is_filmed: bool = False


@dataclass(frozen=True)
class Trait:
    """A feature's median in a group, and among the other failures."""

    name: str
    median: float
    others: float

    def __str__(self) -> str:
        if {self.median, self.others} == {0, 1}:  # a flag is not higher or lower
            return f"{self.name} at {self.median:.0f} (against {self.others:.0f})"
        side = "higher" if self.median > self.others else "lower"
        own, others = _tell_apart(self.median, self.others)
        return f"{side} {self.name} ({own} against {others})"


@dataclass(frozen=True)
class Mode:
    size: int
    typical: str
    summary: str
    traits: list[Trait]
    reasons: dict[str, int]
    episodes: list[str]
    """The typical one, then the others from the group's centre outwards."""


@dataclass(frozen=True)
class Grouping:
    verdict: Verdict
    features: list[str]
    modes: list[Mode]
    """The largest first. Without structure, one holds every failure; with too few, none."""


def group_failures(failures: Iterable[Ending]) -> Grouping:
    """The same failures give the same groups, in whatever order they come."""
    endings = sorted(failures, key=lambda each: each.id)
    if len(endings) < FEWEST_FAILURES:
        return Grouping("too_few", [], [])
    names, values = _tabulate(endings)
    points = standardise(values) if names else values
    verdict, labels = _label(endings, points)
    modes = []
    for label in np.unique(labels):
        inside = labels == label
        members = _from_centre([endings[at] for at in np.flatnonzero(inside)], points[inside])
        modes.append(_mode(members, _traits(names, values, inside)))
    modes.sort(key=lambda mode: (-mode.size, min(mode.episodes)))
    return Grouping(verdict, names, modes)


def _label(endings: Sequence[Ending], points: Points) -> tuple[Verdict, Labels]:
    """Where the numbers form no groups, the reasons may. The rarest reasons share one."""
    if points.size and (labels := cluster(points)).any():
        return "grouped", labels
    common = Counter(each.reason for each in endings).most_common(MOST_GROUPS - 1)
    ranks = {reason: rank for rank, (reason, count) in enumerate(common) if count > 1}
    labels = np.array([ranks.get(each.reason, len(ranks)) for each in endings])
    return "by_reason" if labels.any() else "no_structure", labels


def _tabulate(endings: Sequence[Ending]) -> tuple[list[str], Points]:
    """A column for each feature that most failures have and that varies. Gaps are NaN."""
    counts = Counter(name for each in endings for name in each.features)
    names = [name for name, _ in counts.most_common(_MOST_FEATURES)]
    values = np.array([[each.features.get(name) for name in names] for each in endings], float)
    values[~(np.abs(values) < 1e100)] = np.nan  # larger ones overflow when squared
    kept = [at for at, column in enumerate(values.T) if _is_usable(column)]
    return [names[at] for at in kept], values[:, kept]


def _is_usable(column: Points) -> bool:
    known = column[~np.isnan(column)]
    if len(known) < _KNOWN_FOR * len(column):
        return False
    return bool(np.ptp(known) > 1e-9 * max(1, np.abs(known).max()))  # more than rounding


def _from_centre(members: list[Ending], points: Points) -> list[Ending]:
    """A filmed one comes first if it is in the half nearest the centre."""
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    ranked = [members[at] for at in np.argsort(distances, kind="stable")]
    central = range((len(ranked) + 1) // 2)
    typical = ranked.pop(next((at for at in central if ranked[at].is_filmed), 0))
    return [typical, *ranked]


def _mode(members: list[Ending], traits: list[Trait]) -> Mode:
    reasons = Counter(sorted(each.reason for each in members if each.reason))
    summary = f"Ends with {', '.join(map(str, traits))}." if traits else "No number sets it apart."
    ids = [each.id for each in members]
    return Mode(len(ids), ids[0], summary, traits, dict(reasons.most_common()), ids)


def _traits(names: list[str], values: Points, inside: NDArray[np.bool_]) -> list[Trait]:
    """The features that tell a group from the rest; failing any, the one that comes nearest."""
    scored = []
    for name, column in zip(names, values.T, strict=True):
        own, others = (column[side & ~np.isnan(column)] for side in (inside, ~inside))
        if len(own) and len(others):
            trait = Trait(name, float(np.median(own)), float(np.median(others)))
            gap = abs(trait.median - trait.others) / float(np.nanstd(column))
            scored.append((_separation(own, others) * min(gap, 1), gap, trait))
    scored.sort(key=lambda each: each[:2], reverse=True)
    telling = [trait for score, _, trait in scored if score >= _TELLING]
    return telling[:_MOST_TRAITS] or [trait for _, gap, trait in scored if gap][:1]


def _separation(own: Points, others: Points) -> float:
    """Cliff's delta without its sign: 1 if every value lies to one side of all the others."""
    others = np.sort(others)
    below = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
    return abs(float(below.mean()) / len(others) - 1)


def _tell_apart(one: float, other: float) -> tuple[str, str]:
    """Both numbers, to three digits of the larger, or more if they would look the same."""
    whole_digits = int(np.floor(np.log10(max(abs(one), abs(other)) or 1))) + 1
    for decimals in range(max(0, 3 - whole_digits), 20):
        if round(one, decimals) != round(other, decimals):
            break
    first, second = (f"{round(each, decimals) + 0.0:,.12g}" for each in (one, other))
    return first.replace("-", "−"), second.replace("-", "−")
