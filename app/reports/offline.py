"""A report as one HTML file that holds its videos, and runs no script."""

import base64
import functools
import mimetypes
import re

from markupsafe import Markup

from rollreel import limits
from rollreel.app import assets
from rollreel.app.reports.figures import Figures, Scene
from rollreel.app.reports.footage import Medium, scene_file
from rollreel.app.reports.publishing import publish
from rollreel.app.reports.rendering import render_body
from rollreel.app.templating import render_text
from rollreel.errors import InputError
from rollreel.library.library import Library

SHEETS = ("base", "charts", "reports")


def export_html(library: Library, title: str, text: str, figures: Figures, root: str) -> str:
    """`root` is the server that the links to live views lead to."""
    room = limits.MAX_OFFLINE_REPORT_BYTES

    def inline(scene: Scene, medium: Medium) -> str:
        nonlocal room
        path = scene_file(library, scene, medium)
        if (room := room - path.stat().st_size) < 0:
            raise InputError(
                f"One file holds at most {limits.MAX_OFFLINE_REPORT_BYTES // 2**20} MB of video. "
                "Cite fewer or shorter clips, or export a folder."
            )
        kind = mimetypes.guess_type(path.name)[0]
        return f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"

    text, figures = publish(library, text, figures, root)
    body = render_body(library, text, figures, inline, lambda path: root + path)
    return render_text("reports/offline.html", title=title, body=body, styles=_styles())


def file_stem(title: str) -> str:
    return "-".join(re.findall(r"\w+", title.lower()))[:60] or "report"


@functools.cache
def _styles() -> Markup:
    folder = assets.FOLDER / "css"
    return Markup("\n".join((folder / f"{name}.css").read_text("utf-8") for name in SHEETS))
