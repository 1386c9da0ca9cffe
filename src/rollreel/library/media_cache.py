"""Local copies of remote media, for readers that need a file. Processes share them."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from rollreel import limits

# Whoever was just given a path must have time to open it.
_SPARED_SECONDS = 60


class MediaCache:
    """A key names its content, so a copy is never stale. A file's time is that of its last use."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str, fetch: Callable[[str, Path], None]) -> Path:
        path = self._path(key)
        try:
            os.utime(path)
        except OSError:
            fetch(key, path)
            self._trim()
        return path

    def forget(self, key: str) -> None:
        with contextlib.suppress(OSError):
            self._path(key).unlink()

    def _path(self, key: str) -> Path:
        return self.folder / key.replace("/", "-")

    def _trim(self) -> None:
        """The least recently used go first."""
        total, recently = 0, time.time() - _SPARED_SECONDS
        for count, (used, size, path) in enumerate(sorted(self._list(), reverse=True), 1):
            total += size
            is_over = count > limits.MAX_CACHED_MEDIA or total > limits.MAX_CACHED_MEDIA_BYTES
            if is_over and used < recently:
                with contextlib.suppress(OSError):
                    path.unlink()

    def _list(self) -> Iterator[tuple[float, int, Path]]:
        for path in self.folder.iterdir():
            with contextlib.suppress(FileNotFoundError):  # another process is trimming too
                status = path.stat()
                yield status.st_mtime, status.st_size, path
