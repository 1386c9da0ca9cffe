"""Exports, and the server's one queue of them, for clips and reports alike."""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, TypeVar
from urllib.parse import quote

from fastapi import HTTPException, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import FileResponse

from rollreel.app.middleware import is_cross_site
from rollreel.app.routes import Router, TheLibrary
from rollreel.clips.exporting import Export, ExportQueue, export_clip, find_export
from rollreel.clips.sources import (
    DEFAULT_MEGABYTES,
    ClipRequest,
    Format,
    Layout,
    list_unfilmed,
    read_parts,
)
from rollreel.core.parsing import Steps
from rollreel.errors import InputError
from rollreel.library.jobs import is_being_filmed, request_replays
from rollreel.library.library import Library
from rollreel.video.notebook import MEDIA_TYPES

api = Router("/api/clips", read="viewer", tag="media")

T = TypeVar("T")

FILMING_SECONDS = 20
POLL_SECONDS = 0.25
RETRY = {"Retry-After": "5"}
_queue = ExportQueue()


async def in_turn(http: Request, work: Callable[[], T]) -> T:
    """Work that has not begun is dropped when its reader leaves."""
    if (job := _queue.offer(work)) is None:
        raise HTTPException(503, "Too many exports are waiting. Try again shortly.", RETRY)
    made = asyncio.wrap_future(job)
    while not made.done():
        await asyncio.wait([made], timeout=POLL_SECONDS)
        if await http.is_disconnected() and job.cancel():
            raise HTTPException(503, "The export was cancelled.")
    return made.result()


async def clip_in_turn(http: Request, library: Library, request: ClipRequest) -> Export:
    """One that is made already waits for nothing."""
    found = await run_in_threadpool(find_export, library, request)
    return found or await in_turn(http, lambda: export_clip(library, request))


@api.get(
    "/clip.{format}",
    response_class=FileResponse,
    responses={200: {"content": {"video/mp4": {}, "image/gif": {}, "image/png": {}}}},
)
async def read_clip(
    http: Request,
    library: TheLibrary,
    format: Format,
    e: Annotated[list[str], Query(description="An episode, as `ID` or `ID:A-B`.")],
    steps: Annotated[str | None, Query(description="`A-B`, with both ends.")] = None,
    step: Annotated[int | None, Query(ge=0, description="One step, for a PNG.")] = None,
    view: Annotated[list[str] | None, Query(description="By default the main one.")] = None,
    layout: Layout = "row",
    overlay: Annotated[bool, Query(description="Burn in the step, reward and outcome.")] = False,
    signal: Annotated[list[str] | None, Query(description="A signal to chart.")] = None,
    max_mb: Annotated[float, Query(description="A GIF's budget.")] = DEFAULT_MEGABYTES,
    frames: Annotated[int | None, Query(description="Makes a PNG a strip of this many.")] = None,
    download: bool = False,
) -> FileResponse:
    """Steps of one or more episodes, as a file.

    The header `Rollreel-Reduced` says, percent-encoded, what was reduced in a GIF or a strip.
    A 503 with `Retry-After` means that an episode is still being filmed, or that many exports wait.
    Another site's page gets only what is filmed or being filmed.
    """
    parts = read_parts(e, _read_steps(steps, step), view or ())
    request = ClipRequest(parts, format, layout, overlay, tuple(signal or ()), max_mb, frames)
    is_foreign = is_cross_site(http.scope, library.settings.public_url)
    await _await_filming(library, request, may_queue=not is_foreign)
    export = await clip_in_turn(http, library, request)
    # A renamed run or a corrected outcome changes a caption under the same address.
    headers = {"Cache-Control": "private, no-cache"}
    if export.reductions:
        headers["Rollreel-Reduced"] = quote(" ".join(export.reductions), safe=" ,()")
    return FileResponse(
        export.path,
        headers=headers,
        media_type=MEDIA_TYPES[f".{format}"],
        filename=export.file_name,
        content_disposition_type="attachment" if download else "inline",
    )


def _read_steps(steps: str | None, step: int | None) -> Steps | None:
    if step is None:
        return None if steps is None else Steps.parse(steps)
    if steps is not None:
        raise InputError("Give either step or steps, not both.")
    return Steps(step, step)


async def _await_filming(library: Library, request: ClipRequest, *, may_queue: bool) -> None:
    """A worker replays them, since users' code never runs here."""
    if not (unfilmed := await run_in_threadpool(list_unfilmed, library, request.parts)):
        return
    if may_queue:
        await run_in_threadpool(request_replays, library, unfilmed)
    elif not await run_in_threadpool(lambda: all(is_being_filmed(library, id) for id in unfilmed)):
        return  # the export says that it is not filmed
    deadline = time.monotonic() + FILMING_SECONDS
    while unfilmed := await run_in_threadpool(list_unfilmed, library, request.parts):
        if time.monotonic() >= deadline:
            raise HTTPException(
                503,
                f"The episode {unfilmed[0]} is waiting to be filmed. Try again shortly, "
                "and see the Jobs page if it takes long.",
                RETRY,
            )
        await asyncio.sleep(POLL_SECONDS)
