"""How a stored episode's environment was set up, and whether that may be believed."""

from dataclasses import dataclass
from typing import Any

from rollreel.backend import Backend
from rollreel.library.records import EpisodeRecord
from rollreel.recording.recipes import EnvRecipe


@dataclass(frozen=True)
class Setup:
    recipe: EnvRecipe
    is_trusted: bool
    """It was written on the library's own machines, and did not come here over HTTP. Only then may
    its text reach code."""


def find_setup(backend: Backend, episode: EpisodeRecord) -> Setup | None:
    if (stored := backend.find_recipe(episode.id)) is None:
        return None
    if "setup" in stored:  # as uploads.py keeps it
        return Setup(EnvRecipe(**stored["setup"]), is_trusted=False)
    is_trusted = episode.origin in ("job", "loop") and not backend.settings.server
    return Setup(EnvRecipe.from_stored(stored), is_trusted)


def is_harmless(name: str, value: Any) -> bool:
    """Whether an argument can name no module, class or file."""
    if isinstance(value, list):
        return all(is_harmless(name, each) for each in value)
    return name.isidentifier() and (value is None or isinstance(value, int | float))
