"""Who is asking."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from rollreel.app.access.cookies import SIGN_IN, read_cookie
from rollreel.app.access.rules import Rule
from rollreel.library.access.accounts import ROLES, Account, Role
from rollreel.library.access.sign_ins import find_sign_in
from rollreel.library.access.tokens import use_token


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
    """As the gate found. It does not look on a public route."""
    return getattr(request.state, "visitor", None) or _unidentified(request)


def _unidentified(request: Request) -> Visitor:
    return NOBODY if request.app.state.asks_sign_in or request.scope.get("stranger") else LOCAL


async def _visitor(request: Request) -> Visitor:
    return visitor_of(request)


TheVisitor = Annotated[Visitor, Depends(_visitor)]
