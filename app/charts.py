"""Where a chart's lines, bars and ticks go, in percent, for the templates in charts/."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Self

from rollreel.analysis.groups import Level
from rollreel.analysis.rates import Score, Spread, pool_scores
from rollreel.core import units
from rollreel.core.episode import RESULTS
from rollreel.library.query import Query
from rollreel.library.stats.curves import Axis, EndingCounts, Point
from rollreel.library.stats.experiments import Experiment, GroupCurve
from rollreel.library.stats.facets import Bin
from rollreel.library.stats.summaries import Measure
from rollreel.library.stats.verdicts import spell_level

SMOOTHING_REACH = 2
LEAST_SMOOTHED_POINTS = 10
_LABELS = 6
_SPREAD = "mean ± standard deviation"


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


Shape = list[tuple[float, float]]


@dataclass(frozen=True)
class Series:
    name: str
    dots: list[Dot]
    line: Shape
    band: Shape
    faint: list[Shape] = field(default_factory=list)
    """The lines of a group's single runs."""


@dataclass(frozen=True)
class Curve:
    """Places are in percent, from the left and from the top."""

    title: str
    caption: str
    x_title: str
    y_title: str
    series: list[Series]
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    table: list[list[object]]
    """The numbers that it shows, under their headings."""


@dataclass(frozen=True)
class GroupLine:
    """All that is drawn of a group, which a report can keep."""

    name: str
    points: list[tuple[float, Level, Query]]
    runs: dict[str, Shape]


def _read_rate(score: Score) -> Reading | None:
    if score.interval is None:
        return None
    return Reading(score.rate, *score.interval, f"{score.spell_rate()}, {score.spell_basis()}")


def _read_spread(spread: Spread | None, floor: float = -1e300) -> Reading | None:
    if not spread:
        return None
    mean, std = spread.mean, spread.std
    over = units.counted(spread.count, "episode")
    text = f"{units.number(mean)} ± {units.number(std)}, {over}"
    return Reading(mean, max(mean - std, floor), mean + std, text)


RATE = Quantity("Success rate", "95% Wilson interval", _read_rate)
RETURN = Quantity("Return", _SPREAD, lambda score: _read_spread(score.returns))
LENGTH = Quantity("Length", _SPREAD, lambda score: _read_spread(score.lengths, 0))
_BUILT_IN = {"success": RATE, "return": RETURN, "length": LENGTH}


def quantity_of(measure: Measure) -> Quantity:
    if measure.metric is not None:
        return Quantity(measure.metric, _SPREAD, lambda score: _read_spread(score.metric))
    return _BUILT_IN[measure.name]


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
    y_ticks = y.ticks(units.percent if measure is RATE else _abbreviate)
    table: list[list[object]] = [
        [
            "run",
            f"first {axis.by}",
            f"last {axis.by}",
            "episodes",
            "value",
            "low",
            "high",
            "smoothed",
        ]
    ]
    for run, readings in read.items():
        for point, own, near in readings:
            place = [run, point.first, point.last, point.score.counts.total]
            table.append([*place, own.value, own.low, own.high, near.value if smooth else None])
    titles = measure.title, f"{measure.band}, by {axis.by}", axis.by.capitalize(), measure.title
    return Curve(*titles, series, x.ticks(_abbreviate), y_ticks, table)


def list_lines(curves: Sequence[GroupCurve]) -> list[GroupLine]:
    return [
        GroupLine(each.label, [(p.place, p.level, query) for p, query in each.points], each.runs)
        for each in curves
    ]


