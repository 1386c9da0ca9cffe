"""The team's list of share links."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from rollreel.app.access.forms import go_to, show
from rollreel.app.inputs import TheLibrary
from rollreel.library.access.shares import list_shares, revoke_share

router = APIRouter(prefix="/shares")


@router.api_route("", methods=["GET", "HEAD"])
def shares(request: Request, library: TheLibrary) -> Response:
    return show(request, "shares", None, shares=list_shares(library))


@router.post("/{id}/revoke")
def revoke(request: Request, library: TheLibrary, id: str) -> Response:
    revoke_share(library, id)
    return go_to(request, "/shares")
