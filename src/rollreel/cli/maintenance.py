"""`rollreel prune`, `backup`, `restore`, `check` and `runs`."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from rollreel.cli.output import say, show, show_table
from rollreel.core.units import counted, number, parse_age, parse_size, size
from rollreel.errors import InputError
from rollreel.settings import Settings

if TYPE_CHECKING:
    from rollreel.analysis.rates import Score
    from rollreel.library.library import Library
    from rollreel.library.maintenance.pruning import Pruning, Replay


Yes = Annotated[bool, Option("--yes", help="Do not ask first.")]
_REPLAYS: dict["Replay", tuple[str, str]] = {
    "proven": ("replayed", "came from a replay, and can be filmed again."),
    "unproven": ("maybe only copy", "may be the only copy: no replay is known to have worked."),
    "impossible": ("only copy", "cannot be replayed, so the library has no other copy."),
}

_SETTINGS = 4  # the columns of config that a terminal has room for
runs_app = typer.Typer(rich_markup_mode=None)
RunName = Annotated[str, Argument(metavar="RUN", help="Its name.")]


def prune(
    older_than: Annotated[str | None, Option(metavar="AGE", help="Such as 30d, 8w or 12h.")] = None,
    outcome: Annotated[
        list[str] | None, Option(metavar="O", help="success, failure or unknown.")
    ] = None,
    max_size: Annotated[
        str | None, Option(metavar="SIZE", help="Drop the oldest until the rest fit, as in 50GB.")
    ] = None,
    run: Annotated[list[str] | None, Option(metavar="NAME", help="Only this run.")] = None,
    yes: Annotated[bool, Option("--yes", help="Do it. Without this, nothing changes.")] = False,
) -> None:
    """Drop videos to free space. Pinned, starred, noted and cited ones stay."""
    from rollreel.library.maintenance import pruning

    if older_than is None and max_size is None and not outcome:
        raise InputError("Say which videos go, with --older-than, --outcome or --max-size.")
    rule = pruning.PruningRule(
        runs=tuple(run or ()),
        outcomes=tuple(outcome or ()),
        before=None if older_than is None else datetime.now(UTC) - parse_age(older_than),
        budget=None if max_size is None else parse_size(max_size),
    )
    with open_here("prune") as library:
        done = (pruning.prune if yes else pruning.plan_pruning)(library, rule)
    if count := done.videos.total():
        _tabulate_pruning(done)
    show(
        f"{'Dropped' if yes else 'Would drop'} {counted(count, 'video')} "
        f"({size(done.freed.total())}), leaving {size(done.bytes_left)}."
    )
    for replay, (_, meaning) in _REPLAYS.items():
        if some := sum(done.replays[name, replay] for name in done.videos):
            show(f"{some:,} of them {meaning}")
    if done.spared:
        show(f"Spared {done.spared:,} with a pin, star, note or citation.")
    if rule.budget is not None and done.bytes_left > rule.budget:
        say(f"That is more than {size(rule.budget)}: the rest are spared or do not match.", "red")
    if count and not yes:
        say("Nothing has changed. Add --yes to do it.")


def _tabulate_pruning(done: "Pruning") -> None:
    rows = [
        (name, f"{done.videos[name]:,}", size(n), *(f"{done.replays[name, r]:,}" for r in _REPLAYS))
        for name, n in done.freed.most_common()
    ]
    show_table(["run", "videos>", "size>", *(f"{head}>" for head, _ in _REPLAYS.values())], rows)


def backup(file: Annotated[Path, Argument(metavar="FILE", help="A new zip file.")]) -> None:
    """Write the library to one file, also while it is in use."""
    from rollreel.library.maintenance.backup import write_backup

    with open_here("backup") as library:
        made = write_backup(library, file)
        waiting = library.spool.peek()
    show(f"Wrote {_contents(made.rows)} to {file} ({size(file.stat().st_size)}).")
    if waiting:
        say(
            f"It lacks {counted(len(waiting), 'bundle')} in the spool; `rollreel sync` stores them."
        )
    if made.faulty:
        faults = counted(len(made.faulty), "missing or damaged file")
        say(f"The library has {faults}, and so has the backup. See `rollreel check`.", "red")
        raise typer.Exit(1)


def restore(file: Annotated[Path, Argument(metavar="FILE", help="A backup.")]) -> None:
    """Fill an empty library from a backup. Any database and media storage will do."""
    from rollreel.library.library import Library
    from rollreel.library.maintenance.backup import read_manifest, restore_backup

    refuse_server("restore")
    read_manifest(file)  # so that a mistyped name creates no library
    with Library() as library:
        show(f"Restored {_contents(restore_backup(library, file).rows)} into {library.database}.")


def check(
    quick: Annotated[bool, Option("--quick", help="Do not read files to find damage.")] = False,
    grace: Annotated[
        str, Option(metavar="AGE", help="Younger files may be on their way in, and are no orphans.")
    ] = "1h",
    remove_orphans: Annotated[
        bool, Option("--remove-orphans", help="Delete the files that no episode has.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Find missing, damaged and orphaned media. The status is 0 if there are none."""
    from rollreel.library.maintenance import pruning

    age = parse_age(grace)
    with open_here("check") as library:
        found = pruning.check_media(library, age, read_files=not quick)
        faults = {"missing": found.missing, "damaged": found.damaged, "orphaned": found.orphaned}
        for fault, keys in faults.items():
            for key in keys:
                show(f"{fault} {key}")
        counts = ", ".join(f"{len(keys):,} {fault}" for fault, keys in faults.items() if keys)
        show(f"Checked {counted(found.used, 'file')}: {counts or 'clean'}.")
        if found.recent:
            say(f"Left out {counted(len(found.recent), 'new file')} that no episode has yet.")
        if found.orphaned and remove_orphans:
            confirm(f"Delete {counted(len(found.orphaned), 'orphaned file')}?", yes)
            pruning.remove_orphans(library, found)
            show(f"Deleted {counted(len(faults.pop('orphaned')), 'orphaned file')}.")
        elif found.orphaned:
            say("Add --remove-orphans to delete the orphans.")
    raise typer.Exit(1 if any(faults.values()) else 0)


