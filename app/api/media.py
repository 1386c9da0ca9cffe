"""Videos and posters."""

import re

from fastapi import APIRouter
from starlette.responses import FileResponse

from rollreel.app.inputs import TheLibrary
from rollreel.library.episodes import get_episode, media_path
from rollreel.library.records import EpisodeRecord

router = APIRouter(prefix="/api/episodes/{id}", tags=["media"], default_response_class=FileResponse)
# Stored footage never changes under its id.
_FOREVER = {"Cache-Control": "private, max-age=31536000, immutable"}


@router.get("/video.mp4", responses={200: {"content": {"video/mp4": {}}}})
@router.head("/video.mp4", include_in_schema=False)
def read_video(
    library: TheLibrary, id: str, view: str | None = None, download: bool = False
) -> FileResponse:
    """The main view's video or the named one's. Answers Range requests."""
    path = media_path(library, id, "video", view)
    name = _file_name(get_episode(library, id), view) if download else None
    return FileResponse(path, headers=_FOREVER, media_type="video/mp4", filename=name)


@router.get("/poster", responses={200: {"content": {"image/jpeg": {}}}})
@router.head("/poster", include_in_schema=False)
def read_poster(library: TheLibrary, id: str, view: str | None = None) -> FileResponse:
    """One picture of how the episode went."""
    path = media_path(library, id, "poster", view)
    return FileResponse(path, headers=_FOREVER, media_type="image/jpeg")


def _file_name(episode: EpisodeRecord, view: str | None) -> str:
    parts = [episode.run[:40], episode.seed and f"seed{episode.seed}", episode.id, view]
    words = re.findall(r"\w+", " ".join(part[:44] for part in parts if part))
    return "-".join(words) + ".mp4"
