"""Holds every request to its route's rule, before any of its body is read."""

from collections.abc import Sequence
from urllib.parse import quote

from fastapi import HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rollreel.app import problems
from rollreel.app.access.rules import NO_TOKENS, Rule, rule_for
from rollreel.app.access.visitors import LOCAL, NOBODY, Visitor, identify, visitor_of
from rollreel.app.links import Links, own_path
from rollreel.errors import RollreelError

_OWNER_ONLY = (
    "This server has no sign-in, so it answers only the account that started it, and root. {} "
    "Ask whoever runs it to start it with ROLLREEL_AUTH=on and invite you, or with "
    "ROLLREEL_AUTH=off, which makes everyone on its machine an admin."
)


class Gate:
    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute]) -> None:
        self.app = app
        self.routes = routes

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
        path = self._route_path(request.scope)
        # What matches no route gets the router's 404, 405 or redirect.
        rule = "viewer" if path is None else rule_for(request.method, path)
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
            _check(visitor, rule, path or "")
        except (HTTPException, RollreelError) as error:
            return problems.respond(request, error)
        return None

    def _route_path(self, scope: Scope) -> str | None:
        matches = (route for route in self.routes if route.matches(scope)[0] is Match.FULL)
        return next((getattr(route, "path", "") for route in matches), None)


def _check(visitor: Visitor, rule: Rule | None, path: str) -> None:
    if visitor is NOBODY:
        detail = "Sign in, or send a token that is neither revoked nor expired."
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    if rule is None:
        raise HTTPException(403, f"{path} is closed, since app/access/rules.py has no rule for it.")
    if visitor.upload_only and rule != "uploader":
        raise HTTPException(403, "This token may only upload episodes.")
    if not visitor.may(rule):
        who = "an admin" if rule == "admin" else "a member or an admin"
        raise HTTPException(403, f"Only {who} may do this, and {visitor.name} is a {visitor.role}.")
    if path.startswith(NO_TOKENS) and visitor is LOCAL:
        raise HTTPException(403, "Sign-in is off. Start the server with ROLLREEL_AUTH=on.")
    if path.startswith(NO_TOKENS) and not visitor.sign_in:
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
