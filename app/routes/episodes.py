"""Episodes, their traces, videos and posters, and filming them by replay."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Request, Response
from pydantic import Field
from starlette.responses import FileResponse, JSONResponse, StreamingResponse

from rollreel import limits
from rollreel.analysis.rates import Counts
from rollreel.app.admission import admitted
from rollreel.app.charts import draw_returns
from rollreel.app.downloads import ChartFormat, send_chart
from rollreel.app.routes import (
    PAGE_PARAMETERS,
    SELECTION_PARAMETERS,
    Body,
    NoBody,
    Router,
    TheLibrary,
    TheQuery,
)
from rollreel.errors import InputError
from rollreel.library.episodes import (
    at_snapshot,
    check_query,
    find_all,
    find_page,
    get_episode,
    get_episodes,
    get_trace,
    media_key,
)
from rollreel.library.jobs import get_recipe, request_replays
from rollreel.library.library import Library
from rollreel.library.matches import count_unsearched
from rollreel.library.media import Media, RemoteMedia
from rollreel.library.previews import find_poster, request_previews
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord, as_csv_text, as_json_text
from rollreel.library.stats.facets import count_returns
from rollreel.library.stats.totals import count_outcomes, list_mixed_runs, list_value_names

api = Router("/api", read="viewer", tag="episodes")
media_api = Router("/api/episodes/{id}", read="viewer", tag="media")
filming_api = Router("/api", write="viewer", tag="jobs")

_SELECTION = {"parameters": SELECTION_PARAMETERS}
_ONE_RANGE = re.compile(r"bytes=(?=-?[0-9])([0-9]{0,30})-([0-9]{0,30})", re.IGNORECASE)
# Stored footage never changes under its id.
FOREVER = {"Cache-Control": "private, max-age=31536000, immutable"}
FOR_A_WHILE = {"Cache-Control": "private, max-age=3600"}


@dataclass(frozen=True)
class EpisodePage:
    episodes: list[EpisodeRecord]
    total: int
    counts: Counts
    next: str | None
    unsearched: int
    """How many of those that the other conditions select lack what an expression names."""
    mixed_runs: list[str]
    """Those that are left out for having had several values of a config key."""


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


@api.get("/episodes", openapi_extra={"parameters": SELECTION_PARAMETERS + PAGE_PARAMETERS})
def list_episodes(library: TheLibrary, query: TheQuery) -> EpisodePage:
    """A page of a selection, with the counts of all of it."""
    with admitted(library):
        query = at_snapshot(library, query)
        counts, page = count_outcomes(library, query), find_page(library, query)
        unsearched, mixed = count_unsearched(library, query), list_mixed_runs(library, query)
    following = page.next and query.next_cursor(page.next)
    return EpisodePage(page.episodes, counts.total, counts, following, unsearched, mixed)


@api.get(
    "/episodes.csv",
    openapi_extra=_SELECTION,
    response_class=Response,
    responses={200: {"content": {"text/csv": {}}}},
)
def export_csv(library: TheLibrary, query: TheQuery) -> Response:
    """The whole selection, with a column for each metric and parameter."""
    lines = as_csv_text(_everything(library, query), list_value_names(library, query))
    return _attachment(lines, "episodes.csv", "text/csv")


@api.get("/episodes.json", openapi_extra=_SELECTION, response_model=list[EpisodeRecord])
def export_json(library: TheLibrary, query: TheQuery) -> Response:
    """The whole selection, as one array."""
    lines = as_json_text(_everything(library, query))
    return _attachment(lines, "episodes.json", "application/json")


@api.get("/returns.{format}", openapi_extra=_SELECTION, response_class=Response)
def export_returns(library: TheLibrary, query: TheQuery, format: ChartFormat) -> Response:
    """The gallery's histogram, for a selection within one environment."""
    found = count_returns(library, query, count_outcomes(library, query).total)
    if len(found.bins) > 1:
        raise InputError("The returns of several environments have no common scale. Add env=NAME.")
    env, bins = next(iter(found.bins.items()), (None, []))
    return send_chart(draw_returns(bins, query, is_sampled=found.is_sampled), env or "", format)


@api.get("/episodes/{id}")
def read_episode(library: TheLibrary, id: str) -> EpisodeRecord:
    return get_episode(library, id)


@api.get("/episodes/{id}/trace", response_model=EpisodeTrace)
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


@media_api.get(
    "/video.mp4", response_class=FileResponse, responses={200: {"content": {"video/mp4": {}}}}
)
@media_api.head("/video.mp4", include_in_schema=False)
def read_video(
    request: Request, library: TheLibrary, id: str, view: str | None = None, download: bool = False
) -> Response:
    """The main view's video or the named one's. Answers Range requests."""
    key = media_key(library, id, "video", view)
    name = _file_name(get_episode(library, id), view) if download else None
    return serve_media(request, library.media, key, FOREVER, name)


