"""The gallery, and the menus and pictures that it loads later."""

from typing import Annotated

import fastapi
from fastapi import Request, Response
from starlette.responses import JSONResponse, RedirectResponse

from rollreel import limits
from rollreel.app.admission import admitted
from rollreel.app.gallery import filters
from rollreel.app.gallery.filters import State, read_state
from rollreel.app.gallery.plots import choose_line
from rollreel.app.gallery.results import load_groups, load_panels
from rollreel.app.links import Links
from rollreel.app.progress import show_progress
from rollreel.app.routes import Router, TheLibrary, TheQuery
from rollreel.app.routes.episodes import FOR_A_WHILE
from rollreel.app.templating import render, render_text
from rollreel.core.expressions import FUNCTIONS, name_series, spell_name
from rollreel.errors import NotFoundError
from rollreel.library.episodes import count_news, find_trace, get_episode, get_episodes
from rollreel.library.expressions import NUMBER_FIELDS
from rollreel.library.fields import FIELDS, GROUPS
from rollreel.library.job_reports import explain_replay_waits
from rollreel.library.library import Library
from rollreel.library.likeness import find_comparability
from rollreel.library.matches import (
    count_unsearched,
    prepare_search,
    reads_steps,
    sample_step_names,
)
from rollreel.library.observations import count_replayable
from rollreel.library.query import FACETS, Query
from rollreel.library.review.saved_views import list_views
from rollreel.library.stats import totals
from rollreel.library.stats.facets import (
    count_archived,
    list_missing_runs,
    list_needless_facets,
    score_values,
)

pages = Router(read="viewer")


@pages.page("/")
def gallery(request: Request, library: TheLibrary) -> Response:
    if "mode" in request.query_params:
        return RedirectResponse(Links(request)("/modes", request.query_params.multi_items()), 302)
    if "news" in request.query_params:
        selection = [each for each in request.query_params.multi_items() if each[0] != "news"]
        return _tell_news(library, Query.parse(selection))
    if progress := show_progress(request, library):
        return progress
    with admitted(library):
        return _draw_gallery(request, library)


def _draw_gallery(request: Request, library: Library) -> Response:
    state, mistake = read_state(library, request.query_params.multi_items())
    like = state.query.like
    panels = load_panels(library, state)
    needless = list_needless_facets(library, state.query)
    needless |= set() if panels.returns.has_instructions else {"instruction"}
    groups = [each for each in GROUPS if each not in needless or each == state.query.group]
    return render(
        request,
        "gallery/page.html",
        400 if mistake else 200,
        state=state,
        mistake=mistake,
        example=like and get_episode(library, like),
        compared=like and find_comparability(library, state.query),
        unsearched=panels.unsearched,
        replayable=count_replayable(library, state.query) if panels.unsearched else 0,
        overall=panels.overall,
        counts=panels.counts,
        filters=filters,
        groups=groups,
        run_fields=totals.list_run_fields(library, state.query),
        needless=needless,
        panels=panels,
        mixed=panels.returns.mixed,
        missing=list_missing_runs(library, state.query),
        passed_over=totals.list_mixed_runs(library, state.query),
        archived=0 if panels.counts.total else count_archived(library, state.query),
        results=load_groups(library, state, panels.counts),
    )


def _tell_news(library: Library, query: Query) -> Response:
    """What a page polls to learn how its list differs from the present."""
    with admitted(library):
        now = totals.count_outcomes(library, query.replace(as_of=None))
        added, has_moved = count_news(library, query)
        unsearched = count_unsearched(library, query)
    counts = f"{now.success} {now.failure} {now.unknown}"
    if unsearched:
        counts += f" {unsearched}"
    return JSONResponse({"counts": counts, "added": added, "has_moved": has_moved})


@pages.get("/filter")
def apply_form(request: Request) -> Response:
    """Where the filter forms go, so that the address bar shows only conditions."""
    parameters = filters.fold_form(request.query_params.multi_items())
    return RedirectResponse(Links(request)("/", parameters), 303)


@pages.get("/pictures")
def pictures(
    request: Request,
    library: TheLibrary,
    id: Annotated[list[str], fastapi.Query(default_factory=list, max_length=limits.MAX_PAGE_SIZE)],
    layout: str = "cards",
) -> Response:
    """What a page polls for its episodes that have no video."""
    found, waits = get_episodes(library, id), explain_replay_waits(library)
    return render(request, "gallery/pictures.html", episodes=found, waits=waits, layout=layout)


@pages.get("/pictures/{id}/plot.svg")
def plot(library: TheLibrary, id: str, labelled: bool = True) -> Response:
    """What stands in for a poster."""
    trace = find_trace(library, id, limits.MAX_PLOTTED_TRACE_BYTES)
    picture = render_text("gallery/plot.svg", line=trace and choose_line(trace), labelled=labelled)
    return Response(picture, media_type="image/svg+xml", headers=FOR_A_WHILE)


@pages.get("/names")
def names(library: TheLibrary, query: TheQuery) -> Response:
    """What the filter box completes, which it asks for when it is first used."""
    values = totals.list_value_names(library, query)
    runs = totals.list_run_fields(library, query)
    signals = map(name_series, totals.list_signal_names(library, query))
    steps = sorted({*sample_step_names(library, query), *map(spell_name, signals)})
    outside = {
        "function": [f"{each}(" for each in FUNCTIONS],
        "field": list(FIELDS),
        "metric": [spell_name(filters.value_field(each)) for each in values],
        "of the run": list(map(spell_name, runs)),
    }
    inside = {
        "at each step": steps,
        "function": ["abs("],
        "of the episode": [*NUMBER_FIELDS, *(spell_name(f"metrics.{each}") for each in values)],
    }
    return JSONResponse({"outside": outside, "inside": inside})


@pages.get("/menus/{name}")
def menu(request: Request, library: TheLibrary, name: str) -> Response:
    """Counting every facet for each page would be slow on a large library."""
    state = State.parse(request.query_params.multi_items()).select()
    if name == "views":
        return render(request, "gallery/views.html", state=state, views=list_views(library))
    if name in ("more", "sort"):
        return render(
            request,
            f"gallery/{name}.html",
            state=state,
            filters=filters,
            names=totals.list_value_names(library, state.query),
            run_fields=totals.list_run_fields(library, state.query),
            signals=totals.list_signal_names(library, state.query),
        )
    if name not in FACETS:
        raise NotFoundError("There is no such menu.")
    rest = state.select(**{name: ()})
    query = rest.query.replace(like=None)
    # Without this facet a search may reach other runs, whose steps nobody has asked to read.
    done, total = prepare_search(library, query, 0)
    if is_unsearched := done < total:
        query = query.replace(where=tuple(each for each in query.where if not reads_steps(each)))
    found = totals.count_groups(library, query, name, limits.MAX_PAGE_SIZE)
    sizes = {each.value: each.counts.total for each in found if each.value is not None}
    scores = score_values(library, query.replace(outcome=()), name, list(sizes))
    return render(
        request,
        "gallery/choices.html",
        facet=name,
        rest=rest,
        chosen=getattr(state.query, name),
        choices={str(value): (size, scores[value]) for value, size in sizes.items()},
        is_unsearched=is_unsearched,
        is_cut=len(found) == limits.MAX_PAGE_SIZE,
    )
