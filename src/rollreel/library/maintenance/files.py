"""The media files that rows and reports refer to, and taking turns at removing them."""

import contextlib
import hashlib
import logging
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa

from rollreel.core.episode import ID_PATTERN
from rollreel.core.locks import FileLock
from rollreel.errors import ConflictError, disk_errors
from rollreel.library.database import in_chunks
from rollreel.library.library import Library
from rollreel.library.media import MissingMediaError
from rollreel.library.runs import lock_names
from rollreel.library.tables import episodes, report_versions

log = logging.getLogger("rollreel")

BATCH_SIZE = 500
_ID = ID_PATTERN.pattern
# A whole file, or what a killed writer left of one. Anything else in a store is not ours.
KEY_PATTERN = re.compile(rf"[a-z2-7]{{2}}/({_ID}-[0-9a-f]{{16}}\.(mp4|jpg)|\.?{_ID}\.part)")
IS_FILMED = episodes.c.video_state == "ready"

# Writers wait while files are deleted, and on SQLite they look for the lock only this often.
_DELETED_AT_ONCE = 20
_POLL_SECONDS = 0.1


class Turn(NamedTuple):
    name: str
    postgres_lock: int
    busy: str


_MEDIA = Turn("housekeeping", 0x686F7573, "A backup, prune or deletion is running.")


def lock_media(library: Library, *, wait: bool = True) -> contextlib.AbstractContextManager[None]:
    """Backups take turns with whatever removes files, or a backup could miss some of its own."""
    return take_turn(library, _MEDIA, wait=wait)


@contextlib.contextmanager
def take_turn(library: Library, turn: Turn, *, wait: bool = True) -> Iterator[None]:
    """The turn ends with its process, and on Postgres it holds across machines."""
    if library.database.is_sqlite:
        with disk_errors(library.settings.home):
            path = library.spool.lock_path(turn.name)
        with FileLock(path) as lock:
            _acquire(lock.acquire, wait, turn.busy)
            yield
    else:
        attempt = sa.select(sa.func.pg_try_advisory_xact_lock(turn.postgres_lock))
        with library.database.read() as connection:
            _acquire(lambda: bool(connection.scalar(attempt)), wait, turn.busy)
            yield


def _acquire(attempt: Callable[[], bool], wait: bool, busy: str) -> None:
    if attempt():
        return
    if not wait:
        raise ConflictError(f"{busy} Try again when it has ended.")
    log.warning("%s Waiting for it to end.", busy)
    while not attempt():
        time.sleep(0.2)


def keys_of(views: list[dict[str, Any]]) -> set[str]:
    return {view[kind] for view in views for kind in ("video", "poster")}


def _episode_of(key: str) -> str:
    return key.partition("/")[2].partition("-")[0]


def list_keys(connection: sa.Connection, *clauses: sa.ColumnElement[bool]) -> Iterator[str]:
    filmed = sa.select(episodes.c.views).where(IS_FILMED, *clauses)
    with connection.execute(filmed.execution_options(yield_per=BATCH_SIZE)) as rows:
        for row in rows:
            yield from sorted(keys_of(row.views))


def find_used(library: Library, keys: Iterable[str]) -> set[str]:
    """Those that an episode refers to at this moment."""
    used: set[str] = set()
    for batch in in_chunks(keys, BATCH_SIZE):
        with library.database.read() as connection:
            used |= _used(connection, batch)
    return used


def delete_unused(library: Library, keys: set[str]) -> None:
    """Call it after the rows have changed, so that a crash leaves orphans and no gaps.

    The same footage may be arriving again, so no ingest commits between the look and the deletion.
    """
    for batch in in_chunks(sorted(keys), _DELETED_AT_ONCE):
        with library.database.write() as connection:
            lock_names(connection, shared=False)
            start = time.monotonic()
            for key in set(batch) - _used(connection, batch):
                library.media.delete(key)
            held = time.monotonic() - start
        time.sleep(min(held, _POLL_SECONDS))


def _used(connection: sa.Connection, keys: list[str]) -> set[str]:
    own = episodes.c.id.in_({_episode_of(key) for key in keys})
    return set(keys).intersection(list_keys(connection, own))


def is_intact(key: str, copy: Path) -> bool:
    """Whether the file has the content that its key names."""
    with copy.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16] in key


def fetch(library: Library, key: str, copy: Path) -> bool:
    """False if the file is missing."""
    try:
        library.media.copy_to(key, copy)
    except MissingMediaError:
        return False
    return True


def find_citations(connection: sa.Connection) -> dict[str, set[str]]:
    """By an episode's id, the reports that show it in any of their versions.

    Saving a report pins its episodes, but a pin can be taken off.
    """
    cited = defaultdict(set)
    for report, figures in connection.execute(sa.select(*report_versions.c["report", "citations"])):
        for episode in _list_ids(figures):
            cited[episode].add(report)
    return dict(cited)


def _list_ids(value: object) -> Iterator[str]:
    if isinstance(value, str) and ID_PATTERN.fullmatch(value):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _list_ids(each)
