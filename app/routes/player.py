"""The player: one episode, several in step, or a small one for other sites' iframes."""

import asyncio
import dataclasses
import time
from typing import Annotated, Any

import fastapi
from fastapi import Depends, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.responses import RedirectResponse

from rollreel import limits
from rollreel.analysis.markers import Marker, find_markers, first_difference
from rollreel.app.admission import admitted
from rollreel.app.gallery.filters import read_state
from rollreel.app.gallery.results import find_place
from rollreel.app.links import Links
from rollreel.app.middleware import allow_framing
from rollreel.app.progress import show_progress
from rollreel.app.routes import Router, TheLibrary
from rollreel.app.routes.takeover import describe_why
from rollreel.app.templating import render
from rollreel.clips.overlays import list_signals
from rollreel.core import units
from rollreel.core.parsing import Steps
from rollreel.core.trace import Trace
from rollreel.errors import InputError, NotFoundError
from rollreel.library.access.shares import nearest_filmed
from rollreel.library.episodes import (
    find_trace,
    get_episode,
    has_success,
    nearest_success,
    same_seed_by_checkpoint,
)
from rollreel.library.job_reports import explain_wait
from rollreel.library.jobs import find_replay_job, get_recipe, is_being_filmed
from rollreel.library.library import Library
from rollreel.library.matches import find_moment, find_stretches
from rollreel.library.records import EpisodeRecord, assignment, caption

pages = Router(read="viewer")

TRACE_FPS = 30
_LEAD_STEPS = 5
_HOLD_SECONDS, _LOOK_SECONDS = 1, 0.04

Ids = Annotated[list[str], fastapi.Query(default_factory=list)]


@pages.page("/e/{id}")
def episode(
    request: Request,
    library: TheLibrary,
    id: str,
    step: Annotated[int | None, fastapi.Query(ge=0)] = None,
    steps: str | None = None,
) -> Response:
    record = get_episode(library, id)
    if progress := show_progress(request, library):
        return progress
    with admitted(library):
        return _draw_episode(request, library, record, step, steps)


def _draw_episode(
    request: Request, library: Library, record: EpisodeRecord, step: int | None, steps: str | None
) -> Response:
    # A cited link must open whatever was added to it, so mistakes in the selection are let go.
    given = request.query_params.multi_items()
    state, _ = read_state(library, [p for p in given if p[0] not in ("step", "steps", "with")])
    footage = _footage(library, record, find_trace(library, record.id))
    clip = _read_steps(steps, footage["timeline"])
    stretches, place = (
        find_stretches(library, state.query, record.id),
        find_place(library, state.query, record),
    )
    if step is None and not clip["steps"]:
        step = stretches[0][0] if stretches else find_moment(library, state.query, record.id)
    earlier = place and place.previous and find_stretches(library, state.query, place.previous)
    return render(
        request,
        "episode/page.html",
        step=step,
        caption=caption(record),
        open_graph=_open_graph(Links(request), record, clip["steps"]),
        state=state,
        place=place,
        matches=stretches[: limits.MAX_MARKED_MATCHES],
        match_count=len(stretches),
        previous_step=earlier[: limits.MAX_MARKED_MATCHES][-1][0] if earlier else None,
        checkpoints=same_seed_by_checkpoint(library, record),
        has_success=record.outcome == "failure" and has_success(library, record),
        why=describe_why(library, record, request.query_params.get("with")),
        **footage,
        **clip,
    )


async def _hold_while_filming(library: TheLibrary, id: str, wait: bool = False) -> None:
    """So that a page learns of its video at once, without asking many times a second."""
    end = time.monotonic() + _HOLD_SECONDS if wait else 0
    while time.monotonic() < end and await run_in_threadpool(is_being_filmed, library, id):
        await asyncio.sleep(_LOOK_SECONDS)


@pages.get("/e/{id}/footage", dependencies=[Depends(_hold_while_filming)])
def footage(request: Request, library: TheLibrary, id: str) -> Response:
    """What a page polls while it has no video."""
    record = get_episode(library, id)
    # Until the video is there, the page takes only the notice.
    context = _footage(library, record, find_trace(library, record.id) if record.views else None)
    return render(request, "episode/footage.html", step=None, steps=None, matches=(), **context)


def _footage(library: Library, record: EpisodeRecord, trace: Trace | None) -> dict[str, Any]:
    return _describe_footage(library, record) | {
        "traced": [record.id] if trace else [],
        "signals": list_signals([trace] if trace else []),
        "markers": find_markers(trace, record.metrics.get("first_success_step")) if trace else [],
    }


@pages.page("/compare")
def compare(
    request: Request,
    library: TheLibrary,
    e: Ids,
    step: Annotated[int | None, fastapi.Query(ge=0)] = None,
    steps: str | None = None,
    drift: Annotated[int | None, fastapi.Query(ge=0)] = None,
) -> Response:
    members = _members(library, e)
    records = [member["episode"] for member in members]
    traces = {record.id: trace for record in records if (trace := find_trace(library, record.id))}
    actions = [trace.actions for trace in traces.values() if len(trace.actions)]
    parting = first_difference(actions)
    view = _shared_view(members)
    markers = [] if parting is None else [Marker("difference", "Actions first differ", parting)]
    if drift is not None and drift <= view["last_step"]:
        markers.append(Marker("drop", "States come apart", drift))
    if step is None and not steps and markers and _is_broken_seed(records):
        step = markers[-1].step - _LEAD_STEPS if markers[-1].step > _LEAD_STEPS else None
    return render(
        request,
        "compare/page.html",
        members=members,
        episodes=records,
        traced=list(traces),
        view=view,
        signals=list_signals(traces.values()),
        step=step,
        markers=markers,
        act_alike=parting is None and len(actions) == len(members),
        **_read_steps(steps, view),
    )


