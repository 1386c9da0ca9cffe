"""Plain HTML forms, so that signing in needs no script."""

import hmac
import json
from collections import defaultdict
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, HTTPException, Request, Response
from starlette.responses import RedirectResponse

from rollreel import limits
from rollreel.app.access.visitors import NEW_SECRET, SIGN_IN, read_cookie, set_cookie
from rollreel.app.links import Links
from rollreel.app.problems import explain
from rollreel.app.templating import render
from rollreel.core.episode import new_id
from rollreel.errors import AccessError, ConflictError, InputError

_REDIRECT_DAYS = 1 / (24 * 60)
MISTAKES = (InputError, ConflictError, AccessError)
"""What is told beside the form, so that the person can try again."""


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > limits.MAX_FORM_BYTES:
            raise HTTPException(413, f"A form holds at most {limits.MAX_FORM_BYTES:,} bytes.")
    return defaultdict(str, parse_qsl(body.decode(errors="replace")))


TheForm = Annotated[dict[str, str], Depends(_form)]
"""A field that was not sent is empty."""


def show(request: Request, name: str, mistake: Exception | None, /, **context: object) -> Response:
    """A page that no cache keeps, since it may hold a secret."""
    code, problem = explain(mistake) if mistake else (200, None)
    if secret := read_cookie(request, f"{NEW_SECRET}_{name}"):
        context["secret"] = secret
    response = render(
        request, f"access/{name}.html", code, problem=problem, nonce=new_id(), **context
    )
    response.headers["Cache-Control"] = "no-store"
    if secret:
        set_cookie(request, response, f"{NEW_SECRET}_{name}", "", days=0)
    return response


def go_to(request: Request, path: str) -> Response:
    return RedirectResponse(Links(request)(path), 303)


def seed_of(request: Request, form: dict[str, str]) -> bytes | None:
    """For a new secret: the same when a form is sent again, and known only to this browser."""
    if not form["nonce"]:
        return None
    sent = json.dumps([request.url.path, sorted(form.items())])
    return hmac.digest(read_cookie(request, SIGN_IN).encode(), sent.encode(), "sha256")


def show_once(request: Request, name: str, secret: str) -> Response:
    """After a redirect, so that a reload or Back sends no form again."""
    response = go_to(request, f"/{name}")
    set_cookie(request, response, f"{NEW_SECRET}_{name}", secret, days=_REDIRECT_DAYS)
    return response
