"""What is wrong with a gallery's address, and where in the text that was typed."""

from dataclasses import dataclass
from typing import Self

from rollreel.core.expressions import ExpressionError
from rollreel.errors import InputError


@dataclass(frozen=True)
class Mistake:
    message: str
    typed: str
    """The conditions that were refused, to be put right in the box."""
    place: tuple[int, int] | None
    """In `typed`."""

    @classmethod
    def of(cls, error: InputError, typed: str, condition: str) -> Self:
        """An error that knows no place of its own lies in the whole `condition`."""
        if not isinstance(error, ExpressionError):
            place = _find(typed, "", condition, "") if condition else None
            return cls(str(error), typed, place)
        text, start, end = error.text, error.start, error.end
        before, fault, after = text[:start], text[start:end], text[end:]
        # Plain conditions may have been split off either side of it.
        contexts = (before, after), ("", after), (before, ""), ("", "")
        places = (_find(typed, left, fault, right) for left, right in contexts if left or fault)
        place = next(filter(None, places), None)
        return cls(error.problem if place else str(error), typed, place)


def _find(typed: str, *parts: str) -> tuple[int, int] | None:
    """The place of the middle part. Parsing has changed the spaces, so they are passed over."""
    before, fault, after = ("".join(part.split()) for part in parts)
    places = [at for at, letter in enumerate(typed) if not letter.isspace()]
    if (found := "".join(typed.split()).find(before + fault + after)) < 0:
        return None
    start = found + len(before)
    end = places[start + len(fault) - 1] + 1
    return places[start] if fault else end, end
