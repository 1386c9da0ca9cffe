"""Drawing a few steps of an episode, for a poster without a video."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rollreel.recording.filming import VideoOptions, copy_frame
from rollreel.video.frames import FrameReader
from rollreel.video.pixels import Size, letterbox, resize
from rollreel.video.poster import Trail
from rollreel.video.writer import zoom_for

GHOSTS = 7


class PosterRecorder:
    """Takes frames as a VideoRecorder does, and keeps some of the first view's."""

    def __init__(
        self, video_options: VideoOptions, last_step: int, *, draws_all: bool = False
    ) -> None:
        self._options, self._draws_all = video_options, draws_all
        filmed = range(0, last_step, video_options.stride)
        self._kept = filmed[:: len(filmed) // GHOSTS + 1]
        self._frames: list[Any] = []
        self._view: list[Any] = []
        """Its name, once there is one."""

    def add_frame(self, step: int, render: Callable[[], Any], *, is_last: bool = False) -> None:
        if is_last or step in self._kept:
            self._frames.append(copy_frame(self._pick(render())))
        elif self._draws_all and step % self._options.stride == 0:
            self._pick(render())

    def ends_with(self, frame: Any) -> bool:
        """Raises for a frame that is no picture."""
        ours, other = (FrameReader().read(each) for each in (self._frames[-1], self._pick(frame)))
        return np.array_equal(ours, other)

    def finish(self) -> bytes | None:
        """A JPEG, unless all is black. Raises for a frame that is no picture."""
        reader = FrameReader()
        frames = list(map(reader.read, self._frames))
        if reader.scale:  # a later frame may have shown what the numbers of the earlier ones mean
            frames = list(map(reader.read, self._frames))
        if not any(frame.any() for frame in frames):
            return None
        rendered, trail = Size.of(frames[0]), Trail()
        size = rendered.within(self._options.size)
        for frame in frames:
            trail.add(last := (resize if Size.of(frame) == rendered else letterbox)(frame, size))
        return trail.poster(last, zoom_for(size, self._options.size), reader.is_text)

    def _pick(self, frame: Any) -> Any:
        if not isinstance(frame, Mapping):
            return frame
        self._view = self._view or [name for name, each in frame.items() if each is not None][:1]
        return frame.get(self._view[0]) if self._view else None
