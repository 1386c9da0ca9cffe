"""`rollreel import` and `sync`."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from rollreel.backend import open_backend
from rollreel.cli.output import say, show, stderr
from rollreel.core.units import counted
from rollreel.errors import InputError
from rollreel.settings import Settings

if TYPE_CHECKING:
    from rollreel.importers.findings import ImportSummary, RefusedFile, Skipped


_LISTED = 20


def import_(
    path: Annotated[Path, Argument(help="A folder, a video or a manifest.")],
    run: Annotated[
        str | None, Option(metavar="NAME", help="Put everything in this run, not one per folder.")
    ] = None,
    group: Annotated[str | None, Option(metavar="NAME", help="The group of its runs.")] = None,
    task: Annotated[str | None, Option(metavar="NAME", help="The task of everything.")] = None,
    pattern: Annotated[
        str | None, Option(help="Read fields from names, as in 'seed{seed}_ret{return}'.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would happen.")] = False,
    watch: Annotated[bool, Option("--watch", help="Follow the folder until Ctrl-C.")] = False,
    jobs: Annotated[
        int | None, Option(min=1, max=256, help="Videos at once; by default one per core.")
    ] = None,
) -> None:
    """Bring in the videos and results that other tools wrote."""
    from rollreel.cli.job_output import INTERRUPTED
    from rollreel.importers.findings import check_path
    from rollreel.importers.patterns import Pattern
    from rollreel.importers.pipeline import ImportOptions, import_once
    from rollreel.importers.watching import FolderWatcher

    if watch and dry_run:
        raise InputError("Give --watch or --dry-run, not both.")
    settings = Settings.from_env()
    path = check_path(path, settings.home)
    parsed = None if pattern is None else Pattern(pattern)
    options = ImportOptions(
        run=run, group=group, task=task, pattern=parsed, dry_run=dry_run, jobs=jobs
    )
    with open_backend(settings) as backend, backend.importing(dry_run=dry_run):
        if watch:
            say(f"Watching {path}. Stop with Ctrl-C.")
            _follow(FolderWatcher(path, backend, options).follow(), path)
            return
        with _progress() as on_progress:
            summary = import_once(path, backend, options, on_progress=on_progress)
    _report(summary, path, dry_run=dry_run)
    if pattern and not summary.matched:
        show(f"The pattern {pattern!r} read nothing. It has to fit the whole name of a video.")
    if summary.is_interrupted:
        say("Stopped. Run the same command again to go on.", style="yellow")
        raise typer.Exit(INTERRUPTED)
    if not (summary.imported or summary.known or summary.completed):
        raise InputError(f"{path} holds no video, results or manifest that can be imported.")


def _follow(summaries: Iterator["ImportSummary"], path: Path) -> None:
    with contextlib.suppress(KeyboardInterrupt):
        for summary in summaries:
            summary.known.clear()
            if summary.imported or summary.completed or summary.refused or summary.skipped:
                _report(summary, path, dry_run=False)
            if summary.is_interrupted:
                return


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[int, int, int], None]]:
    from rich import progress

    columns = (progress.BarColumn(), "{task.description}", progress.TimeRemainingColumn())
    with progress.Progress(
        *columns, console=stderr, transient=True, disable=not stderr.is_terminal
    ) as bar:
        task = bar.add_task("reading", total=None)

        def on_progress(videos: int, total: int, episodes: int) -> None:
            label = f"{videos:,} of {counted(total, 'video')}, {counted(episodes, 'episode')}"
            bar.update(task, completed=videos, total=total or None, description=label)

        yield on_progress


def _report(summary: "ImportSummary", path: Path, *, dry_run: bool) -> None:
    episodes, filmed = summary.imported - summary.windows, summary.filmed - summary.windows
    windows = f", and {counted(summary.windows, 'window')}" if summary.windows else ""
    with_video = f" ({filmed:,} with video)" if episodes else ""
    verb, added = ("Would import", "Would add") if dry_run else ("Imported", "Added")
    show(f"{verb} {counted(episodes, 'episode')}{with_video}{windows}.")
    _show_some([f"{count:,} in {run}" for run, count in summary.runs.items()])
    if summary.completed:
        show(f"{added} missing videos or facts to {counted(summary.completed, 'episode')}.")
    if summary.known:
        show(f"Skipped {summary.known.total():,} that the library has already.")
        _show_some([f"{count:,} in {run}" for run, count in summary.known.items()])
    if summary.unmatched:
        show(f"The pattern does not fit the name of {counted(summary.unmatched, 'video')}.")
    if summary.unread:
        names, example = counted(summary.unread.total(), "name"), next(iter(summary.unread))
        show(f"The pattern reads no outcome in {names}: {example[:60]!r} is kept as a reason.")
    _show_reasons("Skipped", summary.skipped, path)
    _show_reasons("Refused", summary.refused, path)


def _show_reasons(verb: str, files: Sequence["Skipped | RefusedFile"], path: Path) -> None:
    root = path if path.is_dir() else path.parent
    by_reason = defaultdict[str, list[str]](list)
    for file in files:
        name = file.path.relative_to(root) if root in file.path.parents else file.path
        by_reason[file.reason].append(f"{name}: {file.reason}")
    if files:
        show(f"{verb} {len(files):,}:")
    for lines in by_reason.values():
        _show_some(lines)


def _show_some(lines: list[str]) -> None:
    for line in lines[:_LISTED]:
        show(f"  {line}".encode(errors="replace").decode())
    if len(lines) > _LISTED:
        show(f"  and {len(lines) - _LISTED:,} more like these")


def sync() -> None:
    """Store the episodes that wait in the spool. With ROLLREEL_SERVER, send them."""
    settings = Settings.from_env()
    raise typer.Exit(_send(settings) if settings.server else _store())


def _store() -> int:
    from rollreel.library.ingest import store_spool
    from rollreel.library.library import Library

    with Library.existing() as library:
        show(f"Stored {counted(store_spool(library), 'new episode')}.")
        if left := library.spool.damaged():
            say(f"{counted(len(left), 'damaged bundle')} in {library.spool.folder}.", style="red")
    return 1 if left else 0


def _send(settings: Settings) -> int:
    from rollreel.remote.sync import send_on_command

    for line in (refusals := send_on_command(settings, show)):
        say(line, style="red")
    return 1 if refusals else 0
