"""Dropping videos to free space, and comparing the media files with the rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa

from rollreel.errors import ConflictError, disk_errors
from rollreel.library.fields import RUN_NAME
from rollreel.library.library import Library
from rollreel.library.maintenance import files
from rollreel.library.query import Query
from rollreel.library.runs import check_runs_exist
from rollreel.library.selection import Clause, Selection
from rollreel.library.tables import episodes, notes, shares
from rollreel.library.tallies import keeping_tally

_Row = sa.Row[*tuple[Any, ...]]
_IS_MARKED = (
    episodes.c.pinned
    | episodes.c.starred
    | sa.exists().where(notes.c.episode == episodes.c.number).correlate(episodes)
    | sa.exists().where(shares.c.episode_id == episodes.c.id).correlate(episodes)
)
Replay = Literal["proven", "unproven", "impossible"]
"""Whether a replay can bring a video back. Only one that has done so proves it."""
_REPLAY = sa.case(
    (episodes.c.recipe_id.is_(None), "impossible"),
    (episodes.c.was_replayed, "proven"),
    else_="unproven",
)
_CANDIDATES = sa.select(
    *episodes.c["number", "id", "created_at", "media_bytes"],
    _REPLAY.label("replay"),
    RUN_NAME.label("run"),
    _IS_MARKED.label("is_marked"),
).order_by(episodes.c.created_at, episodes.c.number)


@dataclass(frozen=True, kw_only=True)
class PruningRule:
    """A video goes if it meets all that is given."""

    runs: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    before: datetime | None = None
    budget: int | None = None
    """The oldest go until the media of the runs, or of the library, take this many bytes."""


@dataclass
class Pruning:
    total_bytes: int
    """What the runs took before."""
    videos: Counter[str] = field(default_factory=Counter)
    freed: Counter[str] = field(default_factory=Counter)
    """Bytes. Both count by the run's name."""
    replays: Counter[tuple[str, Replay]] = field(default_factory=Counter)
    """Videos, by the run's name and whether they can come back."""
    spared: int = 0

    @property
    def bytes_left(self) -> int:
        return self.total_bytes - self.freed.total()

    def count(self, row: _Row) -> None:
        self.videos[row.run] += 1
        self.freed[row.run] += row.media_bytes
        self.replays[row.run, row.replay] += 1


def plan_pruning(library: Library, rule: PruningRule) -> Pruning:
    """What `prune` would do."""
    pruning = _start(library, rule)
    for batch in _choose(library, rule, pruning):
        for row in batch:
            pruning.count(row)
    return pruning


def prune(library: Library, rule: PruningRule) -> Pruning:
    with files.lock_media(library):
        pruning = _start(library, rule)
        for batch in _choose(library, rule, pruning):
            dropped = _drop(library, [row.number for row in batch])
            pruning.spared += len(batch) - len(dropped)
            for row in batch:
                if row.number in dropped:
                    pruning.count(row)
    return pruning


def _start(library: Library, rule: PruningRule) -> Pruning:
    check_runs_exist(library, rule.runs)
    with library.database.read() as connection:
        own = Selection(connection, Query(run=rule.runs), with_hidden=True).clause
        total = connection.scalar(sa.select(sa.func.sum(episodes.c.media_bytes)).where(own))
    return Pruning(int(total or 0))


def _choose(library: Library, rule: PruningRule, pruning: Pruning) -> Iterator[list[_Row]]:
    """Batches to drop, each of which the caller counts before it asks for the next."""
    query = Query(run=rule.runs, outcome=rule.outcomes)
    with library.database.read() as connection:
        cited = files.find_citations(connection)
        clause = Selection(connection, query, with_hidden=True).clause & files.IS_FILMED
    if rule.before:
        clause &= episodes.c.created_at < rule.before
    batch: list[_Row] = []
    planned = 0
    for row in _scan(library, clause):
        is_enough = rule.budget is not None and pruning.bytes_left - planned <= rule.budget
        if batch and (is_enough or len(batch) == files.BATCH_SIZE):
            yield batch
            batch, planned = [], 0
        if rule.budget is not None and pruning.bytes_left <= rule.budget:
            return
        if row.is_marked or row.id in cited:
            pruning.spared += 1
        else:
            batch.append(row)
            planned += row.media_bytes
    yield batch


