"""From a request to a file, through the cache of earlier exports and a server's queue."""

import contextlib
import hashlib
import itertools
import json
import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from PIL import Image

from rollreel import __version__, limits
from rollreel.clips.gif import write_within
from rollreel.clips.layout import Timeline, arrange
from rollreel.clips.sources import ClipRequest, Source, find_sources
from rollreel.clips.strip import write_strip
from rollreel.core.locks import FileLock
from rollreel.errors import disk_errors
from rollreel.library.cache import DiskCache
from rollreel.library.library import Library
from rollreel.library.records import caption, joined
from rollreel.video.codec import Encoder
from rollreel.video.notebook import figure

Write = Callable[[Path], list[str]]
T = TypeVar("T")

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Export:
    """An exported clip. In a notebook it displays itself."""

    path: Path
    reductions: tuple[str, ...]
    """A sentence for each thing that was reduced."""
    captions: tuple[str, ...]
    file_name: str
    """A name to save it under."""

    def _repr_html_(self) -> str:
        lines = [*self.captions, *self.reductions]
        if self.path.stat().st_size > limits.MAX_NOTEBOOK_BYTES:
            return figure(None, [*lines, f"Too large to show in a notebook: open {self.path}."])
        return figure(self.path, lines)


def export_clip(library: Library, request: ClipRequest) -> Export:
    """Of filmed episodes. The file belongs to the library: copy it to keep it."""
    sources = find_sources(library, request)
    if made := _find(library, request, sources):
        return made
    cache, name = ExportCache(library.settings.home), _cached_name(request, sources)
    if count := request.frames:
        reductions = cache.make(
            name, lambda path: write_strip(path, sources, count, request.overlay)
        )
    else:
        timeline = arrange(request, sources)
        reductions = cache.make(name, lambda path: _write(path, timeline, request))
    return _export(cache.folder / name, reductions, request, sources)


def find_export(library: Library, request: ClipRequest) -> Export | None:
    """The export if it is made already. Never waits."""
    return _find(library, request, find_sources(library, request))


class ExportCache:
    """Exports that were made before, and turns at making new ones. Processes share both.

    `NAME.json` says what was reduced, and is written last. A use touches only that file, since the
    export's own time is part of its ETag.
    """

    def __init__(self, home: Path) -> None:
        self.folder = home / "exports"
        self._files = DiskCache(
            self.folder, limits.MAX_CACHED_EXPORTS, limits.MAX_CACHED_EXPORT_BYTES
        )

    def find(self, name: str) -> list[str] | None:
        """The reductions of the file with this name, if it is there."""
        path = self.folder / name
        try:
            reductions: list[str] = json.loads(_note(path).read_text("utf-8"))
        except (OSError, ValueError):
            return None
        return reductions if path.is_file() and self._files.touch(_note(path).name) else None

    def make(self, name: str, write: Write) -> list[str]:
        """Waits for its turn, and for whoever is making the same file."""
        with disk_errors(self.folder):
            (self.folder / "locks").mkdir(parents=True, exist_ok=True)
            # Names that start alike share a lock, which keeps the locks few.
            with self._holding_one_of([name[:2]]):
                if (reductions := self.find(name)) is None:
                    reductions = self._write(self.folder / name, write)
            self._files.trim()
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


def _note(path: Path) -> Path:
    return path.with_suffix(".json")


class ExportQueue:
    """Threads of their own for a server's exports, so that pages never wait behind one."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(limits.MAX_RUNNING_EXPORTS, "export", _lower_priority)
        self._places = threading.Semaphore(limits.MAX_RUNNING_EXPORTS + limits.MAX_WAITING_EXPORTS)

    def offer(self, work: Callable[[], T]) -> Future[T] | None:
        """None when the queue is full."""
        if not self._places.acquire(blocking=False):
            return None
        job = self._threads.submit(work)
        job.add_done_callback(lambda _: self._places.release())
        return job


def _lower_priority() -> None:
    # Only on Linux is a priority the thread's own. Its ffmpeg children inherit it.
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.nice(5)


def _find(library: Library, request: ClipRequest, sources: Sequence[Source]) -> Export | None:
    is_bare = len(sources) == 1 and not request.overlay and not request.signals
    if request.format == "mp4" and is_bare and _is_whole(sources[0]):
        return _export(sources[0].video_path(), [], request, sources)
    cache, name = ExportCache(library.settings.home), _cached_name(request, sources)
    if (reductions := cache.find(name)) is None:
        return None
    return _export(cache.folder / name, reductions, request, sources)


def _cached_name(request: ClipRequest, sources: Sequence[Source]) -> str:
    # Footage never changes under its id, but a run may be renamed and an outcome corrected.
    shown = [(each.episode.id, each.view, each.steps, caption(each.episode)) for each in sources]
    budget = request.format == "gif" and float(request.max_megabytes)
    options = (request.format, request.layout, request.overlay, request.signals, budget)
    digest = hashlib.sha256(
        ascii((__version__, shown, options, request.frames)).encode()
    ).hexdigest()
    return f"{digest[:32]}.{request.format}"


def _write(path: Path, timeline: Timeline, request: ClipRequest) -> list[str]:
    if request.format == "gif":
        return write_within(path, timeline, request.max_megabytes)
    with contextlib.closing(timeline.draw()) as frames:
        if request.format == "png":
            Image.fromarray(next(frames)).save(path)
            return []
        encoder = Encoder(path, timeline.size, timeline.fps, zoom=1)
        try:
            for frame in frames:
                encoder.write(frame)
            encoder.close()
        except BaseException:
            encoder.kill()
            raise
    return []


def _export(
    path: Path, reductions: list[str], request: ClipRequest, sources: Sequence[Source]
) -> Export:
    captions = (joined(caption(each.episode), _extent(each)) for each in sources)
    name = f"{_file_stem(sources)}{'-strip' if request.frames else ''}.{request.format}"
    return Export(path, tuple(reductions), tuple(dict.fromkeys(captions)), name)


def _file_stem(sources: Sequence[Source]) -> str:
    episode, others = sources[0].episode, len(sources) - 1
    parts = [episode.run[:40], episode.seed and f"seed{episode.seed}", episode.id]
    parts += [_extent(sources[0]), f"and {others} more" if others else None]
    return "-".join(re.findall(r"\w+", " ".join(part for part in parts if part)))


def _extent(source: Source) -> str | None:
    if source.steps.first == source.steps.last:
        return f"step {source.steps.last}"
    return None if _is_whole(source) else f"steps {source.steps}"


def _is_whole(source: Source) -> bool:
    return len(source.frames) == source.view.frames
