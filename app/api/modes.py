"""Failure modes, and tagging one."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from rollreel import limits
from rollreel.app.inputs import SELECTION_PARAMETERS, Body, TheLibrary, TheQuery
from rollreel.library.episodes import get_episodes
from rollreel.library.modes import FailureModes, find_modes
from rollreel.library.tagging import check_tag, tag_episodes

router = APIRouter(prefix="/api/modes", tags=["episodes"])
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


@router.get("", openapi_extra=_SELECTION)
def list_modes(library: TheLibrary, query: TheQuery) -> FailureModes:
    """The selection's failures, grouped by how they ended."""
    return find_modes(library, query)


@router.post("/tag", openapi_extra=_SELECTION)
def tag_mode(library: TheLibrary, query: TheQuery, body: ModeTag) -> ModeTagReceipt:
    """Tag a mode's episodes as you were given them, even if the mode has changed since."""
    tag, seen = check_tag(body.tag), set(body.episodes)
    changed = all(set(mode.episodes) != seen for mode in find_modes(library, query).modes)
    present = [episode.id for episode in get_episodes(library, sorted(seen))]
    tag_episodes(library, present, tag)
    return ModeTagReceipt(tag, len(present), changed)
