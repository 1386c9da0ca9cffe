"""Starting a review, its results, and settling what its raters dispute."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Depends, Request, Response
from pydantic import Field

from rollreel import limits
from rollreel.app.downloads import send_table
from rollreel.app.gallery.filters import State
from rollreel.app.routes import Body, Conditions, Router, TheLibrary
from rollreel.app.routes.marks import Marked
from rollreel.app.routes.rating import GivenOption
from rollreel.app.templating import render
from rollreel.app.visitors import KnownAuthor, TheAuthor, TheVisitor
from rollreel.errors import AccessError, ConflictError, InputError
from rollreel.library.episodes import get_episodes
from rollreel.library.rating import writing
from rollreel.library.rating.questions import (
    PREFERENCE,
    RubricKind,
    ask,
    ask_preference,
    check_rubric,
)
from rollreel.library.rating.results import (
    ReviewResults,
    read_results,
    tabulate_answers,
    tabulate_items,
)
from rollreel.library.rating.reviews import get_review, list_reviews
from rollreel.library.rating.samples import draw_episodes, draw_pairs
from rollreel.library.stats.totals import count_outcomes

api = Router("/api/reviews", read="viewer", write="member", tag="reviews")
starting_pages = Router(read="member")
pages = Router(read="viewer")

_MOST_LISTED = 200


class NewQuestion(Body):
    """`options` are a choice's, or the stages in order. A scale runs from 1 to `points`."""

    text: str
    kind: RubricKind = "yes_no"
    name: str | None = None
    options: list[str] = []
    points: int | None = None


class NewReview(Body):
    """A rubric has a `selection` and `questions`. A comparison has sides `a` and `b`, as a diff."""

    title: str = ""
    selection: str | None = None
    questions: Annotated[list[NewQuestion], Field(max_length=limits.MAX_QUESTIONS)] = []
    a: str = ""
    b: str = ""
    where: list[str] = []
    question: str = ""
    size: Annotated[int, Field(ge=1, le=limits.MAX_REVIEW_ITEMS)] = 20
    raters: Annotated[int, Field(ge=1, le=limits.MAX_RATERS)] = 3
    seed: Annotated[int, Field(ge=0, le=2**53)] = 0


@dataclass(frozen=True)
class CreatedReview:
    id: str


@dataclass(frozen=True)
class ListedReview:
    id: str
    title: str
    author: str
    created_at: datetime
    closed_at: datetime | None
    is_comparison: bool
    size: int
    raters: int
    answers: int


class Closing(Body):
    closed: bool


class NewSettlement(Body):
    """`option` is a question's, or `a`, `b` or `tie`. With null, the raters decide again."""

    item: str
    question: str = PREFERENCE
    option: GivenOption


class OutcomeSource(Body):
    question: str


async def _reader(visitor: TheVisitor, name: KnownAuthor) -> str | None:
    return name if visitor.may("member") else None


PossibleRater = Annotated[str | None, Depends(_reader)]


@api.get("")
def read_reviews(library: TheLibrary) -> list[ListedReview]:
    return [
        ListedReview(
            r.id, r.title, r.author, r.created_at, r.closed_at, r.is_comparison, n, r.raters, given
        )
        for r, n, given in list_reviews(library)
    ]


@api.post("", status_code=201)
def create_review(library: TheLibrary, author: TheAuthor, body: NewReview) -> CreatedReview:
    """Draws its items, pins their episodes, and has them filmed."""
    if body.a and body.b and body.selection is None and not body.questions:
        # Raters never see the title, which may name the runs, unless it is the question.
        unasked = body.title if body.title.strip().endswith("?") else "Which is better?"
        questions = [ask_preference(body.question.strip() or unasked)]
        drawn = draw_pairs(library, body.a, body.b, body.where, body.size, body.seed)
    elif body.selection is not None and not (body.a or body.b or body.where or body.question):
        questions = [ask(q.text, q.kind, q.name, q.options, q.points) for q in body.questions]
        check_rubric(questions)
        drawn = draw_episodes(library, State.read(body.selection).query, body.size, body.seed)
    else:
        raise InputError("Give either a selection and questions, or the sides a and b.")
    title = body.title.strip() or questions[0].text
    return CreatedReview(
        writing.create_review(library, title, questions, body.raters, *drawn, author)
    )


