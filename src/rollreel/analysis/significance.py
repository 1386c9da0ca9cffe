"""Tests of whether two sides differ by more than chance, comparing only within strata.

`scipy.stats` takes a second to import, so the tests are written out. SciPy checks them in the
test suite.
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, reduce
from statistics import NormalDist
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rollreel.analysis.rates import Counts, Interval, Score

SIGNIFICANCE = 0.05
Test = Literal[
    "mcnemar", "fisher", "stratified", "wilcoxon", "welch", "stratified_rank", "jackknife"
]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

_Z = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2)
_NEGLIGIBLE = 1e-150  # the product of two such chances is still a normal float


class Evidence(NamedTuple):
    test: Test
    p_value: float
    """Two-sided."""
    one_sided: float
    """In the direction that was seen."""
    is_lower: bool
    """Whether the second side is the lower one."""
    least_p: float
    """The smallest two-sided p-value that any sharing out of these episodes could give."""


class Estimate(NamedTuple):
    """The second side's mean minus the first's, over strata weighted as by Mantel and Haenszel."""

    change: float
    interval: Interval | None
    variance: float
    """Of the change, if the sides differed by nothing else."""


@dataclass(frozen=True)
class Strata:
    """The episodes of the strata that hold both sides."""

    values: Floats
    is_b: Flags
    task: Ints
    stratum: Ints
    size_a: Ints
    size_b: Ints
    """These two have an entry for each stratum, and the others for each episode."""

    @classmethod
    def of(cls, values: Floats, is_b: Flags, task: Ints, stratum: Ints) -> Self:
        """`stratum` is numbered from 0, and may have gaps."""
        sizes = np.bincount(stratum)
        size_b = np.bincount(stratum[is_b], minlength=len(sizes))
        shared = (size_b > 0) & (size_b < sizes)
        kept = shared[stratum]
        renumbered = (np.cumsum(shared) - 1)[stratum[kept]]
        size_a = sizes - size_b
        return cls(values[kept], is_b[kept], task[kept], renumbered, size_a[shared], size_b[shared])

    def __len__(self) -> int:
        return len(self.size_a)

    @cached_property
    def sizes(self) -> Ints:
        return self.size_a + self.size_b

    @cached_property
    def weights(self) -> Floats:
        return self.size_a * self.size_b / self.sizes

    @property
    def is_paired(self) -> bool:
        return len(self.values) == 2 * len(self)

    @property
    def is_one_task(self) -> bool:
        return bool((self.task == self.task[0]).all())

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.stratum, values, len(self)).astype(np.float64)

    def centre(self, values: Floats) -> Floats:
        return values - (self.total(values) / self.sizes)[self.stratum]

    def shuffled_variance(self, values: Floats) -> float:
        """Of the second side's sum, if the sides were shuffled within each stratum."""
        return float(self.weights @ (self.total(self.centre(values) ** 2) / (self.sizes - 1)))

    def count_events(self) -> tuple[Ints, Ints]:
        """Each side's ones in each stratum."""
        a, b = (self.total(self.values * side).astype(np.int64) for side in (~self.is_b, self.is_b))
        return a, b


def compare_shares(strata: Strata) -> Evidence:
    """The exact test of values that are 0 or 1: McNemar's for pairs, Fisher's for one stratum."""
    a, b = strata.count_events()
    varies = (a + b > 0) & (a + b < strata.sizes)
    margins = (each[varies].tolist() for each in (strata.size_a, strata.size_b, a + b))
    tables = Counter(zip(*margins, strict=True))
    parts = [_sum_tables(n, m, events, count) for (n, m, events), count in tables.items()]
    least, chances = reduce(_add, parts) if parts else (0, np.ones(1))
    place = int(b[varies].sum()) - least
    seen = chances[place] if 0 <= place < len(chances) else 0.0
    is_lower = bool(b.sum() < ((a + b) * strata.size_b / strata.sizes).sum() - 1e-9)
    tail = chances[: max(place + 1, 0)] if is_lower else chances[max(place, 0) :]

    def no_likelier_than(chance: float) -> float:
        return min(1.0, float(chances[chances <= chance * (1 + 1e-9)].sum()))

    test: Test = "mcnemar" if strata.is_paired else "fisher" if len(strata) == 1 else "stratified"
    least_p = no_likelier_than(chances.min())
    return Evidence(test, no_likelier_than(seen), float(tail.sum()), is_lower, least_p)


_Distribution = tuple[int, Floats]
"""The least count, and the chances of the counts from there up."""


