"""What CSV and JSON have in common."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from rollreel import limits
from rollreel.errors import InputError


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """Such as "Line 3"."""
    cells: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None
    """Why it has no cells."""


@dataclass(frozen=True)
class Rows:
    """Parsed anew for each pass, since they would take many times the memory of their text."""

    parse: Callable[[], Iterable[Row]]
    count: int

    def __iter__(self) -> Iterator[Row]:
        return itertools.islice(self.parse(), self.count)

    def __len__(self) -> int:
        return self.count


@dataclass(frozen=True)
class Table:
    names: list[str]
    rows: Rows
    separator: str | None = None
    """None for JSON."""

    def decimal_mark(self, shown: str | None, value: object) -> str | None:
        """For one cell, given the mark that its column shows."""
        # Only the languages that separate cells by semicolons put a point between thousands.
        return shown or ("." if self.separator != ";" and "," not in str(value) else None)


def gather(
    parse: Callable[[], Iterable[Row]],
    is_footer: Callable[[Row], bool] = lambda row: False,
    most_rows: int | None = None,
) -> Rows:
    """Check the limits, and leave out the footers at the end."""
    count, most_rows = 0, most_rows or limits.MAX_MANIFEST_ROWS
    broken: list[Row] = []
    for number, row in enumerate(parse(), 1):
        if number > most_rows:
            raise InputError(f"A manifest has at most {most_rows:,} rows. Split it.")
        if row.problem:
            broken.append(row)
        if len(broken) > limits.MAX_MANIFEST_BROKEN_ROWS:
            raise InputError(
                f"Over {limits.MAX_MANIFEST_BROKEN_ROWS:,} rows are broken. "
                f"{broken[0].place}: {broken[0].problem}"
            )
        if not is_footer(row):
            count = number
    return Rows(parse, count)
