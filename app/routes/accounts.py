"""Signing in and out, one's own account, and the admins' page of people."""

import re

from fastapi import Request, Response

from rollreel import limits
from rollreel.app.access.forms import MISTAKES, TheForm, go_to, seed_of, show, show_once
from rollreel.app.access.rules import Router
from rollreel.app.access.visitors import (
    BADGE,
    LONGEST_DAYS,
    NEW_SECRET,
    NOBODY,
    SIGN_IN,
    TheVisitor,
    identify,
    read_cookie,
    set_cookie,
    visitor_of,
)
from rollreel.app.inputs import TheLibrary
from rollreel.library.access.accounts import (
    ROLES,
    Account,
    accept_invitation,
    check_password,
    get_account,
    get_invitation,
    invite,
    list_accounts,
    list_invitations,
    new_badge,
    remove_account,
    set_password,
    set_role,
    withdraw_invitation,
)
from rollreel.library.access.credentials import (
    create_token,
    end_sign_in,
    list_sign_ins,
    list_tokens,
    revoke_token,
    start_sign_in,
)
from rollreel.library.library import Library

pages = Router(read="public", write="public")
account_pages = Router(read="viewer", write="viewer")
people_pages = Router("/people", read="admin", write="admin")

# In this order, since each also names those after it.
_BROWSERS = {"Edg/": "Edge", "Firefox/": "Firefox", "Chrome/": "Chrome", "Safari/": "Safari"}
_SYSTEMS = ("Android", "iPhone", "iPad", "Windows", "Mac", "Linux")


@pages.page("/sign-in")
def sign_in_page(request: Request, library: TheLibrary, next: str = "/") -> Response:
    if not request.app.state.asks_sign_in or identify(request) is not NOBODY:
        return go_to(request, _own(next))
    return show(request, "sign_in", None, name="", is_new=not list_accounts(library))


@pages.post("/sign-in")
def sign_in(request: Request, library: TheLibrary, form: TheForm, next: str = "/") -> Response:
    try:
        account = _prove(request, library, form["name"], form["password"])
    except MISTAKES as mistake:
        return show(request, "sign_in", mistake, name=form["name"], is_new=False)
    return _admit(request, go_to(request, _own(next)), library, account)


@account_pages.post("/sign-out")
def sign_out(request: Request, library: TheLibrary, visitor: TheVisitor) -> Response:
    end_sign_in(library, visitor.sign_in or "", visitor.id)
    response = go_to(request, "/sign-in")
    for name in SIGN_IN, f"{NEW_SECRET}_account", f"{NEW_SECRET}_people":
        set_cookie(request, response, name, "", days=0)
    return response


@pages.page("/join/{secret}")
def join_page(request: Request, library: TheLibrary, secret: str) -> Response:
    return show(request, "join", None, name="", invitation=get_invitation(library, secret))


@pages.post("/join/{secret}")
def join(request: Request, library: TheLibrary, form: TheForm, secret: str) -> Response:
    invitation = get_invitation(library, secret)
    try:
        account = accept_invitation(library, secret, form["name"], form["password"])
    except MISTAKES as mistake:
        return show(request, "join", mistake, name=form["name"], invitation=invitation)
    return _admit(request, go_to(request, "/"), library, account)


def _prove(request: Request, library: Library, name: str, password: str) -> Account:
    address = request.client.host if request.client else ""
    return check_password(library, name, password, address, read_cookie(request, BADGE))


def _admit(request: Request, response: Response, library: Library, account: Account) -> Response:
    secret = start_sign_in(library, account.id, _browser(request.headers.get("user-agent", "")))
    set_cookie(request, response, SIGN_IN, secret, limits.SIGN_IN_DAYS)
    set_cookie(request, response, BADGE, new_badge(library, account.id), LONGEST_DAYS)
    return response


