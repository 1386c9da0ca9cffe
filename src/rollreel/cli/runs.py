"""`rollreel runs`."""

from typing import Annotated

import typer
from typer import Argument, Option

from rollreel.cli.housekeeping import Yes, confirm, open_here
from rollreel.cli.output import say, show, show_table
from rollreel.episodes.amounts import size
from rollreel.episodes.numerals import counted

app = typer.Typer(rich_markup_mode=None)
RunName = Annotated[str, Argument(metavar="RUN", help="Its name.")]


@app.callback(invoke_without_command=True)
def list_all(
    context: typer.Context,
    archived: Annotated[bool, Option("--archived", help="List the archived ones.")] = False,
) -> None:
    """List runs with their disk use; rename, archive or delete a run."""
    if context.invoked_subcommand is not None:
        return
    from rollreel.library.runs import list_runs

    with open_here("runs") as library:
        runs = list_runs(library)
    rows = [
        (r.name, f"{r.counts.total:,}", f"{r.filmed:,}", size(r.media_bytes), r.updated_at.date())
        for r in runs
        if r.archived == archived
    ]
    show_table(["run", "episodes>", "filmed>", "media>", "last episode"], rows)
    if not archived and len(rows) < len(runs):
        say(f"Add --archived for {counted(len(runs) - len(rows), 'archived run')}.")


@app.command()
def rename(run: RunName, name: Annotated[str, Argument(metavar="NEW_NAME")]) -> None:
    """Rename a run. Links and trainers that use the old name keep working."""
    from rollreel.library.housekeeping.runs import rename_run
    from rollreel.library.runs import get_run_id

    with open_here("runs") as library:
        rename_run(library, get_run_id(library, run), name)
    show(f"Renamed {run} to {name}.")


@app.command()
def archive(
    run: RunName, undo: Annotated[bool, Option("--undo", help="Bring it back.")] = False
) -> None:
    """Take a run out of the list of runs and the gallery. Its links keep working."""
    from rollreel.library.housekeeping.runs import set_archived
    from rollreel.library.runs import get_run_id

    with open_here("runs") as library:
        set_archived(library, get_run_id(library, run), not undo)
    show(f"{'Brought back' if undo else 'Archived'} {run}.")


@app.command()
def delete(run: RunName, yes: Yes = False) -> None:
    """Delete a run with its episodes, videos, notes and jobs."""
    from rollreel.library.housekeeping.runs import count_loss, delete_run
    from rollreel.library.runs import get_run_id, get_run_name

    with open_here("runs") as library:
        run_id = get_run_id(library, run)
        name = get_run_name(library, run_id)
        say("\n  ".join([f"Deleting {name} loses:", *count_loss(library, run_id).describe()]))
        confirm("This cannot be undone. Delete it?", yes)
        delete_run(library, run_id)
    show(f"Deleted {name}.")
