"""What a review asks, and the numbers that its answers stand for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Literal, NamedTuple

from rollreel import limits
from rollreel.core.values import check_line
from rollreel.errors import InputError

RubricKind = Literal["yes_no", "scale", "choice", "stage"]

METRIC_PREFIX = "review."
PREFERENCE: Final = "preference"
NO_STAGE = "none"
_LONGEST_NAME = 40


class Quantity(NamedTuple):
    """A number that an answer stands for."""

    metric: str
    label: str
    worths: dict[str, float]
    """By option."""
    is_share: bool = True


@dataclass(frozen=True)
class Question:
    """Stored with these names. An answer is one of the options, which are in their order."""

    name: str
    text: str
    kind: RubricKind | Literal["preference"]
    options: list[str]

    @property
    def is_ordinal(self) -> bool:
        return self.kind in ("scale", "stage")

    @property
    def gives_outcomes(self) -> bool:
        return self.kind in ("yes_no", "stage")

    @property
    def quantities(self) -> list[Quantity]:
        metric, places = METRIC_PREFIX + self.name, {o: at for at, o in enumerate(self.options)}
        match self.kind:
            case "yes_no":
                return [Quantity(metric, "Yes", {"no": 0.0, "yes": 1.0})]
            case "scale":
                label = f"Mean, from 1 to {len(places)}"
                return [Quantity(metric, label, {o: float(o) for o in places}, False)]
            case "choice":
                return [
                    Quantity(f"{metric}.{_name(own)}", own, {o: float(o == own) for o in places})
                    for own in places
                ]
            case "stage":
                reached = [
                    Quantity(
                        f"{metric}.{_name(own)}",
                        f"Reached “{own}”",
                        {o: float(at >= places[own]) for o, at in places.items()},
                    )
                    for own in self.options[1:]
                ]
                label, worths = f"Stages, of {len(reached)}", {o: 1.0 * places[o] for o in places}
                return [Quantity(metric, label, worths, False), *reached]
        return []

    def read(self, given: str | int | bool | None) -> str | None:
        """None is for a rater who cannot tell."""
        if given is None:
            return None
        text = ("yes" if given else "no") if isinstance(given, bool) else str(given)
        if text not in self.options:
            raise InputError(
                f"The answer to {self.name!r} is one of {', '.join(self.options)}; "
                f"got {text[:60]!r}."
            )
        return text

    def measure_dispute(self, options: Sequence[str]) -> int:
        """0 where the raters agree. Neighbours on a scale do, as do a tie and a side."""
        if len(places := {self.options.index(each) for each in options}) < 2:
            return 0
        if self.kind in ("yes_no", "choice"):
            return len(places) - 1
        return max(places) - min(places) - (self.kind != "stage")


def ask_preference(text: str) -> Question:
    return Question(PREFERENCE, _check_text(text), PREFERENCE, ["a", "tie", "b"])


def ask(
    text: str, kind: RubricKind, name: str | None, options: Sequence[str], points: int | None
) -> Question:
    """Without a name, it is named by its first words."""
    text, labels = _check_text(text), [check_line("An option", each) for each in options]
    if labels and kind in ("yes_no", "scale"):
        raise InputError(f"“{text}” has options, which only a choice and stages take.")
    if points is not None and kind != "scale":
        raise InputError(f"“{text}” has points, which only a scale takes.")
    match kind:
        case "yes_no":
            labels = ["no", "yes"]
        case "scale":
            if not 2 <= (points := 5 if points is None else points) <= 10:
                raise InputError(f"A scale has 2 to 10 points; “{text}” has {points}.")
            labels = [str(point + 1) for point in range(points)]
        case _:
            if not 2 <= len(labels) <= limits.MAX_OPTIONS:
                raise InputError(
                    f"“{text}” needs 2 to {limits.MAX_OPTIONS} options; it has {len(labels)}."
                )
            if kind == "stage" and NO_STAGE in map(_name, labels):
                raise InputError(f"Leave “{NO_STAGE}” out of the stages. Raters always have it.")
            labels = [NO_STAGE] * (kind == "stage") + labels
    _check_distinct(f"options of “{text}”", [_name(each) for each in labels])
    return Question(_name(name or text), text, kind, labels)


def check_rubric(questions: Sequence[Question]) -> None:
    if not 1 <= len(questions) <= limits.MAX_QUESTIONS:
        raise InputError(
            f"A rubric has 1 to {limits.MAX_QUESTIONS} questions; got {len(questions)}."
        )
    _check_distinct("questions", [each.name for each in questions])


def _check_text(text: str) -> str:
    return check_line("A question", text, limits.MAX_NAME_LENGTH)


def _name(text: str) -> str:
    """As a filter can spell it."""
    if not (words := re.findall(r"\w+", text.lower())):
        raise InputError(f"“{text}” needs a letter or a digit, by which to name its metric.")
    return "_".join(words)[:_LONGEST_NAME].rstrip("_")


def _check_distinct(what: str, names: list[str]) -> None:
    [(name, count)] = Counter(names).most_common(1)
    if count > 1:
        raise InputError(f"Two {what} would both be named {name!r}. Change one of them.")
