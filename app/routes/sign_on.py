"""Single sign-on: to the provider and back, and connecting an account that has a password.

Routes that wait for the provider run on asyncio's threads and not on the app's, so that one which
hangs holds up no other page.
"""

import asyncio
import logging
from secrets import token_hex
from typing import TYPE_CHECKING

from fastapi import Request, Response

from rollreel import limits
from rollreel.app.links import Links
from rollreel.app.routes import Router, TheLibrary
from rollreel.app.routes.accounts import (
    MISTAKES,
    TheForm,
    admit,
    go_to,
    keep_inside,
    prove,
    show,
    show_account,
    show_sign_in,
)
from rollreel.app.sign_on.settings import CALLBACK, SignOn
from rollreel.app.visitors import SIGN_ON, TheVisitor, identify, read_cookie, set_cookie
from rollreel.errors import AccessError, NotFoundError, ProviderError
from rollreel.library.access import identities
from rollreel.library.access.identities import Trip
from rollreel.library.library import Library

if TYPE_CHECKING:
    from rollreel.app.sign_on.provider import Provider

log = logging.getLogger("rollreel")
_REFUSALS = (*MISTAKES, ProviderError)

pages = Router(read="public")
account_pages = Router("/account/sign-on", write="viewer")
people_pages = Router("/people/removed", write="admin")


@pages.get("/sign-on")
async def start(
    request: Request, library: TheLibrary, next: str = "/", again: bool = False
) -> Response:
    # Anybody may have this stored.
    next = keep_inside(next) if len(next) <= limits.MAX_NEXT_LENGTH else "/"
    try:
        trip, address = await asyncio.to_thread(_set_out, request, library, next, None, again)
    except ProviderError as error:
        return _refuse(request, error, next)
    headers = {"Location": address, "Cache-Control": "no-store"}
    return _mark(request, Response(status_code=303, headers=headers), trip)


@pages.get(CALLBACK)
async def callback(request: Request, library: TheLibrary, state: str = "") -> Response:
    return await asyncio.to_thread(_take_in, request, library, _settings(request), state)


@account_pages.post("/connect")
async def connect(
    request: Request, library: TheLibrary, visitor: TheVisitor, form: TheForm
) -> Response:
    def respond() -> Response:
        _settings(request)
        try:
            account = prove(request, library, visitor.name, form["current"])
            trip, address = _set_out(request, library, "/account", account.id, asks_who=True)
        except _REFUSALS as refusal:
            return show_account(request, library, refusal)
        # Not a redirect: our content policy lets no form lead to another site.
        response = show(request, "leaving", None, address=address)
        response.headers["Refresh"] = f"0; url={address}"
        return _mark(request, response, trip)

    return await asyncio.to_thread(respond)


@account_pages.post("/disconnect")
def disconnect(
    request: Request, library: TheLibrary, visitor: TheVisitor, form: TheForm
) -> Response:
    """The password proves that a way in remains."""
    try:
        identities.disconnect(library, prove(request, library, visitor.name, form["current"]).id)
    except MISTAKES as mistake:
        return show_account(request, library, mistake)
    return go_to(request, "/account")


@people_pages.post("/{id}/readmit")
def readmit(request: Request, library: TheLibrary, id: str) -> Response:
    identities.readmit(library, id)
    return go_to(request, "/people")


def _settings(request: Request) -> SignOn:
    sign_on: SignOn | None = request.app.state.sign_on
    if sign_on is None:
        raise NotFoundError("This server has no single sign-on.")
    return sign_on


def _reach(sign_on: SignOn) -> "Provider":
    from rollreel.app.sign_on.provider import Provider

    return Provider(sign_on)


def _set_out(
    request: Request, library: Library, next: str, account_id: str | None, asks_who: bool
) -> tuple[Trip, str]:
    provider = _reach(_settings(request))
    cookie = read_cookie(request, SIGN_ON) or token_hex(20)  # one for all of a browser's tabs
    trip = identities.start_trip(library, cookie, next, account_id)
    return trip, provider.address_for(trip, Links(request).absolute(CALLBACK), asks_who=asks_who)


def _mark(request: Request, response: Response, trip: Trip) -> Response:
    set_cookie(request, response, SIGN_ON, trip.cookie, days=limits.SIGN_ON_MINUTES / (24 * 60))
    return response


def _take_in(request: Request, library: Library, sign_on: SignOn, state: str) -> Response:
    try:
        trip = identities.end_trip(library, state, read_cookie(request, SIGN_ON))
    except AccessError as refusal:
        return _turn_back(request, library, refusal)
    if trip.account_id:
        return _finish_connecting(request, library, sign_on, trip)
    try:
        subject, address = _ask_who(request, sign_on, trip)
        account = identities.find_or_join(library, sign_on.issuer, subject, address, sign_on.role)
    except _REFUSALS as refusal:
        return _refuse(request, refusal, trip.next)
    return admit(request, go_to(request, trip.next), library, account)


def _turn_back(request: Request, library: Library, refusal: AccessError) -> Response:
    """Somebody who is signed in went back to the provider's page, or failed to connect."""
    request.state.visitor = visitor = identify(request)
    if not visitor.account:
        return show_sign_in(request, refusal, "/")
    if any(each.account_id == visitor.id for each in identities.list_identities(library)):
        return go_to(request, "/")
    return show_account(request, library, refusal)


def _finish_connecting(request: Request, library: Library, sign_on: SignOn, trip: Trip) -> Response:
    request.state.visitor = visitor = identify(request)
    if visitor.id != trip.account_id:
        gone = AccessError("You signed out meanwhile, so nothing was connected.")
        return show_sign_in(request, gone, trip.next)
    try:
        subject, address = _ask_who(request, sign_on, trip)
        identities.connect(library, sign_on.issuer, subject, address, visitor.id)
    except _REFUSALS as refusal:
        return show_account(request, library, refusal)
    return go_to(request, trip.next)


def _ask_who(request: Request, sign_on: SignOn, trip: Trip) -> tuple[str, str]:
    """The subject and the address of somebody who is allowed."""
    answer = request.query_params
    if "error" in answer or not (code := answer.get("code")):
        said = answer.get("error", "no code"), answer.get("error_description")
        text = ": ".join(filter(None, said))
        cause = "".join(each if each.isprintable() else " " for each in text).rstrip(".")
        raise AccessError(f"The provider did not sign you on ({cause[:300]}).")
    claims = _reach(sign_on).fetch_claims(trip, Links(request).absolute(CALLBACK), code)
    return claims["sub"], sign_on.check_address(claims)


def _refuse(request: Request, refusal: Exception, next: str) -> Response:
    log.warning("A sign-on failed. %s", refusal)
    return show_sign_in(request, refusal, next)
