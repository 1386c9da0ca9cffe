"""The player."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Request
from starlette.responses import Response

from rollreel.app.gallery.shelves import group_of, within_group
from rollreel.app.gallery.state import read_state
from rollreel.app.inputs import TheLibrary
from rollreel.app.templating import render
from rollreel.library.episodes import count_before, find_page, get_episode, is_selected
from rollreel.library.job_reports import explain_wait
from rollreel.library.library import Library
from rollreel.library.moments import find_moments
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord
from rollreel.library.replays import find_replay_job, get_recipe
from rollreel.library.totals import count_outcomes

router = APIRouter()
TRACE_FPS = 30


@dataclass(frozen=True)
class Place:
    """Where an episode stands in its group of the selection."""

    number: int
    total: int
    previous: EpisodeRecord | None
    next: EpisodeRecord | None


@router.api_route("/e/{id}", methods=["GET", "HEAD"])
def episode(
    request: Request,
    library: TheLibrary,
    id: str,
    step: Annotated[int | None, fastapi.Query(ge=0)] = None,
) -> Response:
    record = get_episode(library, id)
    # A cited link must open whatever was added to it, so mistakes in the selection are let go.
    state, _ = read_state(
        library, [p for p in request.query_params.multi_items() if p[0] != "step"]
    )
    return render(
        request,
        "episode/page.html",
        step=find_moments(library, state.query, [id]).get(id) if step is None else step,
        state=state,
        place=_place(library, state.query, record),
        **_footage(library, record),
    )


@router.get("/e/{id}/footage")
def footage(request: Request, library: TheLibrary, id: str) -> Response:
    """What a page polls while it has no video."""
    context = _footage(library, get_episode(library, id))
    return render(request, "episode/footage.html", step=None, **context)


def _footage(library: Library, record: EpisodeRecord) -> dict[str, Any]:
    state = record.video.state
    replay = find_replay_job(library, record.id) if state == "rendering" else None
    return {
        "episode": record,
        "view": _view(record),
        "replay": replay,
        "waiting_for": replay and explain_wait(library, replay),
        "can_film": state in ("renderable", "failed") and bool(get_recipe(library, record.id)),
    }


def _view(record: EpisodeRecord) -> dict[str, Any] | None:
    """What the clock runs through: the video's frames or, without one, the trace's steps."""
    if record.video.state == "ready":
        return dataclasses.asdict(record.video)
    if not (last := record.length):
        return None
    return {"fps": TRACE_FPS, "frames": last + 1, "stride": 1, "first_step": 0, "last_step": last}


def _place(library: Library, query: Query, record: EpisodeRecord) -> Place | None:
    if not is_selected(library, query, record.id):
        return None
    query = within_group(query, group_of(record, query)).replace(cursor=record.id, limit=1)
    previous, following = (
        next(iter(find_page(library, query, backwards=backwards).episodes), None)
        for backwards in (True, False)
    )
    number = count_before(library, query, record.id) + 1
    return Place(number, count_outcomes(library, query).total, previous, following)
