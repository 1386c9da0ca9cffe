"""What a set of episodes scored. Every rate and mean that rollreel shows is defined here."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from rollreel.core.units import counted, percent

Interval = tuple[float, float]

MOST_CUT_SHARE = 0.1
"""With more than this cut short, what is left is no fair sample."""
_Z = 1.959963984540054  # the normal distribution's 97.5th percentile
_LEFT_OUT = {
    "training": "outside the evaluations",
    "extra": "kept only for a video",
    "abandoned": "from before the run was resumed",
    "repeated": "that another job had played",
    "branch": "in which a policy took over",
}


def wilson(success: float, failure: float) -> Interval:
    """Wilson's 95% interval for a share."""
    n = success + failure
    centre = (success + _Z**2 / 2) / (n + _Z**2)
    margin = _Z * math.sqrt(success * failure / n + _Z**2 / 4) / (n + _Z**2)
    return centre - margin if success else 0.0, centre + margin if failure else 1.0


@dataclass(frozen=True)
class Counts:
    success: int = 0
    failure: int = 0
    unknown: int = 0

    @property
    def total(self) -> int:
        return self.decided + self.unknown

    @property
    def decided(self) -> int:
        return self.success + self.failure

    def only(self, outcomes: Sequence[str]) -> "Counts":
        return Counts(**{outcome: getattr(self, outcome) for outcome in outcomes})


@dataclass(frozen=True)
class Spread:
    """A mean, and the standard deviation of the values around it."""

    mean: float
    std: float
    count: int

    @property
    def interval(self) -> Interval | None:
        """Student's 95% interval for the mean."""
        from scipy.special import stdtrit

        if self.count < 2:
            return None
        margin = float(stdtrit(self.count - 1, 0.975)) * self.std / math.sqrt(self.count - 1)
        return self.mean - margin, self.mean + margin


@dataclass(frozen=True, kw_only=True)
class Score:
    counts: Counts = Counts()
    errors: int = 0
    interrupted: int = 0
    """Like `errors`, a part of those whose outcome is unknown."""
    filmed: int = 0
    returns: Spread | None = None
    """None also where the episodes are of several environments."""
    lengths: Spread | None = None
    metric: Spread | None = None
    """Of the one that was asked for."""
    is_mixed: bool = False
    """Whether the episodes are of several environments."""
    left_out: dict[str, int] = field(default_factory=dict)
    """By cause, the selected episodes that count in none of the above."""
    unsearched: int = 0
    """Those that might count too, but lack what an expression names."""

    @property
    def is_searched_enough(self) -> bool:
        """Otherwise the matches are no fair sample: what is kept often depends on the outcome."""
        return self.unsearched <= MOST_CUT_SHARE * (self.counts.total + self.unsearched)

    @property
    def is_range(self) -> bool:
        """Whether so many were cut short that the rate is only known to lie in `interval`."""
        cut = self.errors + self.interrupted
        has_outcomes = self.counts.decided or cut == self.counts.unknown
        return bool(has_outcomes) and cut > MOST_CUT_SHARE * (self.counts.decided + cut)

    @property
    def rate(self) -> float | None:
        """The share of successes among the known outcomes."""
        counts = self.counts
        return counts.success / counts.decided if counts.decided and not self.is_range else None

    @property
    def interval(self) -> Interval | None:
        """Wilson's 95% interval, or the rates if all that were cut had failed and had succeeded."""
        success, failure, n = self.counts.success, self.counts.failure, self.counts.decided
        if self.is_range:
            cut = self.errors + self.interrupted
            return success / (n + cut), (success + cut) / (n + cut)
        return wilson(success, failure) if n else None

    @property
    def gaps(self) -> list[str]:
        """Phrases for the episodes that the rate does not rest on."""
        parts = [
            (self.errors, "raised an error"),
            (self.interrupted, "cut short"),
            (self.counts.unknown - self.errors - self.interrupted, "unknown"),
            *((count, _LEFT_OUT[cause]) for cause, count in self.left_out.items()),
            (self.unsearched, "unsearched"),
        ]
        return [f"{count:,} {what}" for count, what in parts if count]

    def spell_rate(self) -> str:
        """Such as `85% (64% to 95%)`, or `48% to 100%` where only a range is known."""
        if (interval := self.interval) is None:
            return "unknown"
        ends = " to ".join(map(percent, interval))
        return ends if self.rate is None else f"{percent(self.rate)} ({ends})"

    def spell_basis(self) -> str:
        """Such as `17 of 20 episodes; 2 cut short`."""
        basis = f"{self.counts.success:,} of {counted(self.counts.decided, 'episode')}"
        return "; ".join([basis] * bool(self.counts.decided) + self.gaps)


def spread_of(count: int, total: float | None, squares: float | None) -> Spread | None:
    if not count or total is None:
        return None
    mean = total / count
    return Spread(mean, math.sqrt(max((squares or 0) / count - mean**2, 0)), count)


def pool_scores(parts: Sequence[Score]) -> Score:
    """Of all their episodes together. They must be of one environment."""
    outcomes = ("success", "failure", "unknown")
    return Score(
        counts=Counts(*(sum(getattr(part.counts, each) for part in parts) for each in outcomes)),
        errors=sum(part.errors for part in parts),
        interrupted=sum(part.interrupted for part in parts),
        filmed=sum(part.filmed for part in parts),
        returns=_pool_spreads([part.returns for part in parts]),
        lengths=_pool_spreads([part.lengths for part in parts]),
        metric=_pool_spreads([part.metric for part in parts]),
        is_mixed=any(part.is_mixed for part in parts),
        left_out=sum((Counter(part.left_out) for part in parts), Counter[str]()),
        unsearched=sum(part.unsearched for part in parts),
    )


def _pool_spreads(spreads: Sequence[Spread | None]) -> Spread | None:
    if not (parts := [part for part in spreads if part]):
        return None
    count = sum(part.count for part in parts)
    mean = sum(part.mean * part.count for part in parts) / count
    squares = sum((part.std**2 + (part.mean - mean) ** 2) * part.count for part in parts)
    return Spread(mean, math.sqrt(squares / count), count)
