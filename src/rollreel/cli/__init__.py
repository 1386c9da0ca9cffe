"""The command line. Commands import what they need when they run, so that each starts quickly."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from rollreel import __version__
from rollreel.cli import (
    accounts,
    datasets,
    doctor,
    exporting,
    importing,
    jobs,
    judging,
    maintenance,
    reading,
    record,
    serve,
    takeover,
    why,
)
from rollreel.cli.output import redact, say, start_logging, use_utf8
from rollreel.errors import RollreelError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    serve.demo,
    record.record,
    serve.serve,
    serve.worker,
    reading.episodes,
    record.render,
    reading.summary,
    reading.diff,
    takeover.branch,
    takeover.rescue,
    why.why,
    judging.judge,
    exporting.clip,
    exporting.report,
    datasets.export,
    importing.sync,
    doctor.doctor,
    maintenance.prune,
    maintenance.backup,
    maintenance.restore,
    maintenance.check,
):
    app.command()(command)
app.command("import")(importing.import_)
app.add_typer(jobs.app, name="jobs")
app.add_typer(accounts.user_app, name="user")
app.add_typer(accounts.token_app, name="token")
app.add_typer(maintenance.runs_app, name="runs")


def _show_version(asked: bool) -> None:
    if asked:
        print("rollreel", __version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Record the episodes of reinforcement-learning agents, and watch how they fail."""


def main() -> None:
    # A quarter of a short command went on collecting among its modules, at import and at exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    use_utf8()
    start_logging()
    try:
        app(prog_name="rollreel")
    except RollreelError as error:
        say(redact(f"Error: {error}"), style="red")
        sys.exit(1)
