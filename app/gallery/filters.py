"""The filter bar: what is active, and the forms that spare people the syntax."""

from dataclasses import dataclass

from rollreel.app import formats
from rollreel.app.gallery.state import Parameter, State
from rollreel.core.parsing import Condition
from rollreel.library.fields import FIELDS
from rollreel.library.query import FACETS
from rollreel.library.selection import parse_extreme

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
class Chip:
    field: str
    text: str
    removed: State


def list_chips(state: State) -> list[Chip]:
    chips = [
        Chip(LABELS[facet].lower(), formats.facet_value(value, facet), _less(state, facet, value))
        for facet in FACETS
        for value in getattr(state.query, facet)
    ]
    return chips + [
        Chip(each.field, f"{_sign(each)} {_shown(each.value)}", state.without([each]))
        for each in state.query.where
    ]


def _sign(condition: Condition) -> str:
    if condition.field == "instruction" and condition.value is not None:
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
    is_taken = name in FIELDS or name.startswith("-") or parse_extreme(name)
    return f"metrics.{name}" if is_taken else name


def sort_label(sort: str) -> str:
    if sort in SORTS:
        return SORTS[sort].lower()
    return f"highest {sort[1:]}" if sort.startswith("-") else f"lowest {sort}"


def _fits_its_input(condition: Condition) -> bool:
    """An input would silently drop what it cannot show, as a date picker does a time of day."""
    if condition.field in FLAG_CHOICES:
        return condition.value in ("true", "false")
    if not condition.value:
        return False
    return condition.field != "date" or len(condition.value) == len("2026-12-25")


def _less(state: State, facet: str, value: str) -> State:
    return state.select(**{facet: tuple(v for v in getattr(state.query, facet) if v != value)})


def _shown(value: str | None) -> str:
    return "null" if value is None else value or '""'
