"""Jobs: what was asked for, and who works on it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa

from rollreel.episodes.values import clean_text
from rollreel.errors import NotFoundError
from rollreel.library.database import has_id
from rollreel.library.library import Library
from rollreel.library.run_names import is_named
from rollreel.library.tables import Moment, episodes, jobs, runs

JobKind = Literal["record", "replay"]
JobState = Literal["queued", "running", "done", "failed", "cancelled"]
IS_OPEN = jobs.c.state.in_(["queued", "running"])
_ROWS = sa.select(jobs, runs.c.name.label("run")).select_from(jobs.outerjoin(runs))


@dataclass(frozen=True)
class Site:
    """The interpreter and folder in which the user's code runs."""

    python: str
    folder: str


@dataclass(frozen=True)
class Job:
    id: str
    kind: JobKind
    run: str | None
    spec: dict[str, Any]
    """A JobSpec's fields or, for a replay, the ids under "episodes"."""
    site: Site
    state: JobState
    retry_of: list[str]
    """Earlier jobs whose episodes count as done."""
    total: int
    activity: str | None
    notes: list[str]
    error: str | None
    worker_id: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


def insert_job(
    library: Library,
    connection: sa.Connection,
    site: Site,
    *,
    worker_id: str | None = None,
    **columns: Any,
) -> Job:
    """Queue a job, or give it straight to a worker. A key that exists returns its job instead."""
    now = datetime.now(UTC)
    row = {
        "state": "queued",
        "retry_of": [],
        "notes": [],
        "created_at": now,
        **vars(site),
    } | columns
    if worker_id:
        row |= {"state": "running", "worker_id": worker_id, "started_at": now}
    connection.execute(library.database.insert_new(jobs), row)
    made = jobs.c.key == row["key"] if row.get("key") else jobs.c.id == row["id"]
    return _job(connection.execute(_ROWS.where(made)).one())


def get_job(library: Library, job_id: str) -> Job:
    if not (found := _find(library, _ROWS.where(has_id(jobs, job_id)))):
        raise NotFoundError(f"There is no job {job_id[:60]!r} in this library.")
    return found[0]


def list_open(library: Library) -> list[Job]:
    return _find(library, _ROWS.where(IS_OPEN).order_by(jobs.c.created_at))


def list_earlier(library: Library, job: Job) -> list[Job]:
    """The recording jobs that were queued for the same run before this one."""
    is_earlier = is_named([job.run or ""]) & (jobs.c.created_at < job.created_at)
    return _find(library, _ROWS.where(is_earlier, jobs.c.kind == "record").order_by(jobs.c.id))


def claim_job(library: Library, job_id: str, worker_id: str) -> bool:
    """Take an unfinished job that no other worker has."""
    free = jobs.c.worker_id.is_(None) | (jobs.c.worker_id == worker_id)
    started_at = sa.func.coalesce(jobs.c.started_at, sa.literal(datetime.now(UTC), Moment))
    with library.database.write() as connection:
        claim = {"state": "running", "worker_id": worker_id, "started_at": started_at}
        return bool(connection.execute(_update(job_id).where(free).values(claim)).rowcount)


def report_progress(
    library: Library, job_id: str, total: int, activity: str | None, notes: list[str]
) -> None:
    told = {
        "activity": activity and clean_text(activity),
        "notes": [clean_text(n, 5000) for n in notes],
    }
    with library.database.write() as connection:
        connection.execute(_update(job_id).values(total=total, **told))


def end_job(library: Library, job_id: str, state: JobState, error: str | None = None) -> bool:
    """Returns False if the job had ended already."""
    error = error and clean_text(error, 20_000)
    ending = {"state": state, "error": error, "finished_at": datetime.now(UTC)}
    with library.database.write() as connection:
        update = _update(job_id).values(worker_id=None, activity=None, **ending)
        spec = connection.scalar(update.returning(jobs.c.spec))
        # Episodes that a replay did not get to can be asked for again.
        if spec and (ids := spec.get("episodes")):
            left = episodes.c.id.in_(ids) & (episodes.c.video_state == "rendering")
            video = {"video_state": "failed" if error else "renderable", "video_cause": error}
            connection.execute(episodes.update().where(left).values(video))
    return spec is not None


def count_done(library: Library, job: Job) -> int:
    is_done = episodes.c.job_id == job.id
    if job.kind == "replay":
        is_tried = episodes.c.video_state.in_(["ready", "failed"])
        is_done = episodes.c.id.in_(job.spec["episodes"]) & is_tried
    with library.database.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).where(is_done)) or 0


def _update(job_id: str) -> sa.Update:
    return jobs.update().where(jobs.c.id == job_id, IS_OPEN)


def _find(library: Library, rows: sa.Executable) -> list[Job]:
    with library.database.read() as connection:
        return [_job(row) for row in connection.execute(rows)]


def _job(row: sa.Row[Any]) -> Job:
    fields = {name: getattr(row, name) for name in Job.__dataclass_fields__ if name != "site"}
    return Job(site=Site(row.python, row.folder), **fields)
