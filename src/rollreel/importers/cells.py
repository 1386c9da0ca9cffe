"""One cell as a value. An error here continues a sentence that starts with its column."""

import json
import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import Any

from rollreel import limits
from rollreel.core.episode import Result
from rollreel.core.values import as_json, as_number, clean_text, finite
from rollreel.errors import InputError
from rollreel.importers.tables import Table

_LONGEST = 400
_PLAIN = re.compile(r"-?[0-9]+")
# Not 1.234, whose point may stand between thousands.
_PLAIN_FRACTION = re.compile(r"-?(?![1-9][0-9]{0,2}\.[0-9]{3}\Z)[0-9]+\.[0-9]+")
_SUFFIXES = {"%": "e-2", "k": "e3", "K": "e3", "M": "e6"}

_NO_NUMBER = re.compile(r"[+-]?(nan|inf|infinity)|#?n/a|<?na>?|#[a-z/0]+[!?]")
_NOTHING = ("", "none", "null", "-", "\u2013", "\u2014", "?")
# A spreadsheet saves true and false in its own language.
_TRUE = "true yes y t wahr vrai verdadero verdadeiro vero waar"
_FALSE = "false no n f falsch faux falso onwaar"
_OUTCOMES: dict[str, Result] = {
    **dict.fromkeys(f"{_TRUE} success succeeded successful solved pass passed".split(), "success"),
    **dict.fromkeys(f"{_FALSE} failure failed fail unsuccessful unsolved".split(), "failure"),
    "unknown": "unknown",
}
_EXACT_IN_FLOAT = 2**53
_ROUNDED_BY_SPREADSHEETS = 10**11
_YEARS_1973_TO_2286 = (1e8, 1e10)


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands} '\u2019_]\d{{3}})+|\d+"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"([+-]?(?:{digits}))([eE][+-]?\d{{1,3}}|[kKM]| ?%)?", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def read_number(text: str, decimal_mark: str | None, is_whole: bool = False) -> Decimal | None:
    """None if it is no number. The mark settles only what could be read both ways."""
    if len(text) <= _LONGEST and (_PLAIN.fullmatch(text) or _PLAIN_FRACTION.fullmatch(text)):
        return Decimal(text)
    readings = _readings(text)
    if len(set(readings.values())) < 2:
        return next(iter(readings.values()), None)
    if decimal_mark:
        return readings[decimal_mark]
    small, large = sorted(readings.values(), key=abs)
    if is_whole and "," in text:
        return large
    raise InputError(
        f"could be {small} or {large}. Write it without a thousands mark, "
        "or with other than three decimals"
    )


def find_decimal_marks(table: Table, names: Iterable[str]) -> dict[str, str | None]:
    """Each column's mark, as its own numbers show it, or else as the other columns do.

    A number shows a mark if only that one can read it."""
    shown: dict[str, set[str]] = {name: set() for name in names}
    for row in table.rows:
        for name, cell in row.cells.items():
            if name in shown and isinstance(cell, str) and ("." in cell or "," in cell):
                marks = _readings(cell)
                shown[name].update(marks if len(marks) == 1 else ())
    everywhere = set().union(*shown.values())
    return {name: _only(marks or everywhere) for name, marks in shown.items()}


def _only(marks: set[str]) -> str | None:
    return next(iter(marks)) if len(marks) == 1 else None


def _readings(text: str) -> dict[str, Decimal]:
    """Its value under each decimal mark that it can be read with."""
    if len(text) > _LONGEST:
        return {}
    if _PLAIN_FRACTION.fullmatch(text):
        return {".": Decimal(text)}
    text = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-")
    readings = {}
    for mark, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(text):
            digits = re.sub(rf"[^\d{mark}-]", "", match[1]).replace(mark, ".")
            suffix = (match[2] or "").strip()
            readings[mark] = Decimal(digits + _SUFFIXES.get(suffix, suffix))
    return readings


