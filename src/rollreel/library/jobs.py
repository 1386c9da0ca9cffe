"""Jobs: what was asked for, and who works on it."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa

from rollreel.episodes.ids import derive_id
from rollreel.episodes.values import clean_text
from rollreel.errors import NotFoundError
from rollreel.library.database import has_id
from rollreel.library.history import in_chunks, lock_episodes
from rollreel.library.library import Library
from rollreel.library.run_names import is_named
from rollreel.library.tables import Moment, episodes, jobs, runs
from rollreel.library.tallies import Tally, keeping_tally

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


def retry_key(job: Job) -> str:
    """A job has one retry, so that asking twice starts one."""
    return f"retry/{job.id}"


def find_retry(library: Library, job: Job) -> Job | None:
    return next(iter(_find(library, _ROWS.where(jobs.c.key == retry_key(job)))), None)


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
    with keeping_tally(library.database) as (connection, tally):
        update = _update(job_id).values(worker_id=None, activity=None, **ending)
        if not (job := connection.execute(update.returning(jobs.c.spec, jobs.c.retry_of)).first()):
            return False
        if ids := job.spec.get("episodes"):
            # Episodes that a replay did not get to can be asked for again.
            left = episodes.c.id.in_(ids) & (episodes.c.video_state == "rendering")
            video = {"video_state": "failed" if error else "renderable", "video_cause": error}
            tally.log.about_to_change(lock_episodes(connection, left), ["video"])
            connection.execute(episodes.update().where(left).values(video))
        elif job.retry_of:
            _replace_errors(connection, tally, job_id, job.retry_of)
    return True


def _replace_errors(
    connection: sa.Connection, tally: Tally, retry_id: str, earlier_ids: list[str]
) -> None:
    """Each episode of a retry takes the place of one that raised in the same trial."""
    trials = sa.select(*episodes.c["number", "checkpoint", "seed", "params"])
    trials = trials.where(~episodes.c.is_replaced).order_by(episodes.c.number)
    raised = trials.where(episodes.c.job_id.in_(earlier_ids), episodes.c.ended == "error")
    errors = defaultdict(list)
    for number, *trial in connection.execute(raised.with_for_update()):
        errors[derive_id(*trial)].append(number)
    played = connection.execute(trials.where(episodes.c.job_id == retry_id)) if errors else ()
    replaced = [same.pop() for _, *trial in played if (same := errors[derive_id(*trial)])]
    tally.about_to_change(replaced)
    for some in in_chunks(replaced):
        update = episodes.update().where(episodes.c.number.in_(some))
        connection.execute(update.values(is_replaced=True, left_out="retried"))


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
