"""The conditions under which episodes fail more than chance explains.

A search over many thresholds always finds something, so its best is held against the best that
the same search finds in shuffled outcomes. Outcomes are shuffled only within a stratum, and the
episodes of one seed move together. So neither a weak checkpoint, nor a hard task, nor a seed that
was played often can pass for a condition.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rollreel.core.parsing import OPERATORS

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_FALSE_ALARMS = 0.02
_SHUFFLES = 299
_BINS = 32
_MOST_EQUALS = 12
_FEWEST = 3
_MOST_RULES = 4
_CLOSE, _MOST_RIVALS = 0.95, 8
_HOPELESS = 2.0
"""A contrast, in standard errors, that is not worth shuffling for."""


@dataclass(frozen=True, eq=False)
class StartFeature:
    """Something that was settled before the policy acted."""

    name: str
    column: Floats
    """NaN where it is unknown. A text is its place in `texts`."""
    texts: Sequence[str] = ()
    is_size: bool = False
    """Its values are absolute ones."""
    scope: tuple[tuple[str, str | None], ...] = ()
    """The fields and values of the episodes that it is about, which `inside` marks."""
    inside: Mask | None = None

    @property
    def values(self) -> Floats:
        return self.column if self.inside is None else np.where(self.inside, self.column, np.nan)


class Cut(NamedTuple):
    feature: StartFeature
    op: Literal["<", ">", "="]
    value: float

    def select(self) -> Mask:
        chosen: Mask = OPERATORS[self.op](self.feature.values, self.value)
        return chosen


Rule = tuple[Cut, ...]


@dataclass(frozen=True)
class OutcomeSample:
    is_searched: Mask
    failed: Floats
    """1, 0, or NaN for an unknown outcome."""
    seeds: Indices
    """Episodes without a seed have a number each."""
    cases: Indices
    """The same for a seed's episodes with one task and the same parameters."""
    policies: Indices
    """The same for episodes that one policy played."""
    strata: Indices
    """The same where they also share their task, and have the same features."""


class FoundRules(NamedTuple):
    rules: list[Rule]
    is_withheld: bool
    """One more holds among the known outcomes, and the unknown ones could undo it."""


def find_rules(
    sample: OutcomeSample, tasks: list[StartFeature], features: list[StartFeature]
) -> FoundRules:
    """The strongest first. Each is sought among the episodes that the earlier ones leave."""
    families = [(tasks, sample.policies), (features, sample.strata)]
    families = [each for each in families if each[0]]
    rules: list[Rule] = []
    rest, is_withheld = sample.is_searched.copy(), False
    for _ in range(_MOST_RULES):
        found = []
        for own, strata in families:
            search = _Search(sample, strata, rest)
            if cut := search.confirm(own, _FALSE_ALARMS / len(families)):
                found.append(_refine(cut, own, sample, strata, rest))
            is_withheld |= search.is_withheld
        if not found:
            break
        failed = np.where(rest, sample.failed, np.nan)
        rule = max(found, key=lambda each: _contrast(select(each), failed, sample.policies))
        rest &= ~select(rule)
        # A gradual effect would come back with a milder threshold.
        if all(_shape(rule) != _shape(each) for each in rules):
            rules.append(rule)
    return FoundRules(rules, is_withheld)


def select(rule: Rule) -> Mask:
    chosen: Mask = np.all([cut.select() for cut in rule], axis=0)
    return chosen


