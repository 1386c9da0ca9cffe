"""What is to be exported."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from rollreel import limits
from rollreel.core.parsing import Steps
from rollreel.errors import InputError, suggest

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
    """A PNG shows the last step of each part, side by side."""
    layout: Layout = "row"
    overlay: bool = False
    signals: tuple[str, ...] = ()
    max_megabytes: float = DEFAULT_MEGABYTES
    """The budget of a GIF, in millions of bytes."""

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
