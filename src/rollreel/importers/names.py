"""What the names of files and folders say."""

import functools
import re
from dataclasses import replace
from pathlib import Path

from rollreel.episodes.episode import Phase, Result
from rollreel.episodes.values import clean_text
from rollreel.importers.found import Found

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif", ".ogv", ".apng"}

_OUTCOME_WORDS: dict[Result, str] = {
    "success": "success successes successful succeeded succeed succ solved passed win wins won",
    "failure": "failure failures failed fail fails unsuccessful unsolved lost",
}
_GENERIC = "(videos?|clips?|gifs?|movies?|media|files|recordings?|renders?|rollouts?|episodes?)"
_PHASES: dict[str, Phase] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["eval", "evaluation", "test"], "eval"),
}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def outcome_in(name: str) -> Result | None:
    """Of a name such as `success` or `Failed_episodes`; `success_rate_sweep` says nothing."""
    words = [w for w in re.split(r"[-_ ]+", name.lower()) if not re.fullmatch(_GENERIC, w)]
    for outcome, spellings in _OUTCOME_WORDS.items():
        if len(words) == 1 and words[0] in spellings.split():
            return outcome
    return None


def outcome_folder(video: Path) -> Path | None:
    """The nearest folder that is named after an outcome, with only generic ones between."""
    for folder in video.parents:
        if outcome_in(folder.name):
            return folder
        if not re.fullmatch(_GENERIC, folder.name.lower()):
            break
    return None


def with_folder_outcome(found: Found) -> Found:
    """For a clip that only its name describes, whichever tool named it."""
    is_open = found.video == found.source and found.outcome == "unknown" and not found.is_window
    if is_open and (folder := outcome_folder(found.source)):
        outcome = outcome_in(folder.name) or "unknown"
        return replace(found, outcome=outcome, rule=f"the folder {folder.name}")
    return found


@functools.lru_cache(100)
def name_folder(folder: Path) -> str:
    """Its name, or the nearest one above it that says more than `videos` or `failures` does."""
    names = (one_line(each.name) for each in (folder, *folder.parents))
    telling = (n for n in names if not outcome_in(n) and not re.fullmatch(_GENERIC, n.lower()))
    return next(filter(None, telling), "imported")


def one_line(name: str) -> str:
    return " ".join(clean_text(name).splitlines()).strip()


def phase_in(word: object) -> Phase | None:
    return _PHASES.get(str(word).strip().casefold())
