"""Videos and posters."""

import re

from fastapi import APIRouter, Request
from starlette.responses import FileResponse, Response

from rollreel.app.inputs import TheLibrary
from rollreel.app.serving_media import media_response
from rollreel.library.episodes import get_episode, media_key
from rollreel.library.records import EpisodeRecord

router = APIRouter(prefix="/api/episodes/{id}", tags=["media"], default_response_class=FileResponse)
# Stored footage never changes under its id.
_FOREVER = {"Cache-Control": "private, max-age=31536000, immutable"}


@router.get("/video.mp4", responses={200: {"content": {"video/mp4": {}}}})
@router.head("/video.mp4", include_in_schema=False)
def read_video(
    request: Request, library: TheLibrary, id: str, view: str | None = None, download: bool = False
) -> Response:
    """The main view's video or the named one's. Answers Range requests."""
    key = media_key(library, id, "video", view)
    name = _file_name(get_episode(library, id), view) if download else None
    return media_response(request, library.media, key, _FOREVER, name)


@router.get("/poster", responses={200: {"content": {"image/jpeg": {}}}})
@router.head("/poster", include_in_schema=False)
def read_poster(
    request: Request, library: TheLibrary, id: str, view: str | None = None
) -> Response:
    """One picture of how the episode went."""
    key = media_key(library, id, "poster", view)
    return media_response(request, library.media, key, _FOREVER)


def _file_name(episode: EpisodeRecord, view: str | None) -> str:
    parts = [episode.run[:40], episode.seed and f"seed{episode.seed}", episode.id, view]
    words = re.findall(r"\w+", " ".join(part[:44] for part in parts if part))
    return "-".join(words) + ".mp4"
