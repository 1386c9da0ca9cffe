"""A review's results: its scores or its preference, the raters' agreement, and what is disputed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from rollreel.analysis.rates import Interval
from rollreel.analysis.ratings import Preference, estimate_mean, find_majority, krippendorff_alpha
from rollreel.core import units
from rollreel.core.units import counted
from rollreel.library.episodes import get_episodes
from rollreel.library.library import Library
from rollreel.library.rating.questions import Quantity, Question
from rollreel.library.rating.reviews import (
    Item,
    Review,
    find_showable,
    get_review,
    has_seen_results,
)
from rollreel.library.rating.samples import ReviewSample
from rollreel.library.rating.turns import list_waiting
from rollreel.library.rating.writing import note_reader

PreferenceVerdict = Literal["a", "b", "no_preference", "cannot_tell"]

_FEWEST_DECIDED = 6  # with fewer, even a clean sweep could be chance
# Haybittle and Peto's. A test at 5% after every answer would find a winner sooner or later.
_EARLY_LEVEL = 0.001


@dataclass(frozen=True)
class RatedScore:
    metric: str
    label: str
    is_share: bool
    items: int
    value: float | None = None
    interval: Interval | None = None

    def spell(self) -> tuple[str, str]:
        if self.value is None or self.interval is None:
            return units.MISSING, units.MISSING
        show = units.percent if self.is_share else "{:.2f}".format
        return show(self.value), " to ".join(map(show, self.interval))


@dataclass(frozen=True)
class QuestionResult:
    question: Question
    scores: list[RatedScore]
    alpha: float | None
    """Krippendorff's, of the raters' own answers."""
    shared: int
    """The items with two answers or more."""
    disputed: int
    settled: int
    unknown: int
    """How often a rater could not tell."""

    def spell_agreement(self) -> str:
        if not self.shared:
            return "Agreement is unknown, since no item has two answers."
        items = counted(self.shared, "item")
        if self.alpha is None:
            return f"All answers on {items} are the same, so agreement cannot be measured."
        word = "good" if self.alpha >= 0.8 else "tentative" if self.alpha >= 0.667 else "low"
        alpha = f"{self.alpha:.2f}".replace("-", "−")
        return f"Agreement is {word}: Krippendorff's alpha is {alpha}, over {items}."


@dataclass(frozen=True, kw_only=True)
class ReviewResults:
    """While `withheld`, it has only the counts."""

    id: str
    created_at: datetime
    closed_at: datetime | None
    raters: int
    size: int
    complete: int
    """The items that have all their raters."""
    answers: int
    by_rater: dict[str, int]
    waiting: int
    """The items that the reader has yet to rate."""
    withheld: bool = True
    title: str | None = None
    author: str | None = None
    sample: ReviewSample | None = None
    questions: list[QuestionResult] = field(default_factory=list)
    preference: Preference | None = None
    verdict: PreferenceVerdict | None = None
    findings: list[str] = field(default_factory=list)
    """Of a comparison: the verdict and its grounds."""
    notes: list[str] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    """The most disputed first."""


def read_results(
    library: Library,
    review_id: str,
    reader: str | None = None,
    *,
    reveals: bool = False,
    trusts_author: bool = False,
) -> ReviewResults:
    """A `reader` who has items left to rate must ask for them, and is then no longer blind.

    It is None for whoever cannot rate, and empty for one who has no name yet. The review's author
    need not ask before the first answer or, with `trusts_author`, before their own first.
    """
    review, items = get_review(library, review_id)
    showable = find_showable(library, items)
    waiting = sum(item.id in showable for item in list_waiting(review, items, reader or ""))
    names = {a.rater.casefold(): a.rater for item in items for a in item.answers}
    raters = Counter(names[a.rater.casefold()] for item in items for a in item.answers)
    counts = ReviewResults(
        id=review.id,
        created_at=review.created_at,
        closed_at=review.closed_at,
        raters=review.raters,
        size=len(items),
        complete=sum(item.raters >= review.raters for item in items),
        answers=raters.total(),
        by_rater=dict(sorted(raters.items())),
        waiting=0 if reader is None else waiting,
    )
    if reader is not None and not _has_read(library, review, reader):
        has_begun = reader.casefold() in names if trusts_author else bool(names)
        is_exempt = reader.casefold() == review.author.casefold() and not has_begun
        if waiting and not (reveals or is_exempt):
            return counts
        if reader and names:
            note_reader(library, review, reader)
    answered = _with_present_names(library, [i for i in items if i.answers or i.settled])
    results = replace(
        counts,
        withheld=False,
        title=review.title,
        author=review.author,
        sample=review.sample,
        questions=[_sum_up(question, items) for question in review.questions],
        notes=list(_list_notes(review, items, set(showable))),
        items=sorted(answered, key=lambda item: -sum(map(item.measure_dispute, review.questions))),
    )
    asked = [item for item in items if item.id in showable and not review.is_final(item)]
    return _with_preference(results, review, asked)


def find_winner(item: Item, question: Question) -> str | None:
    """Of a comparison: `a`, `b` or `tie`."""
    if settled := item.settled.get(question.name):
        return settled.option
    return find_majority(choices) if (choices := item.list_options(question)) else None


def tabulate_scores(results: ReviewResults) -> list[list[str]]:
    rows = [
        [f"{each.question.text} {score.label}", *score.spell(), f"{score.items:,}"]
        for each in results.questions
        for score in each.scores
    ]
    return [["Question", "Score", "95% interval", "Items"], *rows] if rows else []


def tabulate_answers(results: ReviewResults) -> Iterator[list[object]]:
    """A row for each rater's answer to each question."""
    about = ["rater", "question", "answer", "on_left", "saw_results", "created_at", "edited_at"]
    yield [*_title_items(results), *about]
    for item in sorted(results.items, key=lambda each: each.number):
        for each in item.answers:
            times = [at and f"{at:%Y-%m-%dT%H:%M:%SZ}" for at in (each.created_at, each.edited_at)]
            for name, option in each.options.items():
                said = [each.rater, name, option, each.on_left, each.saw_results, *times]
                yield [*_describe_item(item), *said]