def _is_broken_seed(records: list[EpisodeRecord]) -> bool:
    outcomes = sorted(each.outcome for each in records)
    is_one_seed = records[0].seed is not None and records[0].seed == records[1].seed
    return is_one_seed and outcomes == ["failure", "success"]


@pages.get("/compare/footage")
def compared_footage(request: Request, library: TheLibrary, e: Ids) -> Response:
    """What the page polls while a video is missing."""
    return render(request, "compare/members.html", members=_members(library, e))


@pages.get("/e/{id}/nearest-success")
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
        _describe_footage(library, one) | {"caption": caption(one), "assignment": assignment(one)}
        for one in records
    ]


def _shared_view(members: list[dict[str, Any]]) -> dict[str, Any]:
    """Every step of the longest episode, at the pace of the first video."""
    filmed = [member["timeline"] for member in members if member["episode"].views]
    ends = [member["timeline"]["last_step"] for member in members if member["timeline"]]
    return _every_step(max(ends, default=0), filmed[0]["fps"] if filmed else TRACE_FPS)


@pages.page("/embed/{id}")
def embed(request: Request, library: TheLibrary, id: str, steps: str | None = None) -> Response:
    try:
        code, context = 200, _describe_embed(Links(request), library, id, steps)
    except NotFoundError as error:
        # The usual error page cannot be framed, and would show as an empty box.
        code, context = 404, {"caption": "No such episode", "absence": str(error)}
    return allow_framing(render(request, "embed.html", code, **context))


def _describe_embed(url: Links, library: Library, id: str, steps: str | None) -> dict[str, Any]:
    record = get_episode(library, id)
    footage = _describe_footage(library, record)
    clip = _read_steps(steps, footage["timeline"])
    context = clip | {
        "caption": caption(record),
        "link": url(f"/e/{id}", [("steps", str(clip["steps"]))] if clip["steps"] else []),
        "open_graph": _open_graph(url, record, clip["steps"]),
    }
    if record.views:
        api = url(f"/api/episodes/{id}")
        media = {"video": f"{api}/video.mp4", "poster": f"{api}/poster", "view": footage["view"]}
        filmed = clip["steps"] and nearest_filmed(record, clip["steps"])
        return context | media | {"steps": filmed}
    if footage["can_film"] or footage["replay"]:
        return context | {"absence": "This episode is not filmed yet. Open it to have it filmed."}
    return context | {"absence": "This episode has no video."}


def _describe_footage(library: Library, record: EpisodeRecord) -> dict[str, Any]:
    state = record.video.state
    replay = find_replay_job(library, record.id) if state == "rendering" else None
    timeline = _timeline(record)
    return {
        "episode": record,
        "view": dataclasses.asdict(record.video) if state == "ready" else timeline,
        "timeline": timeline,
        "other_views": [dataclasses.asdict(view) for view in record.views.values()][1:],
        "replay": replay,
        "waiting_for": replay and explain_wait(library, replay),
        "can_film": state in ("renderable", "failed") and bool(get_recipe(library, record.id)),
    }


def _every_step(last: int, fps: float = TRACE_FPS) -> dict[str, Any]:
    """A timeline: what a clock runs through."""
    return {"fps": fps, "frames": last + 1, "stride": 1, "first_step": 0, "last_step": last}


def _timeline(record: EpisodeRecord) -> dict[str, Any] | None:
    """Every step, filmed or not, at the video's pace."""
    if video := next(iter(record.views.values()), None):
        return _every_step(max(video.last_step, record.length or 0), video.fps * video.stride)
    return _every_step(record.length) if record.length else None


def _read_steps(text: str | None, view: dict[str, Any] | None) -> dict[str, Any]:
    """`steps`, or `steps_problem`: a link with a bad range still opens its episode."""
    steps = problem = None
    try:
        if text and view:
            asked = Steps.parse(text)
            asked.check_within(view["first_step"], view["last_step"])
            steps = asked
    except InputError as error:
        problem = f"{error} The link's range was left out."
    return {"steps": steps, "steps_problem": problem}


def _open_graph(url: Links, episode: EpisodeRecord, steps: Steps | None) -> dict[str, object]:
    """The tags from which chat programs and wikis draw a link's preview."""
    cut = [("steps", str(steps))] if steps else []
    length = episode.length is not None and units.counted(episode.length, "step")
    extent = f"steps {steps}" if steps else length
    tags: dict[str, object] = {
        "site_name": "rollreel",
        "type": "video.other" if episode.views else "website",
        "title": caption(episode),
        "description": ", ".join(part for part in (episode.env, extent) if part),
        "url": url.absolute(f"/e/{episode.id}", cut),
    }
    if not episode.views:
        return tags
    api = f"/api/episodes/{episode.id}"
    video = url.absolute(f"{api}/video.mp4")
    if steps:
        filmed = [("e", episode.id), ("steps", str(nearest_filmed(episode, steps)))]
        video = url.absolute("/api/clips/clip.mp4", filmed)
    return tags | {
        "image": url.absolute(f"{api}/poster"),
        "video": video,
        "video:type": "video/mp4",
        "video:width": episode.video.width,
        "video:height": episode.video.height,
    }
