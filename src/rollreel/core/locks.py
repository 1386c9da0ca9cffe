"""Locks between processes, which end with their holder.

Not `filelock`, because these live inside trainers: from Python 3.12 it installs an audit hook,
which slows the whole process. A forked child lets go of the locks that it inherits.

Windows lets nobody read, write or delete a locked file, so keep data in another.
"""

import contextlib
import os
import sys
import time
from pathlib import Path

from typing_extensions import Self

_held: set["FileLock"] = set()


class FileLock:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None

    def acquire(self, seconds: float = 0) -> bool:
        deadline = time.monotonic() + seconds
        while not self._try():
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.005)
        return True

    def release(self) -> None:
        _held.discard(self)
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def _try(self) -> bool:
        if self._descriptor is None:
            _held.add(self)
            self._descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            _lock(self._descriptor)
            # Its last holder may have deleted the file between our opening and our locking.
            if os.path.samestat(os.fstat(self._descriptor), self.path.stat()):
                return True
        except (BlockingIOError, PermissionError, FileNotFoundError):
            pass
        self.release()
        return False


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _release_inherited() -> None:
    for lock in list(_held):
        with contextlib.suppress(OSError):
            lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_inherited)
