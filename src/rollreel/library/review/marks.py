"""What reviewers put on episodes: tags, stars, pins, the reviewed mark and corrections."""

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from rollreel import limits
from rollreel.core.episode import ID_PATTERN, Result
from rollreel.core.values import check_line
from rollreel.errors import InputError, NotFoundError
from rollreel.library.database import in_chunks
from rollreel.library.episodes import get_episode
from rollreel.library.history import lock_episodes, logging_changes
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.records import Correction
from rollreel.library.selection import Clause, Selection
from rollreel.library.tables import episodes, tags
from rollreel.library.tallies import keeping_tally

# A transaction for each batch, so that marking a million episodes never locks recording out.
BATCH_SIZE = 5000
_MARKS = ("tag", "starred", "reviewed")


@dataclass(frozen=True, kw_only=True)
class Change:
    """It names only what changes, so that two people's changes add up. None leaves a mark as is."""

    add_tags: Sequence[str] = ()
    remove_tags: Sequence[str] = ()
    starred: bool | None = None
    reviewed: bool | None = None
    outcome: Result | None = None
    reason: str | None = None
    remove_correction: bool = False

    @property
    def corrects(self) -> bool:
        return bool(self.outcome or self.remove_correction)


def check_tag(tag: str) -> str:
    return check_line("A tag", tag)


def tag_episodes(library: Library, ids: Collection[str], tag: str) -> int:
    """How many of them exist."""
    chosen = episodes.c.id.in_(list(filter(ID_PATTERN.fullmatch, ids)))
    with library.database.write() as connection, logging_changes(connection, chosen, "tag"):
        _add_tag(library, connection, chosen, tag)
        return connection.scalar(sa.select(sa.func.count()).where(chosen)) or 0


def pin(connection: sa.Connection, ids: Collection[str]) -> None:
    """A pin keeps the footage that something cites from being pruned."""
    chosen = episodes.c.id.in_(sorted(filter(ID_PATTERN.fullmatch, ids))) & ~episodes.c.pinned
    connection.execute(episodes.update().where(chosen).values(pinned=True))


def set_pinned(library: Library, ids: Collection[str], pinned: bool) -> None:
    """Changes nothing if one of them is missing."""
    chosen = episodes.c.id.in_([get_episode(library, id).id for id in ids])
    with library.database.write() as connection:
        connection.execute(episodes.update().where(chosen).values(pinned=pinned))


def mark_episodes(library: Library, ids: Collection[str], change: Change, author: str) -> int:
    """How many were marked. If one of them does not exist, none is."""
    wanted = episodes.c.id.in_(list(filter(ID_PATTERN.fullmatch, ids)))
    with library.database.read() as connection:
        rows = connection.execute(
            sa.select(*episodes.c["id", "number", "is_window"]).where(wanted)
        ).all()
    numbers = {row.id: row.number for row in rows}
    if change.outcome and rows and all(row.is_window for row in rows):
        raise InputError("A window spans several episodes, so it has no outcome to correct.")
    if missing := set(ids) - set(numbers):
        raise NotFoundError(f"There is no episode {min(missing)[:60]!r} in this library.")
    return _mark(library, list(numbers.values()), change, author)


def mark_selection(library: Library, query: Query, change: Change, author: str) -> int:
    """Marks all of it, whatever its limit. It is read first, since marks can change it."""
    with library.database.read() as connection:
        selected = sa.select(episodes.c.number).where(Selection(connection, query).clause)
        numbers = list(connection.scalars(selected))
    return _mark(library, numbers, change, author)


def _mark(library: Library, numbers: list[int], change: Change, author: str) -> int:
    change = _checked(change)
    for batch in in_chunks(sorted(numbers), BATCH_SIZE):
        chosen = episodes.c.number.in_(batch)
        with keeping_tally(library.database) as (connection, tally):
            tally.log.about_to_change(lock_episodes(connection, chosen), _MARKS)
            tally.about_to_change(batch if change.corrects else ())
            _apply(library, connection, chosen, change, author)
    return len(numbers)


def _checked(change: Change) -> Change:
    reason = (change.reason or "").strip()
    if reason and not change.outcome:
        raise InputError("A reason belongs to a corrected outcome. Give the outcome too.")
    if change.outcome and change.remove_correction:
        raise InputError("Give an outcome or remove the correction, but not both.")
    return dataclasses.replace(
        change,
        add_tags=sorted(map(check_tag, change.add_tags)),
        remove_tags=sorted(map(check_tag, change.remove_tags)),
        reason=check_line("A reason", reason, limits.MAX_NAME_LENGTH) if reason else None,
    )


def _apply(
    library: Library, connection: sa.Connection, chosen: Clause, change: Change, author: str
) -> None:
    if change.remove_tags:
        own = tags.c.episode.in_(sa.select(episodes.c.number).where(chosen))
        connection.execute(sa.delete(tags).where(own, tags.c.tag.in_(change.remove_tags)))
    for tag in change.add_tags:
        _add_tag(library, connection, chosen, tag)
    update = sa.update(episodes).where(chosen)
    if change.starred is not None:
        connection.execute(update.values(starred=change.starred))
    if change.reviewed is not None:
        first_reviewer = sa.func.coalesce(episodes.c.reviewed_by, author)
        connection.execute(update.values(reviewed_by=first_reviewer if change.reviewed else None))
    if change.corrects:
        _correct(connection, chosen, change.outcome, change.reason, author)


def _add_tag(library: Library, connection: sa.Connection, chosen: Clause, tag: str) -> None:
    """`chosen` picks rows of `episodes`. In order, so that two writers cannot deadlock."""
    rows = sa.select(episodes.c.number, sa.literal(check_tag(tag))).where(chosen).order_by("number")
    insert = library.database.insert(tags).from_select(["episode", "tag"], rows)
    connection.execute(insert.on_conflict_do_nothing())


def _correct(
    connection: sa.Connection,
    chosen: Clause,
    outcome: Result | None,
    reason: str | None,
    author: str,
) -> None:
    """Without an outcome, or with the rule's own, the rule decides again."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    columns = sa.select(*episodes.c["number", "outcome", "reason", "corrections", "overruled"])
    updates = []
    for row in connection.execute(columns.where(chosen, ~episodes.c.is_window)).all():
        old = {"outcome": row.outcome, "reason": row.reason}
        new = ruled = row.overruled or old
        if outcome:
            # An outcome that stays keeps its reason, and the rule's outcome gets its own back.
            implied = {each["outcome"]: each["reason"] for each in (ruled, old)}
            new = {"outcome": outcome, "reason": reason or implied.get(outcome)}
        if new != old or (row.overruled and not outcome):
            correction = Correction(
                was_outcome=row.outcome, was_reason=row.reason, **new, author=author, at=now
            )
            history = [*(row.corrections or ()), dataclasses.asdict(correction)]
            marks = {"corrections": history, "overruled": None if new == ruled else ruled}
            updates.append({"row": row.number, **marks, **new})
    if updates:
        update = sa.update(episodes).where(episodes.c.number == sa.bindparam("row"))
        connection.execute(update, updates)
