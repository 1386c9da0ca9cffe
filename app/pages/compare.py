"""Several episodes in step."""

from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Request
from starlette.responses import RedirectResponse, Response

from rollreel import limits
from rollreel.analysis.markers import Marker, first_difference
from rollreel.app import sharing
from rollreel.app.footage import TRACE_FPS, describe_footage, every_step
from rollreel.app.inputs import TheLibrary
from rollreel.app.links import Links
from rollreel.app.templating import render
from rollreel.clips.signals import list_signals
from rollreel.errors import InputError
from rollreel.library.captions import assignment, caption
from rollreel.library.episodes import find_trace, get_episode
from rollreel.library.library import Library
from rollreel.library.neighbours import nearest_success

router = APIRouter()
Ids = Annotated[list[str], fastapi.Query(default_factory=list)]


@router.api_route("/compare", methods=["GET", "HEAD"])
def compare(
    request: Request,
    library: TheLibrary,
    e: Ids,
    step: Annotated[int | None, fastapi.Query(ge=0)] = None,
    steps: str | None = None,
) -> Response:
    members = _members(library, e)
    records = [member["episode"] for member in members]
    traces = {record.id: trace for record in records if (trace := find_trace(library, record.id))}
    actions = [trace.actions for trace in traces.values() if len(trace.actions)]
    parting = first_difference(actions)
    view = _shared_view(members)
    return render(
        request,
        "compare/page.html",
        members=members,
        episodes=records,
        traced=list(traces),
        view=view,
        signals=list_signals(traces.values()),
        step=step,
        markers=[] if parting is None else [Marker("difference", "Actions first differ", parting)],
        act_alike=parting is None and len(actions) == len(members),
        **sharing.read_steps(steps, view),
    )


@router.get("/compare/footage")
def footage(request: Request, library: TheLibrary, e: Ids) -> Response:
    """What the page polls while a video is missing."""
    return render(request, "compare/members.html", members=_members(library, e))


@router.get("/e/{id}/nearest-success")
def with_nearest_success(request: Request, library: TheLibrary, id: str) -> Response:
    other = nearest_success(library, get_episode(library, id))
    steps = [pair for pair in request.query_params.items() if pair[0] in ("step", "steps")]
    return RedirectResponse(Links(request)("/compare", [("e", id), ("e", other), *steps]))


def _members(library: Library, ids: list[str]) -> list[dict[str, Any]]:
    ids = list(dict.fromkeys(filter(None, ids)))
    if not 2 <= len(ids) <= limits.MAX_COMPARED:
        raise InputError(
            f"Compare takes 2 to {limits.MAX_COMPARED} different episodes; got {len(ids)}. "
            "Select them in the gallery, or name them as in /compare?e=ID&e=ID."
        )
    records = [get_episode(library, id) for id in ids]
    return [
        describe_footage(library, one) | {"caption": caption(one), "assignment": assignment(one)}
        for one in records
    ]


def _shared_view(members: list[dict[str, Any]]) -> dict[str, Any]:
    """Every step of the longest episode, at the pace of the first video."""
    filmed = [member["timeline"] for member in members if member["episode"].views]
    ends = [member["timeline"]["last_step"] for member in members if member["timeline"]]
    return every_step(max(ends, default=0), filmed[0]["fps"] if filmed else TRACE_FPS)
