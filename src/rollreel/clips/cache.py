"""Exports that were made before, and turns at making new ones. Processes share both.

`NAME.json` says what was reduced. It is written last, and its time is that of the last use.
"""

import contextlib
import itertools
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from rollreel import limits
from rollreel.episodes.locks import FileLock
from rollreel.errors import disk_errors

Write = Callable[[Path], list[str]]
_POLL_SECONDS = 0.05


class Cache:
    def __init__(self, home: Path) -> None:
        self.folder = home / "exports"

    def find(self, name: str) -> list[str] | None:
        """The reductions of the file with this name, if it is there."""
        path = self.folder / name
        try:
            reductions: list[str] = json.loads(_note(path).read_text("utf-8"))
            os.utime(_note(path))
        except (OSError, ValueError):
            return None
        return reductions if path.is_file() else None

    def make(self, name: str, write: Write) -> list[str]:
        """Waits for its turn, and for whoever is making the same file."""
        with disk_errors(self.folder):
            (self.folder / "locks").mkdir(parents=True, exist_ok=True)
            # Names that start alike share a lock, which keeps the locks few.
            with self._holding_one_of([name[:2]]):
                if (reductions := self.find(name)) is None:
                    reductions = self._write(self.folder / name, write)
            self._trim(keep=self.folder / name)
        return reductions

    def _write(self, path: Path, write: Write) -> list[str]:
        with self._holding_one_of([f"turn{n}" for n in range(limits.MAX_RUNNING_EXPORTS)]) as turn:
            drafts = self.folder / turn
            drafts.mkdir(exist_ok=True)  # what a killed process left goes with ours
            try:
                reductions = write(draft := drafts / f"draft{path.suffix}")
                _note(draft).write_text(json.dumps(reductions), "utf-8")
                draft.replace(path)
                _note(draft).replace(_note(path))
            finally:
                shutil.rmtree(drafts, ignore_errors=True)
        return reductions

    @contextlib.contextmanager
    def _holding_one_of(self, names: list[str]) -> Iterator[str]:
        for name in itertools.cycle(names):
            with FileLock(self.folder / "locks" / name) as lock:
                if lock.acquire():
                    yield name
                    return
            time.sleep(_POLL_SECONDS)

    def _trim(self, keep: Path) -> None:
        """The least recently used go first."""
        total = 0
        for count, (_, size, path) in enumerate(sorted(self._list(), reverse=True), 1):
            total += size
            is_over = count > limits.MAX_CACHED_EXPORTS or total > limits.MAX_CACHED_EXPORT_BYTES
            if is_over and path != keep:
                with contextlib.suppress(OSError):
                    _note(path).unlink(missing_ok=True)
                    path.unlink()

    def _list(self) -> Iterator[tuple[int, int, Path]]:
        for path in self.folder.glob("*.???"):
            with contextlib.suppress(FileNotFoundError):  # another process is trimming too
                used = _note(path) if _note(path).exists() else path
                yield used.stat().st_mtime_ns, path.stat().st_size, path


def _note(path: Path) -> Path:
    return path.with_suffix(".json")
