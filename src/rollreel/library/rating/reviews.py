"""A review as it is stored, with its items and their answers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean

import sqlalchemy as sa

from rollreel.analysis.ratings import Side
from rollreel.core.episode import VideoState
from rollreel.errors import NotFoundError
from rollreel.library.database import has_id
from rollreel.library.library import Library
from rollreel.library.rating.questions import PREFERENCE, Quantity, Question
from rollreel.library.rating.samples import CAN_SHOW, ReviewSample
from rollreel.library.tables import episodes, review_answers, review_items, review_readers, reviews


@dataclass(frozen=True)
class RatedEpisode:
    """As it was when it was drawn. Stored with these names."""

    id: str
    run: str
    checkpoint: int | None
    task: str | None
    seed: str | None


@dataclass(frozen=True)
class RatersAnswer:
    rater: str
    options: dict[str, str | None]
    """By the question's name. None where the rater could not tell."""
    on_left: Side | None
    saw_results: bool
    """Before giving or changing it."""
    created_at: datetime
    edited_at: datetime | None


@dataclass(frozen=True)
class Settlement:
    """Stored with these names."""

    option: str
    author: str
    at: str
    """In ISO 8601."""


@dataclass(frozen=True)
class Item:
    id: str
    number: int
    episodes: list[RatedEpisode]
    """One, or those of sides `a` and `b`."""
    answers: list[RatersAnswer]
    settled: dict[str, Settlement]

    @property
    def raters(self) -> int:
        """Whoever could tell nothing takes no place."""
        return sum(any(each.options.values()) for each in self.answers)

    def answer_of(self, rater: str) -> RatersAnswer | None:
        return next(
            (each for each in self.answers if each.rater.casefold() == rater.casefold()), None
        )

    def list_options(self, question: Question) -> list[str]:
        """What its raters chose."""
        return [option for each in self.answers if (option := each.options[question.name])]

    def score(self, question: Question, quantity: Quantity) -> float | None:
        settled = self.settled.get(question.name)
        options = [settled.option] if settled else self.list_options(question)
        return fmean(quantity.worths[each] for each in options) if options else None

    def measure_dispute(self, question: Question) -> int:
        is_settled = question.name in self.settled
        return 0 if is_settled else question.measure_dispute(self.list_options(question))


@dataclass(frozen=True, kw_only=True)
class Review:
    id: str
    title: str
    author: str
    created_at: datetime
    closed_at: datetime | None
    questions: list[Question]
    raters: int
    """How many each item needs."""
    sample: ReviewSample

    @property
    def is_comparison(self) -> bool:
        return self.questions[0].kind == PREFERENCE

    def is_final(self, item: Item) -> bool:
        """Whether nobody else is asked about it."""
        return self.closed_at is not None or item.raters >= self.raters

    def get_question(self, name: str) -> Question:
        if not (found := [each for each in self.questions if each.name == name]):
            names = ", ".join(each.name for each in self.questions)
            raise NotFoundError(f"This review has no question {name[:60]!r}. It has: {names}.")
        return found[0]


def get_review(library: Library, review_id: str) -> tuple[Review, list[Item]]:
    with library.database.read() as connection:
        review = read_review(connection, review_id)
        return review, read_items(connection, review)


def list_reviews(library: Library) -> list[tuple[Review, int, int]]:
    """The newest first, each with its numbers of items and of answers."""
    own = sa.select(sa.func.count()).where(review_items.c.review == reviews.c.id)
    counts = (own.select_from(each) for each in (review_items, review_items.join(review_answers)))
    rows = sa.select(reviews, *(each.scalar_subquery() for each in counts))
    with library.database.read() as connection:
        found = connection.execute(rows.order_by(reviews.c.created_at.desc()))
        return [(_review(row._mapping), row[-2], row[-1]) for row in found]


def read_review(connection: sa.Connection, review_id: str, *, locks: bool = False) -> Review:
    """Whoever changes its answers `locks` it, so that each metric is of the latest ones."""
    own = sa.select(reviews).where(has_id(reviews, review_id))
    if not (row := connection.execute(own.with_for_update() if locks else own).first()):
        raise NotFoundError(f"There is no review {review_id[:60]!r} in this library.")
    return _review(row._mapping)


def read_item(connection: sa.Connection, review: Review, item_id: str) -> Item:
    if not (found := read_items(connection, review, has_id(review_items, item_id))):
        raise NotFoundError(f"This review has no item {item_id[:60]!r}.")
    return found[0]


def read_items(
    connection: sa.Connection, review: Review, *clauses: sa.ColumnElement[bool]
) -> list[Item]:
    own = sa.and_(review_items.c.review == review.id, *clauses)
    columns = (review_answers.c[name] for name in ("item", *RatersAnswer.__annotations__))
    given = sa.select(*columns).join_from(review_answers, review_items).where(own)
    answers = defaultdict(list)
    for item, *answer in connection.execute(given.order_by(review_answers.c.folded)):
        answers[item].append(RatersAnswer(*answer))
    return [
        Item(
            row.id,
            row.place + 1,
            [RatedEpisode(**each) for each in row.episodes],
            answers[row.id],
            {name: Settlement(**each) for name, each in row.settled.items()},
        )
        for row in connection.execute(sa.select(review_items).where(own).order_by("place"))
    ]


def has_seen_results(connection: sa.Connection, review: Review, name: str) -> bool:
    own = sa.select(review_readers).filter_by(review=review.id, folded=name.casefold())
    return connection.execute(own).first() is not None


def find_showable(library: Library, items: Sequence[Item]) -> dict[str, set[VideoState]]:
    """By id, the items whose episodes are all filmed or can be, with their videos' states."""
    own = episodes.c.id.in_([each.id for item in items for each in item.episodes]) & CAN_SHOW
    with library.database.read() as connection:
        rows = connection.execute(sa.select(*episodes.c["id", "video_state"]).where(own))
        states = {row.id: row.video_state for row in rows}
    return {
        item.id: {states[each.id] for each in item.episodes}
        for item in items
        if all(each.id in states for each in item.episodes)
    }


def _review(row: sa.RowMapping) -> Review:
    fields = {name: row[name] for name in Review.__annotations__}
    fields["questions"] = [Question(**each) for each in row["questions"]]
    fields["sample"] = ReviewSample(**row["sample"])
    return Review(**fields)
