"""All that the gallery's URL holds, and the filter bar that shows and edits it.

A link is this state with one thing changed.
"""

import dataclasses
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import parse_qsl

from rollreel import limits
from rollreel.app.gallery.mistakes import Mistake
from rollreel.app.templating import facet_value
from rollreel.core.config import names_runs
from rollreel.core.expressions import looks_like_expression
from rollreel.core.parsing import Condition
from rollreel.errors import InputError, suggest
from rollreel.library.episodes import at_snapshot, check_query
from rollreel.library.fields import FIELDS
from rollreel.library.library import Library
from rollreel.library.matches import reads_steps
from rollreel.library.query import FACETS, Query
from rollreel.library.selection import parse_extreme

LAYOUTS = ("cards", "table")
# Most episodes of a training run have no video, and the first page should not be all of those.
FILMED_FIRST = "-filmed_date"
_OWN = ("layout", "live", "page", "cursor")
Parameter = tuple[str, str]

LABELS = {name: FIELDS[name].label or name.capitalize() for name in FACETS}
MENUS = sorted((name for name in FACETS if FIELDS[name].menu), key=lambda n: FIELDS[n].menu or 0)
SORTS = {
    sign + name: label
    for name, field in FIELDS.items()
    for sign, label in (("-", field.falling), ("", field.rising))
    if label
}
SIGNS = {"<": "<", "<=": "≤", "=": "=", "!=": "≠", ">=": "≥", ">": ">"}
FLAG_CHOICES = {name: field.choices for name, field in FIELDS.items() if field.choices}
MARK_FIELDS = (*FLAG_CHOICES, "note")
_FORM_FIELDS = ("field", "op", "value")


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
        is_alike = any(name == "like" and value.strip() for name, value in selection)
        query = Query.parse([("sort", FILMED_FIRST), ("group", _usual_group(is_alike)), *selection])
        cursors = tuple(value for name, value in parameters if name == "cursor")
        return cls(query, layout, own.get("live") == "1", int(page), cursors[: limits.MAX_FILTERS])

    @classmethod
    def read(cls, query_string: str) -> Self:
        # Blank values are kept so that a mistyped string is refused, not read as everything.
        return cls.parse(parse_qsl(query_string.removeprefix("?"), keep_blank_values=True))

    def parameters(self) -> list[Parameter]:
        group, usual = ("group", self.query.group), ("group", _usual_group(bool(self.query.like)))
        selection = dict.fromkeys([*self.query.parameters(), group])
        return [
            *(each for each in selection if each[0] != "sort" and each != usual),
            *([("sort", self.query.sort)] if self.query.sort != FILMED_FIRST else []),
            *([("layout", self.layout)] if self.layout != "cards" else []),
            *([("live", "1")] if self.live else []),
            *([("page", str(self.page))] if self.page > 1 else []),
            *(("cursor", cursor) for cursor in self.cursors),
        ]

    @property
    def is_filtered(self) -> bool:
        return self.select() != self.cleared()

    @property
    def searches_steps(self) -> bool:
        return any(map(reads_steps, self.query.where))

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def select(self, **changes: Any) -> Self:
        """With another selection, which starts on its first page and in the present."""
        return self.replace(query=self.query.replace(as_of=None, **changes), page=1, cursors=())

    def sorted(self, sort: str) -> Self:
        """Another order ends that by likeness."""
        return self.select(sort=sort, like=None)

    def narrowed(self, field: str, value: object) -> Self:
        return self.replace(query=self.query.narrowed(field, value)).select()

    def without(self, conditions: Iterable[Condition]) -> Self:
        dropped = set(conditions)
        return self.select(where=tuple(each for each in self.query.where if each not in dropped))

    def cleared(self) -> Self:
        kept = {name: getattr(self.query, name) for name in ("sort", "like", "group", "limit")}
        return self.select().replace(query=Query(**kept))


def _usual_group(is_alike: bool) -> str:
    """The most alike come first, whatever their outcome."""
    return "none" if is_alike else "outcome"


def read_state(library: Library, parameters: list[Parameter]) -> tuple[State, Mistake | None]:
    """The state in a URL, less what is wrong with it. Its links keep to one snapshot."""
    state, mistake = _read_valid(library, [each for each in parameters if each[0] != "mode"])
    query = at_snapshot(library, state.query)
    if mode := dict(parameters).get("mode"):
        query = ModeQuery(**vars(query), mode=mode)
    return state.replace(query=query), mistake


