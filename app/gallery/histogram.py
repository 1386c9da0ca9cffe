"""Where the histogram's bars and ticks go, in percent of its width and height."""

from dataclasses import dataclass

from rollreel.episodes.episode import RESULTS
from rollreel.library.histogram import Bin

FEWEST_SLOTS = 12  # a few bins stay bars rather than filling the chart


@dataclass(frozen=True)
class Bar:
    x: float
    low: str
    high: str
    bin: Bin
    stack: list[tuple[str, float, float]]
    """Each outcome with its top and height."""


@dataclass(frozen=True)
class Tick:
    x: float
    label: str
    is_major: bool
    """A narrow screen has room only for these."""


@dataclass(frozen=True)
class Histogram:
    bar_width: float
    tallest: int
    episodes: int
    bars: list[Bar]
    ticks: list[Tick]


def lay_out(bins: list[Bin]) -> Histogram | None:
    if not (tallest := max((each.counts.total for each in bins), default=0)):
        return None
    width = 100 / max(len(bins), FEWEST_SLOTS)
    xs = [round(50 + (index - len(bins) / 2) * width, 3) for index in range(len(bins) + 1)]
    bars = [
        Bar(x, f"{each.low:.15g}", f"{each.high:.15g}", each, _stack(each, tallest))
        for x, each in zip(xs, bins, strict=False)
    ]
    return Histogram(
        round(width, 3), tallest, sum(each.counts.total for each in bins), bars, _ticks(bins, xs)
    )


def _stack(each: Bin, tallest: int) -> list[tuple[str, float, float]]:
    # One rare failure among thousands must still be seen.
    heights: dict[str, float] = {
        outcome: max(100 * count / tallest, 3)
        for outcome in RESULTS
        if (count := getattr(each.counts, outcome))
    }
    scale = min(1, 100 / (sum(heights.values()) or 1))
    stack, top = [], 100.0
    for outcome, height in heights.items():
        top -= height * scale
        stack.append((outcome, round(top, 2), round(height * scale, 2)))
    return stack


def _ticks(bins: list[Bin], xs: list[float]) -> list[Tick]:
    edges = [*(each.low for each in bins), bins[-1].high]
    every = 5 if len(bins) > FEWEST_SLOTS else 1
    multiples = [round(edge / (edges[1] - edges[0])) for edge in edges]
    return [
        Tick(x, f"{edge:,.12g}".replace("-", "−"), multiple % (2 * every) == 0)
        for x, edge, multiple in zip(xs, edges, multiples, strict=True)
        if multiple % every == 0
    ]
