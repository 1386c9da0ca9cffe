"""Reports."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Depends, Request, Response

from rollreel.app.author import TheAuthor
from rollreel.app.exporting import in_turn
from rollreel.app.inputs import Body, TheLibrary
from rollreel.app.links import Links
from rollreel.app.reports.drafting import Draft, draft_report
from rollreel.app.reports.editing import Desk
from rollreel.app.reports.figures import Figures, read_figures
from rollreel.app.reports.folder import Folder
from rollreel.app.reports.offline import export_html, file_stem
from rollreel.library import reports
from rollreel.library.library import Library
from rollreel.library.reports import Report, ReportSummary

router = APIRouter(prefix="/api/reports", tags=["reports"])
Format = Literal["html", "zip"]
_TYPES = {"html": "text/html", "zip": "application/zip"}
_FILES: dict[str, Any] = {"content": {kind: {} for kind in _TYPES.values()}}


def _desk(request: Request, library: TheLibrary) -> Desk:
    own = request.url
    return Desk(library, f"{own.scheme}://{own.netloc}{Links(request)('')}")


TheDesk = Annotated[Desk, Depends(_desk)]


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


@router.get("")
def read_reports(library: TheLibrary) -> ReportList:
    """Every report, the one that was edited last first."""
    return ReportList(reports.list_reports(library))


@router.post("", status_code=201)
def create_report(desk: TheDesk, author: TheAuthor, body: NewReport) -> Report:
    """Freezes what the text cites, pins those episodes, and has them filmed."""
    draft = Draft("", "") if body.run is None else draft_report(desk.library, body.run)
    text = "\n\n".join(filter(None, [body.text, draft.text]))
    if body.link is not None:
        text = desk.with_link(text, body.link, "")
    return desk.create(body.title or draft.title, text, author, body.id)


@router.get("/{id}")
def read_report(library: TheLibrary, id: str, version: int | None = None) -> Report:
    """The latest version, or an earlier one."""
    return reports.get_report(library, id, version)


@router.put("/{id}")
def edit_report(desk: TheDesk, author: TheAuthor, id: str, body: ReportEdit) -> Report:
    """`version` is the one that you read. If there is a later one, the answer is 409.

    A request that is sent twice gets the version that it made.
    """
    return desk.save(id, body.title, body.text, body.version, author)


@router.delete("/{id}", status_code=204)
def delete_report(library: TheLibrary, id: str, version: int) -> None:
    """With all its versions. Its episodes stay pinned."""
    reports.delete_report(library, id, version)


@router.post("/{id}/citations")
def add_citation(desk: TheDesk, author: TheAuthor, id: str, body: NewCitation) -> Report:
    """Adds a link, after an optional comment, to the end of the latest version."""
    return desk.append(id, body.link, body.comment, author, body.version)


@router.get("/{id}/report.{format}", response_class=Response, responses={200: _FILES})
async def export_report(
    request: Request, library: TheLibrary, id: str, format: Format, version: int | None = None
) -> Response:
    """`html` is one file that plays offline, and `zip` a folder of Markdown and GIFs."""
    root = Links(request).absolute("")
    return await in_turn(request, lambda: _export(library, id, version, format, root))


def _export(library: Library, id: str, version: int | None, format: Format, root: str) -> Response:
    report = reports.get_report(library, id, version)
    figures = read_figures(report.citations)
    return export_text(library, report.title, report.text, figures, format, root)


def export_text(
    library: Library, title: str, text: str, figures: Figures, format: Format, root: str
) -> Response:
    stem = file_stem(title)
    if format == "html":
        data = export_html(library, title, text, figures, root).encode()
    else:
        data = Folder(library, title, text, figures, root).zip(stem)
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(stem)}.{format}"}
    return Response(data, headers=headers, media_type=_TYPES[format])
