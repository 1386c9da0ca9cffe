"""A folder of files that can be made again, from which the least recently used go first."""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISREG

# Whoever was just given a path must have time to open it.
_SPARED_SECONDS = 60


@dataclass
class _Entry:
    paths: list[Path] = field(default_factory=list)
    size: int = 0
    used_at: float = 0


@dataclass(frozen=True)
class DiskCache:
    """Processes may share one. A name must stand for one content, since nothing is refreshed.

    Files whose names differ only in their suffix are one entry, and go together. A file's time is
    that of its last use.
    """

    folder: Path
    most_entries: int
    most_bytes: int

    def get(self, name: str, write: Callable[[Path], object]) -> Path:
        """A file to read now. If it is missing, `write` makes it, whole or not at all."""
        path = self.folder / name
        if not self.touch(name):
            write(path)
            self.trim()
        return path

    def touch(self, name: str) -> bool:
        """Counts as a use. False if there is no such file."""
        try:
            os.utime(self.folder / name)
        except OSError:
            return False
        return True

    def forget(self, name: str) -> None:
        with contextlib.suppress(OSError):
            (self.folder / name).unlink()

    def trim(self) -> None:
        entries = sorted(self._list_entries(), key=lambda entry: entry.used_at, reverse=True)
        total, recently = 0, time.time() - _SPARED_SECONDS
        for count, entry in enumerate(entries, 1):
            total += entry.size
            is_over = count > self.most_entries or total > self.most_bytes
            if is_over and entry.used_at < recently:
                for path in entry.paths:
                    self.forget(path.name)

    def _list_entries(self) -> list[_Entry]:
        entries: dict[str, _Entry] = defaultdict(_Entry)
        for path in self.folder.iterdir():
            with contextlib.suppress(FileNotFoundError):  # another process is trimming too
                if S_ISREG((status := path.stat()).st_mode):
                    entry = entries[path.stem]
                    entry.paths.append(path)
                    entry.size += status.st_size
                    entry.used_at = max(entry.used_at, status.st_mtime)
        return list(entries.values())
