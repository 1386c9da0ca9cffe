"""Episodes and their traces."""

import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter
from starlette.responses import JSONResponse, Response, StreamingResponse

from rollreel.analysis.rates import Counts
from rollreel.app.inputs import PAGE_PARAMETERS, SELECTION_PARAMETERS, TheLibrary, TheQuery
from rollreel.library.episodes import (
    at_snapshot,
    check_query,
    find_all,
    find_page,
    get_episode,
    get_trace,
)
from rollreel.library.export import as_csv_text, as_json_text
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord
from rollreel.library.totals import count_outcomes, list_value_names

router = APIRouter(prefix="/api", tags=["episodes"])
_SELECTION = {"parameters": SELECTION_PARAMETERS}


@dataclass(frozen=True)
class EpisodePage:
    episodes: list[EpisodeRecord]
    total: int
    counts: Counts
    next: str | None


@dataclass(frozen=True)
class EpisodeTrace:
    """N steps have N rewards and actions, and N+1 observations and values of each signal."""

    rewards: list[float | None]
    actions: list[Any]
    signals: dict[str, list[Any]]
    observations: list[Any] | None
    labels: dict[str, Any]
    ending: dict[str, Any] | None
    agents: dict[str, "EpisodeTrace"]


@router.get("/episodes", openapi_extra={"parameters": SELECTION_PARAMETERS + PAGE_PARAMETERS})
def list_episodes(library: TheLibrary, query: TheQuery) -> EpisodePage:
    """A page of a selection, with the counts of all of it."""
    query = at_snapshot(library, query)
    counts, page = count_outcomes(library, query), find_page(library, query)
    following = page.next and query.next_cursor(page.next)
    return EpisodePage(page.episodes, counts.total, counts, following)


@router.get(
    "/episodes.csv",
    openapi_extra=_SELECTION,
    response_class=Response,
    responses={200: {"content": {"text/csv": {}}}},
)
def export_csv(library: TheLibrary, query: TheQuery) -> Response:
    """The whole selection, with a column for each metric and parameter."""
    lines = as_csv_text(_everything(library, query), list_value_names(library, query))
    return _attachment(lines, "episodes.csv", "text/csv")


@router.get("/episodes.json", openapi_extra=_SELECTION, response_model=list[EpisodeRecord])
def export_json(library: TheLibrary, query: TheQuery) -> Response:
    """The whole selection, as one array."""
    lines = as_json_text(_everything(library, query))
    return _attachment(lines, "episodes.json", "application/json")


@router.get("/episodes/{id}")
def read_episode(library: TheLibrary, id: str) -> EpisodeRecord:
    return get_episode(library, id)


@router.get("/episodes/{id}/trace", response_model=EpisodeTrace)
def read_trace(library: TheLibrary, id: str, observations: bool = True) -> Response:
    """What happened at each step. `observations=false` leaves out the largest part."""
    trace = get_trace(library, id)
    if not observations:
        trace = dataclasses.replace(trace, observations=None)
    return JSONResponse(trace.to_json())


def _everything(library: Library, query: Query) -> Iterator[EpisodeRecord]:
    check_query(library, query)  # once the stream starts, it is too late for a 400
    return find_all(library, query.replace(cursor=None))


def _attachment(lines: Iterator[str], name: str, media_type: str) -> Response:
    # Each chunk costs a hop between threads, so one holds many lines.
    chunks = iter(lambda: "".join(itertools.islice(lines, 500)), "")
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(chunks, media_type=media_type, headers=headers)
