"""Why a run fails, or why a diff's second side does. Their pages load this one's section."""

from typing import Annotated

import fastapi
from fastapi import Request, Response

from rollreel.app.routes import Conditions, Router, TheLibrary
from rollreel.app.templating import render
from rollreel.library.stats.why import Why, find_why

api = Router("/api", read="viewer", tag="runs")
pages = Router(read="viewer")

First = Annotated[
    str, fastapi.Query(description="`RUN`, `RUN@CHECKPOINT` or `RUN@FIRST..LAST`.", min_length=1)
]
Second = Annotated[str, fastapi.Query(description="The side to explain. Without it, `a` is.")]


@api.get("/why")
def read_why(library: TheLibrary, a: First, b: Second = "", where: Conditions = ()) -> Why:
    """The conditions under which a side fails, and where it parts from the side before it."""
    return find_why(library, a, b or None, where)


@pages.page("/why")
def why(
    request: Request, library: TheLibrary, a: First, b: Second = "", where: Conditions = ()
) -> Response:
    asked = [("a", a), *[("b", b)] * bool(b), *(("where", each) for each in where)]
    return render(request, "why/page.html", why=find_why(library, a, b or None, where), asked=asked)
