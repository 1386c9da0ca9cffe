"""A rater's side of a review. No response here names a run, an episode, a return or an outcome."""

import asyncio
import logging
import time
from dataclasses import dataclass
from typing import Literal

from fastapi import HTTPException, Request, Response
from pydantic import StrictBool, StrictInt
from starlette.concurrency import run_in_threadpool
from starlette.responses import FileResponse

from rollreel.app.links import Links
from rollreel.app.routes import Body, Router, TheLibrary
from rollreel.app.routes.clips import FILMING_SECONDS, POLL_SECONDS, RETRY
from rollreel.app.routes.episodes import FOREVER, serve_media
from rollreel.app.templating import render
from rollreel.app.visitors import KnownAuthor, TheAuthor
from rollreel.errors import ConflictError, InputError, NotFoundError, StorageError
from rollreel.library.job_reports import NO_WORKER
from rollreel.library.jobs import has_worker
from rollreel.library.rating.questions import PREFERENCE
from rollreel.library.rating.reviews import get_review
from rollreel.library.rating.turns import GONE, RatersTurn, find_turn, find_video
from rollreel.library.rating.writing import save_answer

api = Router("/api/reviews/{id}", read="member", write="member", tag="reviews")
pages = Router(read="member")

GivenOption = str | StrictBool | StrictInt | None


@dataclass(frozen=True)
class NextItem:
    """`item` is null when the caller is done."""

    item: str | None
    videos: list[str]
    """Left and right, or each view of one episode."""


class NewAnswer(Body):
    """A `choice` for a comparison, or `answers` by the questions' names. Null is "cannot tell"."""

    item: str
    choice: Literal["left", "right", "tie"] | None = None
    answers: dict[str, GivenOption] | None = None
    rater: str | None = None
    """Who was shown the item. Left and right are theirs, so another caller is refused."""


@api.get("/next")
def read_next(request: Request, library: TheLibrary, rater: TheAuthor, id: str) -> NextItem:
    """The same item until it is answered, or others complete it."""
    turn = find_turn(library, id, rater)
    return NextItem(turn.item, _list_addresses(request, turn))


@api.post("/answers")
def answer(
    request: Request, library: TheLibrary, rater: TheAuthor, id: str, body: NewAnswer
) -> NextItem:
    """It takes the place of the caller's earlier answer to that item. Gives the next one."""
    if ("choice" in body.model_fields_set) == (body.answers is not None):
        raise InputError("Give a choice for a comparison, or answers for a rubric.")
    if (body.rater or rater).casefold() != rater.casefold():
        raise ConflictError(f"You are {rater} now, so the answer was not saved. Reload the page.")
    given = {PREFERENCE: body.choice} if body.answers is None else body.answers
    save_answer(library, id, body.item, rater, given)
    return read_next(request, library, rater, id)


@api.get(
    "/items/{item}/{token}.mp4",
    response_class=FileResponse,
    responses={200: {"content": {"video/mp4": {}}}},
)
async def read_blind_video(
    request: Request, library: TheLibrary, id: str, item: str, token: str
) -> Response:
    """A 503 with `Retry-After` means that it is still being filmed."""
    deadline = time.monotonic() + FILMING_SECONDS
    while not (key := await run_in_threadpool(find_video, library, id, item, token)):
        if time.monotonic() >= deadline:
            raise HTTPException(503, "This video is waiting to be filmed.", RETRY)
        await asyncio.sleep(POLL_SECONDS)
    # The file's own time would tell the older run from the newer, and its key holds the id.
    headers = FOREVER | {"ETag": f'"{token}"', "Last-Modified": "Thu, 01 Jan 1970 00:00:00 GMT"}
    try:
        return await run_in_threadpool(serve_media, request, library.media, key, headers)
    except NotFoundError as error:
        raise NotFoundError(GONE) from error
    except StorageError as error:
        logging.getLogger("rollreel").warning("%s", error)
        raise StorageError("The server cannot read its videos. Its log says why.") from error


@pages.page("/reviews/{id}/rate")
def rate(
    request: Request,
    library: TheLibrary,
    rater: KnownAuthor,
    id: str,
    item: str = "",
    after: str = "",
) -> Response:
    if rater is None:
        get_review(library, id)
        return render(request, "rating/rate.html", rater=None)
    turn = find_turn(library, id, rater, item, after)
    is_stuck = turn.is_filming and not has_worker(library)
    response = render(
        request,
        "rating/rate.html",
        rater=rater,
        turn=turn,
        addresses=_list_addresses(request, turn),
        absence=(NO_WORKER if is_stuck else "") if turn.videos else GONE,
    )
    # Or the browser's Back would offer the first item again, as if it had no answer.
    response.headers["Cache-Control"] = "no-store"
    return response


def _list_addresses(request: Request, turn: RatersTurn) -> list[str]:
    folder = Links(request)(f"/api/reviews/{turn.review.id}/items/{turn.item}")
    return [f"{folder}/{each.token}.mp4" for each in turn.videos]
