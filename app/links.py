"""Every address that a page writes, so that the app works under any path prefix."""

from collections.abc import Iterable
from urllib.parse import quote, urlencode

from fastapi import Request

Parameters = Iterable[tuple[str, str]]


class Links:
    def __init__(self, request: Request) -> None:
        self._root = quote(request.scope.get("root_path", "").rstrip("/"))
        self._public_url: str | None = request.app.state.library.settings.public_url

    def __call__(self, path: str, parameters: Parameters = (), **more: object) -> str:
        query = urlencode([*parameters, *more.items()])
        return f"{self._root}{path}?{query}" if query else self._root + path

    def public(self, path: str) -> str:
        """The address to hand to others. Without a public URL the browser completes it."""
        return self._public_url + path if self._public_url else self(path)
