"""What episodes were at an earlier time, so that a list keeps its members and its order.

A `Snapshot` names a time. Whoever changes one of the `FACTS` logs what it was, with a `ChangeLog`,
and a `History` reads the facts as they stood at a snapshot.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from rollreel.core.values import as_number, finite
from rollreel.library.database import asked_once, in_chunks
from rollreel.library.fields import FIELDS
from rollreel.library.query import Snapshot
from rollreel.library.tables import changes, episode_values, episodes

Clause = sa.ColumnElement[bool]
Value = sa.ColumnElement[Any]

# The fields that change, each as text or null.
FACTS: dict[str, Value] = {
    name: sa.case((field.column, "true")) if field.kind == "flag" else field.column
    for name, field in FIELDS.items()
    if field.is_logged
}
WAS = changes.c.was
_LATEST = sa.select(
    *(sa.select(sa.func.max(table.c.number)).scalar_subquery() for table in (episodes, changes))
)
VALUE = "metrics."
"""Before its name, the fact of a metric."""
_POSTGRES_LOCK = 0x6368616E
_MOST_LISTED = 500
# SQLite prefers a range that has both ends to other indexes.
_HIGHEST_NUMBER = 2**62


@asked_once
def read_snapshot(connection: sa.Connection) -> Snapshot:
    return Snapshot(*(number or 0 for number in connection.execute(_LATEST).one()))


def had_tag(tag: str) -> Clause:
    """A clause on `WAS`. SQLite's LIKE would ignore the case."""
    lines = sa.literal("\n").concat(WAS).concat("\n")
    return sa.func.replace(lines, f"\n{tag}\n", "") != lines


