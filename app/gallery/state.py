"""All that the gallery's URL holds. A link is this state with one thing changed."""

import dataclasses
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from rollreel import limits
from rollreel.core.parsing import Condition
from rollreel.errors import InputError, suggest
from rollreel.library.episodes import at_snapshot, check_query
from rollreel.library.library import Library
from rollreel.library.query import Query

LAYOUTS = ("cards", "table")
# Most episodes of a training run have no video, and the first page should not be all of those.
FILMED_FIRST = "-filmed_date"
_OWN = ("layout", "live", "page", "cursor")
Parameter = tuple[str, str]


@dataclass(frozen=True)
class ModeQuery(Query):
    """One failure mode of a selection, in the mode's own order."""

    mode: str = ""
    """Any of its episodes."""

    @property
    def whole(self) -> Query:
        return Query(**{name: value for name, value in vars(self).items() if name != "mode"})


@dataclass(frozen=True)
class State:
    query: Query = dataclasses.field(default_factory=lambda: Query(sort=FILMED_FIRST))
    layout: str = "cards"
    live: bool = False
    page: int = 1
    """Of the groups, when there are many."""
    cursors: tuple[str, ...] = ()
    """One for each group that is past its first page."""

    @classmethod
    def parse(cls, parameters: list[Parameter]) -> Self:
        own = {name: value for name, value in parameters if name in _OWN and value}
        layout, page = own.get("layout", "cards"), own.get("page", "1")
        if layout not in LAYOUTS:
            raise InputError(f"There is no layout {layout[:60]!r}. {suggest(layout, LAYOUTS)}")
        if not re.fullmatch("[1-9][0-9]{0,7}", page):
            raise InputError(f"The page must be a whole number from 1; got {page[:60]!r}.")
        selection = [each for each in parameters if each[0] not in _OWN]
        query = Query.parse([("sort", FILMED_FIRST), *selection])
        cursors = tuple(value for name, value in parameters if name == "cursor")
        return cls(query, layout, own.get("live") == "1", int(page), cursors[: limits.MAX_FILTERS])

    def parameters(self) -> list[Parameter]:
        return [
            *(each for each in self.query.parameters() if each[0] != "sort"),
            *([("sort", self.query.sort)] if self.query.sort != FILMED_FIRST else []),
            *([("layout", self.layout)] if self.layout != "cards" else []),
            *([("live", "1")] if self.live else []),
            *([("page", str(self.page))] if self.page > 1 else []),
            *(("cursor", cursor) for cursor in self.cursors),
        ]

    @property
    def is_filtered(self) -> bool:
        return self.select() != self.cleared()

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def select(self, **changes: Any) -> Self:
        """With another selection, which starts on its first page and in the present."""
        return self.replace(query=self.query.replace(as_of=None, **changes), page=1, cursors=())

    def narrowed(self, field: str, value: object) -> Self:
        return self.replace(query=self.query.narrowed(field, value)).select()

    def without(self, conditions: Iterable[Condition]) -> Self:
        dropped = set(conditions)
        return self.select(where=tuple(each for each in self.query.where if each not in dropped))

    def cleared(self) -> Self:
        query = Query(sort=self.query.sort, group=self.query.group, limit=self.query.limit)
        return self.select().replace(query=query)


@dataclass(frozen=True)
class Mistake:
    message: str
    typed: str
    """The conditions that were refused, to be put right in the box."""


def read_state(library: Library, parameters: list[Parameter]) -> tuple[State, Mistake | None]:
    """The state in a URL, less what is wrong with it. Its links keep to one snapshot."""
    state, mistake = _read_valid(library, [each for each in parameters if each[0] != "mode"])
    query = at_snapshot(library, state.query)
    if mode := dict(parameters).get("mode"):
        query = ModeQuery(**vars(query), mode=mode)
    return state.replace(query=query), mistake


def _read_valid(library: Library, parameters: list[Parameter]) -> tuple[State, Mistake | None]:
    if not (message := _fault(library, parameters)):
        return State.parse(parameters), None
    kept: list[Parameter] = []
    refused = []
    for name, value in parameters[: limits.MAX_FILTERS]:
        if not _fault(library, [*kept, (name, value)]):
            kept.append((name, value))
        elif name == "where":
            refused.append(value)
    return State.parse(kept), Mistake(message, ", ".join(refused))


def _fault(library: Library, parameters: list[Parameter]) -> str | None:
    try:
        check_query(library, State.parse(parameters).query)
    except InputError as error:
        return str(error)
    return None
