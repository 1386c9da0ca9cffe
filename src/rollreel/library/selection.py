"""A query as SQL."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cached_property
from typing import Any, get_args

import sqlalchemy as sa

from rollreel.episodes.conditions import OPERATORS, Condition, parse_number
from rollreel.episodes.episode import RESULTS, Ended, VideoState
from rollreel.errors import InputError, suggest
from rollreel.library.query import FACETS, Query
from rollreel.library.run_names import is_named
from rollreel.library.tables import (
    episode_values,
    episodes,
    notes,
    runs,
    seed_order,
    signal_extremes,
    signal_names,
    tags,
    value_names,
)

Clause = sa.ColumnElement[bool]
RUN_NAME = (
    sa.select(runs.c.name)
    .where(runs.c.id == episodes.c.run_id)
    .correlate(episodes)
    .scalar_subquery()
)


def _number(text: str) -> float:
    if (number := parse_number(text)) is None:
        raise ValueError("It must be a number.")
    return number


def _count(text: str) -> int | float:
    number = int(text) if text.isascii() and text.isdigit() and len(text) < 19 else _number(text)
    return int(number) if number == int(number) and abs(number) < 2**63 else number


def _seed(text: str) -> str:
    text = text.strip()
    if not (text.isascii() and text.isdigit() and len(text) < 50):
        raise ValueError("It must be a whole number, 0 or more.")
    return seed_order(int(text))


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError("Write it as 2026-12-25 or 2026-12-25T10:00.") from None


def _one_of(choices: tuple[str, ...]) -> Callable[[str], str]:
    def read(text: str) -> str:
        if (choice := text.strip().lower()) not in choices:
            raise ValueError(suggest(text, choices))
        return choice

    return read


@dataclass(frozen=True)
class Field:
    column: sa.ColumnElement[Any]
    read: Callable[[str], Any] = str
    ordered: bool = False


FIELDS = {
    "return": Field(episodes.c["return"], _number, ordered=True),
    "length": Field(episodes.c.length, _count, ordered=True),
    "checkpoint": Field(episodes.c.checkpoint, _count, ordered=True),
    "seed": Field(episodes.c.seed_order, _seed, ordered=True),
    "date": Field(episodes.c.created_at, _moment, ordered=True),
    "created_at": Field(episodes.c.created_at, _moment, ordered=True),
    "filmed_date": Field(episodes.c.filmed_date, _moment, ordered=True),
    "run": Field(RUN_NAME),
    "env": Field(episodes.c.env),
    "outcome": Field(episodes.c.outcome, _one_of(RESULTS)),
    "reason": Field(episodes.c.reason),
    "ended": Field(episodes.c.ended, _one_of(get_args(Ended))),
    "video": Field(episodes.c.video_state, _one_of(get_args(VideoState))),
    "job": Field(episodes.c.job_id),
    "id": Field(episodes.c.id),
}
_HAS_NOTE = sa.select(notes.c.episode)
FLAGS: dict[str, Clause] = {
    "starred": episodes.c.starred == sa.true(),
    "pinned": episodes.c.pinned == sa.true(),
    "window": episodes.c.is_window == sa.true(),
    "reviewed": episodes.c.reviewed_by.is_not(None),
    "corrected": episodes.c.corrections.is_not(None),
    "unresolved": episodes.c.number.in_(_HAS_NOTE.where(notes.c.resolved_by.is_(None))),
}
UNSORTED = (*FLAGS, "tag", "note")
_EXTREME = re.compile(r"(min|max|last)\s*\((.+)\)", re.DOTALL)


def parse_extreme(field: str) -> tuple[str, str] | None:
    """`min(value)` as its two parts."""
    return (match[1], match[2].strip()) if (match := _EXTREME.fullmatch(field)) else None


def mentions(text: str) -> Clause:
    return notes.c.folded.contains(text.casefold(), autoescape=True)


class Selection:
    """`clause` picks a query's rows of `episodes`, and `sort_key` orders them.

    Archived runs are left out, unless the query names a run, a job or an episode.
    """

    def __init__(
        self, connection: sa.Connection, query: Query, *, with_archived: bool = False
    ) -> None:
        self._connection = connection
        facets = [_is_one_of(name, values) for name in FACETS if (values := getattr(query, name))]
        is_specific = any(
            c.field in ("run", "job", "id") and c.op == "=" and c.value for c in query.where
        )
        if not (with_archived or query.run or is_specific):
            facets += _leave_out_archived(connection)
        self.clause = sa.and_(sa.true(), *facets, *map(self._meets, query.where))
        self.descending = query.sort.startswith("-")
        self.sort_key = self._sort_key(query.sort.removeprefix("-"))

    @cached_property
    def _value_names(self) -> set[str]:
        return set(self._connection.scalars(sa.select(value_names.c.name).distinct()))

    @cached_property
    def _signal_names(self) -> set[str]:
        return set(self._connection.scalars(sa.select(signal_names.c.name).distinct()))

    def _extreme(self, kind: str, name: str) -> sa.ColumnElement[Any]:
        if name not in self._signal_names:
            raise InputError(
                f"No episode has a scalar signal {name[:60]!r}. {suggest(name, self._signal_names)}"
            )
        own = (signal_extremes.c.episode == episodes.c.number) & (signal_extremes.c.name == name)
        return sa.select(signal_extremes.c[kind]).where(own).correlate(episodes).scalar_subquery()

    def _value_name(self, field: str) -> str:
        # The prefixes reach a metric that is named like a built-in field.
        for name in field, field.removeprefix("metrics."), field.removeprefix("params."):
            if name in self._value_names:
                return name
        if field in self._signal_names:
            raise InputError(
                f"{field} is a signal. Write min({field}), max({field}) or last({field})."
            )
        known = [*FIELDS, *UNSORTED, *self._value_names]
        raise InputError(f"Unknown field {field[:60]!r}. {suggest(field, known)}")

    def _sort_key(self, field: str) -> sa.ColumnElement[Any]:
        if field in FIELDS:
            return FIELDS[field].column
        if field in UNSORTED:
            raise InputError(f"Cannot sort by {field}. Filter on it instead.")
        if extreme := parse_extreme(field):
            return self._extreme(*extreme)
        value = episode_values.c
        own = (value.episode == episodes.c.number) & (value.name == self._value_name(field))
        return sa.select(value.number).where(own).correlate(episodes).scalar_subquery()

    def _meets(self, condition: Condition) -> Clause:
        field, op, text = condition.field, condition.op, condition.value
        if op == "!=":
            # Unlike SQL's <>, this keeps the episodes that have no value.
            equal = self._meets(Condition(field, "=", text))
            return sa.not_(sa.func.coalesce(equal, sa.false(), type_=sa.Boolean))
        is_text = field in UNSORTED or (field in FIELDS and not FIELDS[field].ordered)
        if op != "=" and (is_text or text is None):
            raise InputError(f"Cannot read {condition}: text and null compare only with = and !=.")
        if field in UNSORTED:
            return _has_mark(field, text)
        if extreme := parse_extreme(field):
            return _compare_number(self._extreme(*extreme), condition)
        if field not in FIELDS:
            return _compare_value(self._value_name(field), op, text)
        if text is None:
            return FIELDS[field].column.is_(None)
        return _is_one_of(field, (text,)) if is_text else _compare(field, op, text)


def _leave_out_archived(connection: sa.Connection) -> list[Clause]:
    archived = connection.scalars(sa.select(runs.c.id).where(runs.c.archived)).all()
    return [episodes.c.run_id.not_in(archived)] if archived else []


def _has_mark(field: str, text: str | None) -> Clause:
    if field in FLAGS:
        wanted = {"yes": 1.0, "no": 0.0}.get(str(text).lower(), parse_number(text or ""))
        if wanted not in (0, 1):
            raise InputError(f"Write {field}=true or {field}=false.")
        return FLAGS[field] if wanted else ~FLAGS[field]
    if text is None:
        return episodes.c.number.not_in(sa.select((tags if field == "tag" else notes).c.episode))
    if field == "tag":
        return _is_one_of(field, (text,))
    return episodes.c.number.in_(_HAS_NOTE.where(mentions(text)))


def _compare_number(column: sa.ColumnElement[Any], condition: Condition) -> Clause:
    if condition.value is None:
        return column.is_(None)
    if (number := parse_number(condition.value)) is None:
        raise InputError(f"Cannot read {str(condition)[:100]}: it needs a number.")
    clause: Clause = OPERATORS[condition.op](column, number)
    return clause


def _read(field: str, text: str) -> Any:
    try:
        return FIELDS[field].read(text)
    except ValueError as error:
        raise InputError(f"{text[:60]!r} is no value for {field}. {error}") from None


def _is_one_of(field: str, texts: tuple[str, ...]) -> Clause:
    if field == "run":
        return episodes.c.run_id.in_(sa.select(runs.c.id).where(is_named(texts)))
    if field == "tag":
        return episodes.c.number.in_(sa.select(tags.c.episode).where(tags.c.tag.in_(texts)))
    return FIELDS[field].column.in_([sa.literal(_read(field, text)) for text in texts])


def _compare(field: str, op: str, text: str) -> Clause:
    column, value = FIELDS[field].column, _read(field, text)
    if isinstance(value, datetime) and len(text) <= len("2026-12-25"):
        return _compare_day(column, op, value.date())
    clause: Clause = OPERATORS[op](column, value)
    return clause


def _compare_day(column: sa.ColumnElement[Any], op: str, day: date) -> Clause:
    first, last = (datetime.combine(day, at, UTC) for at in (time.min, time.max))
    if op == "=":
        return column.between(first, last)
    clause: Clause = OPERATORS[op](column, first if op in ("<", ">=") else last)
    return clause


def _compare_value(name: str, op: str, text: str | None) -> Clause:
    value = episode_values.c
    having = sa.select(value.episode).where(value.name == name)
    if text is None:
        return episodes.c.number.not_in(having)
    number = parse_number(text)
    if number is None and op != "=":
        raise InputError(f"Cannot read {name}{op}{text[:60]}: {op} needs a number.")
    clause = sa.false() if number is None else OPERATORS[op](value.number, number)
    return episodes.c.number.in_(
        having.where(clause | (value.text == text) if op == "=" else clause)
    )
