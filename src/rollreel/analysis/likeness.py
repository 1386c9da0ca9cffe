"""Descriptions as points, of which near ones are alike.

A fault shows in a few features, and a hundred others are noise. So a feature counts for more the
more its values fall into separate heaps.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from rollreel.analysis.descriptions import ASPECTS, MOST_SUBJECTS, Description, Feature, Subject

Points = NDArray[np.float64]

_MOST_FEATURES = 500
_MOST_FITTED_VALUES = 4_000_000
_AXES, _MOST_FOR_AXES = 3, 300
_SMALLEST_HEAP = 3
_REST = 0.3  # the weight that all features share, heaped or not
_LABEL = 0.25  # a task is in heaps by its nature, and counts twice: as this one, and not that one
_CLEAR = 0.6  # heaps as clear as this count in full, or flags would outweigh all else
_NEARER, _FEWEST_NEARER = 0.6, 20
_ACROSS = 2  # squared deviations
_UNUSUAL = 4  # standard deviations
_LONG_TAIL = 6  # median deviations, which are 4 standard ones of a normal distribution
_STANDS_OFF, _FEWEST_GAPS = 11, 8  # times the mean of at least so many others


def _bound(deviations: Points) -> Points:
    return np.tanh(deviations / 2)


def _find_tail(column: Points) -> tuple[float, float]:
    """Its median and the median distance from that, if it has a long tail; otherwise NaN."""
    values = column[~np.isnan(column)]
    middle = float(np.median(values))
    far = np.sort(np.abs(values - middle))[::-1][: len(values) // 2 + 1]
    is_long = len(far) > _SMALLEST_HEAP and far[0] >= _LONG_TAIL * far[-1] > 0
    return (middle, far[-1]) if is_long and not _stands_off(far) else (math.nan, math.nan)


def _stands_off(far: Points) -> bool:
    """Of distances, the largest first. In a tail that falls by any power, the gaps between their
    logarithms are alike once multiplied by their rank (Rényi). A fault leaves a far wider one."""
    gaps = -np.diff(np.log(far)) * np.arange(1, len(far))
    outer = np.delete(gaps, gaps.argmax())[: max(len(gaps) // 2, _FEWEST_GAPS)]
    return bool(gaps.max() > _STANDS_OFF * outer.mean())


def _shorten(values: Points, tails: Points | None) -> Points:
    if tails is None:
        return values
    middles, usual = tails.T
    return np.where(np.isnan(usual), values, usual * np.arcsinh((values - middles) / usual))


class FeatureTable:
    """Reads descriptions into a column for each aspect of some subjects."""

    def __init__(self, subjects: Sequence[Subject]) -> None:
        self.features = [Feature(each, at) for each in subjects for at in range(len(ASPECTS))]
        self._places = {subject: at for at, subject in enumerate(subjects)}
        self._plans: dict[tuple[Subject, ...], tuple[NDArray[np.intp], ...]] = {}

    def read(self, descriptions: Sequence[Description]) -> NDArray[np.float32]:
        """NaN is unknown."""
        values = np.full((len(descriptions), len(self._places), len(ASPECTS)), np.nan, np.float32)
        for row, parts in zip(values, descriptions, strict=True):
            for part in parts:
                own, places, unchosen = self._plans.get(part.subjects) or self._plan(part.subjects)
                row[places] = part.rows[own]
                row[unchosen] = 0
        return values.reshape(len(descriptions), len(self.features))

    def _plan(self, subjects: tuple[Subject, ...]) -> tuple[NDArray[np.intp], ...]:
        own = [at for at, each in enumerate(subjects) if each in self._places]
        places = [self._places[subjects[at]] for at in own]
        chosen = {each for each in subjects if each.choice is not None}
        names = {each[:2] for each in chosen}
        unchosen = [
            at
            for each, at in self._places.items()
            if each.choice is not None and each[:2] in names and each not in chosen
        ]
        self._plans[subjects] = tuple(np.array(each, np.intp) for each in (own, places, unchosen))
        return self._plans[subjects]


class FeatureScale:
    """The features that vary in a sample, with their centres, spreads and weights.

    A feature needs to be known for the share `known_for` of the episodes that have steps or
    pictures. With an `example`, only its features are taken. With `shortens_tails`, a long tail
    counts by its logarithm, or its few farthest values would pass for a heap."""

    def __init__(
        self,
        sample: Sequence[Description],
        known_for: float,
        example: Description | None = None,
        *,
        shortens_tails: bool = False,
    ) -> None:
        counts = Counter(each for parts in sample for part in parts for each in part.subjects)
        table = FeatureTable([subject for subject, _ in counts.most_common(MOST_SUBJECTS)])
        values = table.read(sample[: _MOST_FITTED_VALUES // max(len(table.features), 1)])
        known = (~np.isnan(values)).sum(axis=0)
        low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
        varies = high - low > 1e-6 * np.fmax(np.abs(low), np.abs(high)) + 1e-9  # past rounding
        is_course = np.array([each.subject.kind != "fact" for each in table.features], bool)
        most = known[is_course].max(initial=0)
        is_common = known >= known_for * (most if 2 * most >= len(values) else len(values))
        self.rare = [table.features[at] for at in np.flatnonzero(varies & ~is_common)]
        """Those that were left out because too many lack them."""
        own = np.zeros(len(known)) if example is None else table.read([example])[0]
        usable = np.flatnonzero(varies & is_common & ~np.isnan(own))
        columns = values[:, usable].astype(float)
        grains = np.array([table.features[at].grain for at in usable])
        tails = np.reshape([*map(_find_tail, columns.T)], (-1, 2)) if shortens_tails else None
        columns = _shorten(columns, tails)
        centres, spreads = np.nanmean(columns, axis=0), np.nanstd(columns, axis=0)
        spreads = np.hypot(spreads, grains)
        weights = _weigh((columns - centres) / spreads, grains / spreads)
        if example is not None:  # what is odd about it counts, even if no other shares it
            oddness = np.abs(own[usable] - centres) / spreads / _UNUSUAL - 1
            weights = np.maximum(weights, oddness.clip(0, 1))
        is_label = [_is_label(table.features[at].subject) for at in usable]
        weights *= np.where(is_label, _LABEL, 1)
        weights += (_REST + 0.05 * weights.sum()) / max(len(weights), 1)
        kept = np.sort(np.argsort(-weights, kind="stable")[:_MOST_FEATURES])
        self.features = [table.features[at] for at in usable[kept]]
        self.centres, self.spreads, self.weights = centres[kept], spreads[kept], weights[kept]
        self._tails = None if tails is None else tails[kept]
        self._table = FeatureTable(list(dict.fromkeys(each.subject for each in self.features)))
        places = {feature: at for at, feature in enumerate(self._table.features)}
        self._columns = [places[each] for each in self.features]

    def read(self, descriptions: Sequence[Description]) -> Points:
        """A column for each feature."""
        return self._table.read(descriptions)[:, self._columns].astype(float)

    def place(self, values: Points, damp: Callable[[Points], Points] = _bound) -> Points:
        """Undamped, a few wild values would decide by themselves."""
        deviations = (_shorten(values, self._tails) - self.centres) / self.spreads
        points: Points = damp(deviations) * np.sqrt(self.weights)
        return points


class Likeness:
    """How far episodes are from an example.

    Its `peers` tell what a usual difference is: all of them, and again the nearer ones, whose
    differences are too fine to show beside those of the rest."""

    def __init__(self, example: Description, peers: Sequence[Description]) -> None:
        self._rulers = [_Ruler(example, peers)]
        nearer = np.argsort(self._rulers[0].measure(peers), kind="stable")
        if len(nearer := nearer[: int(_NEARER * len(peers))]) >= _FEWEST_NEARER:
            self._rulers.append(_Ruler(example, [peers[at] for at in nearer]))
        subjects = [each for part in example for each in part.subjects if not _is_label(each)]
        course = [each for each in subjects if each.kind != "fact"]
        self._names = {each[:2] for each in course or subjects}

    def measure(self, descriptions: Sequence[Description]) -> Points:
        """With nothing in common, an episode is infinitely far."""
        distances = sum(each.measure(descriptions) for each in self._rulers)
        return np.where(list(map(self._shares_any, descriptions)), distances, np.inf)

    def _shares_any(self, description: Description) -> bool:
        return any(each[:2] in self._names for part in description for each in part.subjects)


class _Ruler:
    def __init__(self, example: Description, peers: Sequence[Description]) -> None:
        self._scale = FeatureScale([example, *peers], 0, example)
        points = self._place([example, *peers])
        self._own, self._borders = points[0], np.array(list(map(_find_border, points.T)))
        self._usual = np.nanmean(self._compare(points), axis=0)

    def measure(self, descriptions: Sequence[Description]) -> Points:
        """A gap counts as the usual difference, so that knowing less brings none nearer."""
        gaps = self._compare(self._place(descriptions))
        distances: Points = np.where(np.isnan(gaps), self._usual, gaps).sum(axis=1)
        return distances

    def _compare(self, points: Points) -> Points:
        """Another heap is farther, or a mild case of a fault would be nearer to having none."""
        is_across = (points > self._borders) != (self._own > self._borders)
        gaps: Points = (points - self._own) ** 2 + _ACROSS * self._scale.weights * is_across
        return gaps

    def _place(self, descriptions: Sequence[Description]) -> Points:
        # Unlike a bound, this keeps a rare fault apart from the edge of the ordinary.
        return self._scale.place(self._scale.read(descriptions), np.arcsinh)


def _is_label(subject: Subject) -> bool:
    return subject.kind == "fact" and subject.choice is not None


def _weigh(columns: Points, grains: Points) -> Points:
    """Features that blur by themselves may fall into heaps together, along a principal axis."""
    weights = np.array(list(map(_heapedness, columns.T, grains)), float)
    points = np.nan_to_num(np.tanh(columns[:_MOST_FOR_AXES]))
    if points.size and len(points) > 2 * _SMALLEST_HEAP:
        points -= points.mean(axis=0)
        sizes = (points**2).sum(axis=0) + 1e-12
        for axis in np.linalg.eigh(points @ points.T)[1].T[-_AXES:]:
            weights = np.maximum(weights, _heapedness(axis, 0) * (axis @ points) ** 2 / sizes)
    return weights


def _heapedness(column: Points, grain: float) -> float:
    """1 if its values lie in two or three tight heaps, and 0 if evenly spread ones come as near."""
    values = np.sort(column[~np.isnan(column)])
    if len(values) < 2 * _SMALLEST_HEAP:
        return 0
    values = values.clip(values[_SMALLEST_HEAP - 1], values[-_SMALLEST_HEAP])
    if values[0] == values[-1]:
        return 0
    gain, at = _best_cut(values)
    second = max(_best_cut(side)[0] for side in (values[:at], values[at:]))
    # Cut into k, an even spread keeps 1/k² of its variance.
    whole = len(values) * (values.var() + grain**2 / 4)
    kept = min(4 * (1 - gain / whole), 9 * (1 - (gain + second) / whole))
    chance = min(2 / math.sqrt(len(values)), 0.9)
    return float(np.clip((1 - kept - chance) / (1 - chance) / _CLEAR, 0, 1) ** 2)


def _find_border(column: Points) -> float:
    values = np.sort(column[~np.isnan(column)])
    at = _best_cut(values)[1]
    return float(values[at - 1] + values[at]) / 2


def _best_cut(values: Points) -> tuple[float, int]:
    """Of sorted values: the sum of squares that a cut explains, and how many lie before it."""
    if len(values) < 2:
        return 0, 0
    before = np.arange(1, len(values))
    gains = np.cumsum(values - values.mean())[:-1] ** 2 * len(values) / (before * before[::-1])
    return float(gains.max()), int(gains.argmax()) + 1
