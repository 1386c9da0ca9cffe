"""What a share link opens. The link's row decides what is shown, and never the request."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import FileResponse, Response

from rollreel.app.exporting import clip_in_turn
from rollreel.app.guard import allow_framing
from rollreel.app.inputs import TheLibrary
from rollreel.app.links import Links
from rollreel.app.reports import footage
from rollreel.app.reports.figures import Scene, list_scenes, read_figures
from rollreel.app.reports.publishing import publish
from rollreel.app.reports.rendering import render_body
from rollreel.app.templating import render
from rollreel.clips.request import ClipRequest, Format, Part
from rollreel.clips.sources import find_sources
from rollreel.episodes.steps import Steps
from rollreel.errors import InputError, NotFoundError
from rollreel.library.access.shares import Share, open_share
from rollreel.library.library import Library
from rollreel.library.reports import Report, get_report

router = APIRouter(prefix="/s/{secret}")
# Asked for again each time, so that revoking takes effect.
_HEADERS = {"Cache-Control": "private, no-cache", "X-Robots-Tag": "noindex"}
_ELSEWHERE = "This link does not open that."


def _share(library: TheLibrary, secret: str) -> Share:
    return open_share(library, secret)


TheShare = Annotated[Share, Depends(_share)]


@router.api_route("", methods=["GET", "HEAD"])
def page(request: Request, library: TheLibrary, secret: str) -> Response:
    try:
        share = open_share(library, secret)
        describe = _describe_clip if share.episode_id else _describe_report
        with _without_causes():
            name, context = describe(Links(request), library, share, f"/s/{secret}")
        response = render(request, name, **context)
    except NotFoundError as error:
        response = render(request, "embed.html", 404, caption="No such link", absence=str(error))
    response.headers.update(_HEADERS)
    return allow_framing(response)


@router.api_route("/clip.{format}", methods=["GET", "HEAD"])
async def clip(request: Request, library: TheLibrary, share: TheShare, format: Format) -> Response:
    cut = _cut(share, format)
    with _without_causes():
        export = await clip_in_turn(request, library, cut)
    return FileResponse(export.path, headers=_HEADERS)


@router.api_route("/scenes/{key}/{medium}", methods=["GET", "HEAD"])
async def scene(
    request: Request,
    library: TheLibrary,
    share: TheShare,
    key: str,
    medium: Literal["video", "poster"],
) -> Response:
    report = await run_in_threadpool(_report, library, share)
    if (found := list_scenes(read_figures(report.citations)).get(key)) is None:
        raise NotFoundError(_ELSEWHERE)
    with _without_causes():
        if found.is_cut:
            path = (await clip_in_turn(request, library, footage.scene_cut(found, medium))).path
        else:
            path = await run_in_threadpool(footage.scene_file, library, found, medium)
    return FileResponse(path, headers=_HEADERS)


@contextlib.contextmanager
def _without_causes() -> Iterator[None]:
    """Why a video is missing may name the trainer's folders, code and errors."""
    try:
        yield
    except (InputError, NotFoundError) as error:
        logging.getLogger("rollreel").warning("A share link cannot show its video. %s", error)
        raise NotFoundError("This video is not available. Ask whoever sent the link.") from error


def _cut(share: Share, format: Format) -> ClipRequest:
    if share.episode_id is None or share.first_step is None or share.last_step is None:
        raise NotFoundError(_ELSEWHERE)
    return ClipRequest([Part(share.episode_id, Steps(share.first_step, share.last_step))], format)


def _report(library: Library, share: Share) -> Report:
    if share.report_id is None:
        raise NotFoundError(_ELSEWHERE)
    return get_report(library, share.report_id, share.version)


def _describe_clip(
    url: Links, library: Library, share: Share, here: str
) -> tuple[str, dict[str, Any]]:
    [source] = find_sources(library, _cut(share, "mp4"))
    view = {
        "fps": source.view.fps,
        "stride": source.view.stride,
        "frames": len(source.frames),
        "first_step": source.step_of(source.frames[0]),
        "last_step": source.step_of(source.frames[-1]),
    }
    tags = _open_graph(url, share, here) | {
        "type": "video.other",
        "description": f"Steps {source.steps}",
        "image": url.absolute(f"{here}/clip.png"),
        "video": url.absolute(f"{here}/clip.mp4"),
        "video:type": "video/mp4",
    }
    media = {"video": url(f"{here}/clip.mp4"), "poster": url(f"{here}/clip.png"), "view": view}
    return "embed.html", {"caption": share.title, "open_graph": tags, **media}


def _describe_report(
    url: Links, library: Library, share: Share, here: str
) -> tuple[str, dict[str, Any]]:
    def media(scene: Scene, medium: str) -> str:
        return url(f"{here}/scenes/{scene.key}/{medium}")

    report, tags = _report(library, share), _open_graph(url, share, here)
    text, figures = publish(library, report.text, read_figures(report.citations), url.absolute(""))
    episodes = footage.find_episodes(library, figures)
    for each in list_scenes(figures).values():
        if not footage.explain_absence(each, episodes):
            tags.setdefault("image", url.absolute(f"{here}/scenes/{each.key}/poster"))
    body = render_body(library, text, figures, media, lambda _: None)
    return "access/shared_report.html", {"report": report, "body": body, "open_graph": tags}


def _open_graph(url: Links, share: Share, here: str) -> dict[str, str]:
    address = url.absolute(here)
    return {"site_name": "rollreel", "type": "article", "title": share.title, "url": address}
