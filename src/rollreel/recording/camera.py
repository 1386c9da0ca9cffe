"""Filming an episode: one or more named views on one clock."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rollreel.episodes.episode import MAIN_VIEW, Footage, View
from rollreel.episodes.spool import Workspace
from rollreel.episodes.values import clean_text
from rollreel.errors import describe
from rollreel.video import Film, frame_rate


@dataclass(frozen=True)
class Lens:
    """How to film. `fps` counts steps, so a stride keeps the playing speed."""

    fps: float
    stride: int = 1
    size: int | None = None


class Camera:
    """Never raises: a broken renderer or encoder ends the filming, and `failure` says why."""

    def __init__(self, workspace: Workspace, lens: Lens) -> None:
        self.failure: str | None = None
        self._workspace = workspace
        self._lens = lens
        self._films: dict[str, Film] = {}
        self._first_step = self._last_step = self._shots = 0

    def shoot(self, step: int, render: Callable[[], Any], *, is_last: bool = False) -> None:
        """Render this step if the stride asks for it. The last step is always shown."""
        if not self._shots:
            self._first_step = step
        elif step == self._last_step or (
            (step - self._first_step) % self._lens.stride and not is_last
        ):
            return
        if self.failure is None:
            try:
                self._add(render())
            except Exception as error:
                self._fail(error)
            self._last_step = step
            self._shots += 1

    def finish(self, episode_id: str) -> tuple[Footage, list[bytes | Path]]:
        """Wait for the encoders. Returns a bundle's record; `discard` removes its files."""
        try:
            clips = {name: film.finish() for name, film in self._films.items()}
        except Exception as error:
            self._fail(error)
        if self.failure is not None:
            return Footage(episode=episode_id, failure=self.failure), []
        span = {"first_step": self._first_step, "last_step": self._last_step}
        views = tuple(
            View(
                name=name,
                fps=clip.fps,
                frames=clip.frames,
                width=clip.width,
                height=clip.height,
                stride=self._lens.stride,
                **span,
            )
            for name, clip in clips.items()
        )
        warnings = tuple(warning for clip in clips.values() for warning in clip.warnings)
        blobs: list[bytes | Path] = []
        for clip in clips.values():
            blobs += [clip.path, clip.poster]
        return Footage(episode=episode_id, views=views, warnings=warnings), blobs

    def discard(self) -> None:
        for film in self._films.values():
            film.abort()
        self._films = {}

    def _add(self, frame: Any) -> None:
        named = frame.items() if isinstance(frame, Mapping) else [(MAIN_VIEW, frame)]
        frames = {clean_text(name): picture for name, picture in named if picture is not None}
        for name in frames or ([] if self._films else [MAIN_VIEW]):
            if name not in self._films:
                self._films[name] = self._new_film()
        for name, film in self._films.items():
            film.add(frames.get(name))

    def _new_film(self) -> Film:
        fps = frame_rate(self._lens.fps / self._lens.stride)
        film = Film(self._workspace.new_path(".mp4"), fps, self._lens.size)
        for _ in range(self._shots):
            film.add(None)
        return film

    def _fail(self, error: Exception) -> None:
        self.failure = clean_text(describe(error), 2000)
        self.discard()