class Cell:
    """Text or any JSON value. It `is_exact` if rollreel wrote it, so that its spaces are meant."""

    def __init__(
        self, value: Any = None, decimal_mark: str | None = None, is_exact: bool = False
    ) -> None:
        self.value, self.decimal_mark, self.is_exact = value, decimal_mark, is_exact
        self.word = unicodedata.normalize("NFKC", str(value)).strip().casefold()

    def is_blank(self) -> bool:
        return self.word in _NOTHING or bool(_NO_NUMBER.fullmatch(self.word))

    def text(self) -> str | None:
        if self.value is None or self.value != self.value:  # pandas writes NaN for no text
            return None
        text = self.value if isinstance(self.value, str) else json.dumps(self.value)
        if not self.is_exact:
            text = unicodedata.normalize("NFC", text).replace("\x00", "").strip()
        return clean_text(text, limits.MAX_NOTE_LENGTH) or None

    def name(self) -> str | None:
        text = self.text()
        if text and len(text) > limits.MAX_NAME_LENGTH:
            raise InputError(f"has more than {limits.MAX_NAME_LENGTH} characters")
        return text

    def number(self) -> float | None:
        number = self._decimal()
        if number is None and not self.is_blank():
            raise InputError("is not a number such as -12.5")
        return None if number is None else finite(float(number))

    def whole(self, greatest: int = 2**63 - 1) -> int | None:
        if self.is_blank():
            return None
        number = self._decimal(is_whole=True)
        if number is None or not 0 <= number <= greatest or number != int(number):
            raise InputError(f"is not a whole number from 0 to 2^{greatest.bit_length()} - 1")
        return int(number)

    def seed(self) -> int | None:
        seed = self.whole(limits.MAX_SEED)
        least_rounded = _ROUNDED_BY_SPREADSHEETS if "e" in self.word else _EXACT_IN_FLOAT
        if seed and seed >= least_rounded and (isinstance(self.value, float) or "e" in self.word):
            raise InputError("has lost digits to rounding. Save seeds as text")
        return seed

    def outcome(self) -> Result:
        if self.is_blank():
            return "unknown"
        if outcome := _OUTCOMES.get(self.word.rstrip(".!")):
            return outcome
        if (number := self._decimal()) in (0, 1):
            return "success" if number else "failure"
        raise InputError(
            "is not success, failure, true, false, yes, no, 1 or 0. "
            "A cause belongs in a column named reason"
        )

    def moment(self) -> float | None:
        """Seconds since 1970, from those, from milliseconds or from ISO 8601. Else None."""
        try:
            number = self._decimal()
            seconds = float(number or datetime.fromisoformat(self.word.upper()).timestamp())
        except (ValueError, OverflowError, OSError):
            return None
        least, greatest = _YEARS_1973_TO_2286
        return next((each for each in (seconds, seconds / 1000) if least <= each < greatest), None)

    def tags(self) -> tuple[str, ...]:
        listed = self.parsed()
        if not isinstance(listed, list):
            text = self.text() or ""
            is_python = text.startswith("['") and text.endswith("']")
            listed = text[2:-2].split("', '") if is_python else text.split(",")
        texts = (Cell(tag, is_exact=self.is_exact).text() for tag in listed)
        tags = tuple(dict.fromkeys(" ".join(tag.split()) for tag in texts if tag and tag.strip()))
        if any(len(tag) > limits.MAX_TAG_LENGTH for tag in tags):
            raise InputError(f"has a tag of more than {limits.MAX_TAG_LENGTH} characters")
        return tags

    def parsed(self) -> Any:
        """The list or object that it is, or that its text spells in JSON. Else its value."""
        if isinstance(self.value, str) and self.value.lstrip().startswith(("[", "{")):
            try:
                return json.loads(self.value)
            except (ValueError, RecursionError):
                pass
        return self.value

    def metric_or_parameter(self) -> tuple[bool, Any]:
        """Whether it is a metric, and its value. What a float would spoil stays a parameter."""
        if _NO_NUMBER.fullmatch(self.word):
            return True, None
        if self.word in ("true", "false"):
            return False, self.word == "true"
        number = self._decimal()
        is_code = self.word.isdigit() and (
            (self.word[0] == "0" and self.word != "0") or (number or 0) > _EXACT_IN_FLOAT
        )
        if number is not None and not is_code:
            return True, finite(float(number))
        parsed = self.parsed()
        return False, as_json(parsed) if isinstance(parsed, list | dict) else self.text()

    def _decimal(self, is_whole: bool = False) -> Decimal | None:
        if isinstance(self.value, str):
            return read_number(self.value, self.decimal_mark, is_whole)
        if isinstance(self.value, bool) or finite(as_number(self.value)) is None:
            return None
        return Decimal(self.value)
