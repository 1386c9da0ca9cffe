"""Who is writing. Every route that changes a review asks here, and nowhere else."""

from typing import Annotated
from urllib.parse import quote, unquote_to_bytes

from fastapi import Depends, Request, Response

from rollreel.app.access.visitors import TheVisitor
from rollreel.errors import InputError
from rollreel.library.texts import check_line

COOKIE = "rollreel_author"
HEADER = "Rollreel-Author"
_LONGEST_COOKIE_LIFE = 400 * 24 * 3600


async def _known_author(request: Request, visitor: TheVisitor) -> str | None:
    if visitor.account:
        return visitor.name
    if not (sent := request.headers.get(HEADER) or request.cookies.get(COOKIE)):
        return None
    # Headers arrive as Latin-1. Programs send UTF-8, plain or percent-encoded.
    name = unquote_to_bytes(sent.encode("latin-1", "replace")).decode(errors="replace")
    return check_line("A name", name)


KnownAuthor = Annotated[str | None, Depends(_known_author)]


async def _author(name: KnownAuthor) -> str:
    if name is None:
        raise InputError(f"Say who is writing: send your name in the header {HEADER}.")
    return name


TheAuthor = Annotated[str, Depends(_author)]


def remember_author(response: Response, name: str) -> str:
    name = check_line("A name", name)
    response.set_cookie(COOKIE, quote(name, safe=""), _LONGEST_COOKIE_LIFE, httponly=True)
    return name