def number_alike(keys: Iterable[Hashable]) -> Indices:
    """Equal keys get the same number, from 0 on."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def round_between(low: float, high: float) -> float:
    """The number with the fewest digits that lies strictly between them."""
    middle = low / 2 + high / 2
    coarsest = -math.ceil(math.log10(max(abs(low), abs(high))))
    rounded = (round(middle, digits) + 0.0 for digits in range(coarsest - 1, coarsest + 17))
    return next((each for each in rounded if low < each < high), middle)


def _shape(rule: Rule) -> set[Hashable]:
    return {(e.feature.name, e.feature.scope, e.op, e.op == "=" and e.value) for e in rule}


def _refine(
    cut: Cut, features: list[StartFeature], sample: OutcomeSample, strata: Indices, rest: Mask
) -> Rule:
    """A second cut has to prove itself among the episodes of the first."""
    alike = [each for each in features if each.scope == cut.feature.scope]
    second = _Search(sample, strata, rest & cut.select()).confirm(alike, _FALSE_ALARMS)
    if second is None:
        return (cut,)
    # The first threshold was chosen among episodes that the second now rules out.
    first = _Search(sample, strata, rest & second.select()).tune(cut.feature, cut.op) or cut
    return (second,) if (select((first, second)) == second.select()).all() else (first, second)


def _contrast(chosen: Mask, failed: Floats, strata: Indices) -> float:
    """The excess of failures among the chosen, in standard errors: Cochran-Mantel-Haenszel."""
    known = ~np.isnan(failed)
    residuals, sizes, weights = _centre(failed[known], strata[known])
    inside = np.bincount(strata[known], chosen[known])
    variance = float(inside * (sizes - inside) @ weights)
    return float(residuals[chosen[known]].sum()) / math.sqrt(variance) if variance else 0.0


def _centre(failed: Floats, strata: Indices) -> tuple[Floats, Indices, Floats]:
    """Each outcome less its stratum's rate; each stratum's size; and its weight in a variance."""
    sizes = np.bincount(strata)
    rates = np.bincount(strata, failed) / np.maximum(sizes, 1)
    return failed - rates[strata], sizes, rates * (1 - rates) / np.maximum(sizes - 1, 1)


class _Search:
    """Among those of the chosen episodes whose outcome is known."""

    def __init__(self, sample: OutcomeSample, strata: Indices, among: Mask) -> None:
        self._sample, self._all_strata, self._among = sample, strata, among
        self._rows = np.flatnonzero(among & ~np.isnan(sample.failed))
        self._strata = np.unique(strata[self._rows], return_inverse=True)[1]
        self._residuals, self._sizes, self._weights = _centre(
            sample.failed[self._rows], self._strata
        )
        self.is_withheld = False

    def confirm(self, features: list[StartFeature], level: float) -> Cut | None:
        """The best cut, if shuffled outcomes give one as good at most this often."""
        scores = [self._score_best(each, self._residuals[:, None])[0] for each in features]
        if max(scores, default=0) < _HOPELESS:
            return None
        shuffled = self._residuals.astype(np.float32)[self._shuffle()]
        bests = np.max([self._score_best(each, shuffled) for each in features], axis=0)
        bar = np.sort(bests)[-int(level * (_SHUFFLES + 1))] + 1e-4
        # A task in which nothing fails costs a cut no contrast, so close rivals are told apart by
        # how well they describe all failures. Of equals, the first is the plainest.
        ranked = np.argsort(-np.round(scores, 6), kind="stable")[:_MOST_RIVALS]
        close = [at for at in ranked if scores[at] > max(bar, _CLOSE * max(scores))]
        if not (cuts := list(filter(None, (self.tune(features[at]) for at in close)))):
            return None
        failed = self._sample.failed
        own, policies = np.where(self._among, failed, np.nan), self._sample.policies
        cut = max(cuts, key=lambda each: round(_contrast(each.select(), own, policies), 6))
        chosen = cut.select()
        worst = np.where(self._among, np.where(np.isnan(failed), ~chosen, failed), np.nan)
        self.is_withheld = bool(_contrast(chosen, worst, self._all_strata) <= bar)
        return None if self.is_withheld else cut

    def tune(self, feature: StartFeature, op: str | None = None) -> Cut | None:
        """The best of all its thresholds."""
        best, found = 0.0, None
        for own, lows, highs, scores in self._score(feature, self._residuals[:, None], None):
            at = int(scores.argmax())
            if op in (None, own) and scores[at, 0] > best + 1e-9:
                low, high = float(lows[at]), float(highs[at])
                value = low if own == "=" else round_between(low, high)
                best, found = scores[at, 0], Cut(feature, own, value)
        return found

    def _score_best(self, feature: StartFeature, residuals: NDArray[Any]) -> Floats:
        scores = [each[-1].max(axis=0) for each in self._score(feature, residuals, _BINS)]
        best: Floats = np.max([np.zeros(residuals.shape[1]), *scores], axis=0)
        return best

    def _score(
        self, feature: StartFeature, residuals: NDArray[Any], bins: int | None
    ) -> Iterator[tuple[Literal["<", ">", "="], Floats, Floats, Floats]]:
        """For each operator, the values on either side of each cut, and each cut's contrast in
        each column of `residuals`."""
        values = feature.values[self._rows]
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        values = values[order]
        if not len(edges := np.flatnonzero(np.diff(values)) + 1):
            return
        has_equals = bool(feature.texts) or len(edges) < _MOST_EQUALS
        if bins and len(edges) > bins and not has_equals:  # more finely towards both ends
            places = (1 - np.cos(np.linspace(0, np.pi, bins))) / 2
            edges = np.unique(edges[(places * (len(edges) - 1)).round().astype(int)])
        starts = np.append(0, edges)
        sums = np.add.reduceat(residuals[order], starts)
        counts = np.zeros((len(starts), len(self._sizes)))
        own = np.searchsorted(edges, np.arange(len(order)), "right")
        np.add.at(counts, (own, self._strata[order]), 1)
        if has_equals:
            yield "=", values[starts], values[starts], self._standardise(sums, counts)
        if not feature.texts:
            sides = values[edges - 1], values[edges]
            below = sums.cumsum(axis=0)[:-1], counts.cumsum(axis=0)[:-1]
            above = sums.sum(axis=0) - below[0], counts.sum(axis=0) - below[1]
            yield ">", *sides, self._standardise(*above)
            yield "<", *sides, self._standardise(*below)

    def _standardise(self, sums: Floats, counts: Floats) -> Floats:
        variance = counts * (self._sizes - counts) @ self._weights
        is_fit = (variance > 0) & (counts.sum(axis=1) >= _FEWEST)
        scores: Floats = sums / np.sqrt(np.where(is_fit, variance, np.inf))[:, None]
        return scores

    def _shuffle(self) -> Indices:
        """A column for each shuffle. Seeds that were played in the same strata trade places, and
        a seed's cases do so within a stratum: alike in each, since a case tends to end alike."""
        seeds, strata = number_alike(self._sample.seeds[self._rows].tolist()), self._strata
        played = defaultdict(list)
        for seed, stratum in zip(seeds.tolist(), strata.tolist(), strict=True):
            played[seed].append(stratum)
        kinds = number_alike(tuple(sorted(own)) for own in played.values())
        cases = number_alike(self._sample.cases[self._rows].tolist())
        leaders = np.unique(cases, return_index=True)[1][cases]
        places = np.lexsort((cases, strata, seeds, kinds[seeds]))
        random = np.random.default_rng(0)  # so that a page says the same each time
        shuffles = np.empty((len(seeds), _SHUFFLES), np.intp)
        for column in shuffles.T:
            ranks = kinds * len(kinds) + random.permutation(len(kinds))
            cells = ranks[seeds] * len(self._sizes) + strata
            draws = random.random(len(seeds))
            # An episode's own draw only orders it within its case.
            column[places] = np.argsort(cells + draws[leaders] + (draws - draws[leaders]) * 1e-6)
        return shuffles
