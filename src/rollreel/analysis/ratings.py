"""What raters' answers add up to. The item is the unit, however many raters it had."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev
from typing import Literal

import numpy as np

from rollreel.analysis.rates import Interval, Spread, wilson
from rollreel.analysis.significance import SIGNIFICANCE

Side = Literal["a", "b"]


def krippendorff_alpha(items: Iterable[Sequence[int]], *, is_ordinal: bool) -> float | None:
    """From the places of the options that each item's raters chose.

    None if no item has two answers, or if all of those are the same."""
    if not (shared := [each for each in items if len(each) > 1]):
        return None
    size = max(map(max, shared)) + 1
    counts = np.array([np.bincount(each, minlength=size) for each in shared], np.float64)
    # An answer also meets itself here, at a distance of zero.
    coincidences = (counts / (counts.sum(axis=1, keepdims=True) - 1)).T @ counts
    totals = counts.sum(axis=0)
    ranks = totals.cumsum() - totals / 2
    distances = np.subtract.outer(ranks, ranks) ** 2 if is_ordinal else 1 - np.eye(size)
    expected = (np.outer(totals, totals) * distances).sum() / (totals.sum() - 1)
    return float(1 - (coincidences * distances).sum() / expected) if expected else None


def estimate_mean(
    scores: Sequence[float], least: float, most: float, *, is_share: bool
) -> tuple[float, Interval]:
    """With Student's 95% interval, or Wilson's for a share and where the scores show no spread."""
    spread, width = Spread(fmean(scores), pstdev(scores), len(scores)), most - least
    if not is_share and spread.std > 1e-9 and (interval := spread.interval):
        return spread.mean, (max(interval[0], least), min(interval[1], most))
    gained = sum(score - least for score in scores) / width
    low, high = wilson(gained, len(scores) - gained)
    return spread.mean, (least + low * width, least + high * width)


@dataclass(frozen=True)
class Preference:
    """How many items went to each side. The interval and the sign test are exact, and agree."""

    a: int
    b: int
    ties: int
    share: float | None
    """Of the items that went to a side, those that went to `b`."""
    interval: Interval | None
    p_value: float | None

    @classmethod
    def of(cls, winners: Iterable[str]) -> "Preference":
        from scipy.special import bdtr, betaincinv

        won = Counter(winners)
        a, b, tail = won["a"], won["b"], SIGNIFICANCE / 2
        if not a + b:
            return cls(0, 0, won["tie"], None, None, None)
        low = float(betaincinv(b, a + 1, tail)) if b else 0.0
        high = float(betaincinv(b + 1, a, 1 - tail)) if a else 1.0
        p_value = min(2 * float(bdtr(min(a, b), a + b, 0.5)), 1.0)
        return cls(a, b, won["tie"], b / (a + b), (low, high), p_value)

    @property
    def winner(self) -> Side | None:
        if self.p_value is None or self.p_value > SIGNIFICANCE:
            return None
        return "b" if self.b > self.a else "a"


def find_majority(choices: Sequence[str]) -> str:
    """The side that more of an item's raters chose, or a tie."""
    lead = choices.count("b") - choices.count("a")
    return "tie" if not lead else "b" if lead > 0 else "a"