def draw_groups(title: str, lines: Sequence[GroupLine], measure: str, by: str, tasks: int) -> Curve:
    """Each group's level with its interval over runs, and the single runs behind it."""
    is_share = measure == "success"
    spots = [spot for line in lines for run in line.runs.values() for spot in run]
    spots += [
        (place, height)
        for line in lines
        for place, level, _ in line.points
        for height in level.interval or [level.value]
    ]
    x = Scale.across([place for place, _ in spots])
    y = SHARES if is_share else Scale.around([height for _, height in spots])

    def shape(spots: Iterable[tuple[float, float]]) -> Shape:
        return [(x.place(place), round(100 - y.place(height), 2)) for place, height in spots]

    series: list[Series] = []
    table: list[list[object]] = [["group", "run", by, "runs", "value", "low", "high"]]
    for line in lines:
        middle = shape((place, level.value) for place, level, _ in line.points)
        ends = [(place, level.interval) for place, level, _ in line.points if level.interval]
        band = shape(
            [(at, high) for at, (_, high) in ends] + [(at, low) for at, (low, _) in ends[::-1]]
        )
        dots = []
        for (left, top), (place, level, query) in zip(middle, line.points, strict=True):
            text = f"{spell_level(level, is_share)}, {units.counted(level.runs, 'run')}"
            label = f"{line.name}, {by} {units.checkpoint(round(place))}: {text}"
            dots.append(Dot(left, top, None, label, query))
            numbers = level.runs, level.value, *(level.interval or (None, None))
            table.append([line.name, None, _whole_if_exact(place), *numbers])
        for run, own in line.runs.items():
            table += [[line.name, run, _whole_if_exact(at), 1, v, None, None] for at, v in own]
        series.append(Series(line.name, dots, middle, band, list(map(shape, line.runs.values()))))
    name = _BUILT_IN[measure].title if measure in _BUILT_IN else measure
    caption = f"{'interquartile mean' if tasks > 1 else 'mean'} and 95% interval over runs"
    y_ticks = y.ticks(units.percent if is_share else _abbreviate)
    return Curve(
        title, caption, by.capitalize(), name, series, x.ticks(_abbreviate), y_ticks, table
    )


def draw_experiment(experiment: Experiment) -> list[Curve]:
    measure, by = experiment.measure.name, experiment.axis.by
    return [
        draw_groups(row.title, list_lines(curves), measure, by, len(row.tasks))
        for row, curves in experiment.curves
    ]


def draw_trend(points: Shape, is_share: bool) -> Shape:
    """A curve in small, without axes."""
    x = Scale.across([place for place, _ in points])
    y = SHARES if is_share else Scale.around([value for _, value in points])
    return [(x.place(place), round(100 - y.place(value), 2)) for place, value in points]


def _whole_if_exact(place: float) -> float:
    return int(place) if place == int(place) else place


def _name_point(point: Point, axis: Axis) -> str:
    return f"{axis.by}{'s' if point.first != point.last else ''} {_span(point.first, point.last)}"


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
        label = f"{run}, {_name_point(point, axis)}: {own.text}"
        left, top = x.place(_middle(point)), drop(own.middle)
        reach = round(drop(own.low) - top, 2) if own.value is None else None
        dots.append(Dot(left, top, reach, label, point.query))
        trend.append((left, near))
    if len(trend) == 1:
        [(point, _, near)] = readings
        half = max(trend[0][0] - x.place(point.first), 2)
        trend = [(trend[0][0] + side, near) for side in (-half, half)]
    line = [(left, drop(near.value)) for left, near in trend if near.value is not None]
    above = [(left, drop(near.high)) for left, near in trend]
    below = [(left, drop(near.low)) for left, near in reversed(trend)]
    return Series(run, dots, line, above + below)


def _middle(point: Point) -> float:
    return (point.first + point.last) / 2


@dataclass(frozen=True)
class Block:
    x: float
    y: float
    height: float
    label: str
    query: Query


@dataclass(frozen=True)
class Layer:
    name: str
    outcome: str
    shade: int
    """Its rank among the layers of its outcome."""
    total: int
    query: Query
    blocks: list[Block]


@dataclass(frozen=True)
class Bars:
    layers: list[Layer]
    width: float
    x_title: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    table: list[list[object]]
    title: str = "Reasons"
    y_title: str = "Share of episodes"


