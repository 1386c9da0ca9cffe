"""Reading episodes: one, a page of a selection, all of it, or those worth comparing with one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from rollreel import limits
from rollreel.core.episode import ID_PATTERN, StoredRecipe, View, from_stored
from rollreel.core.parsing import OPERATORS
from rollreel.core.redaction import redact
from rollreel.core.steps import Stretch
from rollreel.core.trace import Trace
from rollreel.errors import InputError, NotFoundError, suggest
from rollreel.library.database import has_id
from rollreel.library.fields import FIELDS, RUN_NAME
from rollreel.library.history import FACTS, VALUE, History, read_snapshot
from rollreel.library.library import Library
from rollreel.library.likeness import Ranking, check_size
from rollreel.library.matches import read_stretches
from rollreel.library.policy_files import own_digest
from rollreel.library.previews import HAS_POSTER
from rollreel.library.query import Query, Snapshot
from rollreel.library.records import Correction, EpisodeRecord, Match, Overruled, Parent, Video
from rollreel.library.run_values import value_of
from rollreel.library.runs import is_named
from rollreel.library.selection import Clause, Selection
from rollreel.library.tables import (
    episodes,
    judgements,
    notes,
    recipes,
    runs,
    seed_order,
    tags,
    traces,
)

DEFAULT_PAGE_SIZE = 100
_MOST_CANDIDATES = 2000

_NOTE_COUNT = (
    sa.select(sa.func.count()).where(notes.c.episode == episodes.c.number).correlate(episodes)
)
_ROWS = sa.select(
    episodes, RUN_NAME.label("run"), _NOTE_COUNT.label("note_count"), HAS_POSTER.label("has_poster")
)
_IS_SUCCESS = episodes.c.outcome == "success"


@dataclass(frozen=True)
class Page:
    episodes: list[EpisodeRecord]
    next: str | None
    """The cursor that continues in the same direction."""


def get_episode(library: Library, episode_id: str) -> EpisodeRecord:
    with library.database.read() as connection:
        return _records(connection, [_one_row(connection, episode_id)])[0]


def get_episodes(
    library: Library, ids: Sequence[str], found_by: Query | None = None
) -> list[EpisodeRecord]:
    """Those that exist, in the order given, with their matches if a search found them."""
    wanted = episodes.c.id.in_(list(filter(ID_PATTERN.fullmatch, ids)))
    with library.database.read() as connection:
        rows = {row.id: row for row in connection.execute(_ROWS.where(wanted))}
        selection = Selection(connection, found_by, reads_few=True) if found_by else None
        return _records(connection, [rows[id] for id in ids if id in rows], selection)


def get_trace(library: Library, episode_id: str) -> Trace:
    if (trace := find_trace(library, episode_id)) is None:
        raise NotFoundError(f"The episode {episode_id} has no trace.")
    return trace


def find_trace(library: Library, episode_id: str, most_bytes: int | None = None) -> Trace | None:
    """None also for one that takes more than `most_bytes` in the database."""
    fits = sa.true() if most_bytes is None else sa.func.length(traces.c.data) <= most_bytes
    with library.database.read() as connection:
        number = _one_row(connection, episode_id).number
        data = connection.scalar(sa.select(traces.c.data).where(traces.c.episode == number, fits))
    return None if data is None else Trace.from_bytes(data)


def find_recipe(library: Library, episode_id: str) -> StoredRecipe | None:
    """To read. That of an upload is only a claim, and must never be followed."""
    own = sa.select(recipes.c.recipe).join_from(episodes, recipes)
    with library.database.read() as connection:
        recipe = connection.scalar(own.where(has_id(episodes, episode_id)))
    return None if recipe is None else dict(recipe)


def media_path(
    library: Library, episode_id: str, kind: Literal["video", "poster"], view: str | None = None
) -> Path:
    """The mp4 or JPEG of a view, by default the main one, as a local file to read now."""
    return library.media.local_path(media_key(library, episode_id, kind, view))


def media_key(
    library: Library, episode_id: str, kind: Literal["video", "poster"], view: str | None = None
) -> str:
    with library.database.read() as connection:
        views = {entry["view"]["name"]: entry for entry in _one_row(connection, episode_id).views}
    if not views:
        raise NotFoundError(f"The episode {episode_id} has no video.")
    if view is not None and view not in views:
        raise NotFoundError(f"The episode has no view {view[:60]!r}. {suggest(view, views)}")
    return str(views[next(iter(views)) if view is None else view][kind])


def take_snapshot(library: Library) -> Snapshot:
    with library.database.read() as connection:
        return read_snapshot(connection)


def at_snapshot(library: Library, query: Query) -> Query:
    """The query, as of now unless it names a time, so that its pages fit together."""
    return query.replace(as_of=query.as_of or take_snapshot(library))


def count_news(library: Library, query: Query) -> tuple[int, bool]:
    """How many of the selection's episodes arrived after its snapshot, and whether a change has
    brought an older one into it or taken one out."""
    with library.database.read() as connection:
        then = Selection(connection, query, reads_few=True)
        now = Selection(connection, query.replace(as_of=None), reads_few=True)

        def count(*clauses: Clause) -> int:
            select = sa.select(sa.func.count()).select_from(episodes).where(*clauses)
            return connection.scalar(select) or 0

        metrics = (VALUE + each.field.removeprefix(VALUE) for each in query.where)
        added, changed = then.history.differing([*FACTS, *metrics])
        was_in, is_in = (sa.case((each.clause, 1), else_=0) for each in (then, now))
        has_moved = changed is not None and count(changed, was_in != is_in) > 0
        return 0 if added is None else count(added, now.clause), has_moved


def find_page(library: Library, query: Query, *, backwards: bool = False) -> Page:
    """The episodes after the query's cursor or, nearest first, those before it."""
    limit = DEFAULT_PAGE_SIZE if query.limit is None else query.limit
    rows: list[sa.Row[Any]] = []
    with library.database.read() as connection:
        selection = Selection(connection, query, reads_few=True)
        if query.like:
            numbers = _list_alike(library, connection, query, backwards)[: limit + 1]
            places = {number: place for place, number in enumerate(numbers)}
            rows += connection.execute(_ROWS.where(episodes.c.number.in_(numbers)))
            rows.sort(key=lambda row: places[row.number])
        else:
            for clause, order in _ranges(connection, selection, query.cursor, backwards):
                if len(rows) <= limit:
                    part = _ROWS.where(selection.clause, clause).order_by(*order)
                    rows += connection.execute(part.limit(limit + 1 - len(rows)))
        page = _records(connection, rows[:limit], selection)
    return Page(page, page[-1].id if page and len(rows) > limit else None)


