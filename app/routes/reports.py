"""Reports: the list, one report, its editor and its exports."""

import functools
from dataclasses import dataclass
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import Depends, Request, Response
from markupsafe import Markup
from starlette.responses import HTMLResponse

from rollreel.app.links import Links
from rollreel.app.reports.editing import Document, Draft, ReportEditor, check_body, draft_report
from rollreel.app.reports.figures import Figures, read_figures
from rollreel.app.reports.publishing import Folder, export_html, file_stem
from rollreel.app.reports.rendering import render_body, video_address
from rollreel.app.routes import Body, Router, TheLibrary
from rollreel.app.routes.clips import in_turn
from rollreel.app.templating import render
from rollreel.app.visitors import TheAuthor
from rollreel.library.library import Library
from rollreel.library.review import reports
from rollreel.library.review.reports import (
    Report,
    ReportSummary,
    get_report,
    list_reports,
    list_versions,
)

api = Router("/api/reports", read="viewer", write="member", tag="reports")
# Before `pages`, whose /reports/{id} would match these too.
editor_pages = Router("/reports", read="member", write="member")
pages = Router("/reports", read="viewer")

Format = Literal["html", "zip"]
_TYPES = {"html": "text/html", "zip": "application/zip"}
_FILES: dict[str, Any] = {"content": {kind: {} for kind in _TYPES.values()}}


def _editor(request: Request, library: TheLibrary) -> ReportEditor:
    own = request.url
    return ReportEditor(library, f"{own.scheme}://{own.netloc}{Links(request)('')}")


TheEditor = Annotated[ReportEditor, Depends(_editor)]


@dataclass(frozen=True)
class ReportList:
    reports: list[ReportSummary]


class NewReport(Body):
    """`run` starts from that run's draft. `link` is cited at the end of the text.

    With an `id` of your choosing, a request that is sent twice makes one report.
    """

    id: str | None = None
    title: str = ""
    text: str = ""
    run: str | None = None
    link: str | None = None


class ReportEdit(Body):
    title: str
    text: str
    version: int


class NewCitation(Body):
    """With the `version` that you last saw, a request that is sent twice adds the link once."""

    link: str
    comment: str = ""
    version: int | None = None


class Preview(Body):
    text: str
    report: str | None = None


@api.get("")
def read_reports(library: TheLibrary) -> ReportList:
    """Every report, the one that was edited last first."""
    return ReportList(list_reports(library))


@api.post("", status_code=201)
def create_report(editor: TheEditor, author: TheAuthor, body: NewReport) -> Report:
    """Freezes what the text cites, pins those episodes, and has them filmed."""
    draft = Draft("", "") if body.run is None else draft_report(editor.library, body.run)
    text = "\n\n".join(filter(None, [body.text, draft.text]))
    if body.link is not None:
        text = editor.with_links(text, body.link, "")
    return editor.create(body.title or draft.title, text, author, body.id)


@api.get("/{id}")
def read_report(library: TheLibrary, id: str, version: int | None = None) -> Report:
    """The latest version, or an earlier one."""
    return get_report(library, id, version)


@api.put("/{id}")
def edit_report(editor: TheEditor, author: TheAuthor, id: str, body: ReportEdit) -> Report:
    """`version` is the one that you read. If there is a later one, the answer is 409.

    A request that is sent twice gets the version that it made.
    """
    return editor.save(id, body.title, body.text, body.version, author)


@api.delete("/{id}", status_code=204)
def delete_report(library: TheLibrary, id: str, version: int) -> None:
    """With all its versions. Its episodes stay pinned."""
    reports.delete_report(library, id, version)


@api.post("/{id}/citations")
def add_citation(editor: TheEditor, author: TheAuthor, id: str, body: NewCitation) -> Report:
    """Adds a link, or one from each line, after an optional comment, to the latest version."""
    return editor.append(id, body.link, body.comment, author, body.version)


@api.get("/{id}/report.{format}", response_class=Response, responses={200: _FILES})
async def export_report(
    request: Request, library: TheLibrary, id: str, format: Format, version: int | None = None
) -> Response:
    """`html` is one file that plays offline, and `zip` a folder of Markdown and GIFs."""
    root = Links(request).absolute("")

    def export() -> Response:
        return export_document(library, Document.of(get_report(library, id, version)), format, root)

    return await in_turn(request, export)


def export_document(library: Library, document: Document, format: Format, root: str) -> Response:
    stem = file_stem(document.title)
    if format == "html":
        data = export_html(library, *document, root).encode()
    else:
        data = Folder(library, *document, root).zip(stem)
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(stem)}.{format}"}
    return Response(data, headers=headers, media_type=_TYPES[format])


@pages.page("")
def reports_page(request: Request, library: TheLibrary) -> Response:
    return render(request, "reports/list.html", reports=list_reports(library))


@editor_pages.get("/adding")
def adding(request: Request, library: TheLibrary) -> Response:
    """The dialog behind "Add to report"."""
    return render(request, "reports/dialog.html", reports=list_reports(library))


@editor_pages.page("/new")
def new(request: Request, library: TheLibrary, run: str = "") -> Response:
    draft = draft_report(library, run) if run else Draft("", "")
    return render(request, "reports/editor.html", draft=draft, report=None)


@editor_pages.post("/preview")
def preview(request: Request, editor: TheEditor, body: Preview) -> Response:
    """Changes nothing; the text is too long for an address."""
    saved = get_report(editor.library, body.report) if body.report else None
    text = check_body(body.text)
    return HTMLResponse(_render_live(request, editor.library, text, editor.cite(text, saved)))


@pages.page("/{id}")
def report_page(
    request: Request, library: TheLibrary, id: str, version: int | None = None
) -> Response:
    found = get_report(library, id, version)
    body = _render_live(request, library, found.text, read_figures(found.citations))
    versions = list_versions(library, id)
    return render(request, "reports/page.html", report=found, body=body, versions=versions)


@editor_pages.page("/{id}/edit")
def edit(request: Request, library: TheLibrary, id: str, version: int | None = None) -> Response:
    """With `version`, the editor starts from that one's text."""
    latest = get_report(library, id)
    draft = latest if version is None else get_report(library, id, version)
    return render(request, "reports/editor.html", draft=draft, report=latest)


def _render_live(request: Request, library: Library, text: str, figures: Figures) -> Markup:
    url = Links(request)
    return render_body(library, text, figures, functools.partial(video_address, url), url)