def tabulate_items(results: ReviewResults) -> Iterator[list[object]]:
    """A row for each item that has an answer: its scores, or its preferred and other episode."""
    questions = [each.question for each in results.questions]
    scored = [(question, each) for question in questions for each in question.quantities]
    titles = [each.metric for _, each in scored] or ["winner", "chosen", "rejected"]
    yield [*_title_items(results), "raters", *titles, "disputed", "settled"]
    for item in sorted(results.items, key=lambda each: each.number):
        cells: list[object] = [item.score(*each) for each in scored]
        if not scored:
            winner, ids = find_winner(item, questions[0]), [each.id for each in item.episodes]
            cells = [winner, *{"a": ids, "b": ids[::-1]}.get(winner or "", [None, None])]
        disputed = [each.name for each in questions if item.measure_dispute(each)]
        marks = " ".join(disputed), " ".join(item.settled)
        yield [*_describe_item(item), item.raters, *cells, *marks]


def _title_items(results: ReviewResults) -> list[str]:
    ends = ("_a", "_b") if results.preference else ("",)
    facts = ("episode", "run", "checkpoint", "task", "seed")
    return ["item", *(fact + end for end in ends for fact in facts)]


def _describe_item(item: Item) -> list[object]:
    return [item.number, *(fact for each in item.episodes for fact in vars(each).values())]


def _has_read(library: Library, review: Review, name: str) -> bool:
    with library.database.read() as connection:
        return has_seen_results(connection, review, name)


def _with_present_names(library: Library, items: list[Item]) -> list[Item]:
    """A run may have been renamed."""
    ids = [each.id for item in items for each in item.episodes]
    runs = {record.id: record.run for record in get_episodes(library, ids)}
    return [
        replace(item, episodes=[replace(e, run=runs.get(e.id, e.run)) for e in item.episodes])
        for item in items
    ]


