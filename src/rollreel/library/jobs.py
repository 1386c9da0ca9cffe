"""Jobs: what was asked for, who works on it, and how far it is."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa

from rollreel.episodes.ids import ID_PATTERN
from rollreel.episodes.values import clean_text
from rollreel.errors import NotFoundError
from rollreel.library.library import Library
from rollreel.library.runs import ensure_runs
from rollreel.library.tables import Moment, episodes, jobs, runs

JobState = Literal["queued", "running", "done", "failed", "cancelled"]
_IS_OPEN = jobs.c.state.in_(["queued", "running"])
_ROWS = sa.select(jobs, runs.c.name.label("run")).select_from(jobs.outerjoin(runs))


@dataclass(frozen=True)
class Site:
    """The interpreter and folder in which the user's code runs."""

    python: str
    folder: str


@dataclass(frozen=True)
class Job:
    id: str
    kind: str
    run: str | None
    spec: dict[str, Any]
    site: Site
    state: JobState
    attempt: int
    total: int
    notes: list[str]
    error: str | None
    worker_id: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


def create_job(
    library: Library,
    job_id: str,
    kind: str,
    spec: dict[str, Any],
    site: Site,
    *,
    run: str,
    total: int,
    key: str | None = None,
    worker_id: str | None = None,
) -> Job:
    """Queue a job, or give it straight to a worker. A key that exists returns its job instead."""
    now = datetime.now(UTC)
    row = {"id": job_id, "key": key, "kind": kind, "spec": spec, "total": total, **vars(site)}
    row |= {"state": "queued", "attempt": 1, "notes": [], "created_at": now}
    if worker_id:
        row |= {"state": "running", "worker_id": worker_id, "started_at": now}
    with library.database.write() as connection:
        row["run_id"] = ensure_runs(library, connection, [run])[run]
        connection.execute(library.database.insert(jobs).on_conflict_do_nothing(), row)
        made = jobs.c.key == key if key else jobs.c.id == job_id
        return _job(connection.execute(_ROWS.where(made)).one())


def get_job(library: Library, job_id: str) -> Job:
    with library.database.read() as connection:
        own = jobs.c.id == job_id if ID_PATTERN.fullmatch(job_id) else sa.false()
        row = connection.execute(_ROWS.where(own)).first()
    if row is None:
        raise NotFoundError(f"There is no job {job_id[:60]!r} in this library.")
    return _job(row)


def list_claimable(library: Library, worker_id: str) -> list[Job]:
    """Unfinished jobs that nobody has, or that this worker has, oldest first."""
    free = jobs.c.worker_id.is_(None) | (jobs.c.worker_id == worker_id)
    with library.database.read() as connection:
        rows = connection.execute(_ROWS.where(_IS_OPEN, free).order_by(jobs.c.created_at))
        return [_job(row) for row in rows]


def claim_job(library: Library, job_id: str, worker_id: str) -> bool:
    free = jobs.c.worker_id.is_(None) | (jobs.c.worker_id == worker_id)
    started_at = sa.func.coalesce(jobs.c.started_at, sa.literal(datetime.now(UTC), Moment))
    return _update(
        library, job_id, free, state="running", worker_id=worker_id, started_at=started_at
    )


def end_job(library: Library, job_id: str, state: JobState, error: str | None = None) -> bool:
    """Returns False if the job had ended already."""
    error = error and clean_text(error, 20_000)
    ending = {"state": state, "error": error, "finished_at": datetime.now(UTC)}
    return _update(library, job_id, sa.true(), worker_id=None, **ending)


def count_stored(library: Library, job_id: str) -> int:
    with library.database.read() as connection:
        count = sa.select(sa.func.count()).where(episodes.c.job_id == job_id)
        return connection.scalar(count) or 0


def stored_ids(library: Library, ids: Collection[str]) -> set[str]:
    with library.database.read() as connection:
        return set(connection.scalars(sa.select(episodes.c.id).where(episodes.c.id.in_(ids))))


def _update(library: Library, job_id: str, clause: sa.ColumnElement[bool], **values: Any) -> bool:
    with library.database.write() as connection:
        update = jobs.update().where(jobs.c.id == job_id, _IS_OPEN, clause).values(values)
        return bool(connection.execute(update).rowcount)


def _job(row: sa.Row[Any]) -> Job:
    fields = {name: getattr(row, name) for name in Job.__dataclass_fields__ if name != "site"}
    return Job(site=Site(row.python, row.folder), **fields)
