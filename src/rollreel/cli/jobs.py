"""`rollreel jobs`."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from rollreel.cli.output import say, show
from rollreel.errors import InputError
from rollreel.settings import Settings

if TYPE_CHECKING:
    from rollreel.library.jobs import Job
    from rollreel.library.library import Library

app = typer.Typer(rich_markup_mode=None)
JobId = Annotated[str, Argument(metavar="ID", help="As `rollreel jobs` lists it.")]


@app.callback(invoke_without_command=True)
def list_jobs(
    context: typer.Context,
    limit: Annotated[int, Option(min=0, max=10**6, metavar="N", help="How many to list.")] = 20,
) -> None:
    """List jobs and workers; show, cancel or repeat a job."""
    if context.invoked_subcommand is None:
        from rollreel.cli.job_output import show_jobs

        with _open_library() as library:
            show_jobs(library, limit)


@app.command("show")
def show_one(job_id: JobId) -> None:
    """Show a job's spec, progress, results and errors."""
    from rollreel.cli.job_output import show_job

    with _open_library() as library:
        show_job(library, job_id)


@app.command()
def cancel(job_id: JobId) -> None:
    """Stop a job. The episodes that it has stored stay."""
    from rollreel.rollout.jobs import cancel_job

    with _open_library() as library:
        show(f"Cancelled {cancel_job(library, job_id).id}.")


@app.command()
def retry(job_id: JobId) -> None:
    """Queue what a job did not finish, and its errors."""
    from rollreel.rollout.jobs import retry_job

    with _open_library() as library:
        _announce(library, retry_job(library, job_id))


@app.command()
def rerun(
    job_id: JobId, seeds: Annotated[str, Option(metavar="RANGES", help="Such as 100-199.")]
) -> None:
    """Queue a job again, on other seeds."""
    from rollreel.rollout.jobs import rerun_job

    with _open_library() as library:
        _announce(library, rerun_job(library, job_id, seeds))


def _open_library() -> "Library":
    from rollreel.library.library import Library

    if server := Settings.from_env().server:
        raise InputError(
            f"The jobs of a server are at {server}/jobs. "
            "Unset ROLLREEL_SERVER for those of a library on this machine."
        )
    return Library.existing()


def _announce(library: "Library", job: "Job") -> None:
    from rollreel.library.job_reports import explain_wait

    if job.finished_at:
        say(f"It has been retried already. See `rollreel jobs show {job.id}`.")
    else:
        say(f"Queued. {explain_wait(library, job) or 'Follow it with `rollreel jobs`.'}")
    show(job.id)
