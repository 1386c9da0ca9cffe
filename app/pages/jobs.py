"""The list of jobs, and a page for each."""

from typing import Annotated

import fastapi
from fastapi import APIRouter, Request
from starlette.responses import Response

from rollreel.app.inputs import TheLibrary
from rollreel.app.templating import render
from rollreel.episodes.ids import new_id
from rollreel.library.episodes import get_episodes
from rollreel.library.job_reports import (
    count_jobs,
    count_replaced_in,
    list_errors,
    list_reports,
    report_on,
    select_replaced,
)
from rollreel.library.jobs import JobKind, get_job
from rollreel.library.workers import list_alive

router = APIRouter()
KINDS: tuple[JobKind, ...] = ("record", "replay")
PAGE_SIZE = 20


@router.api_route("/jobs", methods=["GET", "HEAD"])
def jobs(
    request: Request,
    library: TheLibrary,
    kind: JobKind | None = None,
    page: Annotated[int, fastapi.Query(ge=1, le=10**7)] = 1,
) -> Response:
    """Replays are many and small, so each kind has a list of its own."""
    counts = {each: count_jobs(library, each) for each in KINDS}
    kind = kind or ("replay" if counts["replay"] and not counts["record"] else "record")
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


@router.api_route("/jobs/{id}", methods=["GET", "HEAD"])
def job(request: Request, library: TheLibrary, id: str) -> Response:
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
        replayed=get_episodes(library, found.spec.get("episodes", [])[:PAGE_SIZE]),
        workers=list_alive(library),
    )
