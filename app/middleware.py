"""What keeps other sites from using a visitor's browser, and living under a path prefix."""

import contextlib
import ipaddress
import re
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

from fastapi import Response
from starlette.datastructures import URL, Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rollreel.errors import InputError

FRAMED_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'"
)
POLICY = f"{FRAMED_POLICY}; frame-ancestors 'none'"
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]{1,5})?")


def allow_framing(response: Response) -> Response:
    """Only for a page on which no click changes anything."""
    response.headers["Content-Security-Policy"] = FRAMED_POLICY
    return response


class SecurityMiddleware:
    """Refuses foreign Host headers (DNS rebinding) and cross-site writes, and adds HEADERS.

    With sign-in `any_host` will do, since a browser sends no cookie of ours to a foreign name.
    """

    def __init__(self, app: ASGIApp, public_url: str | None, *, any_host: bool) -> None:
        self.any_host = any_host
        self.app = app
        self.public_url = public_url
        self.public_name = urlsplit(public_url or "").hostname

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if not self._is_own_host(host := headers.get("host", "").lower()):
            detail = (
                f"This server does not answer to the name {host[:100]!r}. "
                "Open it as localhost, or set ROLLREEL_PUBLIC_URL to the address that you use."
            )
            return JSONResponse({"detail": detail}, 400)
        if scope["method"] not in SAFE_METHODS and is_cross_site(scope, self.public_url):
            return JSONResponse({"detail": "Another site's page cannot change this library."}, 403)
        return None

    def _is_own_host(self, host: str) -> bool:
        if not (match := _HOST.fullmatch(host)):
            return False
        name = match[1] or match[2]
        return self.any_host or name == self.public_name or is_loopback(name)


def is_cross_site(scope: Scope, public_url: str | None) -> bool:
    """Whether another site's page sent the request, or may have."""
    headers = Headers(scope=scope)
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    # On plain http a browser sends no such header, but names the page. Programs do neither.
    if page := headers.get("origin") or headers.get("referer"):
        own = headers["host"], urlsplit(public_url or "").netloc or headers["host"]
        return page.partition("://")[2].partition("/")[0] not in own
    # A page can withhold its address, but only from a read.
    return scope["method"] in SAFE_METHODS and headers.get("user-agent", "").startswith("Mozilla/")


def is_loopback(name: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return name == "localhost" or name.endswith(".localhost")


def prefix_of(public_url: str | None, routes: Iterable[str]) -> str:
    if not public_url:
        return ""
    try:
        url = urlsplit(public_url)
        is_valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or url.username or url.query or url.fragment or "//" in url.path:
        raise InputError(
            "ROLLREEL_PUBLIC_URL must be the address that people open, such as "
            "https://reel.example.org or https://example.org/rollreel."
        )
    prefix = unquote(url.path).rstrip("/")
    if prefix and (first := prefix.split("/")[1]) in {path.split("/")[1] for path in routes}:
        raise InputError(
            f"The path of ROLLREEL_PUBLIC_URL cannot start with /{first}, because rollreel has "
            "addresses of that name and could not tell the two apart. Use one such as /rollreel."
        )
    return prefix


class PrefixMiddleware:
    """Serves under the path of ROLLREEL_PUBLIC_URL, whether or not the proxy strips it."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self.app, self.prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        path = scope["path"]
        if self.prefix:
            if f"{path}/".startswith(f"{self.prefix}/"):
                path = path.removeprefix(self.prefix) or "/"
            scope = {**scope, "root_path": self.prefix, "path": self.prefix + path}

        async def send_relative(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] == 307:
                _drop_origin(MutableHeaders(scope=message))
            await send(message)

        return await self.app(scope, receive, send_relative)


def _drop_origin(headers: MutableHeaders) -> None:
    """Starlette redirects a trailing slash to the scheme and host behind the proxy."""
    target = URL(headers.get("location", ""))
    if target.netloc and not target.path.startswith(("//", "/\\")):
        headers["location"] = str(target.replace(scheme="", netloc=""))
