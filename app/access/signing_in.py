"""From a password to a browser's cookies."""

from fastapi import Request, Response

from rollreel import limits
from rollreel.app.access.cookies import BADGE, LONGEST_DAYS, SIGN_IN, read_cookie, set_cookie
from rollreel.library.access.accounts import Account
from rollreel.library.access.attempts import check_password, new_badge
from rollreel.library.access.sign_ins import start_sign_in
from rollreel.library.library import Library

# In this order, since each also names those after it.
_BROWSERS = {"Edg/": "Edge", "Firefox/": "Firefox", "Chrome/": "Chrome", "Safari/": "Safari"}
_SYSTEMS = ("Android", "iPhone", "iPad", "Windows", "Mac", "Linux")


def prove(request: Request, library: Library, name: str, password: str) -> Account:
    address = request.client.host if request.client else ""
    return check_password(library, name, password, address, read_cookie(request, BADGE))


def admit(request: Request, response: Response, library: Library, account: Account) -> Response:
    secret = start_sign_in(library, account.id, _browser(request.headers.get("user-agent", "")))
    set_cookie(request, response, SIGN_IN, secret, limits.SIGN_IN_DAYS)
    set_cookie(request, response, BADGE, new_badge(library, account.id), LONGEST_DAYS)
    return response


def _browser(agent: str) -> str:
    browser = next((name for mark, name in _BROWSERS.items() if mark in agent), "A program")
    return next((f"{browser} on {system}" for system in _SYSTEMS if system in agent), browser)