def find_all(library: Library, query: Query) -> Iterator[EpisodeRecord]:
    """Every episode of the selection, whatever its limit, a page in memory at a time."""
    query = at_snapshot(library, query).replace(limit=limits.MAX_PAGE_SIZE)
    while True:
        page = find_page(library, query)
        yield from page.episodes
        if page.next is None:
            return
        query = query.replace(cursor=page.next)


def count_before(library: Library, query: Query, episode_id: str) -> int:
    """How many of the selection's episodes sort before this one."""
    with library.database.read() as connection:
        if query.like:
            return len(_list_alike(library, connection, query.replace(cursor=episode_id), True))
        selection = Selection(connection, query)
        count = sa.select(sa.func.count()).select_from(episodes).where(selection.clause)
        earlier = _ranges(connection, selection, episode_id, backwards=True)
        return sum(connection.scalar(count.where(clause)) or 0 for clause, _ in earlier)


def check_query(library: Library, query: Query) -> None:
    """Refuse a query with an unknown field or an unfit value, without running it."""
    with library.database.read() as connection:
        selection = Selection(connection, query, reads_few=not query.like)
        if query.like:
            check_size(connection, selection)


def is_selected(library: Library, query: Query, episode_id: str) -> bool:
    with library.database.read() as connection:
        clause = Selection(connection, query, reads_few=True).clause & has_id(episodes, episode_id)
        return connection.scalar(sa.select(episodes.c.number).where(clause)) is not None


def find_group(library: Library, query: Query, episode: EpisodeRecord) -> object:
    """The value by which the query groups an episode."""
    if (name := query.group) == "none":
        return None
    with library.database.read() as connection:
        if name in FACTS:
            value = History(connection, query.as_of).value(name)
        else:
            value = FIELDS[name].value if name in FIELDS else value_of(name, episodes.c.run_id)
        return connection.scalar(
            sa.select(value).select_from(episodes).where(episodes.c.id == episode.id)
        )


def same_seed_by_checkpoint(library: Library, episode: EpisodeRecord) -> list[str]:
    """This episode among those of its seed and parameters, one for each checkpoint, in order.

    Of more than can be compared, an even spread from the first to the last is kept.
    """
    if episode.seed is None or episode.checkpoint is None or episode.parent:
        return [episode.id]
    is_same = episodes.c.seed_order == seed_order(int(episode.seed))  # which the indexes have
    wanted = is_same & episodes.c.checkpoint.is_not(None)
    rows = _candidates(library, episode, wanted, episodes.c.number.desc())
    alike = [row for row in reversed(rows) if row.params == episode.params]
    # Of repeats, the newest that has a video.
    ids = {row.checkpoint: row.id for row in sorted(alike, key=lambda r: r.video_state == "ready")}
    ids[episode.checkpoint] = episode.id
    return [ids[checkpoint] for checkpoint in _spread(sorted(ids), episode.checkpoint)]


