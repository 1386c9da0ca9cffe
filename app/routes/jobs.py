"""Jobs. A request can repeat one, but never say what code runs."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, get_args
from urllib.parse import parse_qsl

import fastapi
from fastapi import Request, Response
from pydantic import Field

from rollreel import limits
from rollreel.app.routes import SELECTION_PARAMETERS, Body, NoBody, Router, TheLibrary, TheQuery
from rollreel.app.templating import render
from rollreel.core.episode import new_id
from rollreel.library.episodes import get_episodes
from rollreel.library.job_reports import (
    JobReport,
    count_jobs,
    count_replaced_in,
    list_errors,
    list_reports,
    report_on,
    select_replaced,
)
from rollreel.library.jobs import JobKind, JobState, ListedKind, get_job, list_alive
from rollreel.library.observations import ObservationReceipt, request_observations
from rollreel.rollout import jobs

api = Router("/api/jobs", read="viewer", write="member", tag="jobs")
observations_api = Router("/api", write="viewer", tag="jobs")
pages = Router(read="viewer")

PAGE_SIZE = 20


@dataclass(frozen=True)
class JobStatus:
    """`done`, `total` and `errors` count episodes; `error` is what stopped the job itself."""

    id: str
    kind: JobKind
    run: str | None
    state: JobState
    done: int
    total: int
    errors: int
    seconds_left: float | None
    activity: str | None
    waiting_for: str | None
    notes: list[str]
    error: str | None
    retry: str | None
    retry_of: list[str]
    spec: dict[str, Any]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


@dataclass(frozen=True)
class WorkerStatus:
    host: str
    pid: int
    slots: int
    takes_jobs: bool


@dataclass(frozen=True)
class JobList:
    jobs: list[JobStatus]
    total: int
    workers: list[WorkerStatus]


class RerunRequest(Body):
    seeds: Annotated[str, Field(max_length=100_000, examples=["100-199,500"])]
    request_id: Annotated[str | None, Field(max_length=100)] = None


@api.get("")
def list_jobs(
    library: TheLibrary,
    kind: ListedKind | None = None,
    limit: Annotated[int, fastapi.Query(ge=0, le=limits.MAX_PAGE_SIZE)] = 50,
    offset: Annotated[int, fastapi.Query(ge=0, le=10**9)] = 0,
) -> JobList:
    """Unfinished jobs first, then the latest, with the workers that are alive."""
    return JobList(
        [_status(report) for report in list_reports(library, kind, limit, offset)],
        count_jobs(library, kind),
        [WorkerStatus(w.host, w.pid, w.slots, w.takes_jobs) for w in list_alive(library)],
    )


@api.get("/{id}")
def read_job(library: TheLibrary, id: str) -> JobStatus:
    return _status(report_on(library, get_job(library, id)))


@api.post("/{id}/cancel")
def cancel_job(library: TheLibrary, id: str, _: NoBody = None) -> JobStatus:
    """Stop an unfinished job. The episodes that it has stored stay."""
    return _status(report_on(library, jobs.cancel_job(library, id)))


@api.post("/{id}/retry")
def retry_job(library: TheLibrary, id: str, _: NoBody = None) -> JobStatus:
    """A new job for what an ended one did not finish, episodes that raised included."""
    return _status(report_on(library, jobs.retry_job(library, id)))


@api.post("/{id}/rerun")
def rerun_job(library: TheLibrary, id: str, body: RerunRequest) -> JobStatus:
    """A new job that differs only in its seeds. One `request_id` starts one job."""
    return _status(report_on(library, jobs.rerun_job(library, id, body.seeds, body.request_id)))


@observations_api.post("/observations", openapi_extra={"parameters": SELECTION_PARAMETERS})
def replay_observations(
    library: TheLibrary, query: TheQuery, _: NoBody = None
) -> ObservationReceipt:
    """Have workers bring observations back by replay: those of a search's unsearched episodes, or
    else of the selected ones. An episode that waits already, or has failed, is left out."""
    return request_observations(library, query)


def _status(report: JobReport) -> JobStatus:
    facts = vars(report.job) | vars(report)
    return JobStatus(**{name: facts[name] for name in JobStatus.__dataclass_fields__})


@pages.page("/jobs")
def jobs_page(
    request: Request,
    library: TheLibrary,
    kind: ListedKind | None = None,
    page: Annotated[int, fastapi.Query(ge=1, le=10**7)] = 1,
) -> Response:
    """Replays are many and small, so each kind has a list of its own."""
    counts = {each: count_jobs(library, each) for each in get_args(ListedKind)}
    kind = kind or next((each for each in counts if counts[each]), "record")
    return render(
        request,
        "jobs/list.html",
        kind=kind,
        counts=counts,
        page=page,
        has_more=page * PAGE_SIZE < counts[kind],
        reports=list_reports(library, kind, PAGE_SIZE, (page - 1) * PAGE_SIZE),
        workers=list_alive(library),
    )


@pages.page("/jobs/{id}")
def job_page(request: Request, library: TheLibrary, id: str) -> Response:
    report = report_on(library, get_job(library, id))
    found = report.job
    return render(
        request,
        "jobs/job.html",
        job=found,
        report=report,
        errors=list_errors(library, found),
        replaced=count_replaced_in(library, found),
        errors_replaced=count_replaced_in(library, found, by_retry=True),
        select_replaced=select_replaced,
        request_id=new_id(),
        selection=parse_qsl(found.spec.get("selection") or ""),
        replayed=get_episodes(library, found.spec.get("episodes", [])[:PAGE_SIZE]),
        workers=list_alive(library),
    )
