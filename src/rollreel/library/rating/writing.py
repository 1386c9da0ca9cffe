"""Every change to a review, and to the metrics and outcomes that follow from its answers."""

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

import sqlalchemy as sa

from rollreel import limits
from rollreel.core.episode import Result, new_id
from rollreel.core.values import check_line
from rollreel.errors import ConflictError, InputError
from rollreel.library.database import in_chunks
from rollreel.library.episodes import get_episodes
from rollreel.library.history import lock_episodes
from rollreel.library.jobs import request_replays
from rollreel.library.judging.patches import PATCHED, Patch, forget_unused, write_patches
from rollreel.library.library import Library
from rollreel.library.rating.questions import NO_STAGE, PREFERENCE, Question
from rollreel.library.rating.reviews import (
    Item,
    RatedEpisode,
    Review,
    Settlement,
    get_review,
    has_seen_results,
    read_item,
    read_items,
    read_review,
)
from rollreel.library.rating.samples import Drawn, ReviewSample
from rollreel.library.rating.turns import find_left, name_choices
from rollreel.library.records import EpisodeRecord
from rollreel.library.review.marks import Change, mark_episodes, pin
from rollreel.library.tables import episodes, review_answers, review_items, review_readers, reviews
from rollreel.library.tallies import Tally, keeping_tally

Given = str | int | bool | None

# A job films one run's episodes, so small ones bring the first pairs sooner.
_FILMED_TOGETHER = 48


def create_review(
    library: Library,
    title: str,
    questions: list[Question],
    raters: int,
    sample: ReviewSample,
    drawn: Drawn,
    author: str,
) -> str:
    ids, id = [each for item in drawn for each in item], new_id()
    facts = {
        each.id: vars(RatedEpisode(each.id, each.run, each.checkpoint, each.task, each.seed))
        for each in get_episodes(library, ids)
    }
    if len(facts) < len(ids):
        raise ConflictError("Some of the episodes were deleted just now. Try again.")
    row = {
        "id": id,
        "title": check_line("A title", title, limits.MAX_NAME_LENGTH),
        "author": author,
        "created_at": datetime.now(UTC),
        "questions": list(map(dataclasses.asdict, questions)),
        "raters": raters,
        "sample": dataclasses.asdict(sample),
    }
    items = [
        {"id": new_id(), "review": id, "place": at, "episodes": [facts[e] for e in item]}
        for at, item in enumerate(drawn)
    ]
    with library.database.write() as connection:
        lock_episodes(connection, episodes.c.id.in_(ids))
        _check_metrics_free(connection, questions, ids)
        connection.execute(reviews.insert(), row)
        connection.execute(review_items.insert().values(settled={}), items)
        pin(connection, ids)
    for some in in_chunks(ids, _FILMED_TOGETHER):
        request_replays(library, some)
    return id


def save_answer(
    library: Library, review_id: str, item_id: str, rater: str, given: Mapping[str, Given]
) -> None:
    """It takes the place of the rater's earlier one. That of a comparison is as they saw it."""
    with _changing(library, review_id, item_id) as (connection, review, [item]):
        options = _read_options(review, item, rater, given)
        if (earlier := item.answer_of(rater)) and earlier.options == options:
            return
        if review.closed_at:
            raise ConflictError("This review is closed, so the answer was not saved.")
        key, now = {"folded": rater.casefold()}, datetime.now(UTC)
        said = {"options": options, "saw_results": has_seen_results(connection, review, rater)}
        left = find_left(item, rater) if review.is_comparison else None
        insert = library.database.insert(review_answers).values(
            item=item.id, rater=rater, on_left=left, created_at=now, **key, **said
        )
        edit = said | {"edited_at": now}
        connection.execute(
            insert.on_conflict_do_update(index_elements=["item", "folded"], set_=edit)
        )


