"""Who may use a route: its router says. Where that says nothing, the route is closed."""

from collections.abc import Callable
from typing import Literal

from fastapi import APIRouter
from fastapi.types import DecoratedCallable
from starlette.routing import Route

Rule = Literal["public", "shared", "uploader", "viewer", "member", "admin"]
"""`shared` needs a live share link's secret in the path. `uploader` is a member or an admin, even
through an upload-only token. A role includes those above it."""

# A token that leaks must not be able to make itself a way back in.
NO_TOKENS = ("/account", "/people", "/sign-out")
_READING = {"GET", "HEAD"}


class Router(APIRouter):
    """Routes with one rule for GET and HEAD, and one for the other methods.

    AuthMiddleware holds requests to them. A dependency would not do, since FastAPI reads a
    request's body before it runs those. Only a router with a `tag` is in the OpenAPI schema.
    """

    def __init__(
        self,
        prefix: str = "",
        *,
        read: Rule | None = None,
        write: Rule | None = None,
        tag: str | None = None,
    ) -> None:
        super().__init__(prefix=prefix, tags=[tag] if tag else None, include_in_schema=bool(tag))
        self.read, self.write = read, write

    def page(self, path: str) -> Callable[[DecoratedCallable], DecoratedCallable]:
        """Like `get`, but it also answers HEAD, which link previews send."""
        return self.api_route(path, methods=sorted(_READING))

    def rule_of(self, route: Route) -> Rule | None:
        return self.read if route.methods and route.methods <= _READING else self.write
