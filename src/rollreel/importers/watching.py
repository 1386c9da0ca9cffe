"""Following a folder that is still being written."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rollreel.importers.destination import Destination
from rollreel.importers.findings import Finding, Found, ImportSummary, is_video, list_tree
from rollreel.importers.pipeline import ImportOptions, import_once

LOOK_SECONDS = 2
SETTLE_SECONDS = 5
PATIENCE_SECONDS = 30
"""A log that never rests, such as a trainer's monitor.csv, is read this often."""

_Stamp = tuple[int, int]


@dataclass
class _WatchedFile:
    stamp: _Stamp
    changed_at: float
    unread_since: float | None


class FolderWatcher:
    def __init__(self, path: Path, destination: Destination, options: ImportOptions) -> None:
        self._path, self._destination, self._options = path, destination, options
        self._files: dict[Path, _WatchedFile] = {}
        self._told: set[object] = set()

    def follow(self) -> Iterator[ImportSummary]:
        while True:
            if summary := self.look(time.monotonic()):
                yield summary
            time.sleep(LOOK_SECONDS)

    def look(self, now: float) -> ImportSummary | None:
        """Import what has settled, if anything has. Each complaint is made once."""
        self._note_changes(now)
        due = [file for path, file in self._files.items() if _is_due(path, file, now)]
        if not due:
            return None
        for file in due:
            file.unread_since = None
        summary = import_once(self._path, self._destination, self._options, self._is_ready)
        summary.skipped = [each for each in summary.skipped if each not in self._told]
        summary.refused = [each for each in summary.refused if each not in self._told]
        self._told.update(summary.skipped, summary.refused)
        return summary

    def _note_changes(self, now: float) -> None:
        before, self._files = self._files, {}
        for path in list_tree(self._path, self._destination.home)[0].files:
            if stamp := _stamp(path):
                file = self._files[path] = before.get(path) or _WatchedFile(stamp, now, now)
                if file.stamp != stamp:
                    file.stamp, file.changed_at = stamp, now
                    file.unread_since = now if file.unread_since is None else file.unread_since

    def _is_ready(self, finding: Finding) -> bool:
        if not isinstance(finding, Found):
            return not self._waits(finding.path)
        return not any(self._waits(path) for path in (finding.source, finding.video) if path)

    def _waits(self, path: Path) -> bool:
        if file := self._files.get(path):
            return file.unread_since is not None or (is_video(path) and file.stamp != _stamp(path))
        # It is newer than the last look, or else a manifest names it outside the tree.
        return path.is_relative_to(self._path) and path.is_file() and _is_fresh(path)


def _is_due(path: Path, file: _WatchedFile, now: float) -> bool:
    if file.unread_since is None:
        return False
    is_overdue = not is_video(path) and now - file.unread_since >= PATIENCE_SECONDS
    return is_overdue or now - file.changed_at >= SETTLE_SECONDS


def _is_fresh(path: Path) -> bool:
    return time.time() - path.stat().st_ctime < PATIENCE_SECONDS


def _stamp(path: Path) -> _Stamp | None:
    with contextlib.suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None
