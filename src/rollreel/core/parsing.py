"""What people type: conditions such as `return < 100`, seeds such as `0-99,200`, and steps."""

import dataclasses
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from typing_extensions import Self

from rollreel import limits
from rollreel.core.values import UNSTORABLE, check_whole
from rollreel.errors import InputError

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}
SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!="}
# Spaces can match in one way only, or a long run of them would take quadratic time.
_BARE = r'[^<>=!≤≥≠,"\s][^<>=!≤≥≠,"]*'
_OPERAND = rf'\s*("(?:[^"]|"")*"\s*|{_BARE})'
_CONDITION = re.compile(rf"{_OPERAND}(<=|>=|==|!=|[<>=≤≥≠]){_OPERAND}(?:,\s*|\Z)")
_NUMBER = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,3})?)(k|m)?")
_SEED_RANGE = re.compile(r"\s*([0-9]{1,40})\s*(?:[-–]\s*([0-9]{1,40})\s*)?")
_STEP_RANGE = re.compile(r"\s*([0-9]{1,12})\s*(?:[-–]\s*([0-9]{1,12})\s*)?")


@dataclass(frozen=True)
class Condition:
    field: str
    op: str
    value: str | None
    """None stands for a bare `null`."""
    typed: str = dataclasses.field(default="", compare=False)
    """Kept where writing it anew could drop quotes that an expression needs."""

    @classmethod
    def of_expression(cls, text: str) -> "Condition":
        """It has no operator; see expressions.py."""
        return cls(text, "", None, text)

    def __str__(self) -> str:
        value = "null" if self.value is None else _quote(self.value)
        return self.typed or f"{_quote(self.field)}{self.op}{value}"


def parse_conditions(text: str) -> list[Condition]:
    """Conditions separated by commas. Double quotes protect commas and operators in text."""
    conditions, rest = [], text.strip()
    while rest:
        if not (matched := match_condition(rest)):
            raise InputError(
                f"Cannot read {rest[:80]!r}. Write a condition as a field, one of "
                "< <= > >= = !=, and a value, with commas between conditions: "
                "return<100, reason=crashed"
            )
        conditions.append(matched[0])
        rest = rest[matched[1] :]
    return conditions


def match_condition(text: str) -> tuple[Condition, int] | None:
    """The one with which the text starts, and where the next begins."""
    match = _CONDITION.match(text)
    if not match or UNSTORABLE.search(match[0]):
        return None
    field, op, value = (part.strip() for part in match.groups())
    literal = None if value.lower() == "null" else _unquote(value)
    is_delicate = value.startswith('"') and re.fullmatch(r'[^"]*[ (].*', field)
    typed = match[0].strip().removesuffix(",") if is_delicate else ""
    return Condition(_unquote(field), SPELLINGS.get(op, op), literal, typed), match.end()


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


def parse_seeds(text: str) -> list[int]:
    """Every seed in order. Ranges include both ends, and a repeated seed stays repeated."""
    seeds: list[int] = []
    for part in text.split(","):
        first, last = _parse_seed_range(part)
        if len(seeds) + last - first >= limits.MAX_EPISODES_PER_JOB:
            raise InputError(
                f"That is more than {limits.MAX_EPISODES_PER_JOB:,} seeds. Split it into jobs."
            )
        seeds.extend(range(first, last + 1))
    return seeds


def check_seeds(seeds: int | str | Iterable[int]) -> list[int]:
    """From ranges as text, the seeds themselves, or how many there are to be."""
    if isinstance(seeds, str):
        return parse_seeds(seeds)
    each = seeds if isinstance(seeds, Iterable) else range(check_whole("seeds", seeds, 1))
    given = list(itertools.islice(each, limits.MAX_EPISODES_PER_JOB + 1))
    if not 0 < len(given) <= limits.MAX_EPISODES_PER_JOB:
        raise InputError(f"Give from 1 to {limits.MAX_EPISODES_PER_JOB:,} seeds.")
    return [check_whole("A seed", seed, 0, limits.MAX_SEED) for seed in given]


def _parse_seed_range(part: str) -> tuple[int, int]:
    match = _SEED_RANGE.fullmatch(part)
    if not match:
        raise InputError(
            f"{part.strip()[:60]!r} is not a seed or a range of seeds. Write them as 0-99,200."
        )
    first, last = int(match[1]), int(match[2] or match[1])
    if last < first:
        raise InputError(f"The seed range {first}-{last} runs backwards. Write {last}-{first}.")
    if last > limits.MAX_SEED:
        raise InputError(f"The seed {last} is too large: seeds have at most 128 bits.")
    return first, last


@dataclass(frozen=True)
class Steps:
    """Both ends are included."""

    first: int
    last: int

    def __post_init__(self) -> None:
        if not 0 <= self.first <= self.last:
            raise InputError(f"The steps {self} run backwards. Write {self.last}-{self.first}.")

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `A-B`, or `A` for one step."""
        if not (match := _STEP_RANGE.fullmatch(text)):
            raise InputError(f"Cannot read the steps {text[:60]!r}. Write a range such as 40-90.")
        return cls(int(match[1]), int(match[2] or match[1]))

    def __str__(self) -> str:
        return f"{self.first}-{self.last}"

    def check_within(self, first: int, last: int) -> None:
        if self.first < first or self.last > last:
            raise InputError(f"The steps {self} are not all there. Choose within {first}-{last}.")
