"""What the reading commands ask of a server, beside the public API. These routes are private."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Request, Response

from rollreel.app.access.rules import Router
from rollreel.app.inputs import Conditions, TheLibrary, TheQuery
from rollreel.app.links import Links
from rollreel.app.reports.editing import draft_report
from rollreel.app.reports.figures import Figures, read_figures
from rollreel.app.reports.footage import Gaps, find_gaps
from rollreel.app.routes.clips import in_turn
from rollreel.app.routes.reports import Format, TheEditor, export_text
from rollreel.library.episodes import get_trace
from rollreel.library.reader import LibraryReader, SelectionCounts
from rollreel.library.review.reports import get_report
from rollreel.library.stats.diffs import Diff

api = Router("/api/commands", read="viewer")


class Text(NamedTuple):
    title: str
    text: str
    figures: Figures


def _text(editor: TheEditor, report: str = "", run: str | None = None) -> Text:
    """A saved report, or a run's draft."""
    if run is None:
        saved = get_report(editor.library, report)
        return Text(saved.title, saved.text, read_figures(saved.citations))
    draft = draft_report(editor.library, run)
    return Text(draft.title, draft.text, editor.cite(draft.text))


TheText = Annotated[Text, Depends(_text)]


@api.get("/survey")
def survey(library: TheLibrary, query: TheQuery) -> SelectionCounts:
    return LibraryReader(library).survey(query)


@api.get("/trace")
def read_packed_trace(library: TheLibrary, id: str) -> Response:
    """With the arrays' own types, which JSON loses."""
    return Response(get_trace(library, id).to_bytes(), media_type="application/octet-stream")


@api.get("/diff")
def read_whole_diff(
    library: TheLibrary, a: str, b: str | None = None, where: Conditions = (), measure: str = ""
) -> Diff:
    return LibraryReader(library).diff(a, b, where, measure)


@api.get("/gaps")
def read_gaps(library: TheLibrary, text: TheText) -> Gaps:
    return find_gaps(library, text.figures)


@api.get("/report.{format}")
async def export_any_report(
    request: Request, library: TheLibrary, text: TheText, format: Format
) -> Response:
    root = Links(request).absolute("")
    return await in_turn(request, lambda: export_text(library, *text, format, root))
