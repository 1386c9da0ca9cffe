"""The page that stands in for another while a first search or comparison fills a cache."""

from collections.abc import Callable, Iterable

from fastapi import Request, Response

from rollreel.app.templating import render
from rollreel.errors import InputError
from rollreel.library.library import Library
from rollreel.library.matches import prepare_search, reads_steps
from rollreel.library.query import PARAMETERS, Query
from rollreel.library.stats.sides import select_side
from rollreel.library.step_cache import Progress


def show_progress(
    request: Request,
    library: Library,
    sides: Iterable[str] = (),
    prepare: Callable[[Library, Query], Progress] | None = None,
) -> Response | None:
    """None once the page can be drawn without a long wait. It loads itself again until then.

    `prepare` does what else the page needs. Scripts and programs ask for no HTML by name,
    and wait for their answer."""
    where = request.query_params.getlist("where")
    is_slow = where or prepare or request.query_params.get("like")
    if not is_slow or "text/html" not in request.headers.get("accept", ""):
        return None
    own = [each for each in request.query_params.multi_items() if each[0] in PARAMETERS]
    try:
        for query in [select_side(side, where) for side in sides if side] or [Query.parse(own)]:
            progress = prepare_search(library, query)
            if prepare and progress.done == progress.total:
                progress = prepare(library, query)
            if progress.done < progress.total:
                searches = list(filter(reads_steps, query.where))
                page = render(request, "progress.html", 202, progress=progress, searches=searches)
                page.headers.update({"Refresh": "0", "Cache-Control": "no-store"})
                return page
    except InputError:  # the page explains it
        pass
    return None
