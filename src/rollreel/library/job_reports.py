"""How a job stands, for people."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple

import sqlalchemy as sa

from rollreel.core.redaction import redact
from rollreel.library.episodes import find_page, get_episodes
from rollreel.library.jobs import (
    Job,
    JobKind,
    count_done,
    find_retry,
    get_job,
    list_alive,
    list_open,
)
from rollreel.library.library import Library
from rollreel.library.observations import count_failures, list_failures
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord
from rollreel.library.stats.totals import count_outcomes
from rollreel.library.tables import episodes, jobs

NO_WORKER = "No worker is running. Start one with `rollreel worker`."
_CLAIM_SECONDS = 3


@dataclass(frozen=True)
class JobReport:
    job: Job
    done: int
    errors: int
    """Episodes that ended in an error or, in a replay, could not be filmed or observed."""
    seconds_left: float | None
    waiting_for: str | None
    """Why nothing is happening, with the cure."""
    retry: str | None
    """The id of the job that retries it."""


class Fault(NamedTuple):
    episode: EpisodeRecord
    cause: str | None


def report_on(library: Library, job: Job) -> JobReport:
    done, errors = count_done(library, job), _count_errors(library, job)
    waiting_for = explain_wait(library, job)
    left = None if waiting_for else _estimate_seconds_left(job, done)
    retry = find_retry(library, job)
    shown = replace(job, spec=redact(job.spec), error=redact(job.error))
    return JobReport(shown, done, errors, left, waiting_for, retry.id if retry else None)


def list_reports(
    library: Library, kind: JobKind | None, limit: int, offset: int = 0
) -> list[JobReport]:
    """Unfinished jobs first, then the latest."""
    order = jobs.c.finished_at.is_not(None), jobs.c.created_at.desc(), jobs.c.id
    page = sa.select(jobs.c.id).where(_is_of(kind)).order_by(*order).limit(limit).offset(offset)
    with library.database.read() as connection:
        ids = list(connection.scalars(page))
    return [report_on(library, get_job(library, id)) for id in ids]


def count_jobs(library: Library, kind: JobKind | None) -> int:
    with library.database.read() as connection:
        return connection.scalar(sa.select(sa.func.count(jobs.c.id)).where(_is_of(kind))) or 0


def list_errors(library: Library, job: Job, limit: int = 20) -> list[Fault]:
    if job.kind == "observations":
        causes = list_failures(library, job.id, limit)
        return [Fault(each, causes[each.id]) for each in get_episodes(library, list(causes))]
    if job.kind == "replay":
        refused = get_episodes(library, _list_refused(library, job)[:limit])
        return [Fault(each, each.video.cause) for each in refused]
    raised = find_page(library, _errors_of(job).replace(sort="seed", limit=limit)).episodes
    return [Fault(each, each.error) for each in raised]


def select_replaced(job: Job, *, by_retry: bool) -> Query:
    """Its episodes that a retry replaced, or else a later version of its files."""
    cause = "left_out=retried" if by_retry else "left_out!=retried"
    return Query.of(where=[f"job={job.id}", "replaced=true", cause])


def count_replaced_in(library: Library, job: Job, *, by_retry: bool = False) -> int:
    return count_outcomes(library, select_replaced(job, by_retry=by_retry)).total


def explain_wait(library: Library, job: Job) -> str | None:
    if job.finished_at:
        return None
    workers = list_alive(library)
    if job.worker_id in {each.id for each in workers}:
        return None
    if not any(each.takes_jobs for each in workers):
        return NO_WORKER
    if (datetime.now(UTC) - job.created_at).total_seconds() < _CLAIM_SECONDS:
        return None
    busy = "are busy with other jobs, or " if job.kind != "replay" else ""
    return (
        f"The workers {busy}cannot reach {job.runtime.python} and the folder {job.runtime.folder}."
    )


def explain_replay_waits(library: Library) -> dict[str, str]:
    """By episode, why its replay does not start."""
    waits = ((job, explain_wait(library, job)) for job in list_open(library) if job.episodes)
    return {id: why for job, why in waits if why for id in job.episodes}


def _estimate_seconds_left(job: Job, done: int) -> float | None:
    # A job that watches a folder goes at the trainer's pace, and has no end.
    if job.finished_at or not job.started_at or job.watches or not 0 < done < job.total:
        return None
    return (datetime.now(UTC) - job.started_at).total_seconds() * (job.total - done) / done


def _is_of(kind: JobKind | None) -> sa.ColumnElement[bool]:
    return jobs.c.kind == kind if kind else jobs.c.kind != "preview"


def _count_errors(library: Library, job: Job) -> int:
    if job.kind == "observations":
        return count_failures(library, job.id)
    if job.kind == "replay":
        return len(_list_refused(library, job))
    return count_outcomes(library, _errors_of(job)).total


def _list_refused(library: Library, job: Job) -> list[str]:
    is_refused = episodes.c.id.in_(job.episodes) & (episodes.c.video_state == "failed")
    with library.database.read() as connection:
        return list(connection.scalars(sa.select(episodes.c.id).where(is_refused).order_by("id")))


def _errors_of(job: Job) -> Query:
    return Query().narrowed("job", job.id).narrowed("ended", "error")
