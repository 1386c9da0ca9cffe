"""Who is asking and who is writing, from tokens and cookies.

Every route that changes a review takes the name from `TheAuthor`, and from nowhere else.
"""

import zlib
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import quote, unquote_to_bytes

from fastapi import Depends, Request, Response

from rollreel.app.links import Links
from rollreel.core.values import check_line
from rollreel.errors import InputError
from rollreel.library.access.accounts import ROLES, Account, Role
from rollreel.library.access.credentials import find_sign_in, use_token

Rule = Literal["public", "shared", "uploader", "viewer", "member", "admin"]
"""`shared` needs a live share link's secret in the path. `uploader` is a member or an admin, even
through an upload-only token. A role includes those above it."""

SIGN_IN = "rollreel_sign_in"
SIGN_ON = "rollreel_trip"
DEVICE = "rollreel_badge"
NEW_SECRET = "rollreel_new_secret"
LONGEST_DAYS = 400

AUTHOR_COOKIE = "rollreel_author"
AUTHOR_HEADER = "Rollreel-Author"


@dataclass(frozen=True)
class Visitor:
    id: str
    name: str
    role: Role | None
    account: Account | None = None
    sign_in: str | None = None
    """The id of the browser's sign-in. None for a token."""
    upload_only: bool = False

    def may(self, rule: Rule) -> bool:
        """Templates ask this too: `visitor.may("member")`."""
        if rule in ("public", "shared"):
            return True
        if self.role is None or (self.upload_only and rule != "uploader"):
            return False
        return ROLES.index(self.role) >= ROLES.index("member" if rule == "uploader" else rule)


NOBODY = Visitor("", "nobody", None)
LOCAL = Visitor("local", "local", "admin")
"""Whoever is let in while sign-in is off."""


def identify(request: Request) -> Visitor:
    if not request.app.state.asks_sign_in:
        return _unidentified(request)
    library = request.app.state.library
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and (used := use_token(library, secret.strip())):
        account, upload_only = used
        return Visitor(account.id, account.name, account.role, account, upload_only=upload_only)
    if (secret := read_cookie(request, SIGN_IN)) and (found := find_sign_in(library, secret)):
        account, sign_in = found
        return Visitor(account.id, account.name, account.role, account, sign_in)
    return NOBODY


def visitor_of(request: Request) -> Visitor:
    """As AuthMiddleware found. It does not look on a public route."""
    return getattr(request.state, "visitor", None) or _unidentified(request)


def _unidentified(request: Request) -> Visitor:
    return NOBODY if request.app.state.asks_sign_in or request.scope.get("stranger") else LOCAL


async def _visitor(request: Request) -> Visitor:
    return visitor_of(request)


TheVisitor = Annotated[Visitor, Depends(_visitor)]


async def _known_author(request: Request, visitor: TheVisitor) -> str | None:
    if visitor.account:
        return visitor.name
    if not (sent := request.headers.get(AUTHOR_HEADER) or request.cookies.get(AUTHOR_COOKIE)):
        return None
    # Headers arrive as Latin-1. Programs send UTF-8, plain or percent-encoded.
    name = unquote_to_bytes(sent.encode("latin-1", "replace")).decode(errors="replace")
    return check_line("A name", name)


KnownAuthor = Annotated[str | None, Depends(_known_author)]


def require_author(name: str | None) -> str:
    if name is None:
        raise InputError(f"Say who is writing: send your name in the header {AUTHOR_HEADER}.")
    return name


async def _author(name: KnownAuthor) -> str:
    return require_author(name)


TheAuthor = Annotated[str, Depends(_author)]


def remember_author(response: Response, name: str) -> str:
    name = check_line("A name", name)
    response.set_cookie(
        AUTHOR_COOKIE, quote(name, safe=""), LONGEST_DAYS * 24 * 3600, httponly=True
    )
    return name


def read_cookie(request: Request, name: str) -> str:
    return request.cookies.get(_own(request, name), "")


def set_cookie(request: Request, response: Response, name: str, value: str, days: float) -> None:
    """One that scripts cannot read, kept to the app's own path. For 0 days removes it."""
    # Behind a proxy that does not pass the scheme on, only the browser's Origin tells.
    origin = request.headers.get("origin") or Links(request).absolute("")
    is_https = request.url.scheme == "https" or origin.startswith("https:")
    response.set_cookie(
        _own(request, name),
        value,
        max_age=round(days * 24 * 3600),
        path=Links(request)("") or "/",
        secure=is_https,
        httponly=True,
        samesite="lax",
    )


def _own(request: Request, name: str) -> str:
    """Browsers ignore the port, so two servers on one host would overwrite each other's."""
    server = Links(request).absolute("").partition("://")[2]
    return f"{name}_{zlib.crc32(server.encode()):x}"
