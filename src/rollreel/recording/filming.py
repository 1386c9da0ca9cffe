"""Filming an episode: one or more named views on one clock."""

import copy
import dataclasses
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from rollreel.core.bundle import Content
from rollreel.core.episode import MAIN_VIEW, Footage, View, stored_names
from rollreel.core.spool import Workspace
from rollreel.core.values import clean_text, from_tensor
from rollreel.errors import describe
from rollreel.video.transcode import reencode
from rollreel.video.writer import Clip, VideoWriter, frame_rate

FILMABLE_MODES = ("rgb_array", "ansi")


@dataclass(frozen=True)
class VideoOptions:
    """How to film. `fps` counts steps, so a stride keeps the playing speed."""

    STORED: ClassVar = stored_names("fps stride size")

    fps: float
    stride: int = 1
    size: int | None = None


class VideoRecorder:
    """Never raises: a broken renderer or encoder ends the filming, and `failure` says why."""

    def __init__(self, workspace: Workspace, video_options: VideoOptions) -> None:
        self.video_options = video_options
        self.failure: str | None = None
        self._workspace = workspace
        self._writers: dict[str, VideoWriter] = {}
        self._attached: dict[str, Path] = {}
        self._first_step = self._last_step = self._frame_count = 0
        self._is_stopped = False
        self._held: tuple[int, Any] | None = None

    @property
    def has_frames(self) -> bool:
        return bool(self._frame_count)

    @property
    def is_blank(self) -> bool:
        return not (self._frame_count or self._attached or self.failure)

    def add_frame(self, step: int, render: Callable[[], Any], *, is_last: bool = False) -> None:
        """Render this step if the stride asks for it. The last step is always shown."""
        if self.failure or self._is_stopped or not self._is_due(step, is_last):
            return
        if not self._frame_count:
            self._first_step = step
        self._last_step, self._held = step, None
        try:
            self._add(render())
        except Exception as error:
            self.fail(error)
        self._frame_count += 1

    def offer(self, step: int, render: Callable[[], Any]) -> None:
        """For a step that may turn out to be the last: if it is not due, its frame is held."""
        if self._is_due(step, is_last=False):
            self.add_frame(step, render)
        elif step > self._last_step and not (self.failure or self._is_stopped):
            try:
                self._held = step, copy_frame(render())
            except Exception as error:
                self.fail(error)

    def attach(self, view: str, video: Path) -> None:
        try:
            copied = shutil.copyfile(video, self._workspace.new_path(".attached"))
            self._attached[clean_text(view)] = Path(copied)
        except OSError as error:
            self.fail(error)

    def fail(self, error: BaseException) -> None:
        self.failure = clean_text(describe(error), 5000)
        self.discard()

    def stop(self) -> None:
        self._is_stopped = True

    def finish(self, episode_id: str, length: int | None = None) -> tuple[Footage, list[Content]]:
        """Wait for the encoders. Returns a bundle's record; `discard` removes its files."""
        if held := self._held:
            self.add_frame(held[0], lambda: held[1], is_last=True)
        try:
            done = [
                self._finish_view(name, writer.finish()) for name, writer in self._writers.items()
            ]
            done += [self._finish_attached(*each, length) for each in self._attached.items()]
        except Exception as error:
            self.fail(error)
        if self.failure:
            return Footage(episode=episode_id, failure=self.failure), []
        warnings = tuple(warning for _, clip in done for warning in clip.warnings)
        footage = Footage(episode=episode_id, views=tuple(v for v, _ in done), warnings=warnings)
        pairs: list[tuple[Content, Content]] = [(clip.path, clip.poster) for _, clip in done]
        return footage, [blob for pair in pairs for blob in pair]

    def discard(self) -> None:
        for writer in self._writers.values():
            writer.abort()
        for path in self._attached.values():
            path.unlink(missing_ok=True)
        self._writers, self._attached = {}, {}

    def _is_due(self, step: int, is_last: bool) -> bool:
        on_stride = (step - self._first_step) % self.video_options.stride == 0
        return not self._frame_count or (step > self._last_step and (on_stride or is_last))

    def _add(self, frame: Any) -> None:
        named = frame.items() if isinstance(frame, Mapping) else [(MAIN_VIEW, frame)]
        frames = {clean_text(name): picture for name, picture in named if picture is not None}
        for name in frames or ([] if self._writers else [MAIN_VIEW]):
            if name not in self._writers:
                self._writers[name] = self._new_writer()
        for name, writer in self._writers.items():
            writer.add(frames.get(name))

    def _new_writer(self) -> VideoWriter:
        fps = frame_rate(self.video_options.fps / self.video_options.stride)
        writer = VideoWriter(self._workspace.new_path(".mp4"), fps, self.video_options.size)
        for _ in range(self._frame_count):
            writer.add(None)
        return writer

    def _finish_view(self, name: str, clip: Clip) -> tuple[View, Clip]:
        # Ctrl-C may have come between choosing a step and drawing it.
        first, stride = self._first_step, self.video_options.stride
        last = min(self._last_step, first + (clip.frames - 1) * stride)
        return _view(name, clip, stride=stride, first_step=first, last_step=last), clip

    def _finish_attached(self, name: str, video: Path, length: int | None) -> tuple[View, Clip]:
        writer = reencode(video, self._workspace.new_path(".mp4"), self.video_options.size)
        self._writers[f"attached {name}"] = writer
        clip = writer.finish()
        if length and clip.frames != length + 1:
            mismatch = f"With {clip.frames} frames for {length} steps, the two may not line up."
            clip = dataclasses.replace(clip, warnings=(*clip.warnings, mismatch))
        return _view(name, clip, last_step=clip.frames - 1), clip


def _view(name: str, clip: Clip, **clock: int) -> View:
    return View(
        name=name, fps=clip.fps, frames=clip.frames, width=clip.width, height=clip.height, **clock
    )


def copy_frame(frame: Any) -> Any:
    if isinstance(frame, Mapping):
        return {name: copy_frame(picture) for name, picture in frame.items()}
    return copy.copy(from_tensor(frame))