def _sum_tables(size_a: int, size_b: int, events: int, count: int) -> _Distribution:
    """How many events fall to the second side, in `count` strata with these margins."""
    least, most = max(0, events - size_a), min(events, size_b)
    k = np.arange(least, most, dtype=np.float64)
    ratios = (size_b - k) * (events - k) / ((k + 1) * (size_a - events + k + 1))
    if len(ratios) == 1:  # two possibilities in each, so the sum is binomial
        k = np.arange(count, dtype=np.float64)
        return least * count, _from_ratios(ratios[0] * (count - k) / (k + 1))
    return _repeat((least, _from_ratios(ratios)), count)


def _from_ratios(ratios: Floats) -> Floats:
    """Chances, from the ratio of each to the one before it."""
    logs = np.concatenate([[0.0], np.cumsum(np.log(ratios))])
    chances: Floats = np.exp(logs - logs.max())
    return chances / float(chances.sum())


def _repeat(part: _Distribution, count: int) -> _Distribution:
    if count == 1:
        return part
    doubled = _repeat(_add(part, part), count // 2)
    return _add(doubled, part) if count % 2 else doubled


def _add(first: _Distribution, second: _Distribution) -> _Distribution:
    (least, chances), (other_least, others) = _trim(first), _trim(second)
    return least + other_least, np.convolve(chances, others).astype(np.float64)


def _trim(part: _Distribution) -> _Distribution:
    least, chances = part
    kept = np.flatnonzero(chances > _NEGLIGIBLE)
    return least + int(kept[0]), chances[kept[0] : kept[-1] + 1]


def estimate_shares(strata: Strata) -> Estimate:
    (a, b), n, m, sizes = strata.count_events(), strata.size_a, strata.size_b, strata.sizes
    weight, gain = float(strata.weights.sum()), float(((b * n - a * m) / sizes).sum())
    change = gain / weight
    if len(strata) == 1 and not strata.is_paired:
        low, high = _newcombe(*(Counts(int(k[0]), int((of - k)[0])) for k, of in ((a, n), (b, m))))
    else:
        # Sato's variance, with one broken and one fixed pair added so that it is never zero.
        # For pairs alone, that is Bonett and Price's interval.
        slope = float(((m * m * a - n * n * b + n * m * (n - m) / 2) / sizes**2).sum())
        base = float(((a * (m - b) + b * (n - a)) / (2 * sizes)).sum()) + 0.5
        centre = gain / (weight + 1)
        margin = _Z * math.sqrt(max(centre * slope + base, 0)) / (weight + 1)
        low, high = centre - margin, centre + margin
    interval = max(min(low, change), -1.0), min(max(high, change), 1.0)
    return Estimate(change, interval, strata.shuffled_variance(strata.values) / weight**2)


def _newcombe(a: Counts, b: Counts) -> Interval:
    rate_a, rate_b = a.success / a.decided, b.success / b.decided
    (low_a, high_a), (low_b, high_b) = (Score(counts=c).interval or (0, 1) for c in (a, b))
    return (
        rate_b - rate_a - math.hypot(rate_b - low_b, high_a - rate_a),
        rate_b - rate_a + math.hypot(high_b - rate_b, rate_a - low_a),
    )


def compare_values(strata: Strata) -> Evidence:
    if strata.is_paired and strata.is_one_task:
        return _wilcoxon(strata.total(np.where(strata.is_b, strata.values, -strata.values)))
    if welch := _fit_welch(strata):
        from scipy.special import stdtr

        change, variance, freedom = welch
        tail = float(stdtr(freedom, -abs(change) / math.sqrt(variance)))
        return Evidence("welch", 2 * tail, tail, change < 0, 0.0)
    return compare_ranks(strata)


def _wilcoxon(gains: Floats) -> Evidence:
    gains = gains[gains != 0]
    count, ranks = len(gains), _rank(abs(gains))
    excess = float(ranks @ np.sign(gains)) / 2
    if count <= 13 or (count <= 50 and len(np.unique(ranks)) == count):  # where SciPy is exact
        doubled = (2 * ranks).astype(np.int64)
        chances = np.zeros(doubled.sum() + 1)
        chances[0] = 0.5**count
        for rank in doubled:
            chances[rank:] = chances[rank:] + chances[:-rank]
        tail = float(chances[: round(ranks.sum() - 2 * abs(excess)) + 1].sum())
    else:
        tail = _normal_tail(abs(excess) / math.sqrt(ranks @ ranks / 4))
    return Evidence("wilcoxon", min(1.0, 2 * tail), tail, excess < 0, 2 * 0.5**count)


def _fit_welch(strata: Strata) -> tuple[float, float, float] | None:
    """The change, its variance and the degrees of freedom, where Welch's test applies."""
    if len(strata) > 1:
        return None
    a, b = strata.values[~strata.is_b], strata.values[strata.is_b]
    # A few episodes may all reach a cap by chance, and Welch would take their mean to be exact.
    fewest = min(len(a), len(b))
    if not any(np.ptp(side) for side in (a, b) if len(side) == fewest):
        return None
    of_a, of_b = (float(side.var(ddof=1)) / len(side) for side in (a, b))
    if not 0 < (variance := of_a + of_b) < math.inf:
        return None
    freedom = 1 / ((of_a / variance) ** 2 / (len(a) - 1) + (of_b / variance) ** 2 / (len(b) - 1))
    return float(b.mean() - a.mean()), variance, freedom


def compare_ranks(strata: Strata) -> Evidence:
    """Hodges and Lehmann's aligned ranks, taken within each task so that scales do not matter."""
    scores = rank_within(strata.centre(strata.values), strata.task)
    order = np.lexsort((scores, strata.stratum))
    gaps = np.diff(scores[order])[np.diff(strata.stratum[order]) == 0]
    if not gaps.any():
        return Evidence("stratified_rank", 1.0, 1.0, False, 1.0)
    excess = float(strata.centre(scores)[strata.is_b].sum())
    corrected = max(abs(excess) - gaps[gaps > 0].min() / 2, 0)
    tail = _normal_tail(corrected / math.sqrt(strata.shuffled_variance(scores)))
    # With few episodes or many ties, the normal tail goes below what any shuffle could give.
    lowest, highest = (
        _chance_of_lowest(strata, scores[order], side) for side in (strata.size_b, strata.size_a)
    )
    tail = max(tail, lowest if excess < 0 else highest)
    least_p = 2 * min(lowest, highest)
    return Evidence("stratified_rank", min(1.0, 2 * tail), tail, excess < 0, least_p)


def _chance_of_lowest(strata: Strata, ordered: Floats, taken: Ints) -> float:
    """That a side with `taken` episodes of each stratum draws the lowest scores in all of them."""
    from scipy.special import gammaln

    def log_ways(n: Floats | Ints, k: Floats | Ints) -> float:
        return float((gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)).sum())

    sizes = strata.sizes
    starts = np.cumsum(sizes) - sizes
    last = np.repeat(ordered[starts + taken - 1], sizes)
    tied, below = (np.add.reduceat(1.0 * f, starts) for f in (ordered == last, ordered < last))
    return math.exp(log_ways(tied, taken - below) - log_ways(sizes, taken))


