"""What is to be exported, and the stored footage that it names."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from rollreel import limits
from rollreel.core.episode import View
from rollreel.core.parsing import Steps
from rollreel.core.trace import Trace
from rollreel.errors import InputError, NotFoundError, suggest
from rollreel.library.episodes import find_trace, get_episode, media_path
from rollreel.library.library import Library
from rollreel.library.records import EpisodeRecord
from rollreel.video.codec import read_frames
from rollreel.video.pixels import Pixels, Size

Format = Literal["mp4", "gif", "png"]
Layout = Literal["row", "sequence"]
DEFAULT_MEGABYTES = 5


@dataclass(frozen=True)
class Part:
    """One view of one episode: by default the main view, and all of its steps."""

    episode_id: str
    steps: Steps | None = None
    view: str | None = None


@dataclass(frozen=True)
class ClipRequest:
    parts: Sequence[Part]
    format: Format
    """A PNG shows the last step of each part, side by side, unless it has `frames`."""
    layout: Layout = "row"
    overlay: bool = False
    signals: tuple[str, ...] = ()
    max_megabytes: float = DEFAULT_MEGABYTES
    """The budget of a GIF, in millions of bytes."""
    frames: int | None = None
    """Makes a PNG a strip: a row of this many frames for each part."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", tuple(self.parts))
        object.__setattr__(self, "signals", tuple(dict.fromkeys(self.signals)))
        _check_choice("format", self.format, get_args(Format))
        _check_choice("layout", self.layout, get_args(Layout))
        if not self.parts:
            raise InputError("Name at least one episode to export.")
        _check_count("episodes or views", len(self.parts), limits.MAX_CLIP_PARTS)
        _check_count("signals", len(self.signals), limits.MAX_CLIP_SIGNALS)
        budget, most = self.max_megabytes, limits.MAX_GIF_MEGABYTES
        if not (isinstance(budget, int | float) and 0 < budget <= most):
            raise InputError(f"A GIF's budget is above 0 and at most {most} MB, not {budget!r}.")
        if self.frames is not None:
            self._check_strip()

    def _check_strip(self) -> None:
        if self.format != "png":
            raise InputError(
                f"A strip is a PNG. Export a .png, or leave out frames for a .{self.format}."
            )
        count, most = self.frames, limits.MAX_STRIP_FRAMES
        if not (isinstance(count, int) and 2 <= count <= most):
            raise InputError(f"A strip has from 2 to {most} frames, not {count!r:.60}.")
        if self.signals:
            raise InputError("A strip has no charts. Leave out the signals, or the frames.")


def read_parts(episodes: Iterable[str], steps: Steps | None, views: Sequence[str]) -> list[Part]:
    """Each view of each `ID` or `ID:A-B`. `steps` is for those without a range of their own."""
    names: list[str | None] = [*views] or [None]
    return [
        Part(episode_id, Steps.parse(own) if colon else steps, view)
        for episode_id, colon, own in (text.partition(":") for text in episodes)
        for view in names
    ]


def _check_choice(name: str, value: object, known: tuple[str, ...]) -> None:
    if value not in known:
        raise InputError(f"There is no {name} {str(value)[:60]!r}. {suggest(str(value), known)}")


def _check_count(things: str, count: int, most: int) -> None:
    if count > most:
        raise InputError(f"A clip holds at most {most} {things}, and this one has {count:,}.")


@dataclass(frozen=True)
class Source:
    library: Library
    episode: EpisodeRecord
    view: View
    steps: Steps

    @property
    def size(self) -> Size:
        return Size(self.view.width, self.view.height)

    @property
    def frames(self) -> range:
        return range(self.frame_of(self.steps.first), self.frame_of(self.steps.last) + 1)

    def frame_of(self, step: int) -> int:
        """As in the player: where a stride skipped the step, the last frame before it."""
        view = self.view
        return (
            view.frames - 1 if step >= view.last_step else (step - view.first_step) // view.stride
        )

    def step_of(self, frame: int) -> int:
        return min(self.view.first_step + frame * self.view.stride, self.view.last_step)

    def video_path(self) -> Path:
        return media_path(self.library, self.episode.id, "video", self.view.name)

    def read(self, size: Size) -> Generator[Pixels, None, None]:
        return read_frames(self.video_path(), self.view.fps, self.frames, self.size, size)

    def find_trace(self) -> Trace | None:
        return find_trace(self.library, self.episode.id)


def find_sources(library: Library, request: ClipRequest) -> list[Source]:
    is_still = request.format == "png" and request.frames is None
    return [_source(library, part, is_still) for part in request.parts]


def list_unfilmed(library: Library, parts: Sequence[Part]) -> list[str]:
    """The ids of those that a replay can film. A mistake is reported before any is filmed."""
    episodes = [get_episode(library, part.episode_id) for part in parts]
    for part, episode in zip(parts, episodes, strict=True):
        if episode.video.state == "none":
            raise _unfilmed(episode)
        if episode.video.state != "ready" and part.steps and episode.length is not None:
            _check_steps(episode, part.steps, 0, episode.length)
    waiting = ("renderable", "rendering")
    return list(dict.fromkeys(each.id for each in episodes if each.video.state in waiting))


def _source(library: Library, part: Part, is_still: bool) -> Source:
    episode = get_episode(library, part.episode_id)
    view = _view(episode, part.view)
    steps = part.steps or Steps(view.first_step, view.last_step)
    _check_steps(episode, steps, view.first_step, view.last_step)
    return Source(library, episode, view, Steps(steps.last, steps.last) if is_still else steps)


def _view(episode: EpisodeRecord, name: str | None) -> View:
    if not episode.views:
        raise _unfilmed(episode)
    if name is not None and name not in episode.views:
        raise NotFoundError(
            f"The episode {episode.id} has no view {name[:60]!r}. {suggest(name, episode.views)}"
        )
    return episode.views[next(iter(episode.views)) if name is None else name]


def _check_steps(episode: EpisodeRecord, steps: Steps, first: int, last: int) -> None:
    try:
        steps.check_within(first, last)
    except InputError as error:
        raise InputError(f"Episode {episode.id}: {error}") from None


def _unfilmed(episode: EpisodeRecord) -> NotFoundError:
    video, render = episode.video, f"`rollreel render {episode.id}`"
    explanation = {
        "renderable": f"is not filmed yet. Open its page, or run {render}.",
        "rendering": "is waiting to be filmed. Try again shortly.",
        "failed": f"has no video, since filming failed. {video.cause} {render} tries again.",
    }.get(video.state, f"has no video and cannot be replayed. {video.cause or ''}")
    return NotFoundError(f"The episode {episode.id} {explanation}".strip())
