"""A report leaving the library, as one HTML file or as a folder for a repository.

Every export and share link starts at `publish`, which decides what may leave with the report.
"""

import base64
import dataclasses
import functools
import io
import mimetypes
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

from markupsafe import Markup

from rollreel import limits
from rollreel.app import links
from rollreel.app.downloads import write_markdown, write_svg
from rollreel.app.reports import markup
from rollreel.app.reports.figures import (
    HEADINGS,
    CitedVideo,
    Figure,
    Figures,
    draw_curves,
    spell_score,
)
from rollreel.app.reports.freezing import Address
from rollreel.app.reports.markup import escape, make_portable
from rollreel.app.reports.rendering import (
    Medium,
    explain_absence,
    find_episodes,
    render_body,
    video_file,
)
from rollreel.app.templating import moment, render_text
from rollreel.core.episode import ID_PATTERN
from rollreel.errors import InputError
from rollreel.library.library import Library, address_of

README = "README.md"
SHEETS = ("base", "charts", "reports")
_SIGNATURE = "_Exported from rollreel._\n"

_REMOVED = "(link removed)"
_LOOPBACK = r"(?:127\.0\.0\.1|localhost|\[::1\])"
# A server may have names that it was never told, but these paths are rollreel's under any name.
_OWN_PAGE = (
    rf"[^\s<>`?()\[\]]{{0,200}}/(?:(?:e|embed|runs|reports|jobs)/{ID_PATTERN.pattern}\b"
    r"|s/rr_|diff\?a=|compare\?e=|groups\?(?:side|by|run)=|(?:runs|modes)\?run=)"
)
_REST = r"(?:[^\s<>`()\[\]]|\([^\s<>`()]*\)|\[[^\s<>`\[\]]*\])*"


def publish(library: Library, text: str, figures: Figures, root: str) -> tuple[str, Figures]:
    """The author's words and figures, without what else of the library their links would tell.

    `root` is the address by which the server was reached.
    """
    cited_under = (link.partition("#")[0].removesuffix(each.path) for link, each in figures.items())
    own = _match_own({root, address_of(library), *cited_under})
    tokens = markup.parse(text, figures.get)
    kept = markup.list_lines(tokens, "citation", "fence", "code_block")
    unseen = markup.list_unused_definitions(text)
    lines = [
        line if at in kept else "" if at in unseen else _unlink(line, own)
        for at, line in enumerate(markup.split_lines(text))
    ]
    return "\n".join(lines), {link: _publish_figure(each) for link, each in figures.items()}


def _publish_figure(figure: Figure) -> Figure:
    if figure.kind == "problem":  # its cause offers names from the rest of the library
        return Figure("problem", "", "This link shows nothing.", cited_at=figure.cited_at)
    if figure.kind not in ("clip", "comparison"):
        return figure
    # A player's address also holds the list that it was opened from.
    address = Address(figure.path)
    shown = urlencode([each for each in address.parameters if each[0] in ("e", "step", "steps")])
    path = f"{address.page}?{shown}".removesuffix("?")
    videos = [dataclasses.replace(video, path=path) for video in figure.videos]
    return dataclasses.replace(figure, path=path, videos=videos)


def _match_own(roots: set[str]) -> str:
    """A pattern for a full address on this server."""
    places = []
    for root in map(urlsplit, roots):
        if root.netloc:
            is_loopback = re.match(rf"{_LOOPBACK}(?=:|$)", root.netloc)
            place = re.escape(root.netloc[is_loopback.end() if is_loopback else 0 :] + root.path)
            places.append(_LOOPBACK * bool(is_loopback) + rf"{place}(?![\w-]|[.:]\w)")
    return rf"(?:https?:)?//(?:{'|'.join([*places, _OWN_PAGE])}){_REST}(?<![.,;:!?*])"


def _unlink(line: str, own: str) -> str:
    """A link into the library keeps its words and loses its address."""
    target = rf"(?P<opening>\][(:]\s*)(?:<(?:{own}|/(?!/))[^<>]*>|{own}|/(?!/){_REST})"
    pattern = f"{markup.CODE_SPAN}|{target}|<{own}>|{own}"

    def replace(found: re.Match[str]) -> str:
        if found["ticks"]:
            return found[0]
        return _REMOVED if found["opening"] is None else found["opening"] + markup.NOWHERE

    return re.sub(pattern, replace, line, flags=re.IGNORECASE)


def export_html(library: Library, title: str, text: str, figures: Figures, root: str) -> str:
    """One file that holds its videos and runs no script. Links to live views lead to `root`."""
    room = limits.MAX_OFFLINE_REPORT_BYTES

    def inline(video: CitedVideo, medium: Medium) -> str:
        nonlocal room
        path = video_file(library, video, medium)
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
    folder = links.FOLDER / "css"
    return Markup("\n".join((folder / f"{name}.css").read_text("utf-8") for name in SHEETS))


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    readme = folder / README
    if readme.exists() and _SIGNATURE.strip().encode() not in readme.read_bytes():
        raise InputError(f"{readme} is not an exported report. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)


class Folder:
    """A README with GIFs and SVG charts beside it. Links to live views lead to `root`."""

    def __init__(self, library: Library, title: str, text: str, figures: Figures, root: str):
        self._library, self._root = library, root
        text, figures = publish(library, text, figures, root)
        self._episodes = find_episodes(library, figures)
        self.files: dict[str, bytes] = {}
        blocks = [f"# {escape(title)}", *self._write_text(text, figures), _SIGNATURE]
        self.files[README] = "\n\n".join(filter(None, blocks)).encode()

    def zip(self, name: str) -> bytes:
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            for own, data in self.files.items():
                archive.writestr(f"{name}/{own}", data)
        return file.getvalue()

    def _write_text(self, text: str, figures: Figures) -> Iterator[str]:
        lines, done = markup.split_lines(text), 0
        for token in markup.parse(text, figures.get):
            if token.type == "citation" and token.map:
                yield make_portable("\n".join(lines[done : token.map[0]]))
                yield from self._write_figure(figures[token.info], token.content)
                done = token.map[1]
        yield make_portable("\n".join(lines[done:]))

    def _write_figure(self, figure: Figure, label: str) -> Iterator[str]:
        if figure.kind == "problem":
            yield f"> {escape(figure.title)}"
            return
        when = f"as of {moment(figure.cited_at)}, [live view]({self._link(figure.path)})"
        yield f"**{escape(label or figure.title)}** ({when})"
        if figure.scores:
            rows = [[name, *spell_score(score)] for name, score in figure.scores]
            yield write_markdown([["", *HEADINGS], *rows])
        if figure.table:
            yield write_markdown(figure.table)
        yield from map(escape, figure.findings)
        for curve in draw_curves(figure):
            name = f"chart-{len(self.files) + 1}.svg"
            self.files[name] = write_svg(curve).encode()
            yield f"![{escape(curve.title)}: {curve.caption}]({name})"
        for video in figure.videos:
            yield from self._write_video(video)

    def _write_video(self, video: CitedVideo) -> Iterator[str]:
        caption = " | ".join(escape(each.caption) for each in video.members)
        yield escape(video.label)
        if absence := explain_absence(video, self._episodes):
            yield f"[{caption}]({self._link(video.path)}): {absence}"
            return
        name = f"clip-{video.key}.gif"
        self.files[name] = video_file(self._library, video, "gif").read_bytes()
        yield f"[![{caption}]({name})]({self._link(video.path)})"
        yield caption

    def _link(self, path: str) -> str:
        return self._root + quote(path, safe="/?&=%+")