def has_success(library: Library, episode: EpisodeRecord) -> bool:
    with library.database.read() as connection:
        return bool(
            connection.scalar(sa.select(sa.exists().where(_comparable(episode), _IS_SUCCESS)))
        )


def nearest_success(library: Library, episode: EpisodeRecord) -> str:
    """By the same parameters, then the same seed, the nearest checkpoint and the nearest return."""
    order: list[sa.ColumnElement[Any]] = []
    if episode.seed is not None:
        order.append(sa.case((episodes.c.seed == episode.seed, 0), else_=1))
    for name, own in ("checkpoint", episode.checkpoint), ("return", episode.return_):
        if own is not None:
            order.append(sa.func.abs(episodes.c[name] - own).nulls_last())
    wanted = _IS_SUCCESS & (episodes.c.id != episode.id)
    rows = _candidates(library, episode, wanted, *order, episodes.c.number.desc())
    if not rows:
        raise NotFoundError(f"The run {episode.run!r} has no other success in this task.")
    return str(min(rows, key=lambda row: row.params != episode.params).id)


def _ranges(
    connection: sa.Connection, selection: Selection, cursor: str | None, backwards: bool
) -> Sequence[tuple[Clause, Sequence[sa.ColumnElement[Any]]]]:
    """The rows beyond a cursor, as clauses with their order.

    Rows without a sort value come last in either direction. They are a range of their own,
    so that the others can be read straight off an index.
    """
    by, number = selection.order, episodes.c.number
    falling = selection.descending != backwards
    order, beyond = (sa.desc, OPERATORS["<"]) if falling else (sa.asc, OPERATORS[">"])
    valued, valued_order = by.valued, [order(by.key), order(by.tie)]
    valueless, valueless_order = by.value.is_(None), [order(number)]
    if cursor is None:
        both = [(valued, valued_order), (valueless, valueless_order)]
        return both[::-1] if backwards else both
    at = _read_cursor(connection, cursor, by.value, number)
    if at[0] is None:
        rest = (valueless & beyond(number, at[1]), valueless_order)
        return [rest, (valued, valued_order)] if backwards else [rest]
    rest = (valued & beyond(sa.tuple_(by.key, by.tie), tuple(at)), valued_order)
    return [rest] if backwards else [rest, (valueless, valueless_order)]


def _list_alike(
    library: Library, connection: sa.Connection, query: Query, backwards: bool
) -> list[int]:
    """The numbers beyond the query's cursor, in the order of likeness."""
    at = _read_cursor(connection, query.cursor, episodes.c.number)[0] if query.cursor else None
    numbers = Ranking(library, connection, query, at).numbers[:: -1 if backwards else 1]
    return numbers if at is None else numbers[numbers.index(at) + 1 :]


def _read_cursor(
    connection: sa.Connection, cursor: str, *columns: sa.ColumnElement[Any]
) -> Sequence[Any]:
    at = connection.execute(sa.select(*columns).where(has_id(episodes, cursor))).first()
    if at is None:
        raise InputError(f"The cursor {cursor[:60]!r} is no episode. Start from the first page.")
    return at


def _one_row(connection: sa.Connection, episode_id: str) -> sa.Row[Any]:
    row = connection.execute(_ROWS.where(has_id(episodes, episode_id))).first()
    if row is None:
        raise NotFoundError(f"There is no episode {episode_id[:60]!r} in this library.")
    return row


def _records(
    connection: sa.Connection, rows: Sequence[sa.Row[Any]], selection: Selection | None = None
) -> list[EpisodeRecord]:
    tagged = defaultdict(list)
    own = tags.c.episode.in_([row.number for row in rows])
    for number, tag in connection.execute(sa.select(tags).where(own).order_by(tags.c.tag)):
        tagged[number].append(tag)
    records = [_record(row, tagged[row.number]) for row in rows]
    if any(row.parent_id for row in rows):
        records = _with_other_rules(connection, records)
    if selection and (stretches := read_stretches(connection, selection, rows)):
        return [_with_match(each, stretches.get(each.id)) for each in records]
    return records


