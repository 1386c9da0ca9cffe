"""What remote trainers and imports send and ask."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import HTTPException, Request
from pydantic import Field
from starlette.requests import ClientDisconnect

from rollreel import limits
from rollreel.app.routes import Body, Router, TheLibrary
from rollreel.app.visitors import TheVisitor
from rollreel.core.bundle import Receipt
from rollreel.core.spool import Workspace
from rollreel.core.values import check_run_name
from rollreel.errors import disk_errors
from rollreel.library.imports import Stored, look_up_keys
from rollreel.library.query import Query
from rollreel.library.stats.totals import count_outcomes
from rollreel.uploads import check_json, receive

api = Router("/api/uploads", read="uploader", write="uploader", tag="uploads")
T = TypeVar("T")
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

# Uploads have threads of their own, so that the gallery never waits for one.
_writers = ThreadPoolExecutor(2, "rollreel-upload")
_checkers = ThreadPoolExecutor(limits.MAX_CHECKED_UPLOADS, "rollreel-upload-check")
_open: set[object] = set()


class KeysRequest(Body):
    keys: Annotated[list[str], Field(max_length=limits.MAX_PAGE_SIZE)]


@api.post("", openapi_extra={"requestBody": {"required": True, "content": _BYTES}})
async def upload_bundle(request: Request, library: TheLibrary, visitor: TheVisitor) -> Receipt:
    """Store a bundle. Sending it again adds nothing, and a refused record costs no other."""
    stated = request.headers.get("content-length", "")
    _check_size(int(stated) if stated.isdecimal() and len(stated) < 30 else 0)
    with disk_errors(library.settings.home):
        async with _admission():
            workspace = await _on(_writers, Workspace, library.spool)
            try:
                # Not named as a bundle, or the spool would rescue it, unchecked, after a crash.
                path = workspace.new_path(".upload")
                await _save(request, path)
                name = visitor.name if visitor.account else None
                return await _on(_checkers, receive, library, path, visitor.id, name, workspace)
            finally:
                await _on(_writers, workspace.close)


@api.get("")
def read_uploader(visitor: TheVisitor) -> dict[str, str]:
    """The `name` of whoever may upload with this token, and the server's `version`."""
    return {"name": visitor.name, "version": metadata.version("rollreel")}


@api.post("/keys")
def find_keys(library: TheLibrary, visitor: TheVisitor, body: KeysRequest) -> dict[str, Stored]:
    """For an import: the id, run, whether it is filmed, and missing facts of each known key."""
    check_json(body.keys)
    return look_up_keys(library, set(body.keys), visitor.id)


@api.get("/count")
def count_run(library: TheLibrary, run: str) -> int:
    """For an import: how many episodes a run holds."""
    return count_outcomes(library, Query(run=(check_run_name(run),))).total


@contextlib.asynccontextmanager
async def _admission() -> AsyncIterator[None]:
    if len(_open) >= limits.MAX_OPEN_UPLOADS:
        raise HTTPException(503, "The server is busy with other uploads.", {"Retry-After": "5"})
    _open.add(place := object())
    try:
        yield
    finally:
        _open.discard(place)


async def _save(request: Request, path: Path) -> None:
    chunks, silence = request.stream(), limits.MAX_UPLOAD_SILENCE_SECONDS
    with path.open("wb") as file:
        try:
            while chunk := await asyncio.wait_for(anext(chunks, b""), silence):
                _check_size(file.tell() + len(chunk))
                await _on(_writers, file.write, chunk)
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, "The upload broke off.") from None


def _check_size(size: int) -> None:
    if size > limits.MAX_UPLOAD_BYTES:
        raise HTTPException(413, f"An upload holds at most {limits.MAX_UPLOAD_BYTES:,} bytes.")


async def _on(pool: ThreadPoolExecutor, work: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.wrap_future(pool.submit(work, *arguments))
