"""Failures clustered by how they went, each group with what sets it apart.

The groups are found in a sample. Every failure then joins the nearest, a batch at a time.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from rollreel.analysis.descriptions import END, Description, Feature
from rollreel.analysis.likeness import FeatureScale, Points

T = TypeVar("T")
Verdict = Literal["grouped", "by_reason", "no_structure", "too_few"]
Labels = NDArray[np.intp]

FEWEST_FAILURES = 10
MOST_GROUPS = 8
SAMPLE_SIZE = 2000
_BATCH = 512
_KNOWN_FOR = 0.8  # of the failures, or a feature would mostly tell who has it
_ENOUGH = 0.25  # of what tells the groups apart, to join one by
_MOST_TRAITS = 3
_TELLING, _BEHIND = 0.5, 0.25

_FEWEST_PER_GROUP = 4  # on average
_PRICE_OF_A_GROUP = 0.03  # in silhouette, which creeps up with every cut
_MARGIN = 0.05  # over chance, as one skewed heap also beats an even cloud by a little
_MORE_THAN_A_TAIL = 8  # the last few values of a long one lie far apart anyway
_VOID, _VOID_BY_CHANCE = 0.2, 0.01
_CLOUDS, _CLOUD_SIZE = 19, 200


class FailedEpisode(NamedTuple):
    id: str
    reason: str | None = None
    is_filmed: bool = False


Describe = Callable[[Sequence[FailedEpisode]], list[Description]]
Label = Callable[[Sequence[FailedEpisode], Sequence[Description]], Labels]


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
    apart: list[str]
    """Those in no mode, as they lack what tells the modes apart."""
    left_out: list[str]
    """What was not compared in full, as too many lack it."""


def group_failures(failures: Sequence[FailedEpisode], describe: Describe) -> Grouping:
    """The same failures give the same groups, in whatever order they come."""
    if len(failures) < FEWEST_FAILURES:
        return Grouping("too_few", [], [], [], [])
    sample = sorted(failures)[:SAMPLE_SIZE]  # ids are random
    described = describe(sample)
    scale = FeatureScale(described, _KNOWN_FOR, shortens_tails=True)
    label, verdict = _fit(failures, described, scale)
    values, labels = _read(scale, described), label(sample, described)
    points, groups = scale.place(values), range(MOST_GROUPS)
    middles = np.array([_middle(points[labels == group]) for group in groups])
    telling = [_choose_traits(scale.features, values, labels, group) for group in groups]
    columns = sorted({at for each in telling for at in each})

    # Of the whole, only a label, a distance and the numbers to be quoted are kept.
    known = dict(zip(sample, described, strict=True)) if len(sample) == len(failures) else None
    pieces = []
    for batch in _batches(failures):
        described = [known[each] for each in batch] if known else describe(batch)
        values, labels = scale.read(described), label(batch, described)
        gaps = (scale.place(values) - middles[labels]) ** 2
        distances = np.where(np.isnan(gaps), scale.weights, gaps).sum(axis=1)
        pieces.append((labels, distances, values[:, columns]))
    labels, distances, quoted = map(np.concatenate, zip(*pieces, strict=True))

    modes = []
    for group in np.unique(labels[labels >= 0]):
        inside, outside = labels == group, (labels != group) & (labels >= 0)
        own = ((scale.features[at], quoted[:, columns.index(at)]) for at in telling[group])
        traits = {each: _trait(each, column[inside], column[outside]) for each, column in own}
        ranked = sorted((distances[at], failures[at]) for at in np.flatnonzero(inside).tolist())
        members = _typical_first([each for _, each in ranked])
        modes.append(_mode(members, {each: trait for each, trait in traits.items() if trait}))
    modes.sort(key=lambda mode: (-mode.size, min(mode.episodes)))
    apart = sorted(failures[at].id for at in np.flatnonzero(labels < 0).tolist())
    return Grouping(verdict, _name(scale.features), modes, apart, _name(scale.rare))


def _batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[at : at + _BATCH] for at in range(0, len(items), _BATCH))


def _read(scale: FeatureScale, described: Sequence[Description]) -> Points:
    return np.vstack([scale.read(each) for each in _batches(described)])


def _fit(
    failures: Sequence[FailedEpisode], sample: list[Description], scale: FeatureScale
) -> tuple[Label, Verdict]:
    """A group with most of the failures is looked at again by itself, since a fault may be too
    slight to show beside the differences of the other groups."""
    points = scale.place(_read(scale, sample))
    if not len(centres := _cluster(points, scale.weights, MOST_GROUPS)):
        ranks = _rank_reasons(failures)
        verdict: Verdict = "by_reason" if any(ranks.values()) else "no_structure"
        return lambda some, _: np.array([ranks[each.reason] for each in some]), verdict
    labels = _assign(points, centres)
    largest = np.bincount(labels[labels >= 0], minlength=1).argmax()
    members = [sample[at] for at in np.flatnonzero(labels == largest)]
    finer = centres[:0]
    if 2 * len(members) > len(sample) and len(centres) < MOST_GROUPS:
        own = FeatureScale(members, _KNOWN_FOR, shortens_tails=True)
        room = MOST_GROUPS + 1 - len(centres)
        finer = _cluster(own.place(_read(own, members)), own.weights, room, FEWEST_FAILURES)

    def label(_: Sequence[FailedEpisode], described: Sequence[Description]) -> Labels:
        labels = _assign(scale.place(_read(scale, described)), centres)
        if not len(finer):
            return labels
        names = np.array([largest, *range(len(centres), len(centres) + len(finer) - 1), -1])
        within = names[_assign(own.place(_read(own, described)), finer)]
        return np.where(labels == largest, within, labels)

    return label, "grouped"


def _name(features: list[Feature]) -> list[str]:
    subjects = (each.subject for each in features)
    return list(dict.fromkeys("pictures" if e.kind == "pictures" else e.name for e in subjects))


def _rank_reasons(failures: Sequence[FailedEpisode]) -> dict[str | None, int]:
    """Where the numbers form no groups, the reasons may. The rarest reasons share one."""
    counts = Counter(each.reason for each in sorted(failures))
    common = [reason for reason, count in counts.most_common(MOST_GROUPS - 1) if count > 1]
    return dict.fromkeys(counts, len(common)) | {each: at for at, each in enumerate(common)}


def _cluster(points: Points, weights: Points, most: int, smallest: int = 1) -> Points:
    """The centres of Ward's groups, or none unless they stand out more than by chance.

    Only the best known points take part, or those with the same gaps would form a group."""
    known, none = ~np.isnan(points) @ weights, np.empty((0, len(weights)))
    points = np.nan_to_num(points[known >= 0.98 * known.max()])
    if len(points) < FEWEST_FAILURES or not np.ptp(points, axis=0).any():
        return none
    bar = _best_by_chance(points) + _MARGIN
    cuts = [
        (score, labels)
        for score, labels in _cuts(points)[: most - 1]
        if np.bincount(labels).min() >= smallest
        if score >= bar or any(_has_void(points, labels == each) for each in np.unique(labels))
    ]
    if not cuts:
        return none
    labels = max(cuts, key=lambda cut: cut[0] - _PRICE_OF_A_GROUP * cut[1].max())[1]
    return np.array([points[labels == each].mean(axis=0) for each in np.unique(labels)])


def _has_void(points: Points, inside: NDArray[np.bool_]) -> bool:
    """Whether some feature leaves more room between a group and the rest than chance would."""
    own, others = points[inside], points[~inside]
    if min(len(own), len(others)) < max(_MORE_THAN_A_TAIL, len(points) / 5):
        return False
    voids = np.maximum(own.min(axis=0) - others.max(axis=0), others.min(axis=0) - own.max(axis=0))
    shares = voids.clip(0) / (np.ptp(points, axis=0) + 1e-12)
    gaps = np.count_nonzero(np.diff(np.sort(points, axis=0), axis=0), axis=0)
    chances = len(shares) * gaps * (1 - shares) ** (gaps - 1).clip(0)  # among evenly random values
    return bool(((shares > _VOID) & (chances < _VOID_BY_CHANCE)).any())


def _assign(points: Points, centres: Points) -> Labels:
    """The nearest centre by what is known of each, or -1 where that would be a guess."""
    distances = np.array([np.nansum((points - each) ** 2, axis=1) for each in centres])
    nearest, second = distances.argsort(axis=0, kind="stable")[:2]
    telling = (centres[nearest] - centres[second]) ** 2
    is_told = telling.sum(axis=1, where=~np.isnan(points)) >= _ENOUGH * telling.sum(axis=1)
    return np.where(is_told, nearest, -1)


def _middle(points: Points) -> Points:
    known = (column[~np.isnan(column)] for column in points.T)
    return np.array([np.median(each) if len(each) else 0 for each in known], float)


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
    clouds = np.tanh((clouds - clouds.mean(axis=1)[:, None]) / clouds.std(axis=1)[:, None])
    return max(score for cloud in clouds for score, _ in _cuts(cloud * spreads))


def _typical_first(ranked: list[FailedEpisode]) -> list[FailedEpisode]:
    """A filmed one comes first if it is in the half nearest the centre."""
    central = range((len(ranked) + 1) // 2)
    typical = ranked.pop(next((at for at in central if ranked[at].is_filmed), 0))
    return [typical, *ranked]


def _mode(members: list[FailedEpisode], traits: dict[Feature, Trait]) -> Mode:
    reasons = Counter(sorted(each.reason for each in members if each.reason))
    ids = [each.id for each in members]
    summary = _summarise(traits) or "No number sets it apart."
    return Mode(len(ids), ids[0], summary, [*traits.values()], dict(reasons.most_common()), ids)


def _summarise(traits: dict[Feature, Trait]) -> str:
    sentences: dict[str, list[str]] = {}
    for (subject, aspect), trait in traits.items():
        if subject.kind == "fact" and subject.choice is not None:
            who = (
                "Half have" if trait.median == 0.5 else "Most have" if trait.median else "Most lack"
            )
            sentences.setdefault(f"{who} the", []).append(trait.name)
        else:
            sentences.setdefault("Ends with" if aspect == END else "Has", []).append(str(trait))
    return " ".join(f"{start} {', '.join(words)}." for start, words in sentences.items())


def _choose_traits(
    features: list[Feature], values: Points, labels: Labels, group: int
) -> list[int]:
    """The columns that tell a group from the rest, one for a series; failing any, the nearest."""
    scored = []
    sides = labels == group, (labels != group) & (labels >= 0)
    for at, column in enumerate(values.T if all(map(np.any, sides)) else ()):
        own, others = (column[side & ~np.isnan(column)] for side in sides)
        if 2 * len(own) > sides[0].sum() and len(others):
            gap = abs(np.median(own) - np.median(others)) / max(
                np.nanstd(column), 5 * features[at].grain
            )
            # Of those that tell about as well, the plainest: they are in that order.
            score = round(_separation(own, others) * min(gap, 1), 1)
            scored += [(-score, features[at].aspect, -round(gap, 6), at)] if gap else []
    best: dict[str, tuple[float, int]] = {}
    for score, _, _, at in sorted(scored):
        best.setdefault(features[at].subject.name, (-score, at))
    # Among many features, some seem to tell a little by chance.
    bar = max([_TELLING, *(score - _BEHIND for score, _ in best.values())])
    telling = [at for score, at in best.values() if score >= bar]
    return telling[:_MOST_TRAITS] or [at for _, at in best.values()][:1]


def _trait(feature: Feature, own: Points, others: Points) -> Trait | None:
    known = [side[~np.isnan(side)] for side in (own, others)]
    if not all(map(len, known)):
        return None
    # A description's numbers have seven digits.
    median, other = (float(f"{np.median(side):.7g}") for side in known)
    return Trait(str(feature), median, other) if median != other else None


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
