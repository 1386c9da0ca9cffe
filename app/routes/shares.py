"""Share links. A link's row decides what it opens, and never the request."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import Depends, Request, Response
from markupsafe import Markup
from starlette.concurrency import run_in_threadpool
from starlette.responses import FileResponse

from rollreel.app.links import Links
from rollreel.app.middleware import allow_framing
from rollreel.app.reports.figures import CitedVideo, list_videos, read_figures
from rollreel.app.reports.markup import escape
from rollreel.app.reports.publishing import publish
from rollreel.app.reports.rendering import (
    clip_request,
    explain_absence,
    find_episodes,
    render_body,
    video_file,
)
from rollreel.app.routes import Body, Router, TheLibrary
from rollreel.app.routes.accounts import go_to, show
from rollreel.app.routes.clips import clip_in_turn
from rollreel.app.templating import render
from rollreel.app.visitors import TheVisitor
from rollreel.clips.sources import ClipRequest, Format, Part, find_sources
from rollreel.core.parsing import Steps
from rollreel.errors import InputError, NotFoundError
from rollreel.library.access import shares
from rollreel.library.access.shares import Share
from rollreel.library.library import Library
from rollreel.library.review.reports import Report, get_report

api = Router("/api/shares", read="member", write="member", tag="sharing")
pages = Router("/shares", read="member", write="member")
shared_pages = Router("/s/{secret}", read="shared")

_FRAME = Markup('<iframe src="{}" title="{}" width="640" height="500" allowfullscreen></iframe>')
# Asked for again each time, so that revoking takes effect.
_HEADERS = {"Cache-Control": "private, no-cache", "X-Robots-Tag": "noindex"}
_ELSEWHERE = "This link does not open that."


class NewShare(Body):
    """Either `episode`, with or without `steps`, or `report`, with or without `version`.

    With the same `key`, a secret of at least 24 random characters, the same request gives the same
    link until that is revoked or expires.
    """

    episode: str | None = None
    steps: str | None = None
    report: str | None = None
    version: int | None = None
    days: int | None = None
    key: str | None = None


@dataclass(frozen=True)
class ShareLink:
    """Only a clip has `markdown`."""

    id: str
    url: str
    embed: str
    markdown: str | None


@api.get("")
def list_shares(library: TheLibrary) -> list[Share]:
    """Those that work, without their addresses."""
    return shares.list_shares(library)


@api.post("", status_code=201)
def add_share(
    request: Request, library: TheLibrary, visitor: TheVisitor, body: NewShare
) -> ShareLink:
    """A link that needs no account. Its address cannot be shown again."""
    terms = visitor.name, body.days, body.key
    if body.episode is not None and body.report is None and body.version is None:
        steps = None if body.steps is None else Steps.parse(body.steps)
        secret = shares.share_clip(library, body.episode, steps, *terms)
    elif body.report is not None and body.episode is None and body.steps is None:
        secret = shares.share_report(library, body.report, body.version, *terms)
    else:
        raise InputError("Give either episode, with its steps, or report, with its version.")
    share, url = shares.open_share(library, secret), Links(request).absolute(f"/s/{secret}")
    markdown = None
    if share.episode_id:
        caption = escape(f"{share.title} · steps {share.first_step}–{share.last_step}")
        markdown = f"[![{caption}]({url}/clip.gif)]({url})\n\n{caption}\n"
    return ShareLink(share.id, url, str(_FRAME.format(url, share.title)), markdown)


@api.delete("/{id}", status_code=204)
def revoke_share(library: TheLibrary, id: str) -> None:
    shares.revoke_share(library, id)


@pages.page("")
def shares_page(request: Request, library: TheLibrary) -> Response:
    return show(request, "shares", None, shares=shares.list_shares(library))


@pages.post("/{id}/revoke")
def revoke(request: Request, library: TheLibrary, id: str) -> Response:
    shares.revoke_share(library, id)
    return go_to(request, "/shares")


def _share(library: TheLibrary, secret: str) -> Share:
    return shares.open_share(library, secret)


TheShare = Annotated[Share, Depends(_share)]


@shared_pages.page("")
def page(request: Request, library: TheLibrary, secret: str) -> Response:
    try:
        share = shares.open_share(library, secret)
        describe = _describe_clip if share.episode_id else _describe_report
        with _without_causes():
            name, context = describe(Links(request), library, share, f"/s/{secret}")
        response = render(request, name, **context)
    except NotFoundError as error:
        response = render(request, "embed.html", 404, caption="No such link", absence=str(error))
    response.headers.update(_HEADERS)
    return allow_framing(response)


@shared_pages.page("/clip.{format}")
async def clip(request: Request, library: TheLibrary, share: TheShare, format: Format) -> Response:
    cut = _cut(share, format)
    with _without_causes():
        export = await clip_in_turn(request, library, cut)
    return FileResponse(export.path, headers=_HEADERS)


@shared_pages.page("/scenes/{key}/{medium}")
async def cited_video(
    request: Request,
    library: TheLibrary,
    share: TheShare,
    key: str,
    medium: Literal["video", "poster"],
) -> Response:
    report = await run_in_threadpool(_report, library, share)
    if (found := list_videos(read_figures(report.citations)).get(key)) is None:
        raise NotFoundError(_ELSEWHERE)
    with _without_causes():
        if found.is_cut:
            path = (await clip_in_turn(request, library, clip_request(found, medium))).path
        else:
            path = await run_in_threadpool(video_file, library, found, medium)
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
    def media(video: CitedVideo, medium: str) -> str:
        return url(f"{here}/scenes/{video.key}/{medium}")

    report, tags = _report(library, share), _open_graph(url, share, here)
    text, figures = publish(library, report.text, read_figures(report.citations), url.absolute(""))
    episodes = find_episodes(library, figures)
    for each in list_videos(figures).values():
        if not explain_absence(each, episodes):
            tags.setdefault("image", url.absolute(f"{here}/scenes/{each.key}/poster"))
    body = render_body(library, text, figures, media, lambda _: None)
    return "access/shared_report.html", {"report": report, "body": body, "open_graph": tags}


def _open_graph(url: Links, share: Share, here: str) -> dict[str, str]:
    address = url.absolute(here)
    return {"site_name": "rollreel", "type": "article", "title": share.title, "url": address}
