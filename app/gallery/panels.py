"""The gallery's summary: a rate and a histogram for each environment."""

from dataclasses import dataclass

from rollreel.analysis.rates import Counts, Score, pool_scores
from rollreel.app.gallery.histogram import Histogram, lay_out
from rollreel.app.gallery.state import State
from rollreel.episodes.episode import RESULTS
from rollreel.library.episodes import take_snapshot
from rollreel.library.facets import score_envs
from rollreel.library.histogram import Returns, count_returns
from rollreel.library.library import Library
from rollreel.library.totals import count_outcomes

MOST_PANELS = 3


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
        shown.append(Panel(env, each.score, lay_out(returns.bins.get(env, [])), own))
    return Panels(shown, len(found), overall, counts, returns)
