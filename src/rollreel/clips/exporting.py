"""From a request to a file."""

import contextlib
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from rollreel import __version__, limits
from rollreel.clips.budget import write_within
from rollreel.clips.cache import Cache
from rollreel.clips.layout import arrange
from rollreel.clips.reel import Reel
from rollreel.clips.request import ClipRequest
from rollreel.clips.sources import Source, find_sources
from rollreel.library.captions import caption, joined
from rollreel.library.library import Library
from rollreel.video.encoder import Encoder
from rollreel.video.notebook import figure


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
    reel = arrange(request, sources)
    cache, name = Cache(library.settings.home), _cached_name(request, sources)
    reductions = cache.make(name, lambda path: _write(path, reel, request))
    return _export(cache.folder / name, reductions, request, sources)


def find_export(library: Library, request: ClipRequest) -> Export | None:
    """The export if it is made already. Never waits."""
    return _find(library, request, find_sources(library, request))


def _find(library: Library, request: ClipRequest, sources: Sequence[Source]) -> Export | None:
    is_bare = len(sources) == 1 and not request.overlay and not request.signals
    if request.format == "mp4" and is_bare and _is_whole(sources[0]):
        return _export(sources[0].video_path(), [], request, sources)
    cache, name = Cache(library.settings.home), _cached_name(request, sources)
    if (reductions := cache.find(name)) is None:
        return None
    return _export(cache.folder / name, reductions, request, sources)


def _cached_name(request: ClipRequest, sources: Sequence[Source]) -> str:
    # Footage never changes under its id, but a run may be renamed and an outcome corrected.
    shown = [(each.episode.id, each.view, each.steps, caption(each.episode)) for each in sources]
    budget = request.format == "gif" and float(request.max_megabytes)
    options = (request.format, request.layout, request.overlay, request.signals, budget)
    digest = hashlib.sha256(ascii((__version__, shown, options)).encode()).hexdigest()
    return f"{digest[:32]}.{request.format}"


def _write(path: Path, reel: Reel, request: ClipRequest) -> list[str]:
    if request.format == "gif":
        return write_within(path, reel, request.max_megabytes)
    with contextlib.closing(reel.draw()) as frames:
        if request.format == "png":
            Image.fromarray(next(frames)).save(path)
            return []
        encoder = Encoder(path, reel.size, reel.fps, zoom=1)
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
    name = f"{_file_stem(sources)}.{request.format}"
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
