"""What the gallery shows of a selection: a rate and a histogram for each environment, and groups.

Each group has one page of its episodes, among which an episode has its place.
"""

import contextlib
from collections import Counter
from dataclasses import dataclass

from rollreel import limits
from rollreel.analysis.rates import Counts, Score, pool_scores
from rollreel.app.gallery.filters import ModeQuery, State
from rollreel.core.episode import RESULTS, VideoState
from rollreel.errors import NotFoundError
from rollreel.library.episodes import (
    count_before,
    find_group,
    find_page,
    get_episode,
    is_selected,
    take_snapshot,
)
from rollreel.library.library import Library
from rollreel.library.matches import count_unsearched
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord
from rollreel.library.stats.facets import (
    Bin,
    Returns,
    Value,
    count_returns,
    score_envs,
    score_values,
)
from rollreel.library.stats.modes import find_modes
from rollreel.library.stats.totals import GroupCounts, count_groups, count_outcomes

MOST_PANELS = 3
FEWEST_SLOTS = 12  # a few bins stay bars rather than filling the chart

GROUPS_PER_PAGE = 12
MODE_PAGE_SIZE = 48
REASONS_SHOWN = 4
METRICS_SHOWN = 6
_AHEAD = 2  # with only one, any long episode would be waited for
_UNRATED_GROUPS = ("none", "outcome", "reason")
_MOST_READ_FOR_REASONS = 40_000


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
    unsearched: int


def load_panels(library: Library, state: State) -> Panels:
    """Rates and histograms are of the present, and the counts are those of the list."""

    def is_present() -> bool:
        return state.query.as_of == take_snapshot(library)

    query, any_outcome = state.query.replace(as_of=None), state.query.replace(outcome=())
    unsearched = count_unsearched(library, state.query)
    is_searched = bool(query.where) and not (unsearched or query.outcome) and is_present()
    found = score_envs(library, query.replace(outcome=()), is_searched=is_searched)
    # Episodes that count in no rate are still listed.
    pooled = pool_scores([each.score for each in found])
    is_same = not pooled.left_out and is_present()
    overall = pooled.counts if is_same else count_outcomes(library, any_outcome)
    counts = overall.only([outcome.strip().lower() for outcome in query.outcome] or RESULTS)
    returns = count_returns(library, query, counts.total)
    shown = []
    for each in found[:MOST_PANELS]:
        env = each.key["env"]
        own = state.narrowed("env", env) if len(found) > 1 else state
        shown.append(Panel(env, each.score, _lay_out(returns.bins.get(env, [])), own))
    return Panels(shown, len(found), overall, counts, returns, unsearched)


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


@dataclass(frozen=True)
class GroupPage:
    group: GroupCounts
    episodes: list[EpisodeRecord]
    skipped: int
    reasons: list[GroupCounts]
    previous: State | None
    next: State | None


@dataclass(frozen=True)
class GroupPages:
    pages: list[GroupPage]
    scores: dict[Value, Score]
    """By a group's value, of every outcome, whichever is chosen."""
    previous: State | None
    next: State | None

    def count_videos(self, state: VideoState) -> int:
        return sum(each.video.state == state for page in self.pages for each in page.episodes)

    @property
    def metrics(self) -> list[str]:
        """The commonest, which a table gives a column each."""
        shown = (episode for page in self.pages for episode in page.episodes)
        names = Counter(name for episode in shown for name in episode.metrics)
        return [name for name, _ in names.most_common(METRICS_SHOWN)]


@dataclass(frozen=True)
class Place:
    """Where an episode stands in its group of the selection, or in its failure mode."""

    number: int
    total: int
    previous: str | None
    following: list[str]
    """The next few, which are filmed ahead."""
    group: object = None
    mode_page: int | None = None

    @property
    def next(self) -> str | None:
        return self.following[0] if self.following else None


