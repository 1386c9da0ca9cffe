"""Digests of videos, remembered by size and time so that a second import reads none of them."""

import contextlib
import hashlib
import json
import os
from pathlib import Path

from rollreel.episodes.ids import derive_id, new_id


class Digests:
    """One small file per folder of videos. Losing them only costs time."""

    def __init__(self, home: Path) -> None:
        self._cache = home / "digests"
        self._folders: dict[Path, dict[str, list[int | str]]] = {}
        self._changed: set[Path] = set()

    def of(self, video: Path) -> str | None:
        """A video that is gone keeps its last digest, so that its episode is still recognised."""
        known = self._load(video.parent)
        with contextlib.suppress(OSError, ValueError):
            status = video.stat()
            stamp: list[int | str] = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
            if video.is_file() and known.get(video.name, [])[:-1] != stamp:
                with video.open("rb") as file:
                    known[video.name] = [*stamp, hashlib.file_digest(file, "sha256").hexdigest()]
                self._changed.add(video.parent)
        return str(known[video.name][-1]) if video.name in known else None

    def save(self) -> None:
        with contextlib.suppress(OSError):
            for folder in self._changed:
                self._cache.mkdir(exist_ok=True)
                (partial := self._cache / new_id()).write_text(
                    json.dumps(self._folders[folder]), "utf-8"
                )
                partial.replace(self._path(folder))
        self._changed.clear()
        self._folders.clear()

    def _load(self, folder: Path) -> dict[str, list[int | str]]:
        if folder not in self._folders:
            self._folders[folder] = {}
            with contextlib.suppress(OSError, ValueError):
                self._folders[folder] = json.loads(self._path(folder).read_bytes())
        return self._folders[folder]

    def _path(self, folder: Path) -> Path:
        return self._cache / f"{derive_id(os.fspath(folder))}.json"
