"""Signing in and out, one's own account, and the admins' page of people.

The forms are plain HTML, so that signing in needs no script.
"""

import hmac
import json
import re
from collections import defaultdict
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, HTTPException, Request, Response
from starlette.responses import RedirectResponse

from rollreel import limits
from rollreel.app.links import Links, own_path
from rollreel.app.problems import explain
from rollreel.app.routes import Router, TheLibrary
from rollreel.app.templating import render
from rollreel.app.visitors import (
    DEVICE,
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
from rollreel.core.episode import new_id
from rollreel.errors import AccessError, ConflictError, InputError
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
    list_passwordless,
    new_device_cookie,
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
from rollreel.library.access.identities import list_identities
from rollreel.library.library import Library

_REDIRECT_DAYS = 1 / (24 * 60)
MISTAKES = (InputError, ConflictError, AccessError)
"""What is told beside the form, so that the person can try again."""

pages = Router(read="public", write="public")
account_pages = Router(read="viewer", write="viewer")
people_pages = Router("/people", read="admin", write="admin")

# In this order, since each also names those after it.
_BROWSERS = {"Edg/": "Edge", "Firefox/": "Firefox", "Chrome/": "Chrome", "Safari/": "Safari"}
_SYSTEMS = ("Android", "iPhone", "iPad", "Windows", "Mac", "Linux")


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > limits.MAX_FORM_BYTES:
            raise HTTPException(413, f"A form holds at most {limits.MAX_FORM_BYTES:,} bytes.")
    return defaultdict(str, parse_qsl(body.decode(errors="replace")))


TheForm = Annotated[dict[str, str], Depends(_form)]
"""A field that was not sent is empty."""


def show(request: Request, name: str, mistake: Exception | None, /, **context: object) -> Response:
    """A page that no cache keeps, since it may hold a secret."""
    code, problem = explain(mistake) if mistake else (200, None)
    if secret := read_cookie(request, f"{NEW_SECRET}_{name}"):
        context["secret"] = secret
    response = render(
        request, f"access/{name}.html", code, problem=problem, nonce=new_id(), **context
    )
    response.headers["Cache-Control"] = "no-store"
    if secret:
        set_cookie(request, response, f"{NEW_SECRET}_{name}", "", days=0)
    return response


def go_to(request: Request, path: str) -> Response:
    return RedirectResponse(Links(request)(path), 303)


def seed_of(request: Request, form: dict[str, str]) -> bytes | None:
    """For a new secret: the same when a form is sent again, and known only to this browser."""
    if not form["nonce"]:
        return None
    sent = json.dumps([request.url.path, sorted(form.items())])
    return hmac.digest(read_cookie(request, SIGN_IN).encode(), sent.encode(), "sha256")


def show_once(request: Request, name: str, secret: str) -> Response:
    """After a redirect, so that a reload or Back sends no form again."""
    response = go_to(request, f"/{name}")
    set_cookie(request, response, f"{NEW_SECRET}_{name}", secret, days=_REDIRECT_DAYS)
    return response


@pages.page("/sign-in")
def sign_in_page(request: Request, library: TheLibrary, next: str = "/") -> Response:
    if not request.app.state.asks_sign_in or identify(request) is not NOBODY:
        return go_to(request, keep_inside(next))
    return show_sign_in(request, None, next, is_new=not list_accounts(library))


@pages.post("/sign-in")
def sign_in(request: Request, library: TheLibrary, form: TheForm, next: str = "/") -> Response:
    try:
        account = prove(request, library, form["name"], form["password"])
    except MISTAKES as mistake:
        return show_sign_in(request, mistake, next, name=form["name"])
    return admit(request, go_to(request, keep_inside(next)), library, account)


def show_sign_in(
    request: Request, mistake: Exception | None, next: str, name: str = "", is_new: bool = False
) -> Response:
    """Also where a sign-on has failed, which is at another address."""
    return show(
        request,
        "sign_in",
        mistake,
        name=name,
        is_new=is_new,
        next=keep_inside(next),
        sign_on=request.app.state.sign_on,
        has_failed=own_path(request) != "/sign-in",
    )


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
    return admit(request, go_to(request, "/"), library, account)


def prove(request: Request, library: Library, name: str, password: str) -> Account:
    address = request.client.host if request.client else ""
    return check_password(library, name, password, address, read_cookie(request, DEVICE))


def admit(request: Request, response: Response, library: Library, account: Account) -> Response:
    secret = start_sign_in(library, account.id, _browser(request.headers.get("user-agent", "")))
    set_cookie(request, response, SIGN_IN, secret, limits.SIGN_IN_DAYS)
    set_cookie(request, response, DEVICE, new_device_cookie(library, account.id), LONGEST_DAYS)
    return response


def _browser(agent: str) -> str:
    browser = next((name for mark, name in _BROWSERS.items() if mark in agent), "A program")
    return next((f"{browser} on {system}" for system in _SYSTEMS if system in agent), browser)


def keep_inside(path: str) -> str:
    """So that a link to this form cannot lead on to another site."""
    return path if re.fullmatch(r"/(?![/\\])[!-~]*", path) else "/"


@account_pages.page("/account")
def account(request: Request, library: TheLibrary, changed: bool = False) -> Response:
    return show_account(request, library, changed=changed)


@account_pages.post("/account/password")
def change_password(
    request: Request, library: TheLibrary, visitor: TheVisitor, form: TheForm
) -> Response:
    try:
        proven = prove(request, library, visitor.name, form["current"])
        set_password(library, proven.id, form["password"])
    except MISTAKES as mistake:
        return show_account(request, library, mistake)
    return admit(request, go_to(request, "/account?changed=1"), library, proven)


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
        return show_account(request, library, mistake)
    return show_once(request, "account", secret)


@account_pages.post("/account/tokens/{id}/revoke")
def revoke_own_token(
    request: Request, library: TheLibrary, visitor: TheVisitor, id: str
) -> Response:
    revoke_token(library, id, visitor.id)
    return go_to(request, "/account")


def show_account(
    request: Request, library: Library, mistake: Exception | None = None, **news: object
) -> Response:
    own = visitor_of(request).id
    lists = {"sign_ins": list_sign_ins(library, own), "tokens": list_tokens(library, own)}
    ways = {
        "sign_on": request.app.state.sign_on,
        "identity": next((e for e in list_identities(library) if e.account_id == own), None),
        "has_password": own not in list_passwordless(library),
    }
    return show(request, "account", mistake, **lists, **ways, **news)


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
    ways = {"identities": list_identities(library), "passwordless": list_passwordless(library)}
    return show(request, "people", mistake, accounts=accounts, roles=ROLES, **lists, **ways)
