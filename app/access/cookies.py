"""Cookies that scripts cannot read, kept to the app's own path."""

import zlib

from fastapi import Request, Response

from rollreel.app.links import Links

SIGN_IN = "rollreel_sign_in"
BADGE = "rollreel_badge"
NEW_SECRET = "rollreel_new_secret"
LONGEST_DAYS = 400


def read_cookie(request: Request, name: str) -> str:
    return request.cookies.get(_own(request, name), "")


def set_cookie(request: Request, response: Response, name: str, value: str, days: float) -> None:
    """For 0 days removes it."""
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
