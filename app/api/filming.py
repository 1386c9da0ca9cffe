"""Filming episodes by replay."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from rollreel import limits
from rollreel.app.inputs import Body, NoBody, TheLibrary
from rollreel.errors import InputError
from rollreel.library.episodes import get_episode, get_episodes
from rollreel.library.library import Library
from rollreel.library.records import EpisodeRecord
from rollreel.library.replays import get_recipe, request_replays

router = APIRouter(prefix="/api", tags=["jobs"])


class RenderRequest(Body):
    episodes: Annotated[list[str], Field(max_length=limits.MAX_PAGE_SIZE)]


@dataclass(frozen=True)
class RenderReceipt:
    """The ids of the new jobs. An episode that is filmed or asked for already needs none."""

    jobs: list[str]


@router.post("/episodes/{id}/render")
def render_episode(library: TheLibrary, id: str, _: NoBody = None) -> RenderReceipt:
    """Ask a worker to film this episode first. Its `video.state` tells how that goes."""
    return _request(library, [id])


@router.post("/render")
def render_episodes(library: TheLibrary, body: RenderRequest) -> RenderReceipt:
    """Ask for several, in this order. If one cannot be replayed, none is asked for."""
    return _request(library, body.episodes)


def _request(library: Library, ids: list[str]) -> RenderReceipt:
    found = {episode.id: episode for episode in get_episodes(library, ids)}
    for id in ids:
        _check_replayable(library, found.get(id) or get_episode(library, id))
    return RenderReceipt([job.id for job in request_replays(library, ids)])


def _check_replayable(library: Library, episode: EpisodeRecord) -> None:
    if episode.video.state in ("ready", "rendering") or get_recipe(library, episode.id):
        return
    # Its video may have arrived just now.
    if (video := get_episode(library, episode.id).video).state != "ready":
        cause = video.cause or "It was recorded without what a replay needs."
        raise InputError(f"The episode {episode.id} cannot be replayed. {cause}")