def draw_endings(
    endings: Sequence[EndingCounts], points: Sequence[Point], axis: Axis, whole: Query
) -> Bars | None:
    if not points or any(len(ending.counts) != len(points) for ending in endings):
        return None  # The second happens when a live run gains a point between two reads.
    slot = 100 / len(points)
    width = min(slot * 0.84, 14)
    totals = [sum(sizes) for sizes in zip(*(ending.counts for ending in endings), strict=True)]
    tops, shades, layers = [100.0] * len(points), Counter[str](), []
    table: list[list[object]] = [
        ["outcome", "reason", f"first {axis.by}", f"last {axis.by}", "episodes", "of"]
    ]
    for ending in endings:
        name, blocks = _name(ending), []
        for at, (point, size) in enumerate(zip(points, ending.counts, strict=True)):
            tops[at] -= (height := 100 * size / totals[at])
            label = f"{name}, {_name_point(point, axis)}: {size:,} of {totals[at]:,}"
            left = (at + 0.5) * slot - width / 2
            table.append([ending.outcome, name, point.first, point.last, size, totals[at]])
            if size:
                blocks.append(Block(left, tops[at], height, label, ending.narrow(point.query)))
        shade, total = shades[ending.outcome], sum(ending.counts)
        layers.append(Layer(name, ending.outcome, shade, total, ending.narrow(whole), blocks))
        shades[ending.outcome] += 1
    labelled = range(0, len(points), -(-len(points) // _LABELS))
    starts = [point.first // axis.width * axis.width for point in points]
    ticks = [Tick(round((at + 0.5) * slot, 2), _abbreviate(starts[at])) for at in labelled]
    ticks = [] if len(points) == 1 and axis.by == "episode" else ticks
    return Bars(
        layers, width, axis.by.capitalize() * bool(ticks), ticks, SHARES.ticks(units.percent), table
    )


def draw_returns(bins: Sequence[Bin], whole: Query, *, is_sampled: bool) -> Bars | None:
    """The gallery's histogram, with exact heights."""
    if not bins:
        return None
    x = Scale(bins[0].low, bins[-1].high, ())
    marks = Scale.around([x.low, x.high]).marks
    x_ticks = [Tick(x.place(at), _abbreviate(at)) for at in marks if x.low <= at <= x.high]
    y = Scale.around([0, max(each.counts.total for each in bins)], least_step=1)
    tops, layers = [100.0] * len(bins), []
    for outcome in RESULTS:
        own, sizes = whole.narrowed("outcome", outcome), [getattr(e.counts, outcome) for e in bins]
        blocks = []
        for at, size in enumerate(sizes):
            tops[at] -= (height := 100 * size / y.high)
            if size:
                blocks.append(Block(x.place(bins[at].low), tops[at], height, f"{size:,}", own))
        if blocks:
            layers.append(Layer(outcome, outcome, 0, sum(sizes), own, blocks))
    basis = " in a sample" * is_sampled
    table: list[list[object]] = [["from", "under", *(each + basis for each in RESULTS)]]
    table += [[e.low, e.high, *(getattr(e.counts, outcome) for outcome in RESULTS)] for e in bins]
    titles = "Returns" + basis, "Episodes" + basis
    return Bars(layers, 100 / len(bins), "Return", x_ticks, y.ticks(_abbreviate), table, *titles)


def _name(ending: EndingCounts) -> str:
    if ending.rarer_than:
        return f"other {ending.outcome}"
    return ending.reason or ending.outcome


def _abbreviate(value: float) -> str:
    """A tick's label, which has little room."""
    for unit, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if unit <= abs(value) < 1000 * unit:
            return f"{value / unit:.4g}{suffix}".replace("-", "−")
    return f"{value:.4g}".replace("-", "−")


def _span(first: int, last: int) -> str:
    ends = dict.fromkeys(map(units.checkpoint, (first, last)))
    return " to ".join(ends)


def _round_step(rough: float) -> float:
    power = 10.0 ** math.floor(math.log10(rough))
    return next(unit * power for unit in (1, 2, 5, 10, 20) if unit * power >= rough)
