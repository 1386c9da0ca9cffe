"""The list of reports, a report, and its editor."""

import functools

from fastapi import APIRouter, Request
from markupsafe import Markup
from starlette.responses import HTMLResponse, Response

from rollreel.app.api.reports import TheDesk
from rollreel.app.inputs import Body, TheLibrary
from rollreel.app.links import Links
from rollreel.app.reports.drafting import Draft, draft_report
from rollreel.app.reports.editing import check_body
from rollreel.app.reports.figures import Figures, read_figures
from rollreel.app.reports.footage import scene_address
from rollreel.app.reports.rendering import render_body
from rollreel.app.templating import render
from rollreel.library.library import Library
from rollreel.library.reports import get_report, list_reports, list_versions

router = APIRouter(prefix="/reports")


class Preview(Body):
    text: str
    report: str | None = None


@router.api_route("", methods=["GET", "HEAD"])
def reports(request: Request, library: TheLibrary) -> Response:
    return render(request, "reports/list.html", reports=list_reports(library))


@router.get("/adding")
def adding(request: Request, library: TheLibrary) -> Response:
    """The dialog behind "Add to report"."""
    return render(request, "reports/dialog.html", reports=list_reports(library))


@router.api_route("/new", methods=["GET", "HEAD"])
def new(request: Request, library: TheLibrary, run: str = "") -> Response:
    draft = draft_report(library, run) if run else Draft("", "")
    return render(request, "reports/editor.html", draft=draft, report=None)


@router.post("/preview")
def preview(request: Request, desk: TheDesk, body: Preview) -> Response:
    """Changes nothing; the text is too long for an address."""
    saved = get_report(desk.library, body.report) if body.report else None
    text = check_body(body.text)
    return HTMLResponse(_render_live(request, desk.library, text, desk.cite(text, saved)))


@router.api_route("/{id}", methods=["GET", "HEAD"])
def report(request: Request, library: TheLibrary, id: str, version: int | None = None) -> Response:
    found = get_report(library, id, version)
    body = _render_live(request, library, found.text, read_figures(found.citations))
    versions = list_versions(library, id)
    return render(request, "reports/page.html", report=found, body=body, versions=versions)


@router.api_route("/{id}/edit", methods=["GET", "HEAD"])
def edit(request: Request, library: TheLibrary, id: str, version: int | None = None) -> Response:
    """With `version`, the editor starts from that one's text."""
    latest = get_report(library, id)
    draft = latest if version is None else get_report(library, id, version)
    return render(request, "reports/editor.html", draft=draft, report=latest)


def _render_live(request: Request, library: Library, text: str, figures: Figures) -> Markup:
    url = Links(request)
    return render_body(library, text, figures, functools.partial(scene_address, url), url)
