"""Running totals of each run, so that counting a whole library reads no episode.

Whoever adds or deletes episodes, or changes a column that a rate depends on, does it inside
`keeping_tally`. Triggers would lock the totals in any order, and so deadlock on Postgres.
"""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from rollreel.core.episode import derive_id
from rollreel.library.database import Database, Insert, in_chunks
from rollreel.library.history import ChangeLog
from rollreel.library.tables import IS_USUAL_RETURN, Moment, episodes, tallies

Value = sa.ColumnElement[Any]

# The return, length and metrics of an episode that was cut short say nothing about the policy.
IS_WHOLE = episodes.c.ended.is_(None) | episodes.c.ended.in_(["terminated", "truncated"])
WHOLE_RETURN = sa.case((IS_WHOLE & IS_USUAL_RETURN, episodes.c["return"]))
WHOLE_LENGTH = sa.case((IS_WHOLE, sa.cast(episodes.c.length, sa.Double)))

KINDS = ("run_id", "env", "task", "phase", "outcome", "reason", "ended", "left_out")
# Those that change together with a tally.
_FACTS = ("video", "outcome", "reason", "left_out", "replaced", "replayed", "corrected")
_LONG_AGO = sa.literal(datetime(1970, 1, 1, tzinfo=UTC), Moment)


def sum_episodes(counted: sa.ColumnElement[bool] | None = None) -> dict[str, Value]:
    """By the names of the tallies' columns."""
    sums = {
        "episodes": sa.func.count(),
        "filmed": sa.func.count(sa.case((episodes.c.video_state == "ready", 1))),
        **sum_values("return", WHOLE_RETURN),
        **sum_values("length", WHOLE_LENGTH),
    }
    if counted is None:
        return sums
    return {name: sa.func.coalesce(total.filter(counted), 0) for name, total in sums.items()}


def sum_values(name: str, value: Value) -> dict[str, Any]:
    # SQLite has no standard deviation, and Postgres refuses a square that is too small to hold.
    square = sa.case((sa.func.abs(value) > 1e-100, value * value))
    return {
        f"{name}s": sa.func.count(value),
        f"{name}_sum": sa.func.sum(value),
        f"{name}_squares": sa.func.sum(square),
    }


# A replaced episode still takes space, and adds to nothing else.
_SUMS = sum_episodes(~episodes.c.is_replaced) | {
    "media_bytes": sa.cast(sa.func.sum(episodes.c.media_bytes), sa.BigInteger)
}


def recount(chosen: sa.ColumnElement[bool]) -> sa.Select[Any]:
    """What these episodes add to the tallies."""
    kinds = [episodes.c[name] for name in KINDS]
    sums = [total.label(name) for name, total in _SUMS.items()]
    # A branch is no sign that its run goes on.
    times = sa.case((episodes.c.parent_id.is_(None), episodes.c.created_at), else_=_LONG_AGO)
    latest = sa.func.max(times).label("latest")
    return sa.select(*kinds, *sums, latest).where(chosen).group_by(*kinds)


_RECOUNT_SOME = recount(episodes.c.number.in_(sa.bindparam("numbers", expanding=True)))


@functools.cache
def _adding(insert: Insert) -> Insert:
    old, new = tallies.c, insert.excluded
    latest = sa.case((new.latest > old.latest, new.latest), else_=old.latest)
    merged = {name: old[name] + new[name] for name in _SUMS}
    merged |= {"latest": latest, "revision": old.revision + 1}
    return insert.on_conflict_do_update(index_elements=["key"], set_=merged)


class Tally:
    def __init__(self, database: Database, connection: sa.Connection) -> None:
        self._database, self._connection = database, connection
        self.log = ChangeLog(connection)
        self._numbers: set[int] = set()
        self._changes: dict[str, dict[str, Any]] = {}

    def added(self, numbers: Iterable[int]) -> None:
        self._numbers.update(numbers)

    def about_to_change(self, numbers: Iterable[int]) -> None:
        """The caller holds the lock on these rows."""
        fresh = set(numbers) - self._numbers
        self._count(fresh, -1)
        self.log.about_to_change(fresh, _FACTS)
        self._numbers |= fresh

    def settle(self) -> None:
        self._count(self._numbers, +1)
        if not self._changes:
            return
        upsert = _adding(self._database.insert(tallies))
        # Last in the transaction and in one order, so that writers cannot deadlock here.
        self._connection.execute(upsert, [self._changes[key] for key in sorted(self._changes)])
        self._numbers, self._changes = set(), {}

    def _count(self, numbers: set[int], sign: int) -> None:
        for some in in_chunks(numbers):
            self._count_some(some, sign)

    def _count_some(self, numbers: list[int], sign: int) -> None:
        for row in self._connection.execute(_RECOUNT_SOME, {"numbers": numbers}).mappings():
            key = derive_id(*(row[name] for name in KINDS))
            change = self._changes.setdefault(key, {**row, **dict.fromkeys(_SUMS, 0), "key": key})
            change["latest"] = max(change["latest"], row["latest"])
            for name in _SUMS:
                change[name] += sign * row[name]


@contextlib.contextmanager
def keeping_tally(database: Database) -> Iterator[tuple[sa.Connection, Tally]]:
    """A writing transaction that ends by bringing the tallies and the change log up to date."""
    with database.write() as connection:
        tally = Tally(database, connection)
        yield connection, tally
        tally.settle()
        tally.log.settle()
