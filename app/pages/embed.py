"""The small player, for other sites' iframes."""

from typing import Any

from fastapi import APIRouter, Request
from starlette.responses import Response

from rollreel.app import sharing
from rollreel.app.footage import describe_footage
from rollreel.app.guard import allow_framing
from rollreel.app.inputs import TheLibrary
from rollreel.app.links import Links
from rollreel.app.templating import render
from rollreel.errors import NotFoundError
from rollreel.library.access.shares import nearest_filmed
from rollreel.library.captions import caption
from rollreel.library.episodes import get_episode
from rollreel.library.library import Library

router = APIRouter()


@router.api_route("/embed/{id}", methods=["GET", "HEAD"])
def embed(request: Request, library: TheLibrary, id: str, steps: str | None = None) -> Response:
    try:
        code, context = 200, _describe(Links(request), library, id, steps)
    except NotFoundError as error:
        # The usual error page cannot be framed, and would show as an empty box.
        code, context = 404, {"caption": "No such episode", "absence": str(error)}
    return allow_framing(render(request, "embed.html", code, **context))


def _describe(url: Links, library: Library, id: str, steps: str | None) -> dict[str, Any]:
    record = get_episode(library, id)
    footage = describe_footage(library, record)
    clip = sharing.read_steps(steps, footage["timeline"])
    context = clip | {
        "caption": caption(record),
        "link": url(f"/e/{id}", [("steps", str(clip["steps"]))] if clip["steps"] else []),
        "open_graph": sharing.open_graph(url, record, clip["steps"]),
    }
    if record.views:
        api = url(f"/api/episodes/{id}")
        media = {"video": f"{api}/video.mp4", "poster": f"{api}/poster", "view": footage["view"]}
        filmed = clip["steps"] and nearest_filmed(record, clip["steps"])
        return context | media | {"steps": filmed}
    if footage["can_film"] or footage["replay"]:
        return context | {"absence": "This episode is not filmed yet. Open it to have it filmed."}
    return context | {"absence": "This episode has no video."}
