"""Backups take turns with whatever removes files, or a backup could miss some of its own."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator

import sqlalchemy as sa

from rollreel.episodes.locks import FileLock
from rollreel.errors import ConflictError, disk_errors
from rollreel.library.library import Library

log = logging.getLogger("rollreel")
_POSTGRES_LOCK = 0x686F7573
_BUSY = "A backup, prune or deletion is running."


@contextlib.contextmanager
def take_turn(library: Library, *, wait: bool = True) -> Iterator[None]:
    """The turn ends with its process, and on Postgres it holds across machines."""
    if library.database.is_sqlite:
        with disk_errors(library.settings.home):
            path = library.spool.lock_path("housekeeping")
        with FileLock(path) as lock:
            _acquire(lock.acquire, wait)
            yield
    else:
        attempt = sa.select(sa.func.pg_try_advisory_xact_lock(_POSTGRES_LOCK))
        with library.database.read() as connection:
            _acquire(lambda: bool(connection.scalar(attempt)), wait)
            yield


def _acquire(attempt: Callable[[], bool], wait: bool) -> None:
    if attempt():
        return
    if not wait:
        raise ConflictError(f"{_BUSY} Try again when it has ended.")
    log.warning("%s Waiting for it to end.", _BUSY)
    while not attempt():
        time.sleep(0.2)
