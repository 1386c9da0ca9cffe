"""Following a folder that is still being written."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from rollreel.backend import Backend
from rollreel.core.files import SettleTimer, Stamp, stamp_of
from rollreel.importers.findings import Finding, Found, ImportSummary, is_video, list_tree
from rollreel.importers.pipeline import ImportOptions, import_once

LOOK_SECONDS = 2
SETTLE_SECONDS = 5
PATIENCE_SECONDS = 30
"""A log that never rests, such as a trainer's monitor.csv, is read this often."""


class FolderWatcher:
    def __init__(self, path: Path, destination: Backend, options: ImportOptions) -> None:
        self._path, self._destination, self._options = path, destination, options
        self._timer = SettleTimer()
        self._stamps: dict[Path, Stamp] = {}
        self._unread_since: dict[Path, float] = {}
        self._told: set[object] = set()

    def follow(self) -> Iterator[ImportSummary]:
        while True:
            if summary := self.look(time.monotonic()):
                yield summary
            time.sleep(LOOK_SECONDS)

    def look(self, now: float) -> ImportSummary | None:
        """Import what has settled, if anything has. Each complaint is made once."""
        self._note_changes(now)
        ages = self._timer.look(self._stamps, now)
        due = [
            path
            for path, since in self._unread_since.items()
            if ages[path] >= SETTLE_SECONDS
            or (not is_video(path) and now - since >= PATIENCE_SECONDS)
        ]
        if not due:
            return None
        for path in due:
            del self._unread_since[path]
        summary = import_once(self._path, self._destination, self._options, self._is_ready)
        summary.skipped = [each for each in summary.skipped if each not in self._told]
        summary.refused = [each for each in summary.refused if each not in self._told]
        self._told.update(summary.skipped, summary.refused)
        return summary

    def _note_changes(self, now: float) -> None:
        files = list_tree(self._path, self._destination.home)[0].files
        before, self._stamps = self._stamps, {path: s for path in files if (s := _stamp(path))}
        self._unread_since = {
            path: self._unread_since.get(path, now)
            for path, stamp in self._stamps.items()
            if path in self._unread_since or stamp != before.get(path)
        }

    def _is_ready(self, finding: Finding) -> bool:
        if not isinstance(finding, Found):
            return not self._waits(finding.path)
        return not any(self._waits(path) for path in finding.files)

    def _waits(self, path: Path) -> bool:
        if stamp := self._stamps.get(path):
            return path in self._unread_since or (is_video(path) and stamp != _stamp(path))
        # It is newer than the last look, or else a manifest names it outside the tree.
        return path.is_relative_to(self._path) and path.is_file() and _is_fresh(path)


def _stamp(path: Path) -> Stamp | None:
    with contextlib.suppress(OSError):
        return stamp_of(path)
    return None


def _is_fresh(path: Path) -> bool:
    return time.time() - path.stat().st_ctime < PATIENCE_SECONDS
