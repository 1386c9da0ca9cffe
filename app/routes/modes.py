"""A selection's failure modes, the episodes of one, and tagging it."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Request, Response
from pydantic import Field

from rollreel import limits
from rollreel.analysis.modes import FEWEST_FAILURES
from rollreel.app.gallery.filters import State
from rollreel.app.gallery.results import MODE_PAGE_SIZE
from rollreel.app.progress import show_progress
from rollreel.app.routes import SELECTION_PARAMETERS, Body, Router, TheLibrary, TheQuery
from rollreel.app.templating import render
from rollreel.library.database import in_chunks
from rollreel.library.episodes import at_snapshot, get_episodes
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.review.marks import BATCH_SIZE, check_tag, tag_episodes
from rollreel.library.stats.facets import list_missing_runs
from rollreel.library.stats.modes import (
    FailureModes,
    count_failures_by_env,
    find_modes,
    only_failures,
    prepare_modes,
)
from rollreel.library.stats.totals import count_outcomes, list_mixed_fields

api = Router("/api/modes", read="viewer", write="member", tag="episodes")
pages = Router(read="viewer")

PREVIEW_SIZE = 4
_SELECTION = {"parameters": SELECTION_PARAMETERS}


class ModeTag(Body):
    tag: str
    episodes: Annotated[list[str], Field(min_length=1, max_length=limits.MAX_GROUPED_FAILURES)]


@dataclass(frozen=True)
class ModeTagReceipt:
    """`changed` is true if the episodes were no longer exactly one of the selection's modes."""

    tag: str
    tagged: int
    changed: bool


@api.get("", openapi_extra=_SELECTION)
def list_modes(library: TheLibrary, query: TheQuery) -> FailureModes:
    """The selection's failures, grouped by how they went."""
    return find_modes(library, query)


@api.post("/tag", openapi_extra=_SELECTION)
def tag_mode(library: TheLibrary, query: TheQuery, body: ModeTag) -> ModeTagReceipt:
    """Tag a mode's episodes as you were given them, even if the mode has changed since."""
    tag, seen = check_tag(body.tag), set(body.episodes)
    found = find_modes(library, query)
    changed = seen not in map(set, [found.apart, *(mode.episodes for mode in found.modes)])
    tagged = sum(tag_episodes(library, some, tag) for some in in_chunks(sorted(seen), BATCH_SIZE))
    return ModeTagReceipt(tag, tagged, changed)


@pages.page("/modes")
def modes(request: Request, library: TheLibrary, mode: str = "") -> Response:
    """`mode` is any episode of the group to open, so that a link outlives new failures."""
    if progress := show_progress(request, library, prepare=prepare_modes):
        return progress
    state = State.parse([each for each in request.query_params.multi_items() if each[0] != "mode"])
    query = at_snapshot(library, state.query.replace(like=None, group="outcome"))
    found = find_modes(library, query)
    opened = next((each for each in found.modes if mode in each.episodes), None)
    if opened:
        page = min(state.page, (opened.size - 1) // MODE_PAGE_SIZE + 1)
        skipped, size = (page - 1) * MODE_PAGE_SIZE, MODE_PAGE_SIZE
    else:
        page, skipped, size = 1, 0, PREVIEW_SIZE
    shown = [
        (rank, each, get_episodes(library, each.episodes[skipped : skipped + size], query))
        for rank, each in enumerate(found.modes, 1)
        if opened in (None, each)
    ]
    # The tabs of the other environments stay after one is chosen, unless they take a search.
    any_env = query.replace(env=(), where=tuple(c for c in query.where if c.field != "env"))
    any_env = query if state.searches_steps else any_env
    own = query.narrowed("env", found.env) if len(found.envs) > 1 else query
    return render(
        request,
        "modes.html",
        query=own,
        present=own.replace(as_of=None),
        failures=only_failures(own),
        missing=list_missing_runs(library, query),
        any_env=any_env.replace(as_of=None),
        envs=found.envs if any_env == query else count_failures_by_env(library, any_env),
        found=found,
        shown=shown,
        apart=[] if opened else get_episodes(library, found.apart[:PREVIEW_SIZE], query),
        opened=opened,
        is_lost=bool(mode and not opened),
        is_earlier=bool(state.query.as_of) and _has_changed(library, only_failures(own)),
        page=page,
        skipped=skipped,
        mixed=list_mixed_fields(library, only_failures(own)),
        fewest=FEWEST_FAILURES,
        tag_length=limits.MAX_TAG_LENGTH,
    )


def _has_changed(library: Library, query: Query) -> bool:
    return count_outcomes(library, query) != count_outcomes(library, query.replace(as_of=None))
