"""What routes ask for: the library, the selection in the URL, and bodies."""

from typing import Annotated, Any

import fastapi
from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict

from rollreel import limits
from rollreel.library.episodes import DEFAULT_PAGE_SIZE
from rollreel.library.fields import GROUPS
from rollreel.library.library import Library
from rollreel.library.query import FACETS, Query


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
        "Conditions that must all hold, on a field, metric or parameter: `return<100`.",
        **_REPEATED,
    ),
    _parameter("sort", "A field or metric; a leading `-` falls: `-return`.", default="-date"),
    _parameter("as_of", "From a link of the gallery: select and sort as at that time."),
]
PAGE_PARAMETERS = [
    _parameter("group", "How the gallery groups; the API's list is flat.", enum=GROUPS),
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
