"""Queueing, cancelling and repeating jobs. Nothing here runs the user's code."""

from collections.abc import Sequence

from rollreel.core.episode import derive_id, new_id
from rollreel.errors import InputError
from rollreel.library.jobs import (
    Job,
    Runtime,
    end_job,
    find_retry,
    get_job,
    insert_job,
    request_replays,
    retry_key,
)
from rollreel.library.library import Library
from rollreel.library.observations import retry_observations
from rollreel.library.runs import add_config, ensure_runs
from rollreel.library.takeovers import Request, queue_takeover
from rollreel.rollout.spec import JobSpec


def queue_job(
    library: Library,
    spec: JobSpec,
    runtime: Runtime,
    *,
    job_id: str | None = None,
    key: str | None = None,
    worker_id: str | None = None,
    retry_of: Sequence[str] = (),
) -> Job:
    """The spec is also stored as a config of the run."""
    with library.database.write() as connection:
        run_id = ensure_runs(library, connection, [spec.run])[spec.run]
        for run in spec.list_runs():
            add_config(library, connection, run_id, run)
        return insert_job(
            library,
            connection,
            runtime,
            id=job_id or new_id(),
            key=key,
            kind="record",
            run_id=run_id,
            spec=spec.to_stored(),
            total=spec.count_episodes(),
            retry_of=list(retry_of),
            worker_id=worker_id,
        )


def cancel_job(library: Library, job_id: str) -> Job:
    if not end_job(library, get_job(library, job_id).id, "cancelled"):
        raise InputError(f"The job {job_id} has ended already.")
    return get_job(library, job_id)


def retry_job(library: Library, job_id: str) -> Job:
    """A new job for whatever this one did not finish, episodes that ended in an error included."""
    job = get_job(library, job_id)
    if not job.finished_at:
        raise InputError(f"The job {job_id} has not ended. Cancel it first.")
    if retry := find_retry(library, job):
        return retry
    if job.kind == "record":
        return queue_job(
            library,
            _spec_of(job),
            job.runtime,
            key=retry_key(job),
            retry_of=[*job.retry_of, job.id],
        )
    if job.kind == "takeover":
        return queue_takeover(library, Request(**job.spec), job.runtime, retry_of=job)
    if job.kind == "observations":
        if not (queued := retry_observations(library, job).jobs):
            raise InputError(f"The job {job_id} left nothing to replay.")
        return get_job(library, queued[0])
    if not (again := request_replays(library, job.episodes, retry_of=job)):
        raise InputError(f"The job {job_id} left nothing to film.")
    return again[0]


def rerun_job(library: Library, job_id: str, seeds: str, request_id: str | None = None) -> Job:
    """The same job on other seeds, which are all that the caller can choose.

    Asked twice with one `request_id`, it starts one job."""
    job = get_job(library, job_id)
    if job.kind != "record":
        raise InputError("Only a job that records episodes can run on other seeds.")
    key = f"rerun/{derive_id(job.id, request_id, seeds)}" if request_id else None
    return queue_job(library, _spec_of(job, seeds=seeds), job.runtime, key=key)


def _spec_of(job: Job, **changes: object) -> JobSpec:
    return JobSpec.parse(job.spec | {"run": job.run} | changes)
