"""From values to places on a chart, in percent, and the ticks that label them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from rollreel.app import formats


@dataclass(frozen=True)
class Tick:
    at: float
    label: str


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    marks: Sequence[float]

    @classmethod
    def around(cls, values: Sequence[float], least_step: float = 1e-9) -> Self:
        """With round ends and about four round steps."""
        low, high = min(values), max(values)
        size = max(abs(low), abs(high))
        if high - low <= size * 1e-6:
            margin = max(size / 10, 1)
            low, high = low - margin, high + margin
        step = _round_step(max((high - low) / 5, least_step))
        first, last = math.floor(low / step), math.ceil(high / step)
        return cls(first * step, last * step, [step * at for at in range(first, last + 1)])

    @classmethod
    def across(cls, values: Sequence[float]) -> Self:
        """For whole numbers, ending just beyond the values."""
        low, high = min(values), max(values)
        if math.isclose(low, high, rel_tol=1e-13):
            return cls(0, 2 * low, [low]) if low else cls(-1, 1, [0])
        margin = (high - low) / 30
        marks = cls.around(values, least_step=1).marks
        inside = [mark for mark in marks if low - margin <= mark <= high + margin]
        return cls(low - margin, high + margin, inside if len(inside) > 1 else [low, high])

    def place(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def ticks(self, spell: Callable[[float], str]) -> list[Tick]:
        return [Tick(self.place(mark), spell(mark)) for mark in self.marks]


SHARES = Scale(0, 1, (0, 0.25, 0.5, 0.75, 1))


def short(value: float) -> str:
    """A tick's label, which has little room."""
    for unit, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if unit <= abs(value) < 1000 * unit:
            return f"{value / unit:.4g}{suffix}".replace("-", "−")
    return f"{value:.4g}".replace("-", "−")


def span(first: int, last: int) -> str:
    ends = dict.fromkeys(map(formats.checkpoint, (first, last)))
    return " to ".join(ends)


def _round_step(rough: float) -> float:
    power = 10.0 ** math.floor(math.log10(rough))
    return next(unit * power for unit in (1, 2, 5, 10, 20) if unit * power >= rough)