def _sum_up(question: Question, items: list[Item]) -> QuestionResult:
    places = [list(map(question.options.index, item.list_options(question))) for item in items]
    return QuestionResult(
        question,
        [_score(question, each, items) for each in question.quantities],
        alpha=krippendorff_alpha(places, is_ordinal=question.is_ordinal),
        shared=sum(len(each) > 1 for each in places),
        disputed=sum(item.measure_dispute(question) > 0 for item in items),
        settled=sum(question.name in item.settled for item in items),
        unknown=sum(a.options[question.name] is None for item in items for a in item.answers),
    )


def _score(question: Question, quantity: Quantity, items: list[Item]) -> RatedScore:
    scores = [score for item in items if (score := item.score(question, quantity)) is not None]
    about = quantity.metric, quantity.label, quantity.is_share, len(scores)
    if not scores:
        return RatedScore(*about)
    ends = min(quantity.worths.values()), max(quantity.worths.values())
    return RatedScore(*about, *estimate_mean(scores, *ends, is_share=quantity.is_share))


def _with_preference(results: ReviewResults, review: Review, asked: list[Item]) -> ReviewResults:
    if not review.is_comparison:
        return results
    [question] = review.questions
    found = Preference.of(filter(None, (find_winner(item, question) for item in results.items)))
    blind = Preference.of(
        find_majority([a.options[question.name] or "tie" for a in i.answers if not a.saw_results])
        for i in results.items
    )
    names = dict(zip("ab", review.sample.sides, strict=True))
    verdict: PreferenceVerdict = "cannot_tell"
    is_clear = all(item.answers for item in asked) and (found.p_value or 0) < _EARLY_LEVEL
    if asked and not (found.winner and is_clear):
        headline = f"Cannot tell yet: raters are still asked about {counted(len(asked), 'pair')}"
    elif found.a + found.b < _FEWEST_DECIDED:
        headline = f"Cannot tell: a winner needs at least {_FEWEST_DECIDED} pairs that are no tie"
    elif not found.winner:
        verdict, headline = "no_preference", "No preference beyond chance"
    elif found.winner != blind.winner:
        headline = (
            f"Cannot tell: the lead of {names[found.winner]} rests on answers and settlements "
            "by people who had seen the results"
        )
    else:
        verdict, headline = found.winner, f"Raters prefer {names[found.winner]}"
        headline += ", among the episodes that have video" * bool(review.sample.unfilmed)
    findings = [
        headline,
        f"{names['a']} won {counted(found.a, 'pair')} and {names['b']} won {found.b:,}, "
        f"with {counted(found.ties, 'tie')}.",
    ]
    if found.share is not None and found.interval:
        low, high = map(units.percent, found.interval)
        findings.append(
            f"Of those that are no tie, {names['b']} won {units.percent(found.share)} "
            f"(95% interval {low} to {high})."
        )
    if asked and verdict == "cannot_tell":
        findings.append("To judge by the answers so far, close the review.")
    return replace(results, preference=found, verdict=verdict, findings=findings)


def _list_notes(review: Review, items: Sequence[Item], showable: set[str]) -> Iterator[str]:
    noun = "pair" if review.is_comparison else "episode"
    short = [item for item in items if item.raters < review.raters]
    unrated = sum(not item.raters and not item.settled for item in items)
    if unrated:
        yield f"The results leave out {unrated:,} of {counted(len(items), noun)}, as unrated."
    if partly := sum(item.raters > 0 for item in short):
        yield f"They count {counted(partly, noun)} with fewer than {review.raters} raters."
        if not (review.closed_at or review.is_comparison):
            yield "Those get metrics and outcomes when they have more, or the review is closed."
    if gone := sum(item.id not in showable for item in short):
        yield f"Nobody else can rate {counted(gone, noun)}, as a video is gone or failed."
    if seen := sum(each.saw_results for item in items for each in item.answers):
        yield f"They count {counted(seen, 'answer')} by a rater who had seen the results."
    yield from review.sample.notes
