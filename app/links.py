"""Every address that a page writes, under any path prefix, and the static files behind some."""

import functools
import hashlib
import mimetypes
import re
from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

FOLDER = Path(str(resources.files("rollreel") / "static"))
_HASH = re.compile(r"([0-9a-f]{12})[/\\]")

Parameters = Iterable[tuple[str, str]]

# Windows' registry may call scripts text/plain, which browsers refuse to run as modules.
mimetypes.add_type("text/javascript", ".js")


class Links:
    def __init__(self, request: Request) -> None:
        self._root = quote(request.scope.get("root_path", "").rstrip("/"))
        self._request = request
        self._public_url: str | None = request.app.state.library.settings.public_url

    def __call__(self, path: str, parameters: Parameters = (), **more: object) -> str:
        return _with_query(self._root + path, [*parameters, *more.items()])

    def asset(self, path: str) -> str:
        return self(f"/static/{static_hash()}/{path}")

    def public(self, path: str) -> str:
        """The address to hand to others. Without a public URL the browser completes it."""
        return self._public_url + path if self._public_url else self(path)

    def absolute(self, path: str, parameters: Parameters = ()) -> str:
        """The same for readers that complete nothing, such as link previews."""
        own = self._request.url
        root = self._public_url or f"{own.scheme}://{own.netloc}{self._root}"
        return _with_query(root + path, parameters)


def own_path(request: Request) -> str:
    """The request's path without the prefix."""
    path: str = request.scope["path"]
    return path.removeprefix(request.scope.get("root_path", ""))


def _with_query(address: str, parameters: Iterable[tuple[str, object]]) -> str:
    query = urlencode(list(parameters))
    return f"{address}?{query}" if query else address


@functools.cache
def static_hash() -> str:
    """One name for all the files, so that scripts can import each other by relative paths."""
    digest = hashlib.sha256()
    for path in sorted(FOLDER.rglob("*.*")):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:12]


class Assets(StaticFiles):
    """Browsers keep what has the current hash for good. Under another, they ask each time."""

    def __init__(self) -> None:
        super().__init__(directory=FOLDER)

    async def get_response(self, path: str, scope: Scope) -> Response:
        named = _HASH.match(path)
        response = await super().get_response(path[named.end() :] if named else path, scope)
        is_current = named is not None and named[1] == static_hash()
        lasting = "public, max-age=31536000, immutable"
        response.headers["Cache-Control"] = lasting if is_current else "no-cache"
        return response