def settle(
    library: Library, review_id: str, item_id: str, name: str, given: Given, author: str
) -> None:
    """The raters' answers stay. With None, they count again."""
    with _changing(library, review_id, item_id) as (connection, review, [item]):
        settled = {own: each for own, each in item.settled.items() if own != name}
        if option := review.get_question(name).read(given):
            settled[name] = Settlement(option, author, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")
        stored = {own: vars(each) for own, each in settled.items()}
        own_row = review_items.c.id == item.id
        connection.execute(review_items.update().where(own_row).values(settled=stored))


def set_closed(library: Library, review_id: str, closed: bool) -> None:
    with _changing(library, review_id) as (connection, review, _):
        at = (review.closed_at or datetime.now(UTC)) if closed else None
        connection.execute(reviews.update().where(reviews.c.id == review.id).values(closed_at=at))


def delete_review(library: Library, review_id: str) -> None:
    """With its metrics. Pins and corrected outcomes stay."""
    with keeping_tally(library.database) as (connection, tally):
        review = read_review(connection, review_id, locks=True)
        blank = [
            dataclasses.replace(item, answers=[], settled={})
            for item in read_items(connection, review)
        ]
        _write_metrics(library, connection, tally, review, blank)
        connection.execute(reviews.delete().where(reviews.c.id == review.id))


def note_reader(library: Library, review: Review, name: str) -> None:
    with library.database.write() as connection:
        read_review(connection, review.id, locks=True)
        row = {"review": review.id, "folded": name.casefold()}
        connection.execute(library.database.insert_new(review_readers), row)


def _find_outcomes(
    review: Review, items: Sequence[Item], question: Question
) -> dict[str, tuple[Result, str | None]]:
    """By episode, what the settled and the unanimous answers say, with a failure's reason."""
    outcomes: dict[str, tuple[Result, str | None]] = {}
    for item in items:
        settled = item.settled.get(question.name)
        given = set(item.list_options(question) if review.is_final(item) else ())
        if not (options := {settled.option} if settled else given):
            continue
        if options == {question.options[-1]}:
            outcomes[item.episodes[0].id] = "success", None
        elif question.options[-1] not in options:
            # Raters who differ on the stage still agree that it failed.
            [stage, *others] = options
            reason = "reached no stage" if stage == NO_STAGE else f"reached {stage}"
            is_known = question.kind == "stage" and not others
            outcomes[item.episodes[0].id] = "failure", reason if is_known else None
    return outcomes


def list_unset(
    review: Review, items: Sequence[Item], question: Question, records: Mapping[str, EpisodeRecord]
) -> list[str]:
    """The episodes that `set_outcomes` would change."""
    return [
        id
        for id, (outcome, reason) in _find_outcomes(review, items, question).items()
        if (record := records.get(id))
        and not record.is_window
        and (record.outcome, record.reason) != (outcome, reason or record.reason)
    ]


def set_outcomes(library: Library, review_id: str, name: str, author: str) -> int:
    """As corrections by `author`. Returns how many episodes the answers speak for."""
    review, items = get_review(library, review_id)
    if not (question := review.get_question(name)).gives_outcomes:
        raise InputError("Only a question of yes or no, or of stages, can set outcomes.")
    outcomes, alike = _find_outcomes(review, items, question), defaultdict(list)
    for record in get_episodes(library, list(outcomes)):
        if not record.is_window:
            alike[outcomes[record.id]].append(record.id)
    return sum(
        mark_episodes(library, ids, Change(outcome=outcome, reason=reason), author)
        for (outcome, reason), ids in alike.items()
    )


@contextlib.contextmanager
def _changing(
    library: Library, review_id: str, item_id: str | None = None
) -> Iterator[tuple[sa.Connection, Review, list[Item]]]:
    """A transaction that ends by bringing the metrics of one item, or of all, up to date."""

    def read() -> tuple[Review, list[Item]]:
        review = read_review(connection, review_id, locks=True)
        if item_id is None:
            return review, read_items(connection, review)
        return review, [read_item(connection, review, item_id)]

    with keeping_tally(library.database) as (connection, tally):
        yield connection, *read()
        _write_metrics(library, connection, tally, *read())


def _write_metrics(
    library: Library, connection: sa.Connection, tally: Tally, review: Review, items: list[Item]
) -> None:
    """Only where no rater is still asked, since the gallery shows them."""
    if review.is_comparison:
        return
    patches = {}
    for item in items:
        scores = {
            quantity.metric: item.score(question, quantity)
            if review.is_final(item) or question.name in item.settled
            else None
            for question in review.questions
            for quantity in question.quantities
        }
        known: dict[str, float | None] = {n: s for n, s in scores.items() if s is not None}
        patches[item.episodes[0].id] = Patch(
            metrics=known, dropped=frozenset(scores - known.keys())
        )
    lock_episodes(connection, chosen := episodes.c.id.in_(patches))
    rows = connection.execute(sa.select(*PATCHED).where(chosen))
    changed = [(row, patch) for row in rows if (patch := patches[row.id]) != patch.inverse(row)]
    write_patches(library.database, connection, tally, changed)
    for run_id, name in sorted({(row.run_id, n) for row, patch in changed for n in patch.dropped}):
        forget_unused(connection, run_id, name)


def _read_options(
    review: Review, item: Item, rater: str, given: Mapping[str, Given]
) -> dict[str, str | None]:
    if review.is_comparison:
        choices: dict[Given, str | None] = {None: None}
        choices.update(name_choices(item, rater).items())
        if set(given) != {PREFERENCE} or given[PREFERENCE] not in choices:
            raise InputError("This review compares two videos. Give a choice: left, right or tie.")
        return {PREFERENCE: choices[given[PREFERENCE]]}
    if set(given) != {each.name for each in review.questions}:
        names = ", ".join(each.name for each in review.questions)
        raise InputError(f"Give answers to exactly these, with null for unknown: {names}.")
    return {each.name: each.read(given[each.name]) for each in review.questions}


def _check_metrics_free(
    connection: sa.Connection, questions: list[Question], ids: list[str]
) -> None:
    """Reviews of other episodes may share a metric, and so be compared, if it means the same."""
    wanted = {each.metric: question for question in questions for each in question.quantities}
    holders: dict[str, str] = {}
    for row in connection.execute(sa.select(*PATCHED).where(episodes.c.id.in_(ids))):
        holders |= dict.fromkeys(row.params | row.metrics, "Some of these episodes have")
    for id in connection.scalars(sa.select(reviews.c.id)).all() if wanted else ():
        other = read_review(connection, id)
        theirs = {q.metric: each for each in other.questions for q in each.quantities}
        names = wanted.keys() & theirs.keys()
        unlike = [name for name in names if wanted[name].options != theirs[name].options]
        holders |= dict.fromkeys(unlike, f"With other options, the review “{other.title}” gives")
        if names and {i.episodes[0].id for i in read_items(connection, other)} & set(ids):
            holders |= dict.fromkeys(names, f"The review “{other.title}” gives some of them")
    if taken := sorted(wanted.keys() & holders.keys()):
        raise ConflictError(
            f"{holders[taken[0]]} the metric {taken[0]} already. "
            f"Give the question “{wanted[taken[0]].text}” another name."
        )
