"""Holds every request to its route's rule, before any of its body is read.

Without sign-in only the server's own account gets in. Linux tells which account of this machine is
at the other end of a loopback connection.
"""

import contextlib
import ipaddress
import os
import socket
import struct
import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from fastapi import HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.responses import RedirectResponse
from starlette.routing import Match, Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rollreel.app import problems
from rollreel.app.links import Links, own_path
from rollreel.app.visitors import LOCAL, NOBODY, Rule, Visitor, identify, visitor_of
from rollreel.errors import RollreelError

Address = tuple[str, int]
Rules = Sequence[tuple[Route | Mount, Rule | None]]
"""Each route with its rule, in the order in which the app matches them."""

# A token that leaks must not be able to make itself a way back in.
_NO_TOKENS = ("/account", "/people", "/sign-out")

# From linux/netlink.h, linux/sock_diag.h and linux/inet_diag.h.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_HEADER = struct.Struct("=IHH8x")
_REQUEST = struct.Struct("=BB2x4s36s4x8s")
_ANSWER = struct.Struct("=20x36s24xII")
_ANY = b"\xff" * 8

_OWNER_ONLY = (
    "This server has no sign-in, so it answers only the account that started it, and root. {} "
    "Ask whoever runs it to start it with ROLLREEL_AUTH=on and invite you, or with "
    "ROLLREEL_AUTH=off, which makes everyone on its machine an admin."
)


class AuthMiddleware:
    def __init__(self, app: ASGIApp, rules: Rules) -> None:
        self.app = app
        self.rules = rules

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)

        async def send_private(message: Message) -> None:
            if message["type"] == "http.response.start" and visitor_of(request).sign_in:
                _keep_private(MutableHeaders(scope=message))
            await send(message)

        return await (await self._refusal(request) or self.app)(scope, receive, send_private)

    async def _refusal(self, request: Request) -> Response | None:
        path, rule = self._find_rule(request.scope)
        if rule in ("public", "shared"):
            return None
        if stranger := request.scope.get("stranger"):
            return problems.respond(request, HTTPException(403, _OWNER_ONLY.format(stranger)))
        try:
            asks = request.app.state.asks_sign_in
            visitor = await run_in_threadpool(identify, request) if asks else LOCAL
            request.state.visitor = visitor
            if visitor is NOBODY and _is_navigation(request):
                return _to_sign_in(request)
            _check(visitor, rule, path)
        except (HTTPException, RollreelError) as error:
            return problems.respond(request, error)
        return None

    def _find_rule(self, scope: Scope) -> tuple[str, Rule | None]:
        for route, rule in self.rules:
            if route.matches(scope)[0] is Match.FULL:
                return route.path, rule
        return "", "viewer"  # who then gets the router's 404, 405 or redirect


def _check(visitor: Visitor, rule: Rule | None, path: str) -> None:
    if visitor is NOBODY:
        detail = "Sign in, or send a token that is neither revoked nor expired."
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    if rule is None:
        raise HTTPException(403, f"{path} is closed, since its router has no rule for it.")
    if visitor.upload_only and rule != "uploader":
        raise HTTPException(403, "This token may only upload episodes.")
    if not visitor.may(rule):
        who = "an admin" if rule == "admin" else "a member or an admin"
        raise HTTPException(403, f"Only {who} may do this, and {visitor.name} is a {visitor.role}.")
    if path.startswith(_NO_TOKENS) and visitor is LOCAL:
        raise HTTPException(403, "Sign-in is off. Start the server with ROLLREEL_AUTH=on.")
    if path.startswith(_NO_TOKENS) and not visitor.sign_in:
        raise HTTPException(403, "A token cannot manage accounts. Sign in with a browser.")


def _keep_private(headers: MutableHeaders) -> None:
    """Not `no-store`, with which Back would lose what was typed. See also masthead.js."""
    if "cache-control" not in headers:
        headers["Cache-Control"] = "private, no-cache"
        headers.add_vary_header("Cookie")


def _is_navigation(request: Request) -> bool:
    """A script that fetches part of a page must not be handed the sign-in form in its place."""
    return request.method == "GET" and "text/html" in request.headers.get("accept", "")


def _to_sign_in(request: Request) -> Response:
    query = request.scope["query_string"].decode("latin-1")
    wanted = quote(own_path(request)) + (f"?{query}" if query else "")
    return RedirectResponse(Links(request)("/sign-in", next=wanted), 303)


class PeerMiddleware:
    """Marks the requests of every account but the server's own and root, for AuthMiddleware.

    It must wrap uvicorn's handling of X-Forwarded-For, with which a client names its own address.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and sys.platform == "linux":
            scope["stranger"] = _describe_stranger(scope["client"], scope["server"])
        await self.app(scope, receive, send)


def _describe_stranger(client: Address | None, server: Address) -> str | None:
    if (uid := client and find_uid(client, server)) is None:
        return (
            "Linux does not tell whose this connection is, as happens under WSL and in some "
            "containers."
        )
    if uid in (0, os.geteuid()):
        return None
    return f"This connection comes from another account (uid {uid})."


def find_uid(client: Address, server: Address) -> int | None:
    """Of whoever opened the socket at `client`. None if no process here holds such a socket."""
    try:
        uid, inode = _ask_kernel(client, server)
    except OSError:
        uid, inode = _search_proc(client, server)
    # A socket that its process has closed has no inode, and passes for root's.
    return uid if inode else None


def _ask_kernel(client: Address, server: Address) -> tuple[int, int]:
    """One lookup, however many sockets the machine has."""
    source, target = (ipaddress.ip_address(host).packed for host, _ in (client, server))
    family = socket.AF_INET if len(source) == 4 else socket.AF_INET6
    ends = struct.pack("!HH16s16s", client[1], server[1], source, target)
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, _ANY, ends, _ANY)
    header = _HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + request)
        answer = kernel.recv(8192, socket.MSG_DONTWAIT)
    if _HEADER.unpack_from(answer)[1] != _SOCK_DIAG_BY_FAMILY:
        raise OSError("The kernel has no such socket, or no sock_diag.")
    found, uid, inode = _ANSWER.unpack_from(answer)
    # Without such a connection, it answers with whatever listens on the client's port.
    return (uid, inode) if found[:4] == ends[:4] else (0, 0)


def _search_proc(client: Address, server: Address) -> tuple[int, int]:
    """For kernels and sandboxes without sock_diag. It reads every socket, so it is slower."""
    for table in "tcp", "tcp6":
        ends = [_spell(address, is_ipv6=table == "tcp6") for address in (client, server)]
        with contextlib.suppress(OSError):
            for line in Path("/proc/net", table).read_text("ascii").splitlines():
                if (fields := line.split())[1:3] == ends:
                    return int(fields[7]), int(fields[9])
    return 0, 0


def _spell(address: Address, *, is_ipv6: bool) -> str:
    host, port = address
    packed = ipaddress.ip_address(f"::ffff:{host}" if is_ipv6 and ":" not in host else host).packed
    return "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", packed)) + f":{port:04X}"
