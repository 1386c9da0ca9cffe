"""`rollreel clip` and `report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

from rollreel.backend import Backend, open_backend
from rollreel.cli.output import plain, say, show, stderr
from rollreel.errors import InputError

if TYPE_CHECKING:
    from rollreel.app.reports.editing import ReportSource
    from rollreel.clips.sources import Layout


def clip(
    ids: Annotated[
        list[str], Argument(metavar="ID...", help="Episodes. ID:A-B gives one its own steps.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="An .mp4, a .gif, or a .png.")
    ],
    steps: Annotated[
        str | None, Option(metavar="A-B", help="With both ends. A frame shows the last.")
    ] = None,
    view: Annotated[
        list[str] | None, Option(metavar="NAME", help="A camera; repeat for several.")
    ] = None,
    layout: Annotated[
        str, Option(metavar="row|sequence", help="Side by side, or one after another.")
    ] = "row",
    overlay: Annotated[
        bool, Option("--overlay", help="Burn in the step, reward and outcome.")
    ] = False,
    signal: Annotated[
        list[str] | None, Option(metavar="NAME", help="Chart a signal; repeat for several.")
    ] = None,
    max_mb: Annotated[float, Option(metavar="MB", help="The size that a GIF must fit.")] = 5,
    frames: Annotated[
        int | None, Option(metavar="N", help="Make the PNG a strip of N frames for each episode.")
    ] = None,
) -> None:
    """Export episodes as an MP4, a GIF or a PNG. Unfilmed ones are filmed first."""
    from rollreel.api import export_clip

    with stderr.status(plain(f"Making {output.name}")):
        export = export_clip(
            ids,
            output,
            steps=steps,
            view=view or (),
            layout=cast("Layout", layout),
            overlay=overlay,
            signals=signal or (),
            max_megabytes=max_mb,
            frames=frames,
        )
    for reduction in export.reductions:
        say(reduction, style="yellow")
    show(str(export.path))


def report(
    id: Annotated[str | None, Argument(metavar="ID", help="A saved report, or its link.")] = None,
    run: Annotated[str | None, Option(help="Draft a report on this run.")] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE.html|FOLDER",
            help="One file that plays offline, or Markdown and GIFs. Without it, a draft is saved.",
        ),
    ] = None,
) -> None:
    """Export a report, or draft one on a run."""
    from rollreel.app.reports.editing import ReportSource

    _check_arguments(id, run, output)
    source = ReportSource(id.rstrip("/").rpartition("/")[2]) if id else ReportSource(run=run)
    with open_backend() as backend:
        _film(backend, source)
        if output is None:
            show(f"{backend.address()}/reports/{backend.save_draft(run or '')}")
        else:
            _export(backend, source, output)


def _check_arguments(id: str | None, run: str | None, output: Path | None) -> None:
    if bool(id) == bool(run):
        raise InputError("Give either a report's id, or --run NAME to draft one.")
    if id and not output:
        raise InputError("Say where the report goes: -o FILE.html or -o FOLDER.")
    if output and output.suffix.lower() in (".md", ".pdf", ".zip", ".gif", ".mp4"):
        raise InputError(
            f"A report cannot be written as {output.suffix}. Name FILE.html or a folder."
        )


def _film(backend: Backend, source: "ReportSource") -> None:
    """Replays the cited episodes that have no video, and names those that still have none."""
    from rollreel.cli.job_output import follow
    from rollreel.remote.client import ServerError

    unfilmed, _ = backend.find_gaps(source)
    try:
        backend.film(unfilmed, follow=lambda library: follow(library, "filming"))
    except ServerError as error:  # the report is still worth having
        say(f"Warning: {error}", style="yellow")
    _, absences = backend.find_gaps(source)
    for absence in absences:
        say(f"Warning: {absence}", style="yellow")


def _export(backend: Backend, source: "ReportSource", output: Path) -> None:
    from rollreel.app.reports.publishing import write_files

    try:
        if output.suffix.lower() in (".html", ".htm"):
            page = backend.export_page(source)
            output.parent.mkdir(parents=True, exist_ok=True)
            output.write_bytes(page)
        else:
            write_files(output, backend.export_folder(source))
    except OSError as error:
        raise InputError(
            f"Cannot write {output}: {error.strerror}. Choose another place."
        ) from None
    show(str(output))
