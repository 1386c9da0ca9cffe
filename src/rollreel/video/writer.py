"""The footage of one episode, from its first frame to a finished file."""

import math
import os
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from rollreel.errors import InputError
from rollreel.limits import MAX_FPS
from rollreel.video.codec import Encoder, read_frames
from rollreel.video.ffmpeg import VideoError
from rollreel.video.frames import BrightnessRange, FrameReader, UnreadableFrame
from rollreel.video.pixels import Pixels, Size, black, letterbox, resize
from rollreel.video.poster import Trail

DEFAULT_FPS = 30.0
MIN_FPS = 0.001
TINY_SIDE, ENLARGED_SIDE = 200, 320
ALL_BLACK = (
    "Every frame is black. Without a display, OpenGL needs a headless back end: "
    "set MUJOCO_GL (or PYOPENGL_PLATFORM) to egl or osmesa before importing the simulator."
)


@dataclass(frozen=True)
class Clip:
    """A finished video. Its width and height are from before enlarging and padding."""

    path: Path
    poster: bytes
    fps: float
    frames: int
    width: int
    height: int
    warnings: tuple[str, ...]


def frame_rate(*candidates: object) -> float:
    """The first candidate that is a positive, finite number, kept within limits; else 30."""
    for candidate in candidates:
        with suppress(TypeError, ValueError, OverflowError):
            rate = float(cast(Any, candidate))
            if 0 < rate < math.inf and not isinstance(candidate, bool):
                return float(min(max(rate, MIN_FPS), MAX_FPS))
    return DEFAULT_FPS


class VideoWriter:
    """Streams frames into an mp4, which appears at `path` only when it is whole.

    Every `add` gives exactly one frame, whatever it was handed, so frames keep matching their
    steps. `max_size` bounds the longer side. End with `finish` or `abort`; after a VideoError the
    writer has aborted itself.
    """

    def __init__(self, path: Path, fps: float, max_size: int | None = None) -> None:
        if max_size is not None and max_size < 1:
            raise InputError(f"A frame size of {max_size} is too small. Give one such as 480.")
        self.path = path.absolute()  # the user's code may change folder
        self.fps = frame_rate(fps)
        self._added = 0
        self._max_size = max_size
        self._partial = self.path.with_name(f"{path.name}.part")
        self._owner = os.getpid()
        self._reader = FrameReader()
        self._video: _OpenVideo | None = None
        self._clip: Clip | None = None
        self._aborted: str | None = None
        self._unreadable = _Fault()
        self._resized = _Fault()

    def add(self, frame: object) -> None:
        """Copy the frame and queue it. Waits while the encoder is behind."""
        self._check_open()
        try:
            self._add(self._read(frame))
        except VideoError as error:
            self._abort(str(error))
            raise
        self._added += 1

    def finish(self) -> Clip:
        """Wait for the encoder and put the file in place. Starts no thread, so suits `atexit`."""
        if self._clip is None:
            self._check_open()
            try:
                self._clip = self._finish()
            except Exception as error:  # after Ctrl-C, the caller may try again
                self._abort(str(error))
                raise
        return self._clip

    def abort(self) -> None:
        """Stop the encoder and remove what was written, even a finished file."""
        self._abort("")

    def _abort(self, reason: str) -> None:
        if self._aborted is not None or os.getpid() != self._owner:
            return
        self._aborted = reason or "This video was aborted."
        if self._video:
            self._video.encoder.kill()
        with suppress(OSError):
            (self.path if self._clip else self._partial).unlink()
        self._video = self._clip = None

    def _check_open(self) -> None:
        if os.getpid() != self._owner:
            raise VideoError("This video belongs to the process that began it, before a fork.")
        if self._aborted or self._clip:
            raise VideoError(self._aborted or "This video is finished.")

    def _read(self, frame: object) -> Pixels | None:
        try:
            return self._reader.read(frame)
        except UnreadableFrame as error:
            self._unreadable.note(self._added, str(error))
        except VideoError:
            if self._video is None:
                raise
            self._unreadable.note(self._added, "too large or of an ambiguous shape")
        return None

    def _add(self, pixels: Pixels | None) -> None:
        if self._video is None:
            if pixels is None:
                return
            self._video = _OpenVideo(self._partial, Size.of(pixels), self.fps, self._max_size)
            for _ in range(self._added):
                self._video.add_black()
        if pixels is not None and (size := Size.of(pixels)) != self._video.rendered:
            self._resized.note(self._added, f"{size.width}x{size.height}")
        scale = self._reader.scale
        if scale and self._video.scale not in (None, scale):
            self._rescale(self._video, scale)
        self._video.add(pixels, scale)

    def _rescale(self, old: "_OpenVideo", scale: BrightnessRange) -> None:
        """Encode the frames so far again, now that a later one has shown what they meant."""
        frames = range(old.encoder.close())
        misread = self._partial.with_suffix(".misread")
        try:
            self._partial.replace(misread)
            self._video = _OpenVideo(self._partial, old.rendered, self.fps, self._max_size)
            with closing(read_frames(misread, self.fps, frames, old.size, old.size)) as pictures:
                for pixels, was_scaled in zip(pictures, old.scaled, strict=False):
                    if was_scaled and old.scale:
                        self._video.add(scale.to_bytes(old.scale.to_values(pixels)), scale)
                    else:
                        self._video.add(pixels, None)
        except OSError as error:
            raise VideoError(f"Cannot write {self.path}: {error.strerror}.") from error
        finally:
            misread.unlink(missing_ok=True)

    def _finish(self) -> Clip:
        if (video := self._video) is None:
            got = f"the first was {self._unreadable.example}" if self._added else "none was added"
            raise VideoError(
                f"There is no usable frame: {got}. "
                'Make the environment with render_mode="rgb_array".'
            )
        frames = video.encoder.close()  # first, so that its memory is free for the poster
        poster = video.trail.poster(video.last, video.zoom, self._reader.is_text)
        try:
            self._partial.replace(self.path)
        except OSError as error:
            raise VideoError(f"Cannot write {self.path}: {error.strerror}.") from error
        self._video = None  # frees the poster's samples
        return Clip(self.path, poster, self.fps, frames, *video.size, self._warnings(video))

    def _warnings(self, video: "_OpenVideo") -> tuple[str, ...]:
        warnings = (
            self._unreadable.warning("could not be read", "The frame before stands in for each."),
            self._resized.warning("had another size", "Each is letterboxed."),
            None if video.lit else ALL_BLACK,
        )
        return tuple(filter(None, warnings))


