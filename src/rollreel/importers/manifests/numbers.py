"""Numbers with a decimal point or a decimal comma, and with or without marks between thousands."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

from rollreel.errors import InputError
from rollreel.importers.manifests.table import Table

_LONGEST = 400
_PLAIN = re.compile(r"-?[0-9]+")
_SUFFIXES = {"%": "e-2", "k": "e3", "K": "e3", "M": "e6"}


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands} '\u2019_]\d{{3}})+|\d+"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"([+-]?(?:{digits}))([eE][+-]?\d{{1,3}}|[kKM]| ?%)?", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def read_number(text: str, decimal_mark: str | None, is_whole: bool = False) -> Decimal | None:
    """None if it is no number. The mark settles only what could be read both ways."""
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
    """Each column's mark, as its own numbers show it, or else as the other columns do."""
    shown: dict[str, set[str]] = {name: set() for name in names}
    for row in table.rows:
        for name in shown.keys() & row.cells.keys():
            shown[name] |= _mark_shown(row.cells[name])
    everywhere = set().union(*shown.values())
    return {name: _only(marks or everywhere) for name, marks in shown.items()}


def _mark_shown(cell: object) -> set[str]:
    """Empty unless the cell is a number that only one mark can read."""
    is_marked = isinstance(cell, str) and ("." in cell or "," in cell)
    marks = set(_readings(str(cell))) if is_marked else set()
    return marks if len(marks) == 1 else set()


def _only(marks: set[str]) -> str | None:
    return next(iter(marks)) if len(marks) == 1 else None


def _readings(text: str) -> dict[str, Decimal]:
    """Its value under each decimal mark that it can be read with."""
    if len(text) > _LONGEST:
        return {}
    if _PLAIN.fullmatch(text):
        return dict.fromkeys(_PATTERNS, Decimal(text))
    text = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-")
    readings = {}
    for mark, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(text):
            digits = re.sub(rf"[^\d{mark}-]", "", match[1]).replace(mark, ".")
            suffix = (match[2] or "").strip()
            readings[mark] = Decimal(digits + _SUFFIXES.get(suffix, suffix))
    return readings
