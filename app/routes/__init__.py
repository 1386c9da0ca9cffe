"""Each resource's pages and their JSON twins under /api, and what they are all made of.

Every `Router` in these modules is served, in the order in which they are made, and says who may
use its routes.
"""

from collections.abc import Callable
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Depends, Request
from fastapi.types import DecoratedCallable
from pydantic import BaseModel, ConfigDict
from starlette.routing import Route

from rollreel import limits
from rollreel.app import problems
from rollreel.app.visitors import Rule
from rollreel.library.episodes import DEFAULT_PAGE_SIZE
from rollreel.library.library import Library
from rollreel.library.query import FACETS, Query

_READING = {"GET", "HEAD"}


class Router(APIRouter):
    """Routes with one rule for GET and HEAD, and one for the other methods.

    Without a rule they are closed. AuthMiddleware checks it: a dependency would not do, since
    FastAPI reads a request's body before it runs those. Only a router with a `tag` is in the
    OpenAPI schema.
    """

    def __init__(
        self,
        prefix: str = "",
        *,
        read: Rule | None = None,
        write: Rule | None = None,
        tag: str | None = None,
    ) -> None:
        super().__init__(
            prefix=prefix,
            tags=[tag] if tag else None,
            include_in_schema=bool(tag),
            responses=problems.RESPONSES,
        )
        self.read, self.write = read, write

    def page(self, path: str) -> Callable[[DecoratedCallable], DecoratedCallable]:
        """Like `get`, but it also answers HEAD, which link previews send."""
        return self.api_route(path, methods=sorted(_READING))

    def rule_of(self, route: Route) -> Rule | None:
        return self.read if route.methods and route.methods <= _READING else self.write


async def _library(request: Request) -> Library:
    library: Library = request.app.state.library
    return library


async def _query(request: Request) -> Query:
    return Query.parse(request.query_params.multi_items())


TheLibrary = Annotated[Library, Depends(_library)]
TheQuery = Annotated[Query, Depends(_query)]
Conditions = Annotated[
    tuple[str, ...], fastapi.Query(description="Conditions for both sides: `task=lift`.")
]
MeasureName = Annotated[
    str,
    fastapi.Query(description="success, return, length or a metric; `-NAME` if less is better."),
]


class Body(BaseModel):
    """A request's JSON. An unknown field is refused, so none can pass for an argument of a job."""

    model_config = ConfigDict(extra="forbid")


class Empty(Body):
    """No fields."""


NoBody = Empty | None


def _parameter(name: str, description: str, **schema: object) -> dict[str, Any]:
    schema = {"type": "string"} | schema
    return {"name": name, "in": "query", "description": description, "schema": schema}


# Query.parse reads these rather than FastAPI, so the schema has to be told about them.
_REPEATED = {"type": "array", "items": {"type": "string"}}
SELECTION_PARAMETERS = [
    *(_parameter(name, f"Episodes whose {name} is one of these.", **_REPEATED) for name in FACETS),
    _parameter(
        "where",
        "Conditions that must all hold: `return<100`, `config.lr=0.001`, `group=NAME`.",
        **_REPEATED,
    ),
    _parameter("sort", "A field or metric; a leading `-` falls: `-return`.", default="-date"),
    _parameter("like", "An episode's id: sort by likeness to it, in place of `sort`."),
    _parameter("as_of", "From a link of the gallery: select and sort as at that time."),
]
PAGE_PARAMETERS = [
    _parameter("group", "How the gallery groups; the API's list is flat."),
    _parameter(
        "limit",
        "Episodes per page. 0 gives only the counts.",
        type="integer",
        minimum=0,
        maximum=limits.MAX_PAGE_SIZE,
        default=DEFAULT_PAGE_SIZE,
    ),
    _parameter("cursor", "The `next` of the page before."),
]
