"""Jobs and workers, as `rollreel jobs` prints them."""

import textwrap
from datetime import timedelta

import yaml

from rollreel.cli.job_results import show_scores
from rollreel.cli.output import say, show, show_table
from rollreel.episodes.numerals import counted
from rollreel.episodes.redaction import redact
from rollreel.library.job_reports import (
    NO_WORKER,
    JobReport,
    count_jobs,
    count_replaced_in,
    list_errors,
    list_reports,
    report_on,
)
from rollreel.library.jobs import get_job
from rollreel.library.library import Library
from rollreel.library.workers import list_alive
from rollreel.rollout.spec import JobSpec


def show_jobs(library: Library, limit: int) -> None:
    reports, workers = list_reports(library, None, limit), list_alive(library)
    if reports:
        show_table(("id", "kind", "run", "state", "done>", "errors>", "left>"), map(_row, reports))
    say(f"{len(reports):,} of {counted(count_jobs(library, None), 'job')}", style="dim")
    for report in reports:
        if report.waiting_for not in (None, NO_WORKER):
            show(f"{report.job.id} waits: {report.waiting_for}")
        elif report.job.activity:
            show(f"{report.job.id}: {report.job.activity}")
    for each in workers:
        only = "" if each.takes_jobs else ", for its own job only"
        show(f"Worker on {each.host}, pid {each.pid}: {counted(each.slots, 'slot')}{only}")
    if not any(each.takes_jobs for each in workers):
        say(NO_WORKER, style="dim")


def show_job(library: Library, job_id: str) -> None:
    job = get_job(library, job_id)
    report = report_on(library, job)
    facts = {
        "job": f"{job.id} ({job.kind})",
        "state": job.state,
        "done": f"{report.done:,} of {counted(job.total, 'episode')}",
        "replaced": count_replaced_in(library, job),
        "left": _time_left(report),
        "now": report.waiting_for or job.activity,
        "created": f"{job.created_at.astimezone():%Y-%m-%d %H:%M}",
        "folder": job.site.folder,
        "python": job.site.python,
    }
    for name, value in [*facts.items(), *(("note", note) for note in job.notes)]:
        if value:
            show(f"{name:8} {value}")
    if job.kind == "record":
        spec = yaml.safe_dump(redact(job.spec), sort_keys=False, allow_unicode=True)
        show(f"\nspec\n{textwrap.indent(spec, '  ')}")
        show_scores(library, job, JobSpec.parse(job.spec | {"run": job.run}))
    if job.error:
        show(f"\nError: {job.error}")
    errors = list_errors(library, job)
    for each in errors:
        at = "" if each.checkpoint is None else f", checkpoint {each.checkpoint:,}"
        cause = each.video.cause if job.kind == "replay" else each.error
        show(f"\nEpisode {each.id} (seed {each.seed}{at}):\n{cause}")
    if report.errors > len(errors):
        show(f"\nAnd {counted(report.errors - len(errors), 'more error')}.")


def _row(report: JobReport) -> tuple[object, ...]:
    job, done = report.job, f"{report.done:,}/{report.job.total:,}"
    return job.id, job.kind, job.run, job.state, done, report.errors or None, _time_left(report)


def _time_left(report: JobReport) -> str | None:
    seconds = report.seconds_left
    return None if seconds is None else str(timedelta(seconds=round(seconds)))