@api.get("/{id}")
def read_review(
    library: TheLibrary, reader: PossibleRater, id: str, reveal: bool = False
) -> ReviewResults:
    """They are `withheld` from a caller who has items left to rate, unless `reveal` is true."""
    return read_results(library, id, reader, reveals=reveal, trusts_author=True)


@api.get(
    "/{id}/{table}.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}}
)
def export_review(
    library: TheLibrary,
    reader: PossibleRater,
    id: str,
    table: Literal["items", "answers"],
    reveal: bool = False,
) -> Response:
    """Each item's scores or preferred episode, or each rater's answers."""
    if (results := read_review(library, reader, id, reveal)).withheld:
        raise ConflictError("You have items left to rate. Finish them, or add reveal=true.")
    rows = (tabulate_items if table == "items" else tabulate_answers)(results)
    return send_table([], f"review {results.title} {table}", "csv", list(rows))


@api.patch("/{id}", status_code=204)
def close_review(library: TheLibrary, _: TheAuthor, id: str, body: Closing) -> None:
    """A closed review takes no answers, and those that it has become metrics."""
    writing.set_closed(library, id, body.closed)


@api.delete("/{id}", status_code=204)
def delete_review(library: TheLibrary, visitor: TheVisitor, name: TheAuthor, id: str) -> None:
    """With its answers and metrics. For its author and for admins."""
    review, _ = get_review(library, id)
    if not (visitor.may("admin") or name.casefold() == review.author.casefold()):
        raise AccessError(f"Only {review.author}, who started it, or an admin may delete it.")
    writing.delete_review(library, id)


@api.post("/{id}/settlements", status_code=204)
def settle_item(library: TheLibrary, author: TheAuthor, id: str, body: NewSettlement) -> None:
    """Decide an item's answer. The raters' own stay, and agreement is still theirs."""
    writing.settle(library, id, body.item, body.question, body.option, author)


@api.post("/{id}/outcomes")
def set_outcomes(library: TheLibrary, author: TheAuthor, id: str, body: OutcomeSource) -> Marked:
    """Correct outcomes by the settled and unanimous answers: yes, or the last stage, succeeds."""
    return Marked(writing.set_outcomes(library, id, body.question, author))


@starting_pages.page("/reviews/new")
def new_review(
    request: Request,
    library: TheLibrary,
    selection: str = "",
    a: str = "",
    b: str = "",
    where: Conditions = (),
) -> Response:
    if a or b:
        return render(request, "rating/new.html", source={"a": a, "b": b, "where": where})
    query = State.read(selection).query
    total = count_outcomes(library, query).total
    return render(request, "rating/new.html", source={"selection": str(query)}, total=total)


@pages.page("/reviews")
def reviews(request: Request, library: TheLibrary) -> Response:
    return render(request, "rating/list.html", reviews=read_reviews(library))


@pages.page("/reviews/{id}")
def results(
    request: Request,
    library: TheLibrary,
    visitor: TheVisitor,
    name: KnownAuthor,
    id: str,
    reveal: bool = False,
) -> Response:
    reader = (name or "") if visitor.may("member") else None
    found = read_results(library, id, reader, reveals=reveal)
    review, _ = get_review(library, id)
    ids = [each.id for item in found.items for each in item.episodes]
    records = {record.id: record for record in get_episodes(library, ids)}
    unset = {
        question.name: writing.list_unset(review, found.items, question, records)
        for question in review.questions
        if question.gives_outcomes
    }
    return render(
        request,
        "rating/results.html",
        name=name,
        review=review,
        results=found,
        records=records,
        unset=unset,
        metrics={metric for record in records.values() for metric in record.metrics},
        where=[("where", each) for each in review.sample.where],
        disputed=[i for i in found.items if any(map(i.measure_dispute, review.questions))],
        most_listed=_MOST_LISTED,
    )
