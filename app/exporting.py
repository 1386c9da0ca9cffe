"""The server's one queue of exports, for clips and reports alike."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from fastapi import HTTPException, Request
from starlette.concurrency import run_in_threadpool

from rollreel.clips.exporting import Export, export_clip, find_export
from rollreel.clips.queue import ExportQueue
from rollreel.clips.request import ClipRequest
from rollreel.library.library import Library

T = TypeVar("T")

RETRY = {"Retry-After": "5"}
POLL_SECONDS = 0.25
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
