"""Living under the path of ROLLREEL_PUBLIC_URL, whether or not the proxy strips it."""

from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

from starlette.datastructures import URL, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rollreel.errors import InputError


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


class UnderPrefix:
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