def load_groups(library: Library, state: State, counts: Counts) -> GroupPages:
    per_page = min(GROUPS_PER_PAGE, max(3, limits.MAX_PAGE_SIZE // (state.query.limit or 1)))
    groups = _groups(library, state, counts, per_page)
    size = state.query.limit or _usual_size(state, len(groups))
    cursors, reasons = _cursors_by_group(library, state), _reasons(library, state.query, counts)
    return GroupPages(
        [_load_page(library, state, group, size, cursors, reasons) for group in groups[:per_page]],
        _scores(library, state.query, groups[:per_page]),
        state.replace(page=state.page - 1, cursors=()) if state.page > 1 else None,
        state.replace(page=state.page + 1, cursors=()) if len(groups) > per_page else None,
    )


def find_place(library: Library, query: Query, record: EpisodeRecord) -> Place | None:
    if isinstance(query, ModeQuery):
        return _place_in_mode(library, query.whole, record.id)
    if not is_selected(library, query, record.id):
        return None
    group = find_group(library, query, record)
    query = _within_group(query, group).replace(cursor=record.id, limit=1)
    previous = next((each.id for each in find_page(library, query, backwards=True).episodes), None)
    following = [each.id for each in find_page(library, query.replace(limit=_AHEAD)).episodes]
    number = count_before(library, query, record.id) + 1
    return Place(number, count_outcomes(library, query).total, previous, following, group)


def _within_group(query: Query, value: object) -> Query:
    return query if query.group == "none" else query.narrowed(query.group, value)


def _groups(library: Library, state: State, counts: Counts, per_page: int) -> list[GroupCounts]:
    """This page's groups, and one more if there is a next page."""
    offset = (state.page - 1) * per_page
    match state.query.group:
        case "none":
            groups = [GroupCounts(None, counts)]
        case "outcome":
            groups = [GroupCounts(each, counts.only([each])) for each in RESULTS]
        case field:
            return count_groups(library, state.query, field, per_page + 1, offset)
    return [group for group in groups if group.counts.total][offset:]


def _scores(library: Library, query: Query, groups: list[GroupCounts]) -> dict[Value, Score]:
    values = [group.value for group in groups if query.group not in _UNRATED_GROUPS]
    return score_values(library, query.replace(outcome=(), as_of=None), query.group, values)


def _usual_size(state: State, groups: int) -> int:
    """Multiples of the grid's column counts, so that the last row is full."""
    if groups == 1 and not (state.query.like and state.layout == "cards"):
        return 48 if state.layout == "table" else 24
    return 12 if groups <= 3 else 6


def _cursors_by_group(library: Library, state: State) -> dict[object, str]:
    """A cursor is an episode, and that episode's group is the one that it pages."""
    cursors = {}
    for cursor in state.cursors:
        with contextlib.suppress(NotFoundError):
            cursors[find_group(library, state.query, get_episode(library, cursor))] = cursor
    return cursors


def _load_page(
    library: Library,
    state: State,
    group: GroupCounts,
    size: int,
    cursors: dict[object, str],
    reasons: list[GroupCounts],
) -> GroupPage:
    def turned_to(cursor: str | None) -> State:
        turned = {**cursors, group.value: cursor}
        return state.replace(cursors=tuple(filter(None, turned.values())))

    query = _within_group(state.query, group.value).replace(limit=size)
    page = find_page(library, query.replace(cursor=cursors.get(group.value)))
    if not page.episodes:  # the cursor was the last episode
        page = find_page(library, query)
    is_paged = page.episodes and group.value in cursors
    skipped = count_before(library, query, page.episodes[0].id) if is_paged else 0
    return GroupPage(
        group,
        page.episodes,
        skipped,
        _commonest(reasons, str(group.value)) if reasons else [],
        turned_to(_cursor_before(library, query, page.episodes[0], size)) if skipped else None,
        turned_to(page.next) if page.next else None,
    )


def _reasons(library: Library, query: Query, counts: Counts) -> list[GroupCounts]:
    """Left to the Reason menu where counting them would hold the page up."""
    is_quick = query.replace(as_of=None).is_tallied or counts.total <= _MOST_READ_FOR_REASONS
    is_shown = query.group == "outcome" and is_quick
    return count_groups(library, query, "reason") if is_shown else []


def _commonest(reasons: list[GroupCounts], outcome: str) -> list[GroupCounts]:
    own = [GroupCounts(each.value, each.counts.only([outcome])) for each in reasons]
    own.sort(key=lambda group: -group.counts.total)
    return [group for group in own[:REASONS_SHOWN] if group.counts.total]


def _cursor_before(library: Library, query: Query, first: EpisodeRecord, size: int) -> str | None:
    """The cursor of the page that ends just before `first`; None for the first page."""
    page = find_page(library, query.replace(cursor=first.id, limit=size + 1), backwards=True)
    return page.episodes[size].id if len(page.episodes) > size else None


def _place_in_mode(library: Library, query: Query, id: str) -> Place | None:
    for mode in find_modes(library, query).modes:
        if id in mode.episodes:
            at, padded = mode.episodes.index(id), [None, *mode.episodes]
            page = at // MODE_PAGE_SIZE + 1
            following = list(mode.episodes[at + 1 :][:_AHEAD])
            return Place(at + 1, mode.size, padded[at], following, mode_page=page)
    return None
