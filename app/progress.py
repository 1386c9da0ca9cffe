"""The page that stands in for another while a first search fills the cache of steps."""

from collections.abc import Iterable

from fastapi import Request, Response

from rollreel.app.templating import render
from rollreel.errors import InputError
from rollreel.library.library import Library
from rollreel.library.matches import prepare_search, reads_steps
from rollreel.library.query import PARAMETERS, Query
from rollreel.library.stats.sides import select_side


def show_progress(request: Request, library: Library, sides: Iterable[str] = ()) -> Response | None:
    """None once the page can be drawn without a long wait. It loads itself again until then.

    Scripts and programs ask for no HTML by name, and wait for their answer."""
    where = request.query_params.getlist("where")
    if not where or "text/html" not in request.headers.get("accept", ""):
        return None
    own = [each for each in request.query_params.multi_items() if each[0] in PARAMETERS]
    try:
        for query in [select_side(side, where) for side in sides if side] or [Query.parse(own)]:
            if (progress := prepare_search(library, query)).done < progress.total:
                searches = list(filter(reads_steps, query.where))
                page = render(request, "progress.html", 202, progress=progress, searches=searches)
                page.headers.update({"Refresh": "0", "Cache-Control": "no-store"})
                return page
    except InputError:  # the page explains it
        pass
    return None
