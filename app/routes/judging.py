"""Judging stored episodes again, giving them metrics, and the history of both."""

from typing import Annotated

import fastapi
from fastapi import Request, Response

from rollreel.app.gallery.filters import State
from rollreel.app.routes import Body, Router, TheLibrary
from rollreel.app.routes.marks import Marked
from rollreel.app.templating import render
from rollreel.app.visitors import KnownAuthor, TheAuthor, require_author
from rollreel.errors import InputError
from rollreel.library.judging.judgements import Judgement, list_judgements
from rollreel.library.judging.orders import Order, add_values, judge
from rollreel.library.judging.previews import JudgingPreview
from rollreel.library.query import Query
from rollreel.library.runs import get_run_id
from rollreel.rollout.usercode import is_reference

api = Router("/api", read="viewer", write="member", tag="judging")
fragments = Router("/api", write="member")


class NewJudgement(Body):
    """One of `success`, `metric` and `undo`, for `selection`, a query string such as `run=a`."""

    selection: str
    success: str | None = None
    metric: str | None = None
    """As `NAME=EXPRESSION`."""
    undo: str | bool = False
    """True, or the id of the latest judgement, so that a repeat undoes no other."""
    dry_run: bool = False

    def read(self) -> tuple[Query, Order]:
        query = State.read(self.selection).query
        if (self.success is not None) + (self.metric is not None) + bool(self.undo) != 1:
            raise InputError("Give one of success, metric and undo.")
        if self.undo:
            return query, Order(undoes=self.undo if isinstance(self.undo, str) else None)
        order = Order.of(self.success, self.metric)
        if is_reference(order.rule or ""):
            raise InputError(
                "A server takes expressions only. Run a Python function with rollreel judge on a "
                "machine that has the library, without ROLLREEL_SERVER."
            )
        return query, order


class NewMetric(Body):
    name: str
    values: dict[str, float | None]
    """By episode id. Null takes a value away."""


@api.get("/judgements")
def read_judgements(
    library: TheLibrary, run: Annotated[str, fastapi.Query(description="Its name.")]
) -> list[Judgement]:
    """The rules and metrics that were applied to a run, the latest first."""
    return list_judgements(library, get_run_id(library, run))


@api.post("/judgements")
def judge_episodes(library: TheLibrary, author: KnownAuthor, body: NewJudgement) -> JudgingPreview:
    """Apply a success rule or a metric, or undo the latest. Gives what that changes."""
    return judge(library, *body.read(), None if body.dry_run else require_author(author))


@api.post("/metrics")
def add_metric(library: TheLibrary, author: TheAuthor, body: NewMetric) -> Marked:
    """Give episodes a metric that was worked out elsewhere. Gives how many values changed."""
    return Marked(add_values(library, body.name, body.values, author))


@fragments.post("/judgements/preview.html")
def preview_judgement(request: Request, library: TheLibrary, body: NewJudgement) -> Response:
    """For the run's page. It is under /api, so that its errors are JSON."""
    return render(request, "runs/preview.html", preview=judge(library, *body.read(), None))