class _OpenVideo:
    """The part of a video that exists once a first good frame has fixed the size."""

    def __init__(self, path: Path, rendered: Size, fps: float, max_size: int | None) -> None:
        self.rendered = rendered
        self.size = rendered.within(max_size)
        self.zoom = zoom_for(self.size, max_size)
        self.last = black(self.size)
        self.lit = False
        self.scale: BrightnessRange | None = None
        self.scaled = bytearray()
        """For each frame, whether it was read on that scale."""
        self.trail = Trail()
        self.encoder = Encoder(path, self.size, fps, self.zoom)

    def add_black(self) -> None:
        """For a frame before the first good one, which the poster leaves out."""
        self.scaled.append(False)
        self.encoder.write(self.last)

    def add(self, pixels: Pixels | None, scale: BrightnessRange | None) -> None:
        self.scale = scale or self.scale
        self.scaled.append(self.scaled[-1] if pixels is None else scale is not None)
        if pixels is not None:
            fit = resize if Size.of(pixels) == self.rendered else letterbox
            self.last = fit(pixels, self.size)
            self.lit = self.lit or bool(self.last.any())
        self.trail.add(self.last)
        self.encoder.write(self.last)


@dataclass
class _Fault:
    """One kind of bad frame: how many there were, and the first."""

    count: int = 0
    first: int = 0
    example: str = ""

    def note(self, index: int, example: str) -> None:
        if not self.count:
            self.first, self.example = index, example
        self.count += 1

    def warning(self, fault: str, remedy: str) -> str | None:
        frames = "1 frame" if self.count == 1 else f"{self.count:,} frames"
        text = f"{frames} {fault} (frame {self.first} was {self.example}). {remedy}"
        return text if self.count else None


def zoom_for(size: Size, max_size: int | None) -> int:
    """Players blur tiny videos. An even factor also gives each pixel a colour of its own."""
    longest = max(size)
    zoom = 2 * math.ceil(ENLARGED_SIDE / longest / 2) if longest < TINY_SIDE else 1
    return min(zoom, max_size // longest) if max_size else zoom
