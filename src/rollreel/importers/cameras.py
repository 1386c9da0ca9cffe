"""Where the pictures of one of an episode's views lie: a video, a part of one, or a Parquet file.

`copy` checks that they fit the episode and, unless its target is None, makes a playable clip.
"""

import functools
import io
import math
import threading
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from rollreel import limits
from rollreel.core.episode import MAIN_VIEW
from rollreel.core.files import Stamp, stamp_of
from rollreel.errors import InputError
from rollreel.library.parquet import Parquet, connect
from rollreel.video.pixels import Pixels
from rollreel.video.transcode import DamagedVideoError, Probe, cut, encode, playable_copy, probe
from rollreel.video.writer import Clip

_PICTURE_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP")
_probing = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class WholeVideo:
    name: str = MAIN_VIEW
    path: Path
    frames: int | None
    """How many it must have, where only a count of files ties it to its episode."""

    def copy(self, target: Path | None) -> Clip | None:
        _check_readable(self.path)
        found = probe(self.path)
        if self.frames is not None and found.frames != self.frames:
            raise _misfit(found.frames, self.frames)
        return playable_copy(self.path, found, target) if target else None


@dataclass(frozen=True, kw_only=True)
class VideoPart:
    """The frames from `start` to before `end`, in seconds."""

    name: str
    path: Path
    frames: int
    fps: float
    start: float = 0
    end: float = math.inf
    seconds: np.ndarray | None = field(default=None, compare=False)
    """Each step's, after `start`. They tell which frames are left once rows have been trimmed."""

    def copy(self, target: Path | None) -> Clip | None:
        _check_readable(self.path)
        found = _probe_shared(self.path)
        # Half a frame early, no rounding can miss.
        first, end = np.searchsorted(found.seconds, np.array([self.start, self.end]) - self._half)
        lead = 0 if end - first == self.frames else self._find_steps(found.seconds[first:end])
        if not target:
            return None
        own = range(first + lead, first + lead + self.frames)
        clip = cut(self.path, found, own, self.fps, target)
        if end - first > self.frames:
            warning = (
                f"The video of {self.name} has {end - first:,} frames for {self.frames:,} steps. "
                "Those before the first step or after the last are left out."
            )
            return replace(clip, warnings=(*clip.warnings, warning))
        return clip

    @property
    def _half(self) -> float:
        return 0.5 / self.fps

    def _find_steps(self, seconds: np.ndarray) -> int:
        """Among frames at these times, the first of a row that shows the steps."""
        steady = np.arange(self.frames) / self.fps
        due = self.start + (steady if self.seconds is None else self.seconds)
        lead = int(np.searchsorted(seconds, due[0] - self._half))
        own = seconds[lead : lead + self.frames]
        if len(own) != self.frames or not (abs(own - due) < self._half / 2).all():
            raise _misfit(len(seconds), self.frames)
        return lead


@dataclass(frozen=True, kw_only=True)
class ParquetPictures:
    """A column of a LeRobot dataset's data file."""

    name: str
    path: Path
    column: str
    episode: int
    fps: float

    def copy(self, target: Path | None) -> Clip | None:
        return encode(self._pictures(), self.fps, target).finish() if target else None

    def _pictures(self) -> Generator[Pixels, None, None]:
        with connect(threads=1) as connection:
            file = Parquet(connection, self.path)
            for blob in file.blobs(self.column, "episode_index", self.episode, "frame_index"):
                yield self._decode(blob)

    def _decode(self, blob: bytes | None) -> Pixels:
        from PIL import Image

        try:
            with Image.open(io.BytesIO(blob or b""), formats=_PICTURE_FORMATS) as image:
                if max(image.size) <= limits.MAX_FRAME_SIDE:
                    is_depth = image.mode.startswith(("I", "F"))
                    return np.asarray(image if is_depth else image.convert("RGB"))
            fault = f"has a side of more than {limits.MAX_FRAME_SIDE} pixels"
        except Exception:  # Pillow has no one error for a bad file
            fault = "is damaged" if blob else "is not in the file"
        raise InputError(f"A picture of {self.name} {fault}.")


@dataclass(frozen=True, kw_only=True)
class UnlistedVideo:
    """LeRobot can put off encoding until it has several episodes."""

    name: str
    path: Path

    def copy(self, target: Path | None) -> Clip | None:
        raise InputError(f"The dataset does not say yet which video holds the camera {self.name}.")


Camera = WholeVideo | VideoPart | ParquetPictures | UnlistedVideo


def _check_readable(path: Path) -> None:
    if not path.is_file():
        raise FileNotFoundError
    path.open("rb").close()


def _misfit(found: int, due: int) -> InputError:
    return InputError(
        f"The video has {found:,} frames and not {due:,}, so it does not show this episode."
    )


def _probe_shared(path: Path) -> Probe:
    """Once for all the episodes that it holds."""
    with _probing:
        found = _probe_version(path, stamp_of(path))
    if isinstance(found, DamagedVideoError):
        raise InputError(str(found))
    return found


@functools.lru_cache(2 * limits.MAX_UPLOADED_VIEWS)
def _probe_version(path: Path, stamp: Stamp) -> Probe | DamagedVideoError:
    try:
        return probe(path)
    except DamagedVideoError as error:
        return error.with_traceback(None)