def _browser(agent: str) -> str:
    browser = next((name for mark, name in _BROWSERS.items() if mark in agent), "A program")
    return next((f"{browser} on {system}" for system in _SYSTEMS if system in agent), browser)


def _own(path: str) -> str:
    """So that a link to this form cannot lead on to another site."""
    return path if re.fullmatch(r"/(?![/\\])[!-~]*", path) else "/"


@account_pages.page("/account")
def account(request: Request, library: TheLibrary, changed: bool = False) -> Response:
    return _show_account(request, library, changed=changed)


@account_pages.post("/account/password")
def change_password(
    request: Request, library: TheLibrary, visitor: TheVisitor, form: TheForm
) -> Response:
    try:
        proven = _prove(request, library, visitor.name, form["current"])
        set_password(library, proven.id, form["password"])
    except MISTAKES as mistake:
        return _show_account(request, library, mistake)
    return _admit(request, go_to(request, "/account?changed=1"), library, proven)


@account_pages.post("/account/sign-ins/{id}/end")
def end(request: Request, library: TheLibrary, visitor: TheVisitor, id: str) -> Response:
    end_sign_in(library, id, visitor.id)
    return go_to(request, "/account")


@account_pages.post("/account/tokens")
def make_token(
    request: Request, library: TheLibrary, visitor: TheVisitor, form: TheForm
) -> Response:
    try:
        owner, upload_only = get_account(library, visitor.name), form["rights"] == "upload"
        seed = seed_of(request, form)
        secret = create_token(library, owner, form["name"], upload_only=upload_only, seed=seed)
    except MISTAKES as mistake:
        return _show_account(request, library, mistake)
    return show_once(request, "account", secret)


@account_pages.post("/account/tokens/{id}/revoke")
def revoke_own_token(
    request: Request, library: TheLibrary, visitor: TheVisitor, id: str
) -> Response:
    revoke_token(library, id, visitor.id)
    return go_to(request, "/account")


def _show_account(
    request: Request, library: Library, mistake: Exception | None = None, **news: object
) -> Response:
    own = visitor_of(request).id
    lists = {"sign_ins": list_sign_ins(library, own), "tokens": list_tokens(library, own)}
    return show(request, "account", mistake, **lists, **news)


@people_pages.page("")
def people(request: Request, library: TheLibrary) -> Response:
    return _show_people(request, library)


@people_pages.post("/{id}/role")
def change_role(
    request: Request, library: TheLibrary, visitor: TheVisitor, form: TheForm, id: str
) -> Response:
    try:
        set_role(library, id, form["role"])
    except MISTAKES as mistake:
        return _show_people(request, library, mistake)
    return go_to(request, "/account" if id == visitor.id else "/people")


@people_pages.post("/{id}/remove")
def remove(request: Request, library: TheLibrary, id: str) -> Response:
    try:
        remove_account(library, id)
    except MISTAKES as mistake:
        return _show_people(request, library, mistake)
    return go_to(request, "/people")


@people_pages.post("/invitations")
def make_invitation(
    request: Request, library: TheLibrary, visitor: TheVisitor, form: TheForm
) -> Response:
    secret = invite(library, form["role"], visitor.id, seed_of(request, form))
    return show_once(request, "people", secret)


@people_pages.post("/invitations/{id}/withdraw")
def withdraw(request: Request, library: TheLibrary, id: str) -> Response:
    withdraw_invitation(library, id)
    return go_to(request, "/people")


@people_pages.post("/tokens/{id}/revoke")
def revoke_any_token(request: Request, library: TheLibrary, id: str) -> Response:
    revoke_token(library, id)
    return go_to(request, "/people")


def _show_people(request: Request, library: Library, mistake: Exception | None = None) -> Response:
    lists = {"invitations": list_invitations(library), "tokens": list_tokens(library)}
    accounts = {account.id: account for account in list_accounts(library)}
    return show(request, "people", mistake, accounts=accounts, roles=ROLES, **lists)
