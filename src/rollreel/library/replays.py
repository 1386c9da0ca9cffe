"""Asking for episodes to be filmed by replay."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from rollreel import limits
from rollreel.episodes.ids import ID_PATTERN, new_id
from rollreel.errors import InputError
from rollreel.library.database import has_id
from rollreel.library.history import logging_changes
from rollreel.library.jobs import IS_OPEN, Job, Site, insert_job, list_open, retry_key
from rollreel.library.library import Library
from rollreel.library.tables import episodes, jobs, recipes, traces

# A recipe names code to run, so only those written on the library's own machines are followed.
# That of an upload is a claim, which a worker compares with its operator's list.
_IS_REPLAYABLE = episodes.c.origin.in_(["job", "loop", "upload"]) & (
    episodes.c.video_state != "ready"
)
_RECIPES = (
    sa.select(*episodes.c["id", "run_id", "origin", "video_state"], recipes.c.recipe)
    .join(recipes)
    .where(_IS_REPLAYABLE)
)
WORKERS_OWN_SITE = Site("", "")


class Replayable(NamedTuple):
    recipe: dict[str, Any]
    trace: bytes
    is_upload: bool


def request_replays(
    library: Library, ids: Sequence[str], worker_id: str | None = None, retry_of: Job | None = None
) -> list[Job]:
    """Queue those that can be replayed and are not yet asked for, in a job for each site.

    One that is asked for alone gets a job of its own, rather than wait for its turn among many.
    """
    if len(ids) > limits.MAX_PAGE_SIZE:
        raise InputError(f"At most {limits.MAX_PAGE_SIZE:,} episodes can be filmed at once.")
    wanted = episodes.c.id.in_(list(filter(ID_PATTERN.fullmatch, ids)))
    by_site: dict[tuple[Site, str, bool], list[str]] = defaultdict(list)
    with library.database.write() as connection:
        found = connection.execute(_RECIPES.where(wanted).with_for_update(of=episodes)).all()
        goes_first = len(ids) == 1 and not _has_own_job(connection, ids[0])
        rows = {row.id: row for row in found if goes_first or row.video_state != "rendering"}
        for row in (rows[id] for id in dict.fromkeys(ids) if id in rows):
            if row.origin == "upload":
                site, portable = WORKERS_OWN_SITE, False
            else:
                site = Site(row.recipe["python"], row.recipe["folder"])
                portable = row.recipe.get("portable", False)
            by_site[site, row.run_id, portable].append(row.id)
        queued = [
            insert_job(
                library,
                connection,
                site,
                id=new_id(),
                kind="replay",
                run_id=run_id,
                total=len(some),
                spec={"episodes": some, "portable": portable},
                worker_id=worker_id,
                retry_of=[*retry_of.retry_of, retry_of.id] if retry_of else [],
                key=retry_key(retry_of) if retry_of and at == 0 else None,
            )
            for at, ((site, run_id, portable), some) in enumerate(by_site.items())
        ]
        chosen, asked = episodes.c.id.in_(rows), {"video_state": "rendering", "video_cause": None}
        with logging_changes(connection, chosen, "video"):
            connection.execute(episodes.update().where(chosen).values(asked))
    return queued


def _has_own_job(connection: sa.Connection, episode_id: str) -> bool:
    singles = sa.select(jobs.c.spec).where(IS_OPEN, jobs.c.kind == "replay", jobs.c.total == 1)
    return any(spec["episodes"] == [episode_id] for spec in connection.scalars(singles))


def is_being_filmed(library: Library, episode_id: str) -> bool:
    state = sa.select(episodes.c.video_state).where(has_id(episodes, episode_id))
    with library.database.read() as connection:
        return bool(connection.scalar(state) == "rendering")


def find_replay_job(library: Library, episode_id: str) -> Job | None:
    """The latest unfinished job that is to film this episode."""
    latest_first = reversed(list_open(library))
    return next((job for job in latest_first if episode_id in job.spec.get("episodes", ())), None)


def get_recipe(library: Library, episode_id: str) -> dict[str, Any] | None:
    """None for an episode that has a video already, or cannot be replayed."""
    with library.database.read() as connection:
        row = connection.execute(_RECIPES.where(episodes.c.id == episode_id)).first()
    return None if row is None else dict(row.recipe)


def get_replay(library: Library, episode_id: str) -> Replayable | None:
    """The recipe and the packed trace, under the same conditions."""
    both = _RECIPES.add_columns(traces.c.data).join(traces).where(episodes.c.id == episode_id)
    with library.database.read() as connection:
        row = connection.execute(both).first()
    return None if row is None else Replayable(row.recipe, row.data, row.origin == "upload")
