"""The fields by which episodes are filtered, sorted, grouped and summarised: one entry each.

An entry alone makes a field work in `where=` and `sort=`, in the URL, the API, the commands and
Python. Metrics, parameters and signals need none, and nor do a run's group and config values.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from datetime import UTC, datetime
from typing import Any, Literal, get_args

import sqlalchemy as sa

from rollreel.core.episode import PHASES, RESULTS, Ended, LeftOut, VideoState
from rollreel.core.parsing import parse_number
from rollreel.errors import suggest
from rollreel.library.tables import episodes, notes, runs, seed_order, tags, tallies


@dataclass(frozen=True)
class Field:
    kind: Literal["text", "ordered", "flag", "own"]
    """Text compares only with = and !=. A flag is true or false, and has no order. Nor has a field
    for which `Selection` has SQL of its own."""
    column: sa.ColumnElement[Any]
    """An episode's value. For a flag, the condition."""
    read: Callable[[str], Any] = str
    """From typed text to such a value. Its ValueError gives the cure."""
    _: KW_ONLY
    shown: sa.ColumnElement[Any] | None = None
    """What people see, if `column` only sorts well."""
    is_logged: bool = False
    """It changes later on, and whoever changes it logs what it was. See history.py."""
    is_searched: bool = False
    """`=` finds a part of its text, in either case."""
    is_key: bool = False
    """A summary can go by it."""
    is_group: bool = False
    """The gallery can group by it."""
    falling: str = ""
    rising: str = ""
    """Their names put these two orders in the gallery's Sort menu."""
    choices: tuple[str, str, str] | None = None
    """Puts a flag in the gallery's More menu: its title, and the words for true and for false."""
    label: str = ""
    """Of a facet, in place of its name."""
    menu: int | None = None
    """The place of a facet's own menu in the gallery's filter bar."""

    @property
    def is_sortable(self) -> bool:
        return self.kind in ("text", "ordered") and not isinstance(self.column, sa.Null)

    @property
    def value(self) -> sa.ColumnElement[Any]:
        return self.column if self.shown is None else self.shown


def _number(text: str) -> float:
    if (number := parse_number(text)) is None:
        raise ValueError("It must be a number.")
    return number


def _count(text: str) -> int | float:
    number = int(text) if text.isascii() and text.isdigit() and len(text) < 20 else _number(text)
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


_row = episodes.c
RUN_NAME = (
    sa.select(runs.c.name).where(runs.c.id == _row.run_id).correlate(episodes).scalar_subquery()
)
_TAGS = (
    sa.select(sa.func.aggregate_strings(tags.c.tag, "\n"))
    .where(tags.c.episode == _row.number)
    .correlate(episodes)
    .scalar_subquery()
)
_HAS_OPEN_NOTE = (
    sa.exists()
    .where(notes.c.episode == _row.number, notes.c.resolved_by.is_(None))
    .correlate(episodes)
)

# The gallery's menus list them in this order.
FIELDS = {
    "filmed_date": Field("ordered", _row.filmed_date, _moment, falling="Filmed first"),
    "date": Field("ordered", _row.created_at, _moment, falling="Newest", rising="Oldest"),
    "created_at": Field("ordered", _row.created_at, _moment),
    "return": Field(
        "ordered", _row["return"], _number, falling="Highest return", rising="Lowest return"
    ),
    "length": Field("ordered", _row.length, _count, falling="Longest", rising="Shortest"),
    "outcome": Field(
        "text", _row.outcome, _one_of(RESULTS), is_logged=True, is_key=True, is_group=True
    ),
    "reason": Field("text", _row.reason, is_logged=True, is_key=True, is_group=True, menu=6),
    "run": Field("text", RUN_NAME, is_key=True, is_group=True, menu=1),
    "env": Field("text", _row.env, is_key=True, label="Environment", menu=2),
    "task": Field("text", _row.task, is_key=True, is_group=True, menu=3),
    "phase": Field("text", _row.phase, _one_of(PHASES), is_key=True, is_group=True, menu=4),
    "instruction": Field(
        "text",
        _row.instruction,
        is_searched=True,
        is_key=True,
        is_group=True,
        label="Instruction has",
    ),
    "whole_instruction": Field("text", _row.instruction),
    "file": Field("text", _row.file, is_searched=True),
    "checkpoint": Field(
        "ordered",
        _row.checkpoint,
        _count,
        is_key=True,
        is_group=True,
        falling="Latest checkpoint",
        rising="Earliest checkpoint",
        menu=5,
    ),
    "seed": Field(
        "ordered",
        _row.seed_order,
        _seed,
        shown=_row.seed,
        is_key=True,
        is_group=True,
        rising="Seed",
    ),
    "left_out": Field("text", _row.left_out, _one_of(get_args(LeftOut)), is_logged=True),
    "ended": Field("text", _row.ended, _one_of(get_args(Ended)), is_key=True),
    "video": Field("text", _row.video_state, _one_of(get_args(VideoState)), is_logged=True),
    "job": Field("text", _row.job_id, is_key=True),
    "id": Field("text", _row.id),
    "parent": Field("text", _row.parent_id),
    "starred": Field(
        "flag",
        _row.starred == sa.true(),
        is_logged=True,
        choices=("Star", "Starred", "Not starred"),
    ),
    "reviewed": Field(
        "flag",
        _row.reviewed_by.is_not(None),
        is_logged=True,
        choices=("Review", "Reviewed", "Not reviewed"),
    ),
    "corrected": Field(
        "flag",
        _row.corrections.is_not(None),
        is_logged=True,
        choices=("Correction", "Corrected", "Not corrected"),
    ),
    "unresolved": Field(
        "flag",
        _HAS_OPEN_NOTE,
        is_logged=True,
        choices=("Open notes", "Has open notes", "No open notes"),
    ),
    "replaced": Field("flag", _row.is_replaced == sa.true(), is_logged=True),
    "replayed": Field("flag", _row.was_replayed == sa.true(), is_logged=True),
    "pinned": Field("flag", _row.pinned == sa.true()),
    "window": Field("flag", _row.is_window == sa.true()),
    "last_evaluation": Field("own", sa.null()),
    "around_checkpoint": Field("own", sa.null(), _count),
    "counted": Field("own", sa.null()),
    "nth": Field("ordered", sa.null()),
    "tag": Field("own", _TAGS, is_logged=True, is_key=True, menu=7),
    "note": Field("own", sa.null()),
}

GROUPS = (*(name for name, field in FIELDS.items() if field.is_group), "none")
KEYS = tuple(name for name, field in FIELDS.items() if field.is_key)
TALLIED = {"run", *(name for name in FIELDS if name in tallies.c)}
"""Those that the running totals tell apart."""
