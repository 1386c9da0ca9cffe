"""Errors as responses: JSON for programs, a page for people."""

import logging
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from rollreel.app.links import own_path
from rollreel.app.templating import render
from rollreel.app.visitors import NOBODY, visitor_of
from rollreel.errors import (
    AccessError,
    ConflictError,
    NotFoundError,
    ProviderError,
    RollreelError,
    StorageError,
)
from rollreel.library.access.accounts import TooManyAttemptsError
from rollreel.library.media import MissingMediaError
from rollreel.video.ffmpeg import VideoError


@dataclass(frozen=True)
class Problem:
    detail: str


RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "400 for malformed input, 404 for what is not there"},
    503: {"model": Problem, "description": "The database or the disk cannot be used"},
}


def install(app: FastAPI) -> None:
    for kind in RollreelError, HTTPException, RequestValidationError:
        app.add_exception_handler(kind, respond)


def respond(request: Request, error: Exception) -> Response:
    status, detail = explain(error)
    if (
        isinstance(error, StorageError | MissingMediaError | VideoError)
        and visitor_of(request) is NOBODY
    ):
        # The cause names hosts and folders.
        logging.getLogger("rollreel").warning("%s", error)
        detail = "The server cannot use its storage. Its log says why."
    response: Response
    if own_path(request).startswith(("/api/", "/openapi.json", "/healthz", "/readyz")):
        response = JSONResponse({"detail": detail}, status)
    else:
        response = render(request, "problem.html", status, status=HTTPStatus(status), detail=detail)
    response.headers.update(getattr(error, "headers", None) or {})
    return response


def explain(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException(status_code=404):
            return 404, "There is nothing at this address."
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            first = error.errors()[0]
            return 400, f"Cannot read {first['loc'][-1]}: {first['msg']}."
        case TooManyAttemptsError():
            return 429, str(error)
        case AccessError():
            return 403, str(error)
        case NotFoundError():
            return 404, str(error)
        case ConflictError():
            return 409, str(error)
        case StorageError() | ProviderError():
            return 503, str(error)
    return 400, str(error)
