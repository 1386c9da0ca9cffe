"""Keeping each run's attempts, and marking the episodes that a resumption has abandoned.

The marks follow from the stored episodes alone, so the order of arrival does not matter, and later
episodes can take them back. resumptions.py decides.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from rollreel.episodes.ids import derive_id
from rollreel.library.database import Database
from rollreel.library.history import in_chunks
from rollreel.library.policy_files import own_file
from rollreel.library.resumptions import Attempt, judge_attempts
from rollreel.library.tables import attempts, episodes, runs
from rollreel.library.tallies import Tally

Row = Mapping[str, Any]
_Key = tuple[str, str]

_NAME = sa.func.coalesce(episodes.c.attempt, episodes.c.job_id, "")
_PHASE = sa.func.coalesce(episodes.c.phase, "")


def name_version(checkpoint: int | None, policy: str | None) -> str | None:
    """A job's attempt is the version of the file that it played, whichever job that was."""
    file = own_file(policy)
    return derive_id(checkpoint, *file) if file and checkpoint is not None else None


def lock_attempts(connection: sa.Connection, rows: Iterable[Row]) -> None:
    """Before these episodes are inserted, so that each writer sees what the last one stored."""
    ids = {row["run_id"] for row in rows if _takes_part(row)}
    if ids and connection.dialect.name == "postgresql":
        chosen = sa.select(runs.c.id).where(runs.c.id.in_(ids)).order_by(runs.c.id)
        connection.execute(chosen.with_for_update(key_share=True))


def follow_attempts(
    database: Database, connection: sa.Connection, tally: Tally, rows: Mapping[int, Row]
) -> None:
    """For the episodes that a transaction has just inserted, by number."""
    arrived: dict[str, dict[_Key, dict[int, Row]]] = defaultdict(lambda: defaultdict(dict))
    for number, row in rows.items():
        if _takes_part(row):
            key = row["attempt"] or row["job_id"] or "", row["phase"] or ""
            arrived[row["run_id"]][key][number] = row
    for run_id, new in arrived.items():
        stored = _read(connection, run_id)
        known = dict(stored)
        for key, own in new.items():
            # One that was cut short may be stored long after its attempt, when the process ends.
            if whole := [row for row in own.values() if row["ended"] != "interrupted"]:
                known[key] = _extend(known.get(key), key, whole)
        since = min(row["created_at"] for own in new.values() for row in own.values())
        judged = judge_attempts(connection, run_id, list(known.values()), since)
        for (key, old), attempt in zip(known.items(), judged, strict=True):
            if attempt != stored.get(key):
                _write(database, connection, run_id, attempt)
            if attempt.abandoned_from != old.abandoned_from:
                _mark(connection, tally, attempt, _episodes_of(run_id, attempt))
            elif attempt.abandoned_from is not None and key in new:
                _mark(connection, tally, attempt, episodes.c.number.in_(list(new[key])))


def _takes_part(row: Row) -> bool:
    """An import's times and order say nothing about the training."""
    return row["checkpoint"] is not None and not row["key"] and row["origin"] != "import"


def _episodes_of(run_id: str, attempt: Attempt) -> sa.ColumnElement[bool]:
    return sa.and_(
        episodes.c.run_id == run_id,
        episodes.c.checkpoint >= attempt.first,
        episodes.c.key.is_(None),
        episodes.c.origin != "import",
        sa.tuple_(_NAME, _PHASE) == (attempt.name, attempt.phase),
    )


def _read(connection: sa.Connection, run_id: str) -> dict[_Key, Attempt]:
    own = sa.select(*attempts.c[Attempt._fields]).where(attempts.c.run_id == run_id)
    return {(row.name, row.phase): Attempt(*row) for row in connection.execute(own)}


def _write(database: Database, connection: sa.Connection, run_id: str, attempt: Attempt) -> None:
    row = attempt._asdict()
    upsert = database.insert(attempts).on_conflict_do_update(
        index_elements=["run_id", "name", "phase"], set_=row
    )
    connection.execute(upsert, row | {"run_id": run_id})


def _extend(old: Attempt | None, key: _Key, rows: list[Row]) -> Attempt:
    checkpoints = [row["checkpoint"] for row in rows] + ([old.first, old.last] if old else [])
    times = [row["created_at"] for row in rows] + ([old.started_at, old.ended_at] if old else [])
    file = own_file(rows[0]["policy"])
    return Attempt(
        *key,
        is_job=bool(rows[0]["job_id"] or rows[0]["policy"]),
        file=file[0] if file else None,
        first=min(checkpoints),
        last=max(checkpoints),
        started_at=min(times),
        ended_at=max(times),
        abandoned_from=old.abandoned_from if old else None,
    )


def _mark(
    connection: sa.Connection, tally: Tally, attempt: Attempt, chosen: sa.ColumnElement[bool]
) -> None:
    start, cause = attempt.abandoned_from, episodes.c.left_out
    is_lost = sa.false() if start is None else episodes.c.checkpoint >= max(start, attempt.first)
    for value, is_wrong in (
        ("abandoned", is_lost & cause.is_(None)),
        (None, ~is_lost & (cause == "abandoned")),
    ):
        wrong = sa.select(episodes.c.number).where(chosen, is_wrong).order_by(episodes.c.number)
        for some in in_chunks(connection.scalars(wrong.with_for_update()).all()):
            tally.about_to_change(some)
            change = episodes.update().where(episodes.c.number.in_(some))
            connection.execute(change.values(left_out=value))
