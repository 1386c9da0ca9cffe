"""Reasons over the course of a run as stacked bars, for `bars` in charts/draw.html."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rollreel.app import formats
from rollreel.app.charts.curves import name_point
from rollreel.app.charts.scales import SHARES, Tick, short
from rollreel.library.curves import Axis, Ending, Point
from rollreel.library.query import Query

_LABELS = 6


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
    x_ticks: list[Tick]
    y_ticks: list[Tick]


def draw_endings(
    endings: Sequence[Ending], points: Sequence[Point], axis: Axis, whole: Query
) -> Bars | None:
    if not points or any(len(ending.counts) != len(points) for ending in endings):
        return None  # The second happens when a live run gains a point between two reads.
    slot = 100 / len(points)
    width = min(slot * 0.84, 14)
    totals = [sum(sizes) for sizes in zip(*(ending.counts for ending in endings), strict=True)]
    tops, shades, layers = [100.0] * len(points), Counter[str](), []
    for ending in endings:
        name, blocks = _name(ending), []
        for at, (point, size) in enumerate(zip(points, ending.counts, strict=True)):
            tops[at] -= (height := 100 * size / totals[at])
            label = f"{name}, {name_point(point, axis)}: {size:,} of {totals[at]:,}"
            left = (at + 0.5) * slot - width / 2
            if size:
                blocks.append(Block(left, tops[at], height, label, ending.narrow(point.query)))
        shade, total = shades[ending.outcome], sum(ending.counts)
        layers.append(Layer(name, ending.outcome, shade, total, ending.narrow(whole), blocks))
        shades[ending.outcome] += 1
    labelled = range(0, len(points), -(-len(points) // _LABELS))
    starts = [point.first // axis.width * axis.width for point in points]
    ticks = [Tick(round((at + 0.5) * slot, 2), short(starts[at])) for at in labelled]
    ticks = [] if len(points) == 1 and axis.by == "episode" else ticks
    return Bars(layers, width, ticks, SHARES.ticks(formats.percent))


def _name(ending: Ending) -> str:
    if ending.rarer_than:
        return f"other {ending.outcome}"
    return ending.reason or ending.outcome
