"""The admins' page: accounts, invitations and everybody's tokens."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from rollreel.app.access.forms import MISTAKES, TheForm, go_to, seed_of, show, show_once
from rollreel.app.access.visitors import TheVisitor
from rollreel.app.inputs import TheLibrary
from rollreel.library.access.accounts import ROLES, list_accounts, remove_account, set_role
from rollreel.library.access.invitations import invite, list_invitations, withdraw_invitation
from rollreel.library.access.tokens import list_tokens, revoke_token
from rollreel.library.library import Library

router = APIRouter(prefix="/people")


@router.api_route("", methods=["GET", "HEAD"])
def people(request: Request, library: TheLibrary) -> Response:
    return _show(request, library)


@router.post("/{id}/role")
def change_role(
    request: Request, library: TheLibrary, visitor: TheVisitor, form: TheForm, id: str
) -> Response:
    try:
        set_role(library, id, form["role"])
    except MISTAKES as mistake:
        return _show(request, library, mistake)
    return go_to(request, "/account" if id == visitor.id else "/people")


@router.post("/{id}/remove")
def remove(request: Request, library: TheLibrary, id: str) -> Response:
    try:
        remove_account(library, id)
    except MISTAKES as mistake:
        return _show(request, library, mistake)
    return go_to(request, "/people")


@router.post("/invitations")
def create(request: Request, library: TheLibrary, visitor: TheVisitor, form: TheForm) -> Response:
    secret = invite(library, form["role"], visitor.id, seed_of(request, form))
    return show_once(request, "people", secret)


@router.post("/invitations/{id}/withdraw")
def withdraw(request: Request, library: TheLibrary, id: str) -> Response:
    withdraw_invitation(library, id)
    return go_to(request, "/people")


@router.post("/tokens/{id}/revoke")
def revoke(request: Request, library: TheLibrary, id: str) -> Response:
    revoke_token(library, id)
    return go_to(request, "/people")


def _show(request: Request, library: Library, mistake: Exception | None = None) -> Response:
    lists = {"invitations": list_invitations(library), "tokens": list_tokens(library)}
    accounts = {account.id: account for account in list_accounts(library)}
    return show(request, "people", mistake, accounts=accounts, roles=ROLES, **lists)