def open_here(command: str) -> "Library":
    from rollreel.library.ingest import catch_up
    from rollreel.library.library import Library

    refuse_server(command)
    catch_up(library := Library.existing())
    return library


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise InputError("Nothing has changed. Add --yes to confirm.")
    typer.confirm(question, abort=True, err=True)


def refuse_server(command: str) -> None:
    if Settings.from_env().server:
        raise InputError(
            f"`rollreel {command}` runs on the server's machine. Run it there, "
            "or unset ROLLREEL_SERVER to use a library on this one."
        )


def _contents(rows: dict[str, int]) -> str:
    return ", ".join(
        counted(rows[f"{each}s"], each) for each in ("run", "episode", "note", "report")
    )


@runs_app.callback(invoke_without_command=True)
def list_all(
    context: typer.Context,
    archived: Annotated[bool, Option("--archived", help="List the archived ones.")] = False,
    where: Annotated[
        list[str] | None, Option(help="A condition: 'config.lr<0.01', 'group=a'. Repeatable.")
    ] = None,
    sort: Annotated[
        str, Option(help="date, name, success, return, episodes, disk, group or config.KEY.")
    ] = "-date",
) -> None:
    """List runs with settings, last results and disk use; rename, group, archive or delete one."""
    if context.invoked_subcommand is not None:
        return
    from rollreel.library.run_values import list_differing
    from rollreel.library.stats.run_lists import RunQuery, count_runs, list_runs

    with open_here("runs") as library:
        runs = list_runs(library, RunQuery.of("", where or (), (), sort, archived))
        hidden = 0 if archived else count_runs(library, RunQuery(archived=True))
    fields = list_differing([run.values for run in runs])
    fields = sorted(fields, key=lambda field: field not in ("group", sort.lstrip("-")))[:_SETTINGS]
    rows = [
        (
            run.name,
            *(text and text[:30] for text in map(run.text_of, fields)),
            _spell_success(run.result),
            number(run.result.returns.mean if run.result.returns else None),
            *(f"{run.counts.total:,}", f"{run.filmed:,}", size(run.media_bytes)),
            run.updated_at.date(),
        )
        for run in runs
    ]
    headers = ["success>", "return>", "episodes>", "filmed>", "media>", "last episode"]
    show_table(["run", *fields, *headers], rows)
    if hidden:
        say(f"Add --archived for {counted(hidden, 'archived run')}.")


def _spell_success(score: "Score") -> str | None:
    """Without its interval, unless only a range is known."""
    return score.spell_rate().partition(" (")[0] if score.interval else None


@runs_app.command()
def group(
    name: Annotated[str, Argument(metavar="GROUP", help="'' takes them out of their groups.")],
    runs: Annotated[list[str], Argument(metavar="RUN...")],
) -> None:
    """Put runs in a group, to compare it with others."""
    from rollreel.library.maintenance.runs import set_group
    from rollreel.library.runs import get_run_id

    with open_here("runs") as library:
        for id in (ids := {get_run_id(library, run) for run in runs}):
            set_group(library, id, name.strip() or None)
    count = counted(len(ids), "run")
    show(f"Put {count} in the group {name}." if name.strip() else f"Took {count} out of any group.")


@runs_app.command()
def rename(run: RunName, name: Annotated[str, Argument(metavar="NEW_NAME")]) -> None:
    """Rename a run. Links and trainers that use the old name keep working."""
    from rollreel.library.maintenance.runs import rename_run
    from rollreel.library.runs import get_run_id

    with open_here("runs") as library:
        rename_run(library, get_run_id(library, run), name)
    show(f"Renamed {run} to {name}.")


@runs_app.command()
def archive(
    run: RunName, undo: Annotated[bool, Option("--undo", help="Bring it back.")] = False
) -> None:
    """Take a run out of the list of runs and the gallery. Its links keep working."""
    from rollreel.library.maintenance.runs import set_archived
    from rollreel.library.runs import get_run_id

    with open_here("runs") as library:
        set_archived(library, get_run_id(library, run), not undo)
    show(f"{'Brought back' if undo else 'Archived'} {run}.")


@runs_app.command()
def delete(run: RunName, yes: Yes = False) -> None:
    """Delete a run with its episodes, videos, notes and jobs."""
    from rollreel.library.maintenance.runs import count_loss, delete_run
    from rollreel.library.runs import get_run_id, get_run_name

    with open_here("runs") as library:
        run_id = get_run_id(library, run)
        name = get_run_name(library, run_id)
        say("\n  ".join([f"Deleting {name} loses:", *count_loss(library, run_id).describe()]))
        confirm("This cannot be undone. Delete it?", yes)
        delete_run(library, run_id)
    show(f"Deleted {name}.")
