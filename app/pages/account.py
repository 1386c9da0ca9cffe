"""One's own password, sign-ins and tokens."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from rollreel.app.access.forms import MISTAKES, TheForm, go_to, seed_of, show, show_once
from rollreel.app.access.signing_in import admit, prove
from rollreel.app.access.visitors import TheVisitor, visitor_of
from rollreel.app.inputs import TheLibrary
from rollreel.library.access.accounts import get_account, set_password
from rollreel.library.access.sign_ins import end_sign_in, list_sign_ins
from rollreel.library.access.tokens import create_token, list_tokens, revoke_token
from rollreel.library.library import Library

router = APIRouter(prefix="/account")


@router.api_route("", methods=["GET", "HEAD"])
def account(request: Request, library: TheLibrary, changed: bool = False) -> Response:
    return _show(request, library, changed=changed)


@router.post("/password")
def change_password(
    request: Request, library: TheLibrary, visitor: TheVisitor, form: TheForm
) -> Response:
    try:
        proven = prove(request, library, visitor.name, form["current"])
        set_password(library, proven.id, form["password"])
    except MISTAKES as mistake:
        return _show(request, library, mistake)
    return admit(request, go_to(request, "/account?changed=1"), library, proven)


@router.post("/sign-ins/{id}/end")
def end(request: Request, library: TheLibrary, visitor: TheVisitor, id: str) -> Response:
    end_sign_in(library, id, visitor.id)
    return go_to(request, "/account")


@router.post("/tokens")
def create(request: Request, library: TheLibrary, visitor: TheVisitor, form: TheForm) -> Response:
    try:
        owner, upload_only = get_account(library, visitor.name), form["rights"] == "upload"
        seed = seed_of(request, form)
        secret = create_token(library, owner, form["name"], upload_only=upload_only, seed=seed)
    except MISTAKES as mistake:
        return _show(request, library, mistake)
    return show_once(request, "account", secret)


@router.post("/tokens/{id}/revoke")
def revoke(request: Request, library: TheLibrary, visitor: TheVisitor, id: str) -> Response:
    revoke_token(library, id, visitor.id)
    return go_to(request, "/account")


def _show(
    request: Request, library: Library, mistake: Exception | None = None, **news: object
) -> Response:
    own = visitor_of(request).id
    lists = {"sign_ins": list_sign_ins(library, own), "tokens": list_tokens(library, own)}
    return show(request, "account", mistake, **lists, **news)
