"""The player."""

import asyncio
import time
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Depends, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from rollreel.analysis.markers import find_markers
from rollreel.app import sharing
from rollreel.app.footage import describe_footage
from rollreel.app.gallery.place import find_place
from rollreel.app.gallery.state import read_state
from rollreel.app.inputs import TheLibrary
from rollreel.app.links import Links
from rollreel.app.templating import render
from rollreel.clips.signals import list_signals
from rollreel.episodes.trace import Trace
from rollreel.library.captions import caption
from rollreel.library.episodes import find_trace, get_episode
from rollreel.library.library import Library
from rollreel.library.moments import find_moments
from rollreel.library.neighbours import has_success, same_seed_by_checkpoint
from rollreel.library.records import EpisodeRecord
from rollreel.library.replays import is_being_filmed

router = APIRouter()
_HOLD_SECONDS, _LOOK_SECONDS = 1, 0.04


@router.api_route("/e/{id}", methods=["GET", "HEAD"])
def episode(
    request: Request,
    library: TheLibrary,
    id: str,
    step: Annotated[int | None, fastapi.Query(ge=0)] = None,
    steps: str | None = None,
) -> Response:
    record = get_episode(library, id)
    # A cited link must open whatever was added to it, so mistakes in the selection are let go.
    state, _ = read_state(
        library, [p for p in request.query_params.multi_items() if p[0] not in ("step", "steps")]
    )
    footage = _footage(library, record, find_trace(library, record.id))
    clip = sharing.read_steps(steps, footage["timeline"])
    if step is None and not clip["steps"]:
        step = find_moments(library, state.query, [id]).get(id)
    return render(
        request,
        "episode/page.html",
        step=step,
        caption=caption(record),
        open_graph=sharing.open_graph(Links(request), record, clip["steps"]),
        state=state,
        place=find_place(library, state.query, record),
        checkpoints=same_seed_by_checkpoint(library, record),
        has_success=record.outcome == "failure" and has_success(library, record),
        **footage,
        **clip,
    )


async def _hold_while_filming(library: TheLibrary, id: str, wait: bool = False) -> None:
    """So that a page learns of its video at once, without asking many times a second."""
    end = time.monotonic() + _HOLD_SECONDS if wait else 0
    while time.monotonic() < end and await run_in_threadpool(is_being_filmed, library, id):
        await asyncio.sleep(_LOOK_SECONDS)


@router.get("/e/{id}/footage", dependencies=[Depends(_hold_while_filming)])
def footage(request: Request, library: TheLibrary, id: str) -> Response:
    """What a page polls while it has no video."""
    record = get_episode(library, id)
    # Until the video is there, the page takes only the notice.
    context = _footage(library, record, find_trace(library, record.id) if record.views else None)
    return render(request, "episode/footage.html", step=None, steps=None, **context)


def _footage(library: Library, record: EpisodeRecord, trace: Trace | None) -> dict[str, Any]:
    return describe_footage(library, record) | {
        "traced": [record.id] if trace else [],
        "signals": list_signals([trace] if trace else []),
        "markers": find_markers(trace, record.metrics.get("first_success_step")) if trace else [],
    }
