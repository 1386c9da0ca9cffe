"""Episodes' descriptions on disk, and the answers made from them in memory. Both are safe to lose.

A file holds a block of episodes, by their numbers. An entry is named after the trace or the video
that it describes, so one that is out of date is never read.
"""

import contextlib
import functools
import threading
import zlib
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rollreel.analysis.descriptions import ASPECTS, FORMAT, DescriptionPart, Subject
from rollreel.core.files import atomic_write
from rollreel.core.packing import pack, unpack

T = TypeVar("T")

BLOCK = 256
_REMEMBERED = 16


class DescriptionCache:
    """Threads and processes may share one. At worst, one repeats another's work."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._answers: dict[Hashable, tuple[Hashable, Any]] = {}
        self._lock = threading.Lock()

    def read(self, block: int) -> dict[str, DescriptionPart]:
        try:
            stored = unpack(self._path(block).read_bytes())
            layouts = [_as_subjects(tuple(map(tuple, each))) for each in stored["layouts"]]
            return {
                name: DescriptionPart(
                    layouts[at], np.frombuffer(rows, "<f4").reshape(-1, len(ASPECTS))
                )
                for name, at, rows in stored["parts"]
            }
        except (OSError, ValueError, TypeError, LookupError, zlib.error):
            return {}

    def write(self, block: int, parts: dict[str, DescriptionPart]) -> None:
        """A full disk costs only time."""
        layouts: dict[tuple[Subject, ...], int] = {}
        listed = [
            [name, layouts.setdefault(subjects, len(layouts)), rows.astype("<f4").tobytes()]
            for name, (subjects, rows) in parts.items()
        ]
        data = pack({"layouts": [list(map(list, each)) for each in layouts], "parts": listed})
        with contextlib.suppress(OSError):
            self.folder.mkdir(exist_ok=True)
            with atomic_write(self._path(block)) as draft:
                draft.write_bytes(data)

    def forget(self, numbers: Iterable[int]) -> None:
        """What is known of these episodes, and of their neighbours."""
        with self._lock:
            self._answers.clear()
        for block in {number // BLOCK for number in numbers}:
            for path in self.folder.glob(f"{block}.*"):
                path.unlink(missing_ok=True)

    def recall(self, question: Hashable, version: Hashable | None, answer: Callable[[], T]) -> T:
        """The latest answers are kept. Without a `version`, any will do."""
        with self._lock:
            kept = self._answers.get(question)
        if kept is None or version not in (None, kept[0]):
            kept = version, answer()
        with self._lock:
            self._answers.pop(question, None)
            self._answers = dict([*self._answers.items(), (question, kept)][-_REMEMBERED:])
        found: T = kept[1]
        return found

    def _path(self, block: int) -> Path:
        return self.folder / f"{block}.{FORMAT}"


@functools.lru_cache
def _as_subjects(stored: tuple[tuple[Any, ...], ...]) -> tuple[Subject, ...]:
    """The same tuple each time, which is quick to look up."""
    return tuple(Subject(*each) for each in stored)
