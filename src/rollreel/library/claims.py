"""Keeping a SQLite file to one host at a time, since its write-ahead log needs shared memory.

A process has a claim file while it has a connection. It writes its own before it looks for those
of other hosts, so of two that come at once at least one sees the other. A claim holds while its
lock does. Because locks may not reach other hosts, it also holds for a while after each renewal.
"""

import contextlib
import os
import random
import threading
import time
from pathlib import Path

from rollreel.core.hosts import host_of, new_tagged_name
from rollreel.core.locks import FileLock
from rollreel.errors import StorageError, disk_errors

EXPIRY_SECONDS = 30
_RENEWAL_SECONDS = 3
_PATIENCE_SECONDS = 2
_BRIEF, _LASTING = ".brief", ".lasting"
# For the whole process, as SQLite shares its outdated view of a file with each new connection.
_lost_homes: set[Path] = set()


class OpenElsewhereError(StorageError):
    """Another host has the database."""


class TakenOverError(StorageError):
    """Another host took it while this process was suspended."""


class Claim:
    """A brief one is a sync process's: it never waits, and others wait for it."""

    def __init__(self, home: Path, *, is_brief: bool) -> None:
        self._home, self._is_brief = home, is_brief
        self._folder = home / "hosts"
        self._forget()

    def add_connection(self) -> None:
        if self._process != os.getpid():
            self._forget()
        with self._counting, disk_errors(self._home):
            if not self._connections:
                self._take()
            self._connections += 1

    def remove_connection(self) -> None:
        with self._counting:
            self._connections -= 1
            if not self._connections and self._process == os.getpid():
                self._drop()

    def is_lost(self) -> bool:
        is_late = time.time() - self._renewed_at > EXPIRY_SECONDS / 2
        if is_late and (lock := self._lock) and not self._renew(lock.path):
            _lost_homes.add(self._home)
        return self._home in _lost_homes

    def confirm(self) -> None:
        if self.is_lost():
            raise TakenOverError(
                f"Another host took over the library in {self._home} while this process was "
                "suspended. Start it again."
            )

    def _forget(self) -> None:
        self._process, self._connections, self._renewed_at = os.getpid(), 0, 0.0
        self._counting, self._dropped = threading.RLock(), threading.Event()
        self._lock: FileLock | None = None

    def _take(self) -> None:
        self._folder.mkdir(exist_ok=True)
        start = time.monotonic()
        try:
            while others := self._write_and_look():
                lasting = [each for each in others if each.suffix != _BRIEF]
                patience = _PATIENCE_SECONDS if lasting else 2 * EXPIRY_SECONDS
                if self._is_brief or time.monotonic() - start > patience:
                    raise self._explain((lasting or others)[0])
                if lasting:  # which may be waiting for this one
                    self._drop()
                time.sleep(random.uniform(0.02, 0.2))
        except BaseException:
            self._drop()
            raise

    def _write_and_look(self) -> list[Path]:
        """Returns the claims of other hosts that hold."""
        while not self._lock:
            name = new_tagged_name() + (_BRIEF if self._is_brief else _LASTING)
            if (lock := FileLock(self._folder / name)).acquire():
                self._lock, self._dropped = lock, threading.Event()
                self._renewed_at = time.time()
                own = lock.path, self._dropped
                threading.Thread(target=self._keep, args=own, daemon=True).start()
        now = _read_date(self._lock.path)  # by the disk's clock, as the hosts' own may differ
        others = (each for each in self._folder.iterdir() if each != self._lock.path)
        return [each for each in others if _holds(each, now) and not host_of(each).is_here]

    def _keep(self, path: Path, dropped: threading.Event) -> None:
        while not dropped.wait(_RENEWAL_SECONDS):
            self._renew(path)

    def _renew(self, path: Path) -> bool:
        """Returns whether the claim is still there."""
        with contextlib.suppress(OSError):
            os.utime(path)
            self._renewed_at = time.time()
        return os.access(path, os.F_OK)

    def _drop(self) -> None:
        self._dropped.set()
        if lock := self._lock:
            self._lock = None
            lock.release()
            with contextlib.suppress(OSError):
                lock.path.unlink()

    def _explain(self, other: Path) -> OpenElsewhereError:
        return OpenElsewhereError(
            f"The library in {self._home} is open on another host, {host_of(other)}, and SQLite is "
            "safe on only one at a time. Run this there, or set ROLLREEL_SERVER to the address of "
            f"its server. If rollreel was just killed there, try again in {EXPIRY_SECONDS} seconds."
        )


def _read_date(path: Path) -> float:
    """NFS answers a plain stat from its cache. Windows lets nobody read a locked file."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.fstat(descriptor).st_mtime
    finally:
        os.close(descriptor)


def _holds(claim: Path, now: float) -> bool:
    """Deletes it if not."""
    try:
        if now - _read_date(claim) < EXPIRY_SECONDS:
            return True
        with FileLock(claim) as lock:
            if not lock.acquire():
                return True
        claim.unlink()
    except FileNotFoundError:
        pass
    return False
