"""The one value that describes a selection of episodes.

The URL, the JSON API, the command line and Python all parse into it. fields.py lists what it can
name, and selection.py makes it SQL.
"""

import dataclasses
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from urllib.parse import urlencode

from rollreel import limits
from rollreel.core.config import GROUP, names_runs
from rollreel.core.expressions import parse_where
from rollreel.core.parsing import Condition
from rollreel.core.values import UNSTORABLE
from rollreel.errors import InputError, suggest
from rollreel.library.fields import FIELDS, GROUPS, TALLIED


class Snapshot(NamedTuple):
    """A time in a library's history: the numbers of its last episode and its last change."""

    episode: int
    change: int

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := re.fullmatch("([0-9]{1,18})-([0-9]{1,18})", text)):
            raise InputError(f"{text[:60]!r} is no value for as_of. Leave it out for the present.")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.episode}-{self.change}"


@dataclass(frozen=True)
class Query:
    """An episode is selected if it has one of each facet's values and meets every condition."""

    run: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    task: tuple[str, ...] = ()
    phase: tuple[str, ...] = ()
    outcome: tuple[str, ...] = ()
    reason: tuple[str, ...] = ()
    instruction: tuple[str, ...] = ()
    """Parts of one, in either case."""
    seed: tuple[str, ...] = ()
    checkpoint: tuple[str, ...] = ()
    tag: tuple[str, ...] = ()
    where: tuple[Condition, ...] = ()
    sort: str = "-date"
    like: str | None = None
    """The id of an episode. Likeness to it takes the place of `sort`."""
    group: str = "outcome"
    limit: int | None = None
    cursor: str | None = None
    """The id of the episode after which the page starts."""
    as_of: Snapshot | None = None
    """Episodes are selected, grouped and sorted by what they were then."""

    @classmethod
    def parse(cls, parameters: Iterable[tuple[str, str]]) -> Self:
        """From a URL's parameters. Empty ones, as forms send them, are left out."""
        given: dict[str, list[str]] = {}
        for name, value in parameters:
            if name not in PARAMETERS:
                raise InputError(f"Unknown parameter {name[:60]!r}. {suggest(name, PARAMETERS)}")
            if UNSTORABLE.search(value):
                raise InputError(f"The value of {name} holds a byte that is not text.")
            if value.strip():
                given.setdefault(name, []).append(value)
        if "." in (cursor := given.get("cursor", [""])[-1]):  # as `next_cursor` writes it
            given["cursor"], given["as_of"] = ([part] for part in cursor.split(".", 1))
        query = cls(**{name: _parse_parameter(name, values) for name, values in given.items()})
        if len(query.where) > limits.MAX_FILTERS or len(query.parameters()) > limits.MAX_PAGE_SIZE:
            raise InputError(
                f"A selection has at most {limits.MAX_FILTERS} conditions "
                f"and {limits.MAX_PAGE_SIZE:,} values."
            )
        return query

    @classmethod
    def of(cls, **filters: object) -> Self:
        """From keyword arguments, each None, one value or several."""
        return cls.parse(
            (name, str(value))
            for name, given in filters.items()
            if given is not None
            for value in (
                [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
            )
        )

    @property
    def is_tallied(self) -> bool:
        """Whether the library's running totals can count it."""
        others = (getattr(self, name) for name in FACETS if name not in TALLIED)
        return not (self.where or self.as_of or any(others))

    def parameters(self) -> list[tuple[str, str]]:
        """What `parse` reads back into this query, without defaults."""
        pairs = []
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value != field.default:
                pairs += [
                    (field.name, str(v)) for v in (value if type(value) is tuple else [value])
                ]
        return pairs

    def next_cursor(self, episode_id: str) -> str:
        """The one value with which a client continues this list after an episode."""
        return f"{episode_id}.{self.as_of}" if self.as_of else episode_id

    def __str__(self) -> str:
        return urlencode(self.parameters())

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def narrowed(self, field: str, value: object) -> Self:
        """This selection's episodes whose `field` has `value`, which may be None."""
        text = None if value is None else str(value)
        field = "whole_instruction" if field == "instruction" else field
        if field in FACETS and text and text.strip():
            return self.replace(**{field: (text,)})
        return self.replace(where=(*self.where, Condition(field, "=", text)))


PARAMETERS = tuple(each.name for each in dataclasses.fields(Query))
FACETS = tuple(name for name in PARAMETERS if name in FIELDS)
"""The fields that have a parameter of their own, as in `run=a&run=b`."""


def _parse_parameter(name: str, values: list[str]) -> Any:
    if name in FACETS:
        return tuple(dict.fromkeys(values))
    if name == "where":
        return tuple(dict.fromkeys(c for text in values for c in parse_where(text)))
    value = values[-1].strip()
    if name == "as_of":
        return Snapshot.parse(value)
    if name == "group" and value not in GROUPS and not names_runs(value):
        raise InputError(
            f"Cannot group by {value[:60]!r}. {suggest(value, [*GROUPS, GROUP, 'config.KEY'])}"
        )
    return _parse_limit(value) if name == "limit" else value


def _parse_limit(text: str) -> int:
    if (
        not (text.isascii() and text.isdigit() and len(text) < 9)
        or int(text) > limits.MAX_PAGE_SIZE
    ):
        raise InputError(
            f"The limit must be a whole number up to {limits.MAX_PAGE_SIZE:,}; got {text[:60]!r}."
        )
    return int(text)
