"""Plain HTML forms, so that signing in needs no script."""

from collections import defaultdict
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, HTTPException, Request
from starlette.responses import RedirectResponse, Response

from rollreel import limits
from rollreel.app.links import Links
from rollreel.app.problems import explain
from rollreel.app.templating import render
from rollreel.errors import AccessError, ConflictError, InputError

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
    response = render(request, f"access/{name}.html", code, problem=problem, **context)
    response.headers["Cache-Control"] = "no-store"
    return response


def go_to(request: Request, path: str) -> Response:
    return RedirectResponse(Links(request)(path), 303)
