"""What an import did."""

from collections import Counter
from dataclasses import dataclass, field

from rollreel.episodes.episode import Episode
from rollreel.importers.found import Refused, Skipped


@dataclass
class Summary:
    runs: Counter[str] = field(default_factory=Counter)
    """How many episodes and windows were new, by run."""
    filmed: int = 0
    """Those of the new ones that have a video."""
    windows: int = 0
    completed: int = 0
    """Episodes from an earlier import that gained their video, or facts."""
    known: Counter[str] = field(default_factory=Counter)
    """How many the library had already, by the run that holds them."""
    unmatched: int = 0
    """Videos whose name does not fit the pattern."""
    skipped: list[Skipped] = field(default_factory=list)
    refused: list[Refused] = field(default_factory=list)
    is_interrupted: bool = False

    @property
    def imported(self) -> int:
        return self.runs.total()

    def count_new(self, episode: Episode) -> None:
        self.runs[episode.run] += 1
        self.windows += episode.is_window
        self.filmed += not episode.no_video_cause