def _read_valid(library: Library, parameters: list[Parameter]) -> tuple[State, Mistake | None]:
    if not (error := _fault(library, parameters)):
        return State.parse(parameters), None
    kept: list[Parameter] = []
    refused = []
    # Whether likeness can sort a list depends on all that narrows it.
    for name, value in sorted(parameters[: limits.MAX_FILTERS], key=lambda each: each[0] == "like"):
        if not _fault(library, [*kept, (name, value)]):
            kept.append((name, value))
        elif name == "where":
            refused.append(value)
    return State.parse(kept), Mistake.of(error, ", ".join(refused), _blame(library, kept, refused))


def _blame(library: Library, kept: list[Parameter], refused: list[str]) -> str:
    """The first of several conditions that is refused by itself."""
    try:
        texts = list(map(str, Query.of(where=refused).where))
    except InputError:
        return ""
    if len(texts) < 2:
        return ""
    return next((text for text in texts if _fault(library, [*kept, ("where", text)])), "")


def _fault(library: Library, parameters: list[Parameter]) -> InputError | None:
    try:
        check_query(library, State.parse(parameters).query)
    except InputError as error:
        return error
    return None


@dataclass(frozen=True)
class Chip:
    field: str
    text: str
    removed: State
    expression: Condition | None = None
    """If it is one, which the box can edit. `text` is then all of it."""


def list_chips(state: State) -> list[Chip]:
    chips = [
        Chip(LABELS[facet].lower(), facet_value(value, facet), _less(state, facet, value))
        for facet in FACETS
        for value in getattr(state.query, facet)
    ]
    return chips + [
        Chip("", spell_condition(each), state.without([each]), each)
        if _is_expression(each)
        else Chip(each.field, f"{_sign(each)} {_shown(each.value)}", state.without([each]))
        for each in state.query.where
    ]


def spell_condition(condition: Condition) -> str:
    """With the spaces that parsing took from around its operator."""
    parts = condition.field, condition.op, str(condition.value)
    return " ".join(parts) if "".join(parts) == str(condition) else str(condition)


def _is_expression(condition: Condition) -> bool:
    field = FIELDS.get(condition.field)
    return looks_like_expression(condition, has_text=bool(field and field.kind != "ordered"))


def _sign(condition: Condition) -> str:
    field = FIELDS.get(condition.field)
    if field and field.is_searched and condition.value is not None:
        return "has" if condition.op == "=" else "lacks"
    return SIGNS[condition.op]


class Bounds:
    """The conditions that a form edits: the first for each of its fields and operators."""

    def __init__(self, state: State, fields: tuple[str, ...], ops: tuple[str, ...]) -> None:
        self._edited = {
            (each.field, each.op): each
            for each in reversed(state.query.where)
            if each.field in fields and each.op in ops and _fits_its_input(each)
        }
        self.rest = state.without(self._edited.values())

    def value(self, field: str, op: str) -> str:
        condition = self._edited.get((field, op))
        return condition.value or "" if condition else ""


def fold_form(parameters: list[Parameter]) -> list[Parameter]:
    """A form's `field`, `op` and `value` triples as `where` parameters, less the empty ones."""
    columns = [[value for name, value in parameters if name == each] for each in _FORM_FIELDS]
    conditions = [
        ("where", str(Condition(field, op, value.strip())))
        for field, op, value in zip(*columns, strict=False)
        if value.strip()
    ]
    return [each for each in parameters if each[0] not in _FORM_FIELDS and each[1]] + conditions


def value_field(name: str) -> str:
    """How a query names a metric or parameter, which may be called like a built-in field."""
    is_taken = name in FIELDS or names_runs(name) or name.startswith("-") or parse_extreme(name)
    return f"metrics.{name}" if is_taken else name


def sort_label(sort: str) -> str:
    if sort in SORTS:
        return SORTS[sort].lower()
    return f"highest {sort[1:]}" if sort.startswith("-") else f"lowest {sort}"


def _fits_its_input(condition: Condition) -> bool:
    """An input would silently drop what it cannot show, as a date picker does a time of day."""
    if condition.field in FLAG_CHOICES:
        return condition.value in ("true", "false")
    if not condition.value or _is_expression(condition):
        return False
    return condition.field != "date" or len(condition.value) == len("2026-12-25")


def _less(state: State, facet: str, value: str) -> State:
    return state.select(**{facet: tuple(v for v in getattr(state.query, facet) if v != value)})


def _shown(value: str | None) -> str:
    return "null" if value is None else value or '""'
