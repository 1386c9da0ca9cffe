"""Every address that a page writes, so that the app works under any path prefix."""

from collections.abc import Iterable
from urllib.parse import quote, urlencode

from fastapi import Request

from rollreel.app.assets import edition

Parameters = Iterable[tuple[str, str]]


class Links:
    def __init__(self, request: Request) -> None:
        self._root = quote(request.scope.get("root_path", "").rstrip("/"))
        self._request = request
        self._public_url: str | None = request.app.state.library.settings.public_url

    def __call__(self, path: str, parameters: Parameters = (), **more: object) -> str:
        return _with_query(self._root + path, [*parameters, *more.items()])

    def asset(self, path: str) -> str:
        return self(f"/static/{edition()}/{path}")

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