def is_judged_by(result: sa.FromClause) -> Clause:
    """Whether an episode still has the rule of a rescue or a branch of it.

    A function that judged its run again since may have been edited, and keeps its name."""
    again = sa.exists().where(
        judgements.c.run_id == episodes.c.run_id,
        judgements.c.rule == result.c.rule,
        judgements.c.rule.contains(":"),
        judgements.c.created_at > result.c.created_at,
        judgements.c.state != "undone",
    )
    return episodes.c.rule.is_not_distinct_from(result.c.rule) & ~again


def _with_other_rules(
    connection: sa.Connection, records: list[EpisodeRecord]
) -> list[EpisodeRecord]:
    """A branch that is judged otherwise than its parent says so in its reason, which goes wherever
    its outcome does."""
    branch = episodes.alias()
    pairs = sa.select(branch.c.id, is_judged_by(branch), episodes.c.overruled)
    pairs = pairs.join_from(branch, episodes, branch.c.parent_id == episodes.c.id)
    ids = [each.id for each in records if each.parent and each.rule and not each.overruled]
    causes = {
        id: "overruled for its parent" if is_same else "no longer its parent's rule"
        for id, is_same, overruled in connection.execute(pairs.where(branch.c.id.in_(ids)))
        if overruled or not is_same
    }
    return [
        replace(each, reason=f"{each.reason or each.outcome} by {each.rule}, {causes[each.id]}")
        if each.id in causes
        else each
        for each in records
    ]


def _record(row: sa.Row[Any], episode_tags: list[str]) -> EpisodeRecord:
    main = from_stored(View, row.views[0]["view"]) if row.views else {}
    main.pop("name", None)
    main["has_poster"] = bool(row.views or row.has_poster)
    return EpisodeRecord(
        id=row.id,
        run=row.run,
        env=row.env,
        task=row.task,
        instruction=row.instruction,
        phase=row.phase,
        left_out=row.left_out,
        seed=row.seed,
        checkpoint=row.checkpoint,
        return_=getattr(row, "return"),
        length=row.length,
        outcome=row.outcome,
        reason=row.reason,
        rule=row.rule,
        ended=row.ended,
        metrics=row.metrics,
        params=redact(row.params),
        agents=row.agents,
        tags=episode_tags,
        starred=row.starred,
        pinned=row.pinned,
        reviewed_by=row.reviewed_by,
        corrections=[Correction(**each) for each in row.corrections or ()],
        overruled=row.overruled and Overruled(**row.overruled),
        note_count=row.note_count,
        warnings=row.warnings,
        error=redact(row.error),
        origin=row.origin,
        file=row.file,
        is_window=row.is_window,
        job=row.job_id,
        policy=own_digest(row.policy),
        is_replaced=row.is_replaced and not row.parent_id,
        parent=row.parent_id and Parent(row.parent_id, row.parent_step),
        taken_over_by=row.taken_over_by,
        was_replayed=row.was_replayed,
        created_at=row.created_at,
        video=Video(state=row.video_state, cause=row.video_cause, **main),
        views={
            entry["view"]["name"]: View(**from_stored(View, entry["view"])) for entry in row.views
        },
    )


def _with_match(record: EpisodeRecord, stretches: list[Stretch] | None) -> EpisodeRecord:
    """Where no step decides, it matches as a whole."""
    first, last = stretches[0] if stretches else (0, record.length or 0)
    return replace(record, match=Match(first, last))


def _comparable(episode: EpisodeRecord) -> Clause:
    """The episodes worth comparing with this one share its run, environment and task."""
    run = sa.select(runs.c.id).where(is_named([episode.run])).scalar_subquery()
    same = (episodes.c.env == episode.env) & (episodes.c.task == episode.task)
    return (episodes.c.run_id == run) & same & ~episodes.c.is_replaced


def _candidates(
    library: Library, episode: EpisodeRecord, wanted: Clause, *order: sa.ColumnElement[Any]
) -> list[sa.Row[Any]]:
    columns = episodes.c["id", "checkpoint", "params", "video_state"]
    rows = sa.select(*columns).where(_comparable(episode), wanted).order_by(*order)
    with library.database.read() as connection:
        return list(connection.execute(rows.limit(_MOST_CANDIDATES)))


def _spread(checkpoints: list[int], own: int) -> list[int]:
    if len(checkpoints) <= limits.MAX_COMPARED:
        return checkpoints
    gap = (len(checkpoints) - 1) / (limits.MAX_COMPARED - 1)
    kept = [checkpoints[round(place * gap)] for place in range(limits.MAX_COMPARED)]
    if own not in kept:
        kept.remove(min(kept[1:-1], key=lambda checkpoint: abs(checkpoint - own)))
    return sorted({*kept, own})
