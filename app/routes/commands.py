"""What `RemoteBackend` asks of a server, beside the public API. These routes are private."""

from typing import Annotated, Any

from fastapi import Depends, Request, Response
from pydantic import Field

from rollreel import limits
from rollreel.app.links import Links
from rollreel.app.reports.editing import Document, ReportSource
from rollreel.app.reports.rendering import Gaps, find_gaps
from rollreel.app.routes import Body, Conditions, Router, TheLibrary, TheQuery
from rollreel.app.routes.clips import in_turn
from rollreel.app.routes.reports import Format, TheEditor, export_document
from rollreel.library.episodes import find_recipe, get_trace
from rollreel.library.matches import prepare_search
from rollreel.library.observations import (
    ObservationReceipt,
    Unobserved,
    find_unobserved,
    request_observations,
)
from rollreel.library.stats.diffs import Diff, find_diff
from rollreel.library.stats.totals import SelectionCounts, count_selection
from rollreel.library.step_cache import Progress

api = Router("/api/commands", read="viewer", write="viewer")


def _document(editor: TheEditor, report: str = "", run: str | None = None) -> Document:
    return editor.load(ReportSource(report, run))


TheDocument = Annotated[Document, Depends(_document)]


class ChosenEpisodes(Body):
    """Without `ids`, the address gives a selection."""

    ids: Annotated[list[str], Field(max_length=limits.MAX_PAGE_SIZE)] | None


@api.get("/survey")
def read_survey(library: TheLibrary, query: TheQuery) -> SelectionCounts:
    return count_selection(library, query)


@api.get("/prepare")
def read_progress(library: TheLibrary, query: TheQuery) -> Progress:
    return prepare_search(library, query)


@api.post("/observations")
def replay_chosen(library: TheLibrary, query: TheQuery, body: ChosenEpisodes) -> ObservationReceipt:
    return request_observations(library, query if body.ids is None else body.ids)


@api.post("/unobserved")
def read_unobserved(library: TheLibrary, query: TheQuery, body: ChosenEpisodes) -> Unobserved:
    return find_unobserved(library, query if body.ids is None else body.ids)


@api.get("/trace")
def read_packed_trace(library: TheLibrary, id: str) -> Response:
    """With the arrays' own types, which JSON loses."""
    return Response(get_trace(library, id).to_bytes(), media_type="application/octet-stream")


@api.get("/recipe")
def read_recipe(library: TheLibrary, id: str) -> dict[str, Any] | None:
    """Without the places on this machine."""
    recipe = find_recipe(library, id)
    return recipe and recipe | dict.fromkeys(recipe.keys() & {"python", "folder", "path"})


@api.get("/diff")
def read_whole_diff(
    library: TheLibrary, a: str, b: str | None = None, where: Conditions = (), measure: str = ""
) -> Diff:
    return find_diff(library, a, b, where, measure)


@api.get("/gaps")
def read_gaps(library: TheLibrary, document: TheDocument) -> Gaps:
    return find_gaps(library, document.figures)


@api.get("/report.{format}")
async def export_any_report(
    request: Request, library: TheLibrary, document: TheDocument, format: Format
) -> Response:
    root = Links(request).absolute("")
    return await in_turn(request, lambda: export_document(library, document, format, root))