def estimate_values(strata: Strata) -> Estimate:
    """With Student's interval: the paired one for pairs, and Welch's for one stratum."""
    from scipy.special import stdtrit

    if welch := _fit_welch(strata):
        change, variance, freedom = welch
    else:
        weight = float(strata.weights.sum())
        change = float(strata.centre(strata.values)[strata.is_b].sum()) / weight
        if not (freedom := len(strata.values) - len(strata) - 1):
            return Estimate(change, None, 0.0)
        variance = strata.shuffled_variance(strata.values - change * strata.is_b) / weight**2
        variance *= (freedom + 1) / freedom
    margin = float(stdtrit(freedom, 1 - SIGNIFICANCE / 2)) * math.sqrt(variance)
    return Estimate(change, (change - margin, change + margin), variance)


def rank_within(values: Floats, group: Ints) -> Floats:
    """Each value's rank in its group, between 0 and 1."""
    if (group == group[0]).all():
        return _rank(values) / (len(values) + 1)
    _, group, sizes = np.unique(group, return_inverse=True, return_counts=True)
    ranks = _rank(group * (len(values) + 1.0) + _rank(values))
    return (ranks - (np.cumsum(sizes) - sizes)[group]) / (sizes[group] + 1)


def _rank(values: Floats) -> Floats:
    """From 1. Ties share their mean rank."""
    _, place, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - (ties - 1) / 2)[place]


def _normal_tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


def find_holm_limit(p_values: list[float]) -> float:
    """By Holm's method, the tests with a p-value below this are significant."""
    for passed, p_value in enumerate(sorted(p_values)):
        if p_value >= (limit := SIGNIFICANCE / (len(p_values) - passed)):
            return limit
    return SIGNIFICANCE
