"""Drawing a review's episodes: from a selection, or in pairs from two sides."""

import random
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from rollreel import limits
from rollreel.core.units import counted
from rollreel.errors import InputError, NotFoundError
from rollreel.library.jobs import HAS_RECIPE
from rollreel.library.library import Library
from rollreel.library.matches import count_unsearched
from rollreel.library.query import Query
from rollreel.library.records import spell_unsearched
from rollreel.library.runs import check_runs_exist
from rollreel.library.selection import Selection
from rollreel.library.stats.diffs import names_groups, read_group_side
from rollreel.library.stats.groups import read_groups
from rollreel.library.stats.sides import SampledEpisode, read_played, read_side
from rollreel.library.stats.summaries import SUCCESS
from rollreel.library.tables import episodes

# One whose filming failed may be tried again by hand, but would most likely fail again.
CAN_SHOW = (episodes.c.video_state == "ready") | (
    HAS_RECIPE & episodes.c.video_state.in_(["renderable", "rendering"])
)
_NO_VIDEO = "no video, and cannot be filmed by replay"

Drawn = list[tuple[str, ...]]
"""For each item, the ids of its episodes."""
_Pair = tuple[SampledEpisode, SampledEpisode]


@dataclass(frozen=True, kw_only=True)
class ReviewSample:
    """How a review's items were drawn. Stored with these names."""

    seed: int
    available: int
    """How many episodes or pairs there were to draw from."""
    unfilmed: int
    """The episodes that nobody could have watched."""
    selection: str | None = None
    sides: list[str] = field(default_factory=list)
    where: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def draw_episodes(
    library: Library, query: Query, size: int, seed: int
) -> tuple[ReviewSample, Drawn]:
    check_runs_exist(library, query.run)
    with library.database.read() as connection:
        selection = Selection(connection, query)
        cause = selection.left_out(episodes)
        columns = episodes.c.id, CAN_SHOW, sa.null() if cause is None else cause
        selected = sa.select(*columns).where(selection.clause)
        rows = connection.execute(selected.limit(limits.MAX_COMPARED_EPISODES + 1)).all()
    _check_size(len(rows))
    ids = sorted(id for id, can_show, _ in rows if can_show)
    unsearched, unfilmed = count_unsearched(library, query), len(rows) - len(ids)
    notes = [f"Outside the selection, {spell_unsearched(unsearched)}"] * bool(unsearched)
    if not rows:
        raise NotFoundError(" ".join(["No episode matches, so there is nothing to rate.", *notes]))
    if not ids:
        raise InputError(f"There is nothing to rate: the selected episodes have {_NO_VIDEO}.")
    notes += _spell_unfilmed("the selection", unfilmed, len(rows))
    drawn = random.Random(seed).sample(ids, min(size, len(ids)))
    causes = {id: cause for id, _, cause in rows if cause}
    if apart := [causes[id] for id in drawn if id in causes]:
        notes.append(
            f"The scores include {counted(len(apart), 'episode')} that rates and summaries "
            f"leave out ({', '.join(sorted(set(apart)))})."
        )
    sample = ReviewSample(
        seed=seed, available=len(ids), unfilmed=unfilmed, selection=str(query), notes=notes
    )
    return sample, [(id,) for id in drawn]


def draw_pairs(
    library: Library, a: str, b: str, where: Sequence[str], size: int, seed: int
) -> tuple[ReviewSample, Drawn]:
    """Within a task, first by seed and then by instruction. No episode is in two."""
    sides, notes = _read_sides(library, a, b, where)
    watchable, unfilmed = [], 0
    for name, query in sides:
        played, shown = _read_watchable(library, query)
        if not shown:
            raise InputError(f"There is nothing to rate: the episodes of {name} have {_NO_VIDEO}.")
        notes += _spell_unfilmed(name, played - len(shown), played)
        unfilmed += played - len(shown)
        watchable.append(shown)
    names = [name for name, _ in sides]
    if shared := len({each.id for each in watchable[0]} & {each.id for each in watchable[1]}):
        raise InputError(
            f"{' and '.join(names)} share {counted(shared, 'episode')}. "
            "Name two sides that have none in common."
        )
    instructions = dict(each for _, query in sides for each in _read_instructions(library, query))
    if not (pairs := _pair_up(watchable[0], watchable[1], instructions, random.Random(seed))):
        raise InputError(f"{' and '.join(names)} have no task in common, so nothing can be paired.")
    drawn = pairs[:size]
    if unseeded := sum(first.case is None or first.case != second.case for first, second in drawn):
        notes.append(f"In {unseeded:,} of {counted(len(drawn), 'pair')}, only the task is shared.")
    tasks = [{each.task for each in side} for side in watchable]
    if alone := len(tasks[0] ^ tasks[1]):
        notes.append(f"It leaves out {counted(alone, 'task')} that only one side has on film.")
    about: dict[str, Any] = {"sides": names, "where": list(where), "notes": notes}
    sample = ReviewSample(seed=seed, available=len(pairs), unfilmed=unfilmed, **about)
    return sample, [(first.id, second.id) for first, second in drawn]


