"""A range of an episode's steps, as links and commands write it."""

import re
from dataclasses import dataclass
from typing import Self

from rollreel.errors import InputError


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
        if not (match := re.fullmatch(r"\s*([0-9]{1,12})\s*(?:[-–]\s*([0-9]{1,12})\s*)?", text)):
            raise InputError(f"Cannot read the steps {text[:60]!r}. Write a range such as 40-90.")
        return cls(int(match[1]), int(match[2] or match[1]))

    def __str__(self) -> str:
        return f"{self.first}-{self.last}"

    def check_within(self, first: int, last: int) -> None:
        if self.first < first or self.last > last:
            raise InputError(f"The steps {self} are not all there. Choose within {first}-{last}.")
