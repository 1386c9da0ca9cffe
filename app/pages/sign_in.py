"""Signing in and out, and accepting an invitation."""

import re

from fastapi import APIRouter, Request
from starlette.responses import Response

from rollreel.app.access.cookies import NEW_SECRET, SIGN_IN, set_cookie
from rollreel.app.access.forms import MISTAKES, TheForm, go_to, show
from rollreel.app.access.signing_in import admit, prove
from rollreel.app.access.visitors import NOBODY, TheVisitor, identify
from rollreel.app.inputs import TheLibrary
from rollreel.library.access.accounts import list_accounts
from rollreel.library.access.invitations import accept_invitation, get_invitation
from rollreel.library.access.sign_ins import end_sign_in

router = APIRouter()


@router.api_route("/sign-in", methods=["GET", "HEAD"])
def sign_in_page(request: Request, library: TheLibrary, next: str = "/") -> Response:
    if not request.app.state.asks_sign_in or identify(request) is not NOBODY:
        return go_to(request, _own(next))
    return show(request, "sign_in", None, name="", is_new=not list_accounts(library))


@router.post("/sign-in")
def sign_in(request: Request, library: TheLibrary, form: TheForm, next: str = "/") -> Response:
    try:
        account = prove(request, library, form["name"], form["password"])
    except MISTAKES as mistake:
        return show(request, "sign_in", mistake, name=form["name"], is_new=False)
    return admit(request, go_to(request, _own(next)), library, account)


@router.post("/sign-out")
def sign_out(request: Request, library: TheLibrary, visitor: TheVisitor) -> Response:
    end_sign_in(library, visitor.sign_in or "", visitor.id)
    response = go_to(request, "/sign-in")
    for name in SIGN_IN, f"{NEW_SECRET}_account", f"{NEW_SECRET}_people":
        set_cookie(request, response, name, "", days=0)
    return response


@router.api_route("/join/{secret}", methods=["GET", "HEAD"])
def join_page(request: Request, library: TheLibrary, secret: str) -> Response:
    return show(request, "join", None, name="", invitation=get_invitation(library, secret))


@router.post("/join/{secret}")
def join(request: Request, library: TheLibrary, form: TheForm, secret: str) -> Response:
    invitation = get_invitation(library, secret)
    try:
        account = accept_invitation(library, secret, form["name"], form["password"])
    except MISTAKES as mistake:
        return show(request, "join", mistake, name=form["name"], invitation=invitation)
    return admit(request, go_to(request, "/"), library, account)


def _own(path: str) -> str:
    """So that a link to this form cannot lead on to another site."""
    return path if re.fullmatch(r"/(?![/\\])[!-~]*", path) else "/"
