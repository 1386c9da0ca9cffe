"""A stored file as a response that answers Range requests, wherever the file is kept."""

import itertools
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from fastapi import Request
from starlette.responses import FileResponse, Response, StreamingResponse

from rollreel.library.media import Media, RemoteMedia

_ONE_RANGE = re.compile(r"bytes=(?=-?[0-9])([0-9]{0,30})-([0-9]{0,30})", re.IGNORECASE)


def media_response(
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
    size, etag = media.size(key), f'"{key.rpartition("/")[2]}"'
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
