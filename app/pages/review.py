"""The part of an episode's page that reviewers change."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from rollreel.app.author import KnownAuthor
from rollreel.app.inputs import TheLibrary
from rollreel.app.templating import render
from rollreel.library.episodes import get_episode
from rollreel.library.notes import list_notes

router = APIRouter()


@router.get("/e/{id}/review")
def review(request: Request, library: TheLibrary, author: KnownAuthor, id: str) -> Response:
    """What the page loads after each change, and polls for other people's."""
    episode, notes = get_episode(library, id), list_notes(library, id)
    return render(request, "review/latest.html", episode=episode, notes=notes, author=author)
