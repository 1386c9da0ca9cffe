"""The gallery, and the menus and pictures that it loads later."""

from typing import Annotated

import fastapi
from fastapi import APIRouter, Request
from starlette.responses import RedirectResponse, Response

from rollreel import limits
from rollreel.app.gallery import filters, histogram
from rollreel.app.gallery.shelves import load_shelves
from rollreel.app.gallery.state import State, read_state
from rollreel.app.inputs import TheLibrary
from rollreel.app.links import Links
from rollreel.app.templating import render
from rollreel.episodes.episode import RESULTS
from rollreel.errors import NotFoundError
from rollreel.library import totals
from rollreel.library.episodes import get_episodes
from rollreel.library.histogram import count_returns
from rollreel.library.job_reports import explain_replay_waits
from rollreel.library.query import FACETS, GROUPS
from rollreel.library.saved_views import list_views

router = APIRouter()


@router.api_route("/", methods=["GET", "HEAD"])
def gallery(request: Request, library: TheLibrary) -> Response:
    state, mistake = read_state(library, request.query_params.multi_items())
    query = state.query
    # The tabs and the rate count every outcome, whichever is chosen.
    overall = totals.count_outcomes(library, query.replace(outcome=()))
    counts = overall.only([outcome.strip().lower() for outcome in query.outcome] or RESULTS)
    returns = count_returns(library, query, counts.total)
    return render(
        request,
        "gallery/page.html",
        400 if mistake else 200,
        state=state,
        mistake=mistake,
        overall=overall,
        counts=counts,
        filters=filters,
        groups=GROUPS,
        histogram=histogram.lay_out(returns.bins),
        sampled=returns.sampled,
        mixed=returns.mixed,
        results=load_shelves(library, state, counts),
    )


@router.get("/filter")
def apply_form(request: Request) -> Response:
    """Where the filter forms go, so that the address bar shows only conditions."""
    parameters = filters.fold_form(request.query_params.multi_items())
    return RedirectResponse(Links(request)("/", parameters), 303)


@router.get("/pictures")
def pictures(
    request: Request,
    library: TheLibrary,
    id: Annotated[list[str], fastapi.Query(default_factory=list, max_length=limits.MAX_PAGE_SIZE)],
    layout: str = "cards",
) -> Response:
    """What a page polls for its episodes that have no video."""
    found, waits = get_episodes(library, id), explain_replay_waits(library)
    return render(request, "gallery/pictures.html", episodes=found, waits=waits, layout=layout)


@router.get("/menus/{name}")
def menu(request: Request, library: TheLibrary, name: str) -> Response:
    """Counting every facet for each page would be slow on a large library."""
    state = State.parse(request.query_params.multi_items())
    if name == "views":
        return render(request, "gallery/views.html", state=state, views=list_views(library))
    if name in ("more", "sort"):
        return render(
            request,
            f"gallery/{name}.html",
            state=state,
            filters=filters,
            names=totals.list_value_names(library, state.query),
            signals=totals.list_signal_names(library, state.query),
        )
    if name not in FACETS:
        raise NotFoundError("There is no such menu.")
    rest = state.select(**{name: ()})
    found = totals.count_groups(library, rest.query, name, limits.MAX_PAGE_SIZE)
    return render(
        request,
        "gallery/choices.html",
        facet=name,
        rest=rest,
        chosen=getattr(state.query, name),
        choices={str(each.value): each.counts for each in found if each.value is not None},
        is_cut=len(found) == limits.MAX_PAGE_SIZE,
    )