def _scan(library: Library, clause: Clause) -> Iterator[_Row]:
    later: Clause = sa.true()
    while True:
        with library.database.read() as connection:
            page = _CANDIDATES.where(clause, later).limit(files.BATCH_SIZE)
            rows = connection.execute(page).all()
        if not rows:
            return
        yield from rows
        last = rows[-1].created_at, rows[-1].number
        later = sa.tuple_(episodes.c.created_at, episodes.c.number) > last


def _drop(library: Library, numbers: list[int]) -> set[int]:
    """Returns the episodes that were still unmarked, and so lost their videos."""
    chosen = episodes.c.number.in_(numbers)
    pruned = f"Its video was pruned on {datetime.now(UTC):%Y-%m-%d}"
    causes: dict[Replay, str] = {
        "unproven": f"{pruned}. No replay of it is known to have worked, so one may fail.",
        "impossible": f"{pruned}, and it cannot be replayed.",
    }
    emptied = {
        "views": [],
        "media_bytes": 0,
        "video_state": sa.case({"impossible": "none"}, value=_REPLAY, else_="renderable"),
        "video_cause": sa.case(causes, value=_REPLAY),
    }
    with keeping_tally(library.database) as (connection, tally):
        # Marks are read only when the rows are locked, so one that has just arrived wins.
        locked = sa.select(episodes.c.number).where(chosen).order_by(episodes.c.number)
        connection.execute(locked.with_for_update()).all()
        unmarked = sa.select(*episodes.c["number", "views"]).where(chosen, ~_IS_MARKED)
        views = {row.number: row.views for row in connection.execute(unmarked)}
        tally.about_to_change(views)
        connection.execute(episodes.update().where(episodes.c.number.in_(views)).values(emptied))
    files.delete_unused(library, {key for each in views.values() for key in files.keys_of(each)})
    return set(views)


@dataclass(frozen=True)
class Findings:
    """Each list holds media keys."""

    used: int
    missing: list[str]
    damaged: list[str]
    orphaned: list[str]
    recent: list[str]
    """No episode has these yet, but ingest stores a file before its row."""

    @property
    def is_clean(self) -> bool:
        return not (self.missing or self.damaged or self.orphaned)


def check_media(library: Library, grace: timedelta, *, read_files: bool = True) -> Findings:
    settled = datetime.now(UTC) - grace
    with library.database.read() as connection:
        used = set(files.list_keys(connection))
    stored = {
        each.key: each.modified
        for each in library.media.list()
        if files.KEY_PATTERN.fullmatch(each.key)
    }
    missing, damaged = used - stored.keys(), set()
    if read_files:
        with disk_errors(library.settings.home), library.spool.workspace() as workspace:
            copy = workspace.new_path(".media")
            for key in sorted(used - missing):
                if not files.fetch(library, key, copy):
                    missing.add(key)
                elif not files.is_intact(key, copy):
                    damaged.add(key)
    # The rows are read again, since episodes may have been stored or pruned in the meantime.
    unused = stored.keys() - used
    unused -= files.find_used(library, unused)
    return Findings(
        used=len(used),
        missing=sorted(files.find_used(library, missing)),
        damaged=sorted(damaged),
        orphaned=sorted(key for key in unused if stored[key] <= settled),
        recent=sorted(key for key in unused if stored[key] > settled),
    )


def remove_orphans(library: Library, findings: Findings) -> None:
    if findings.orphaned and findings.used == len(findings.missing):
        raise ConflictError(
            f"The database {library.database} refers to none of these files, so they may be "
            "another library's. Check ROLLREEL_DATABASE_URL, or delete them by hand."
        )
    with files.lock_media(library):
        files.delete_unused(library, set(findings.orphaned))
