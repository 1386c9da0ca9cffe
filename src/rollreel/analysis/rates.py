"""Success rates and spreads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

_Z = 1.959963984540054  # the normal distribution's 97.5th percentile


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

    @property
    def rate(self) -> float | None:
        """The share of successes, leaving unknown outcomes out."""
        return self.success / self.decided if self.decided else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's 95% interval for the rate."""
        if not (n := self.decided):
            return None
        centre = (self.success + _Z**2 / 2) / (n + _Z**2)
        margin = _Z * math.sqrt(self.success * self.failure / n + _Z**2 / 4) / (n + _Z**2)
        return centre - margin if self.success else 0.0, centre + margin if self.failure else 1.0


@dataclass(frozen=True)
class Spread:
    """A mean, and the standard deviation of the values around it."""

    mean: float
    std: float
    count: int

    @property
    def sample_std(self) -> float:
        return self.std * math.sqrt(self.count / (self.count - 1))


def pool_counts(parts: Sequence[Counts]) -> Counts:
    return Counts(
        sum(part.success for part in parts),
        sum(part.failure for part in parts),
        sum(part.unknown for part in parts),
    )


def pool_spreads(spreads: Sequence[Spread | None]) -> Spread | None:
    """The spread of all the values behind several spreads."""
    if not (parts := [part for part in spreads if part]):
        return None
    count = sum(part.count for part in parts)
    mean = sum(part.mean * part.count for part in parts) / count
    squares = sum((part.std**2 + (part.mean - mean) ** 2) * part.count for part in parts)
    return Spread(mean, math.sqrt(squares / count), count)
