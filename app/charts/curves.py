"""Success rate, return or length over the course of runs, for `curve` in charts/draw.html."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from rollreel.analysis.rates import Score, Spread, pool_scores
from rollreel.app import formats
from rollreel.app.charts.scales import SHARES, Scale, Tick, short, span
from rollreel.library.curves import Axis, Point
from rollreel.library.measures import Measure
from rollreel.library.query import Query

SMOOTHING_REACH = 2
LEAST_SMOOTHED_POINTS = 10


@dataclass(frozen=True)
class Reading:
    value: float | None
    """None where only the range from `low` to `high` is known."""
    low: float
    high: float
    text: str

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2 if self.value is None else self.value


@dataclass(frozen=True)
class Quantity:
    title: str
    band: str
    read: Callable[[Score], Reading | None]


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    reach: float | None
    """How far up and down its range goes, where it has no one value."""
    label: str
    query: Query


@dataclass(frozen=True)
class Series:
    dots: list[Dot]
    line: str
    band: str
    """Like `line`, the points of an SVG shape."""


@dataclass(frozen=True)
class Curve:
    """Places are in percent, from the left and from the top."""

    title: str
    caption: str
    series: list[Series]
    x_ticks: list[Tick]
    y_ticks: list[Tick]


def _read_rate(score: Score) -> Reading | None:
    if score.interval is None:
        return None
    return Reading(score.rate, *score.interval, f"{score.spell_rate()}, {score.spell_basis()}")


def _read_spread(spread: Spread | None, floor: float = -1e300) -> Reading | None:
    if not spread:
        return None
    mean, std = spread.mean, spread.std
    over = formats.counted(spread.count, "episode")
    text = f"{formats.number(mean)} ± {formats.number(std)}, {over}"
    return Reading(mean, max(mean - std, floor), mean + std, text)


_SPREAD = "mean ± standard deviation"
RATE = Quantity("Success rate", "95% Wilson interval", _read_rate)
RETURN = Quantity("Return", _SPREAD, lambda score: _read_spread(score.returns))
LENGTH = Quantity("Length", _SPREAD, lambda score: _read_spread(score.lengths, 0))


def quantity_of(measure: Measure) -> Quantity:
    if measure.metric is not None:
        return Quantity(measure.metric, _SPREAD, lambda score: _read_spread(score.metric))
    return {"success": RATE, "return": RETURN, "length": LENGTH}[measure.name]


def is_noisy(points: Sequence[Point], axis: Axis) -> bool:
    """True of a training run, and not of evaluations, where smoothing would hide a regression."""
    return len(points) >= LEAST_SMOOTHED_POINTS and (
        axis.width > 1 or median(point.score.counts.total for point in points) < 5
    )


def draw_curve(
    measure: Quantity, runs: Mapping[str, Sequence[Point]], axis: Axis, smooth: bool = False
) -> Curve | None:
    """Dots are always as measured; smoothing pools neighbours for the line and its band."""
    read = {run: _read_points(measure, points, smooth) for run, points in runs.items()}
    found = [each for readings in read.values() for each in readings]
    if not found:
        return None
    x = Scale.across([end for own in runs.values() for p in own for end in (p.first, p.last)])
    heights = [height for _, own, near in found for height in (own.middle, near.low, near.high)]
    y = SHARES if measure is RATE else Scale.around(heights)
    series = [_draw_series(run, readings, axis, x, y) for run, readings in read.items()]
    y_ticks = y.ticks(formats.percent if measure is RATE else short)
    return Curve(measure.title, f"{measure.band}, by {axis.by}", series, x.ticks(short), y_ticks)


def name_point(point: Point, axis: Axis) -> str:
    return f"{axis.by}{'s' if point.first != point.last else ''} {span(point.first, point.last)}"


_Read = tuple[Point, Reading, Reading]
"""A point, its own reading, and that of its neighbourhood."""


def _read_points(measure: Quantity, points: Sequence[Point], smooth: bool) -> list[_Read]:
    reach = SMOOTHING_REACH if smooth and len(points) >= LEAST_SMOOTHED_POINTS else 0
    scores = [point.score for point in points]
    return [
        (point, own, measure.read(pool_scores(scores[max(at - reach, 0) : at + reach + 1])) or own)
        for at, point in enumerate(points)
        if (own := measure.read(point.score))
    ]


def _draw_series(run: str, readings: list[_Read], axis: Axis, x: Scale, y: Scale) -> Series:
    def drop(value: float) -> float:
        return round(100 - y.place(value), 2)

    dots, trend = [], []
    for point, own, near in readings:
        label = f"{run}, {name_point(point, axis)}: {own.text}"
        left, top = x.place(_middle(point)), drop(own.middle)
        reach = round(drop(own.low) - top, 2) if own.value is None else None
        dots.append(Dot(left, top, reach, label, point.query))
        trend.append((left, near))
    if len(trend) == 1:
        [(point, _, near)] = readings
        half = max(trend[0][0] - x.place(point.first), 2)
        trend = [(trend[0][0] + side, near) for side in (-half, half)]
    line = [f"{left},{drop(near.value)}" for left, near in trend if near.value is not None]
    above = [f"{left},{drop(near.high)}" for left, near in trend]
    below = [f"{left},{drop(near.low)}" for left, near in reversed(trend)]
    return Series(dots, " ".join(line), " ".join(above + below))


def _middle(point: Point) -> float:
    return (point.first + point.last) / 2
