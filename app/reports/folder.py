"""A report as a folder for a repository: a README with GIFs and SVG charts beside it."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from rollreel.app import formats
from rollreel.app.reports import footage, markup, numbers
from rollreel.app.reports.figures import Figure, Figures, Scene
from rollreel.app.reports.portable import escape, make_portable
from rollreel.app.reports.publishing import publish
from rollreel.app.templating import render_text
from rollreel.errors import InputError
from rollreel.library.library import Library

README = "README.md"
_SIGNATURE = "_Exported from rollreel._\n"


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    readme = folder / README
    if readme.exists() and _SIGNATURE.strip().encode() not in readme.read_bytes():
        raise InputError(f"{readme} is not an exported report. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)


class Folder:
    """`root` is the server that the links to live views lead to."""

    def __init__(self, library: Library, title: str, text: str, figures: Figures, root: str):
        self._library, self._root = library, root
        text, figures = publish(library, text, figures, root)
        self._episodes = footage.find_episodes(library, figures)
        self.files: dict[str, bytes] = {}
        blocks = [f"# {escape(title)}", *self._write_text(text, figures), _SIGNATURE]
        self.files[README] = "\n\n".join(filter(None, blocks)).encode()

    def write(self, folder: Path) -> None:
        write_files(folder, self.files)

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
        when = f"as of {formats.moment(figure.cited_at)}, [live view]({self._link(figure.path)})"
        yield f"**{escape(label or figure.title)}** ({when})"
        if figure.scores:
            rows = [("", *numbers.HEADINGS), ("---",) * (len(numbers.HEADINGS) + 1)]
            rows += [(escape(name), *numbers.spell_score(score)) for name, score in figure.scores]
            yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
        yield from map(escape, figure.findings)
        for curve in numbers.draw_curves(figure):
            name = f"chart-{len(self.files) + 1}.svg"
            chart = render_text("reports/curve.svg", curve=curve, course=figure.course)
            self.files[name] = chart.encode()
            yield f"![{curve.title}: {curve.caption}]({name})"
        for scene in figure.scenes:
            yield from self._write_scene(scene)

    def _write_scene(self, scene: Scene) -> Iterator[str]:
        caption = " | ".join(escape(each.caption) for each in scene.members)
        yield escape(scene.label)
        if absence := footage.explain_absence(scene, self._episodes):
            yield f"[{caption}]({self._link(scene.path)}): {absence}"
            return
        name = f"clip-{scene.key}.gif"
        self.files[name] = footage.scene_file(self._library, scene, "gif").read_bytes()
        yield f"[![{caption}]({name})]({self._link(scene.path)})"
        yield caption

    def _link(self, path: str) -> str:
        return self._root + quote(path, safe="/?&=%+")
