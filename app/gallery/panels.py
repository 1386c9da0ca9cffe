"""The gallery's summary: a rate and a histogram for each environment."""

from dataclasses import dataclass

from rollreel.analysis.rates import Counts, Score, pool_scores
from rollreel.app.gallery.state import State
from rollreel.core.episode import RESULTS
from rollreel.library.episodes import take_snapshot
from rollreel.library.library import Library
from rollreel.library.stats.facets import Bin, Returns, count_returns, score_envs
from rollreel.library.stats.totals import count_outcomes

MOST_PANELS = 3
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
class HistogramTick:
    x: float
    label: str
    is_major: bool
    """A narrow screen has room only for these."""


@dataclass(frozen=True)
class Histogram:
    """Places are in percent of its width and height."""

    bar_width: float
    tallest: int
    episodes: int
    bars: list[Bar]
    ticks: list[HistogramTick]


@dataclass(frozen=True)
class Panel:
    env: str | None
    score: Score
    histogram: Histogram | None
    state: State
    """The selection within this environment."""


@dataclass(frozen=True)
class Panels:
    shown: list[Panel]
    """Those of the environments with the most episodes."""
    envs: int
    overall: Counts
    """The selection's episodes of every outcome, whichever is chosen."""
    counts: Counts
    returns: Returns


def load_panels(library: Library, state: State) -> Panels:
    """Rates and histograms are of the present, and the counts are those of the list."""
    query, any_outcome = state.query.replace(as_of=None), state.query.replace(outcome=())
    found = score_envs(library, query.replace(outcome=()))
    # Episodes that count in no rate are still listed.
    pooled = pool_scores([each.score for each in found])
    is_same = not pooled.left_out and state.query.as_of == take_snapshot(library)
    overall = pooled.counts if is_same else count_outcomes(library, any_outcome)
    counts = overall.only([outcome.strip().lower() for outcome in query.outcome] or RESULTS)
    returns = count_returns(library, query, counts.total)
    shown = []
    for each in found[:MOST_PANELS]:
        env = each.key["env"]
        own = state.narrowed("env", env) if len(found) > 1 else state
        shown.append(Panel(env, each.score, _lay_out(returns.bins.get(env, [])), own))
    return Panels(shown, len(found), overall, counts, returns)


def _lay_out(bins: list[Bin]) -> Histogram | None:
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


def _ticks(bins: list[Bin], xs: list[float]) -> list[HistogramTick]:
    edges = [*(each.low for each in bins), bins[-1].high]
    every = 5 if len(bins) > FEWEST_SLOTS else 1
    multiples = [round(edge / (edges[1] - edges[0])) for edge in edges]
    return [
        HistogramTick(x, f"{edge:,.12g}".replace("-", "−"), multiple % (2 * every) == 0)
        for x, edge, multiple in zip(xs, edges, multiples, strict=True)
        if multiple % every == 0
    ]
