"""Pins."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from rollreel import limits
from rollreel.app.inputs import Body, TheLibrary
from rollreel.library.pins import set_pinned

router = APIRouter(prefix="/api", tags=["review"])


class Pins(Body):
    episodes: Annotated[list[str], Field(max_length=limits.MAX_TICKED)]
    pinned: bool = True


@router.post("/pins", status_code=204)
def pin_episodes(library: TheLibrary, body: Pins) -> None:
    """Keep these episodes from being pruned or, with `pinned` false, release them."""
    set_pinned(library, body.episodes, body.pinned)