class ChangeLog:
    """Logs how one transaction changes some facts."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._before: dict[int, dict[str, str | None]] = defaultdict(dict)
        self._values: list[dict[str, Any]] = []

    def value_changes(self, number: int, name: str, was: object) -> None:
        """For a metric, of which the caller knows that it changes."""
        text = None if (known := finite(as_number(was))) is None else repr(known)
        self._values.append({"episode": number, "fact": VALUE + name, "was": text})

    def about_to_change(self, numbers: Iterable[int], facts: Sequence[str]) -> None:
        """The caller holds the lock on these rows."""
        for number, values in self._read(numbers, facts):
            self._before[number] = values | self._before[number]

    def settle(self) -> None:
        facts = sorted({fact for values in self._before.values() for fact in values})
        rows = [
            {"episode": number, "fact": fact, "was": was}
            for number, now in self._read(self._before, facts)
            for fact, was in self._before[number].items()
            if was != now[fact]
        ]
        rows, self._values = rows + self._values, []
        self._before.clear()
        if not rows:
            return
        # Numbers must rise in the order of commits. Taken last, this lock cannot deadlock.
        if self._connection.dialect.name == "postgresql":
            self._connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
        self._connection.execute(changes.insert(), rows)

    def _read(
        self, numbers: Iterable[int], facts: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, str | None]]]:
        for some in in_chunks(numbers):
            select = sa.select(episodes.c.number, *(FACTS[fact] for fact in facts))
            for number, *values in self._connection.execute(
                select.where(episodes.c.number.in_(some))
            ):
                yield number, dict(zip(facts, values, strict=True))


@contextlib.contextmanager
def logging_changes(connection: sa.Connection, chosen: Clause, fact: str) -> Iterator[None]:
    """Around the end of a transaction that changes a fact of these episodes, but no tally."""
    log = ChangeLog(connection)
    log.about_to_change(lock_episodes(connection, chosen), [fact])
    yield
    log.settle()


def lock_episodes(connection: sa.Connection, chosen: Clause) -> Sequence[int]:
    """In order, so that two writers on Postgres take turns and cannot deadlock."""
    rows = sa.select(episodes.c.number).where(chosen).order_by(episodes.c.number)
    return connection.scalars(rows.with_for_update(key_share=True)).all()


class History:
    """Turns SQL about episodes as they are into SQL about a snapshot.

    What has not changed since is left as it is, so that the same indexes serve it."""

    def __init__(self, connection: sa.Connection, snapshot: Snapshot | None) -> None:
        self._connection = connection
        self._latest = read_snapshot(connection) if snapshot else Snapshot(0, 0)
        self._snapshot = snapshot or self._latest

    @property
    def has_grown(self) -> bool:
        return self._latest.episode > self._snapshot.episode

    @cached_property
    def existed(self) -> Clause:
        # The sum keeps a planner from preferring this range to an index that sorts.
        return episodes.c.number + 0 <= self._snapshot.episode if self.has_grown else sa.true()

    def has_changed(self, fact: str, was: Clause | None = None) -> bool:
        is_logged = fact in FACTS or fact.startswith(VALUE)
        if not is_logged or self._latest.change <= self._snapshot.change:
            return False
        some = sa.exists().where(self._since(fact), sa.true() if was is None else was)
        return bool(self._connection.scalar(sa.select(some)))

    def differing(self, facts: Sequence[str]) -> tuple[Clause | None, Clause | None]:
        """The episodes that were added since, and the others in which such a fact has changed.

        None where there are none."""
        added = episodes.c.number.between(self._snapshot.episode + 1, _HIGHEST_NUMBER)
        since = [self._since(fact) for fact in facts if self.has_changed(fact)]
        changed = sa.select(changes.c.episode).where(sa.or_(sa.false(), *since))
        return added if self.has_grown else None, episodes.c.number.in_(changed) if since else None

    def value(self, fact: str) -> Value:
        if not self.has_changed(fact):
            return FACTS[fact]
        now, first = FACTS[fact], self._first(fact, WAS)
        if (earlier := self._list_earlier(fact, WAS)) is None:
            return sa.case((first.exists(), first.scalar_subquery()), else_=now)
        cases = [(episodes.c.number.in_(some), was) for was, some in earlier.items()]
        return sa.type_coerce(sa.case(*cases, else_=now), sa.Text) if cases else now

    def number(self, name: str) -> Value | None:
        """A metric as it was. None if it has changed in no episode."""
        if not self.has_changed(VALUE + name):
            return None
        row, first = episode_values.alias().c, self._first(VALUE + name, sa.cast(WAS, sa.Double))
        own = sa.select(row.number).where(row.episode == episodes.c.number, row.name == name)
        now = own.correlate(episodes).scalar_subquery()
        return sa.case((first.exists(), first.scalar_subquery()), else_=now)

    def held(self, fact: str, now: Clause, then: Clause) -> Clause:
        """Whether a condition held: `now` states it for an episode, and `then` for `WAS`."""
        if not self.has_changed(fact):
            return now
        then = sa.func.coalesce(then, sa.false(), type_=sa.Boolean)
        if (earlier := self._list_earlier(fact, then)) is None:
            first = self._first(fact, then).scalar_subquery()
            return sa.func.coalesce(first, now, type_=sa.Boolean)
        if False in earlier:
            now &= episodes.c.number.not_in(earlier[False])
        return now | episodes.c.number.in_(earlier[True]) if True in earlier else now

    def _list_earlier(self, fact: str, value: Value) -> dict[Any, list[int]] | None:
        """The episodes whose fact has changed, by what `value` was. None if they are many."""
        select = sa.select(changes.c.episode, value).where(self._since(fact))
        oldest_first = select.order_by(changes.c.number).limit(_MOST_LISTED + 1)
        rows = self._connection.execute(oldest_first).all()
        if len(rows) > _MOST_LISTED:
            return None
        found = defaultdict(list)
        for number, was in {row[0]: row[1] for row in reversed(rows)}.items():
            found[was].append(number)
        return found

    def _since(self, fact: str) -> Clause:
        is_later = (changes.c.fact == fact) & (changes.c.number > self._snapshot.change)
        return is_later & (changes.c.episode + 0 <= self._snapshot.episode)

    def _first(self, fact: str, value: Value) -> sa.Select[Any]:
        own = sa.select(value).where(changes.c.episode == episodes.c.number, self._since(fact))
        return own.order_by(changes.c.number).limit(1).correlate(episodes)
