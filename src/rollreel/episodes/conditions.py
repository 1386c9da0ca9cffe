"""Comparisons as people type them: `return < 100, reason = "left the screen"`."""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from rollreel.episodes.values import UNSTORABLE
from rollreel.errors import InputError

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}
_SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!="}
_QUOTED = r'"(?:[^"]|"")*+"'
_BARE = r'[^<>=!≤≥≠,"]++'
_CONDITION = re.compile(
    rf"\s*+({_QUOTED}|{_BARE})\s*+(<=|>=|==|!=|[<>=≤≥≠])\s*+({_QUOTED}|{_BARE})\s*+(?:,\s*+|\Z)"
)
_NUMBER = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,3})?)(k|m)?")


@dataclass(frozen=True)
class Condition:
    field: str
    op: str
    value: str | None
    """None stands for a bare `null`."""

    def __str__(self) -> str:
        value = "null" if self.value is None else _quote(self.value)
        return f"{_quote(self.field)}{self.op}{value}"


def parse_conditions(text: str) -> list[Condition]:
    """Conditions separated by commas. Double quotes protect commas and operators in text."""
    conditions, position = [], 0
    text = text.strip()
    while position < len(text):
        match = _CONDITION.match(text, position)
        if not match or UNSTORABLE.search(match[0]):
            raise InputError(
                f"Cannot read {text[position:][:80]!r}. Write a condition as a field, one of "
                "< <= > >= = !=, and a value, with commas between conditions: "
                "return<100, reason=crashed"
            )
        field, op, value = (part.strip() for part in match.groups())
        literal = None if value.lower() == "null" else _unquote(value)
        conditions.append(Condition(_unquote(field), _SPELLINGS.get(op, op), literal))
        position = match.end()
    return conditions


def parse_number(text: str) -> float | None:
    """A finite number, also as `600k`, `1.5M`, `true` or `false`; None for other text."""
    text = text.strip().lower().replace("−", "-")
    if text in ("true", "false"):
        return float(text == "true")
    match = _NUMBER.fullmatch(text) if len(text) < 100 else None
    if not match:
        return None
    number = float(Decimal(match[1]) * {"k": 10**3, "m": 10**6, None: 1}[match[2]])
    return number if math.isfinite(number) else None


def _quote(text: str) -> str:
    plain = re.fullmatch(_BARE, text) and text == text.strip() and text.lower() != "null"
    return text if plain else '"' + text.replace('"', '""') + '"'


def _unquote(text: str) -> str:
    return text[1:-1].replace('""', '"') if text.startswith('"') else text
