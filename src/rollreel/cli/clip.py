"""`rollreel clip`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

from rollreel.cli.output import plain, say, show, stderr

if TYPE_CHECKING:
    from rollreel.clips.request import Layout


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