@media_api.get(
    "/poster", response_class=FileResponse, responses={200: {"content": {"image/jpeg": {}}}}
)
@media_api.head("/poster", include_in_schema=False)
def read_poster(
    request: Request, library: TheLibrary, id: str, view: str | None = None
) -> Response:
    """One picture of how the episode went."""
    if view is None and (early := find_poster(library, id)):
        return Response(early, media_type="image/jpeg", headers=FOR_A_WHILE)
    key = media_key(library, id, "poster", view)
    return serve_media(request, library.media, key, FOREVER)


def serve_media(
    request: Request, media: Media, key: str, headers: Mapping[str, str], name: str | None = None
) -> Response:
    """With a name, browsers save the file."""
    headers = {**headers, "Content-Type": "video/mp4" if key.endswith(".mp4") else "image/jpeg"}
    if name:
        plain = f'="{name}"' if quote(name) == name else f"*=utf-8''{quote(name)}"
        headers["Content-Disposition"] = f"attachment; filename{plain}"
    if isinstance(media, RemoteMedia):
        return _relay(request, media, key, headers)
    return FileResponse(media.local_path(key), headers=headers)


def _relay(request: Request, media: RemoteMedia, key: str, headers: dict[str, str]) -> Response:
    size, etag = media.size(key), headers.get("ETag") or f'"{key.rpartition("/")[2]}"'
    is_same_file = request.headers.get("if-range", etag) == etag
    asked = _span(request.headers.get("range", ""), size) if is_same_file else None
    if asked is not None and not asked:
        return Response(status_code=416, headers={"Content-Range": f"bytes */{size}"})
    span = asked or range(size)
    headers |= {"Accept-Ranges": "bytes", "ETag": etag, "Content-Length": str(len(span))}
    if asked:
        headers["Content-Range"] = f"bytes {span[0]}-{span[-1]}/{size}"
    pieces: Iterator[bytes] = iter(()) if request.method == "HEAD" else media.read(key, span)
    first = next(pieces, b"")  # while a failure can still be told as one
    return StreamingResponse(itertools.chain([first], pieces), 206 if asked else 200, headers)


def _span(header: str, size: int) -> range | None:
    """None for anything but one range, which HTTP lets a server answer with the whole file."""
    if not (match := _ONE_RANGE.fullmatch(header.strip())):
        return None
    first, last = match.groups()
    if not first:
        return range(max(size - int(last), 0), size)
    return range(int(first), min(int(last) + 1, size) if last else size)


def _file_name(episode: EpisodeRecord, view: str | None) -> str:
    parts = [episode.run[:40], episode.seed and f"seed{episode.seed}", episode.id, view]
    words = re.findall(r"\w+", " ".join(part[:44] for part in parts if part))
    return "-".join(words) + ".mp4"


class RenderRequest(Body):
    episodes: Annotated[list[str], Field(max_length=limits.MAX_PAGE_SIZE)]


@dataclass(frozen=True)
class RenderReceipt:
    """The ids of the new jobs. An episode that is filmed or asked for already needs none."""

    jobs: list[str]


@filming_api.post("/episodes/{id}/render")
def render_episode(library: TheLibrary, id: str, _: NoBody = None) -> RenderReceipt:
    """Ask a worker to film this episode first. Its `video.state` tells how that goes."""
    return _request_filming(library, [id])


@filming_api.post("/render")
def render_episodes(library: TheLibrary, body: RenderRequest) -> RenderReceipt:
    """Ask for several, in this order. If one cannot be replayed, none is asked for."""
    return _request_filming(library, body.episodes)


class PreviewRequest(Body):
    posters: Annotated[list[str], Field(max_length=limits.MAX_PREVIEWED_AT_ONCE)] = []
    video: str | None = None


@dataclass(frozen=True)
class PreviewReceipt:
    """Those of the episodes that are under way."""

    episodes: list[str]


@filming_api.post("/previews")
def preview_episodes(library: TheLibrary, body: PreviewRequest) -> PreviewReceipt:
    """Say which posters are on screen, or which video may be opened next. Workers make them when
    nobody waits for another, within limits. What they cannot make is passed over."""
    posters = request_previews(library, body.posters, "poster") if body.posters else []
    videos = request_previews(library, [body.video], "video") if body.video else []
    return PreviewReceipt(list(dict.fromkeys(posters + videos)))


def _request_filming(library: Library, ids: list[str]) -> RenderReceipt:
    found = {episode.id: episode for episode in get_episodes(library, ids)}
    for id in ids:
        _check_replayable(library, found.get(id) or get_episode(library, id))
    return RenderReceipt([job.id for job in request_replays(library, ids)])


def _check_replayable(library: Library, episode: EpisodeRecord) -> None:
    if episode.video.state in ("ready", "rendering") or get_recipe(library, episode.id):
        return
    # Its video may have arrived just now.
    if (video := get_episode(library, episode.id).video).state != "ready":
        cause = video.cause or "It was recorded without what a replay needs."
        raise InputError(f"The episode {episode.id} cannot be replayed. {cause}")
