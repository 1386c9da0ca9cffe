"""What CSV and JSON have in common."""

import itertools
from collections.abc import Iterable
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
class Table:
    names: list[str]
    rows: list[Row]
    separator: str | None = None
    """None for JSON."""


def gather(rows: Iterable[Row]) -> list[Row]:
    gathered: list[Row] = []
    broken = itertools.count(1)
    for row in rows:
        gathered.append(row)
        if len(gathered) > limits.MAX_MANIFEST_ROWS:
            raise InputError(f"A manifest has at most {limits.MAX_MANIFEST_ROWS:,} rows. Split it.")
        if row.problem and next(broken) > limits.MAX_MANIFEST_BROKEN_ROWS:
            first = next(each for each in gathered if each.problem)
            raise InputError(
                f"Over {limits.MAX_MANIFEST_BROKEN_ROWS:,} rows are broken. "
                f"{first.place}: {first.problem}"
            )
    return gathered
