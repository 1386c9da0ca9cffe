"""`rollreel clip` and `report`."""

import contextlib
import getpass
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

from rollreel.cli.output import plain, say, show, stderr
from rollreel.errors import InputError
from rollreel.settings import Settings

if TYPE_CHECKING:
    from rollreel.app.reports.figures import Figures
    from rollreel.clips.request import Layout
    from rollreel.library.library import Library


def clip(
    ids: Annotated[
        list[str], Argument(metavar="ID...", help="Episodes. ID:A-B gives one its own steps.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="An .mp4, a .gif, or a .png frame.")
    ],
    steps: Annotated[
        str | None, Option(metavar="A-B", help="With both ends. A PNG shows the last.")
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
) -> None:
    """Export episodes as an MP4, a GIF or a PNG. Unfilmed ones are filmed first."""
    from rollreel.exports import export_clip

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
    from rollreel.app.reports.editing import ReportEditor, draft_report
    from rollreel.app.reports.figures import read_figures
    from rollreel.library.library import Library, address_of
    from rollreel.library.review.reports import get_report

    _check_arguments(id, run, output)
    id = id and id.rstrip("/").rpartition("/")[2]
    if (settings := Settings.from_env()).server:
        _report_remotely(settings, id, run or "", output)
        return
    with Library.existing() as library:
        if id and output:
            saved = get_report(library, id)
            _export(library, saved.title, saved.text, read_figures(saved.citations), output)
            return
        draft, editor = draft_report(library, run or ""), ReportEditor(library)
        if output:
            _export(library, draft.title, draft.text, editor.cite(draft.text), output)
            return
        _film(library, editor.cite(draft.text))
        saved = editor.create(draft.title, draft.text, _user_name())
        show(f"{address_of(library)}/reports/{saved.id}")


def _report_remotely(settings: Settings, id: str | None, run: str, output: Path | None) -> None:
    from rollreel.cli import remote_report
    from rollreel.remote.client import Client

    with Client(settings) as client:
        if output is None:
            remote_report.save_draft(client, run)
            return
        with _writing(output):
            which = {"report": id} if id else {"run": run}
            remote_report.export(client, which, output, is_page=_is_page(output))


def _check_arguments(id: str | None, run: str | None, output: Path | None) -> None:
    if bool(id) == bool(run):
        raise InputError("Give either a report's id, or --run NAME to draft one.")
    if id and not output:
        raise InputError("Say where the report goes: -o FILE.html or -o FOLDER.")
    if output and output.suffix.lower() in (".md", ".pdf", ".zip", ".gif", ".mp4"):
        raise InputError(
            f"A report cannot be written as {output.suffix}. Name FILE.html or a folder."
        )


def _export(library: "Library", title: str, text: str, figures: "Figures", output: Path) -> None:
    from rollreel.app.reports.publishing import Folder, export_html
    from rollreel.library.library import address_of

    _film(library, figures)
    root = address_of(library)
    with _writing(output):
        if _is_page(output):
            page = export_html(library, title, text, figures, root)
            output.parent.mkdir(parents=True, exist_ok=True)
            output.write_text(page, "utf-8")
        else:
            Folder(library, title, text, figures, root).write(output)


def _is_page(output: Path) -> bool:
    return output.suffix.lower() in (".html", ".htm")


@contextlib.contextmanager
def _writing(output: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {output}: {error.strerror}. Choose another place."
        ) from None
    show(str(output))


def _film(library: "Library", figures: "Figures") -> None:
    """Replays the cited episodes that have no video, and names those that still have none."""
    from rollreel.app.reports.footage import find_gaps
    from rollreel.cli.job_output import follow
    from rollreel.exports import film

    if wanted := find_gaps(library, figures).unfilmed:
        with follow(library, "filming") as on_progress:
            film(library, wanted, on_progress=on_progress)
    for absence in find_gaps(library, figures).absences:
        say(f"Warning: {absence}", style="yellow")


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "rollreel"
