"""Failures clustered by how they ended, each group with what sets it apart."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Verdict = Literal["grouped", "by_reason", "no_structure", "too_few"]
Points = NDArray[np.float64]
Labels = NDArray[np.intp]

FEWEST_FAILURES = 10
MOST_GROUPS = 8
_MOST_FEATURES = 1000
_KNOWN_FOR = 0.8  # of the failures, or a feature would mostly tell who has it
_MOST_TRAITS = 3
_TELLING = 0.5

_FEWEST_PER_GROUP = 4  # on average
_PRICE_OF_A_GROUP = 0.02  # in silhouette, which creeps up with every cut
_MARGIN = 0.05  # over chance, as one skewed heap also beats an even cloud by a little
_CLOUDS, _CLOUD_SIZE = 19, 200


@dataclass(frozen=True)
class FailedEpisode:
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


def group_failures(failures: Iterable[FailedEpisode]) -> Grouping:
    """The same failures give the same groups, in whatever order they come."""
    failures = sorted(failures, key=lambda each: each.id)
    if len(failures) < FEWEST_FAILURES:
        return Grouping("too_few", [], [])
    names, values = _tabulate(failures)
    points = _standardise(values) if names else values
    verdict, labels = _label(failures, points)
    modes = []
    for label in np.unique(labels):
        inside = labels == label
        members = _from_centre([failures[at] for at in np.flatnonzero(inside)], points[inside])
        modes.append(_mode(members, _traits(names, values, inside)))
    modes.sort(key=lambda mode: (-mode.size, min(mode.episodes)))
    return Grouping(verdict, names, modes)


def _label(failures: Sequence[FailedEpisode], points: Points) -> tuple[Verdict, Labels]:
    """Where the numbers form no groups, the reasons may. The rarest reasons share one."""
    if points.size and (labels := _cluster(points)).any():
        return "grouped", labels
    common = Counter(each.reason for each in failures).most_common(MOST_GROUPS - 1)
    ranks = {reason: rank for rank, (reason, count) in enumerate(common) if count > 1}
    labels = np.array([ranks.get(each.reason, len(ranks)) for each in failures])
    return "by_reason" if labels.any() else "no_structure", labels


def _standardise(values: Points) -> Points:
    """Columns that vary, on one scale. A gap takes its column's median."""
    filled = np.where(np.isnan(values), np.nanmedian(values, axis=0), values)
    # Undamped, a few wild values would decide the groups by themselves.
    points: Points = np.tanh((filled - filled.mean(axis=0)) / filled.std(axis=0))
    return points


def _cluster(points: Points) -> Labels:
    """Each point's group, by Ward. All are in one unless groups stand out more than by chance."""
    cuts = _cuts(points)
    if max(score for score, _ in cuts) < _best_by_chance(points) + _MARGIN:
        return np.zeros(len(points), np.intp)
    return max(cuts, key=lambda cut: cut[0] - _PRICE_OF_A_GROUP * cut[1].max())[1]


def _cuts(points: Points) -> list[tuple[float, Labels]]:
    """Ward's tree cut into 2, 3, ... groups, each cut with its silhouette."""
    from scipy.cluster.hierarchy import fcluster, ward  # slow to import, and rarely needed
    from scipy.spatial.distance import pdist, squareform

    pairs = pdist(points)
    tree, distances = ward(pairs), squareform(pairs)
    most = min(MOST_GROUPS, max(2, len(points) // _FEWEST_PER_GROUP))
    cuts = (fcluster(tree, count, "maxclust") - 1 for count in range(2, most + 1))
    return [(_silhouette(distances, labels), labels) for labels in cuts]


def _silhouette(distances: Points, labels: Labels) -> float:
    """Up to 1: how much nearer points are to their own group than to the next."""
    if not labels.any():
        return 0
    belongs = labels[:, None] == np.arange(labels.max() + 1)
    sizes, sums = belongs.sum(axis=0), distances @ belongs
    own = sums[belongs] / np.maximum(sizes[labels] - 1, 1)
    other = np.where(belongs, np.inf, sums / sizes).min(axis=1)
    return float(np.mean((sizes[labels] > 1) * (other - own) / np.maximum(own, other)))


def _best_by_chance(points: Points) -> float:
    """The best silhouette among even clouds of the same proportions: Ward cuts anything."""
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    shape = (_CLOUDS, min(len(points), _CLOUD_SIZE), len(spreads))
    clouds = np.random.default_rng(0).random(shape)
    return max(score for cloud in clouds for score, _ in _cuts(_standardise(cloud) * spreads))


def _tabulate(failures: Sequence[FailedEpisode]) -> tuple[list[str], Points]:
    """A column for each feature that most failures have and that varies. Gaps are NaN."""
    counts = Counter(name for each in failures for name in each.features)
    names = [name for name, _ in counts.most_common(_MOST_FEATURES)]
    values = np.array([[each.features.get(name) for name in names] for each in failures], float)
    values[~(np.abs(values) < 1e100)] = np.nan  # larger ones overflow when squared
    kept = [at for at, column in enumerate(values.T) if _is_usable(column)]
    return [names[at] for at in kept], values[:, kept]


def _is_usable(column: Points) -> bool:
    known = column[~np.isnan(column)]
    if len(known) < _KNOWN_FOR * len(column):
        return False
    return bool(np.ptp(known) > 1e-9 * max(1, np.abs(known).max()))  # more than rounding


def _from_centre(members: list[FailedEpisode], points: Points) -> list[FailedEpisode]:
    """A filmed one comes first if it is in the half nearest the centre."""
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    ranked = [members[at] for at in np.argsort(distances, kind="stable")]
    central = range((len(ranked) + 1) // 2)
    typical = ranked.pop(next((at for at in central if ranked[at].is_filmed), 0))
    return [typical, *ranked]


def _mode(members: list[FailedEpisode], traits: list[Trait]) -> Mode:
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
