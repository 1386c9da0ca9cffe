"""What a cited link showed. These values are stored as JSON, so a new field needs a default."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import TypeAdapter

from rollreel.episodes.episode import Result
from rollreel.episodes.ids import derive_id
from rollreel.episodes.steps import Steps
from rollreel.library.curves import Axis
from rollreel.library.scores import Score

Kind = Literal["clip", "comparison", "selection", "run", "diff", "modes", "problem"]


@dataclass(frozen=True)
class Member:
    episode: str
    caption: str
    outcome: Result
    steps: Steps | None = None


@dataclass(frozen=True)
class Scene:
    """One video: an episode, or several side by side."""

    path: str
    members: list[Member]
    label: str = ""
    step: int = 0
    """Where the video waits."""

    @property
    def key(self) -> str:
        """The same for the same footage, and safe in a file name."""
        return derive_id([(each.episode, str(each.steps)) for each in self.members])

    @property
    def is_cut(self) -> bool:
        """False if the stored video serves as it is."""
        return len(self.members) > 1 or self.members[0].steps is not None


@dataclass(frozen=True)
class Stretch:
    """A point of a run's curve."""

    first: int
    last: int
    score: Score


@dataclass(frozen=True)
class Course:
    axis: Axis
    runs: dict[str, list[Stretch]]
    smooth: bool


@dataclass(frozen=True)
class Figure:
    kind: Kind
    path: str
    """Of the live view, below the server's root."""
    title: str
    findings: list[str] = field(default_factory=list)
    scores: list[tuple[str, Score]] = field(default_factory=list)
    course: Course | None = None
    scenes: list[Scene] = field(default_factory=list)
    cited_at: datetime = field(default_factory=lambda: datetime.now(UTC))


Figures = dict[str, Figure]
"""By the link as it is written."""
_JSON = TypeAdapter(Figures)


def read_figures(citations: Mapping[str, Any]) -> Figures:
    return _JSON.validate_python(citations)


def write_figures(figures: Figures) -> dict[str, Any]:
    citations: dict[str, Any] = _JSON.dump_python(figures, mode="json")
    return citations


def list_scenes(figures: Figures) -> dict[str, Scene]:
    """All the footage that a report shows, by key."""
    return {scene.key: scene for figure in figures.values() for scene in figure.scenes}


def list_episodes(figures: Figures) -> list[str]:
    members = (each for scene in list_scenes(figures).values() for each in scene.members)
    return list(dict.fromkeys(each.episode for each in members))