def _read_sides(
    library: Library, a: str, b: str, where: Sequence[str]
) -> tuple[list[tuple[str, Query]], list[str]]:
    """Each side's name and the episodes that a diff would count, and what to know of them."""
    conditions = Query.of(where=where).where
    if a == b:
        raise InputError(f"Name a second side to compare {a[:200]} with.")
    if not names_groups(library, a, b):
        sides = [read_side(library, text, conditions) for text in (a, b)]
        notes = [
            f"Of {side.name}, {spell_unsearched(side.score.unsearched)}"
            for side in sides
            if side.score.unsearched
        ]
        return [(side.name, side.query) for side in sides], notes
    queries = {text: read_group_side(library, text) for text in (a, b)}
    groups = read_groups(library, queries, conditions, SUCCESS)
    runs = " and ".join(counted(len(group.members), "run") for group in groups)
    scope = f"The result holds for these {runs}. Other training seeds may differ."
    notes = [scope, *(note for group in groups for note in group.notes)]
    return [(group.name, group.last) for group in groups], notes


def _read_watchable(library: Library, query: Query) -> tuple[int, list[SampledEpisode]]:
    """How many count, and those of them that can be shown."""
    with library.database.read() as connection:
        totals = sa.select(sa.func.count(), sa.func.count(sa.case((CAN_SHOW, 1))))
        counts = totals.select_from(episodes).where(Selection(connection, query).counted)
        total, showable = connection.execute(counts).one()
    _check_size(total)
    shown, _ = read_played(library, query, SUCCESS, CAN_SHOW)
    return total - showable + len(shown), sorted(shown, key=lambda each: each.id)


def _read_instructions(library: Library, query: Query) -> list[tuple[str, str]]:
    told = sa.select(*episodes.c["id", "instruction"]).where(episodes.c.instruction.is_not(None))
    with library.database.read() as connection:
        rows = connection.execute(told.where(Selection(connection, query).counted))
        return [(row.id, row.instruction) for row in rows]


def _pair_up(
    a: list[SampledEpisode],
    b: list[SampledEpisode],
    instructions: dict[str, str],
    rng: random.Random,
) -> list[_Pair]:
    """Every seed's first pair, then their second ones, and so on; the unmatched come last."""
    rng.shuffle(a)
    rng.shuffle(b)
    seeded = [[(each.task, each.case) if each.case else None for each in side] for side in (a, b)]
    ranked = list(_zip_alike(a, b, *seeded))
    rng.shuffle(ranked)
    pairs = [pair for _, pair in sorted(ranked, key=lambda each: each[0])]
    for shared in instructions, {}:
        taken = {each.id for pair in pairs for each in pair}
        keys = [
            [None if each.id in taken else (each.task, shared.get(each.id)) for each in side]
            for side in (a, b)
        ]
        rest = [pair for _, pair in _zip_alike(a, b, *keys)]
        rng.shuffle(rest)
        pairs += rest
    return pairs


def _zip_alike(
    a: list[SampledEpisode], b: list[SampledEpisode], *keys: Sequence[Hashable]
) -> Iterator[tuple[int, _Pair]]:
    """Pairs of the same key, other than None, each with its place among those of that key."""
    alike: dict[Hashable, tuple[list[SampledEpisode], ...]] = defaultdict(lambda: ([], []))
    for at, side in enumerate((a, b)):
        for each, key in zip(side, keys[at], strict=True):
            if key is not None:
                alike[key][at].append(each)
    for first, second in alike.values():
        yield from enumerate(zip(first, second, strict=False))


def _spell_unfilmed(name: str, count: int, total: int) -> list[str]:
    said = (
        f"Of {counted(total, 'episode')} in {name}, {count:,} could not be drawn, having "
        f"{_NO_VIDEO}. What is filmed often depends on the outcome."
    )
    return [said] if count else []


def _check_size(count: int) -> None:
    if count > limits.MAX_COMPARED_EPISODES:
        raise InputError(
            f"That is over {limits.MAX_COMPARED_EPISODES:,} episodes. Take a run or a task."
        )
