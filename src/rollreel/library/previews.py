"""Replays that nobody has asked for yet: the posters of cards on screen, and videos filmed ahead.

Mere looking asks for them, so their cost is bounded and their jobs leave nothing behind. A row in
`previews` says what each one cost, and keeps one that failed from being tried again that day.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

import sqlalchemy as sa

from rollreel import limits
from rollreel.core.episode import ID_PATTERN, new_id
from rollreel.library.database import has_id
from rollreel.library.jobs import (
    HAS_RECIPE,
    IS_PREVIEW,
    Job,
    Runtime,
    find_jobs,
    has_worker,
    insert_job,
    place_replay,
)
from rollreel.library.library import Library
from rollreel.library.tables import episodes, jobs, previews, recipes

Medium = Literal["poster", "video"]

# An environment that has failed so often in a job, at such a cost, would go on failing.
_HOPELESS_FAILURES, _HOPELESS_SECONDS = 3, 2

_IS_OWN = previews.c.episode == episodes.c.number
_IS_POSTER = previews.c.medium == "poster"
_HAS_FAILED = previews.c.size == 0
# Where filming has failed, a poster is in doubt too.
_IS_UNFILMED = episodes.c.video_state.in_(["renderable", "rendering"])
HAS_POSTER = _IS_UNFILMED & sa.exists().where(_IS_OWN, _IS_POSTER, ~_HAS_FAILED).correlate(episodes)
"""Without a video."""


def request_previews(library: Library, ids: Sequence[str], medium: Medium) -> list[str]:
    """Queue those that need it and fit in the limits. Returns all of them that are under way."""
    if not library.settings.previews or not has_worker(library):
        return []
    # Pages ask again and again, and mostly there is nothing to write.
    with library.database.read() as connection:
        asked, new = _sort_out(connection, ids, medium)
    if not new:
        return asked
    with library.database.write() as connection:
        asked, new = _sort_out(connection, ids, medium)
        for (runtime, portable, run_id), some in new.items():
            spec = {"previews": some, "medium": medium, "portable": portable}
            insert_job(
                library,
                connection,
                runtime,
                id=new_id(),
                kind="preview",
                run_id=run_id,
                total=len(some),
                spec=spec,
            )
            asked += some
        latest = sa.select(jobs.c.id).where(_is_wanted()).order_by(jobs.c.created_at.desc())
        kept = connection.scalars(latest.limit(limits.MAX_PREVIEW_JOBS)).all()
        connection.execute(jobs.delete().where(IS_PREVIEW, jobs.c.id.not_in(kept)))
    return asked


def list_preview_jobs(library: Library) -> list[Job]:
    """The latest first, since that is where somebody is looking."""
    return find_jobs(library, _is_wanted(), jobs.c.created_at.desc())


def list_missing(library: Library, job: Job) -> list[str]:
    """What is left of a job, if there is time. An environment that keeps failing is given up."""
    ids, medium = job.spec["previews"], job.spec["medium"]
    columns = *episodes.c["id", "env", "video_state"], *previews.c["size", "seconds"]
    has_row = _IS_OWN & (previews.c.medium == medium) & _still_counts()
    select = sa.select(*columns).outerjoin_from(episodes, previews, has_row)
    with library.database.read() as connection:
        if not _has_time(connection):
            return []
        rows = connection.execute(select.where(episodes.c.id.in_(ids))).all()
    failures = defaultdict(list)
    for row in rows:
        if row.size == 0:
            failures[row.env].append(row.seconds)
    hopeless = {
        env
        for env, seconds in failures.items()
        if len(seconds) >= _HOPELESS_FAILURES and sum(seconds) >= _HOPELESS_SECONDS
    } - {row.env for row in rows if row.size}
    left = {row.id: row.env for row in rows if row.size is None and row.video_state == "renderable"}
    for id in [id for id, env in left.items() if env in hopeless]:
        store_preview(library, id, medium, 0)
        del left[id]
    return sorted(left, key=ids.index)


def store_preview(
    library: Library, episode_id: str, medium: Medium, seconds: float, poster: bytes | None = None
) -> None:
    """Once it was tried. A video is in the library by now, or else it has failed."""
    # Locked, as its run may be being deleted.
    own = sa.select(*episodes.c["number", "media_bytes"]).where(episodes.c.id == episode_id)
    with library.database.write() as connection:
        if episode := connection.execute(own.with_for_update(key_share=True)).first():
            size = episode.media_bytes if medium == "video" else len(poster or b"")
            row = {"made_at": datetime.now(UTC), "seconds": seconds, "size": size, "poster": poster}
            insert = library.database.insert(previews)
            connection.execute(
                insert.on_conflict_do_update(index_elements=["episode", "medium"], set_=row),
                row | {"episode": episode.number, "medium": medium},
            )


def end_preview(library: Library, job_id: str) -> bool:
    """False if the job has become a replay, or is gone."""
    with library.database.write() as connection:
        return bool(
            connection.execute(jobs.delete().where(jobs.c.id == job_id, IS_PREVIEW)).rowcount
        )


def trim_previews(library: Library) -> None:
    """The oldest posters go when there are too many, and other rows once they count no more."""
    newest_first = previews.c.made_at.desc()
    posters = sa.select(
        previews.c.made_at,
        sa.func.sum(previews.c.size).over(order_by=newest_first).label("size"),
        sa.func.row_number().over(order_by=newest_first).label("place"),
    )
    ranked = posters.where(_IS_POSTER, ~_HAS_FAILED).subquery()
    is_over = (ranked.c.size > limits.MAX_PREVIEW_POSTER_BYTES) | (
        ranked.c.place > limits.MAX_PREVIEW_POSTERS
    )
    with library.database.write() as connection:
        if newest := connection.scalar(sa.select(sa.func.max(ranked.c.made_at)).where(is_over)):
            connection.execute(previews.delete().where(_IS_POSTER, previews.c.made_at <= newest))
        connection.execute(previews.delete().where(~_still_counts()))


def find_poster(library: Library, episode_id: str) -> bytes | None:
    """That of an episode without a video."""
    own = sa.select(previews.c.poster).join_from(episodes, previews, _IS_OWN & _IS_POSTER)
    with library.database.read() as connection:
        poster: bytes | None = connection.scalar(
            own.where(has_id(episodes, episode_id), _IS_UNFILMED)
        )
    return poster


def _has_time(connection: sa.Connection) -> bool:
    spent = sa.select(sa.func.sum(previews.c.seconds)).where(_is_within(hours=1))
    return (connection.scalar(spent) or 0) < limits.MAX_PREVIEW_SECONDS_AN_HOUR


def _has_room(connection: sa.Connection) -> bool:
    filmed = sa.select(sa.func.sum(previews.c.size)).where(_is_within(days=1), ~_IS_POSTER)
    return (connection.scalar(filmed) or 0) < limits.MAX_FILMED_AHEAD_BYTES_A_DAY


def _sort_out(
    connection: sa.Connection, ids: Sequence[str], medium: Medium
) -> tuple[list[str], dict[tuple[Runtime, bool, str | None], list[str]]]:
    """Those that have a job, and those that are to get one, by what a job's episodes share."""
    # Where the poster failed, so would the video.
    is_alike = (previews.c.medium == medium) | (_IS_POSTER & _HAS_FAILED)
    candidates = sa.select(*episodes.c["id", "run_id", "origin"], recipes.c.recipe).join(recipes)
    candidates = candidates.where(
        episodes.c.id.in_(list(filter(ID_PATTERN.fullmatch, ids))),
        episodes.c.video_state == "renderable",
        episodes.c.length <= limits.MAX_PREVIEW_STEPS,
        HAS_RECIPE,
        ~sa.exists().where(_IS_OWN, is_alike, _still_counts()).correlate(episodes),
    )
    rows = sorted(connection.execute(candidates), key=lambda row: ids.index(row.id))
    specs = connection.scalars(sa.select(jobs.c.spec).where(_is_wanted()))
    queued = {id for spec in specs if spec["medium"] == medium for id in spec["previews"]}
    new = defaultdict(list)
    for row in rows:
        if row.id not in queued:
            run_id = row.run_id if medium == "video" else None
            new[*place_replay(row.origin, row.recipe), run_id].append(row.id)
    if new and not (_has_time(connection) and (medium == "poster" or _has_room(connection))):
        new.clear()
    return [row.id for row in rows if row.id in queued], new


def _is_wanted() -> sa.ColumnElement[bool]:
    """A page asks again for what it still shows."""
    oldest = datetime.now(UTC) - timedelta(seconds=limits.MAX_PREVIEW_WAIT_SECONDS)
    return IS_PREVIEW & (jobs.c.created_at >= oldest)


def _still_counts() -> sa.ColumnElement[bool]:
    return _is_within(days=1) | (_IS_POSTER & ~_HAS_FAILED)


def _is_within(**span: float) -> sa.ColumnElement[bool]:
    return previews.c.made_at >= datetime.now(UTC) - timedelta(**span)
