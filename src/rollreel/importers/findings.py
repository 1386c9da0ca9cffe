"""What an import finds in a tree of files, what their names say, and what it did with them."""

import contextlib
import functools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from rollreel.core.episode import Ended, Episode, Phase, Result
from rollreel.core.trace import Trace
from rollreel.core.values import clean_text
from rollreel.errors import InputError
from rollreel.importers.cameras import Camera, WholeVideo

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif", ".ogv", ".apng"}

OUTCOME_WORDS: dict[Result, str] = {
    "success": "success successes successful succeeded succeed succ solved passed win wins won",
    "failure": "failure failures failed fail fails unsuccessful unsolved lost",
}
_GENERIC = "(videos?|clips?|gifs?|movies?|media|files|recordings?|renders?|rollouts?|episodes?)"
_PHASES: dict[str, Phase] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["eval", "evaluation", "test"], "eval"),
}

_NEVER_FOOTAGE = {"__pycache__", "__MACOSX", "node_modules", "site-packages"}


class Identity(NamedTuple):
    """Digests of an episode whose files hold others too, and so change as a dataset grows."""

    content: str | None
    """None if its steps are missing."""
    listing: str
    """What is known of it without them."""
    earlier: str | None
    """What `content` was before its source said anything about its pictures."""


@dataclass(frozen=True, kw_only=True)
class Found:
    """An episode, or a window over several."""

    source: Path
    """The file that describes it, or its video where nothing else does."""
    entry: str = ""
    """Which of the source's episodes it is. It stays the same when the source grows."""
    id: str | None = None
    """Its id in the library that exported it. It keeps that, so no library holds it twice."""
    video: Path | None = None
    frames: int | None = None
    """How many its video must have, where only a count of files ties the two."""
    cameras: tuple[Camera, ...] = ()
    """A dataset has these in place of `video`."""
    identity: Identity | None = None
    other_files: tuple[Path, ...] = ()
    """What else it is read from. The last one gives its date."""
    file: str | None = None
    """The name that it keeps. By default its video's, or else its source's."""
    is_window: bool = False
    run: str | None = None
    created_at: float | None = None
    env: str | None = None
    task: str | None = None
    instruction: str | None = None
    phase: Phase | None = None
    is_extra: bool = False
    seed: int | None = None
    checkpoint: int | None = None
    return_: float | None = None
    length: int | None = None
    outcome: Result = "unknown"
    reason: str | None = None
    rule: str | None = None
    ended: Ended | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    """Cells that are text whatever they look like. Each is stored in place of the metric or
    parameter of its name, which still goes into the key, so that stored keys stay valid."""
    tags: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    trace: Trace | None = None

    def replace(self, **changes: Any) -> Self:
        """`dataclasses.replace` takes as long over so many fields as reading a manifest's row."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **changes)
        return copy

    @property
    def views(self) -> tuple[Camera, ...]:
        return (WholeVideo(path=self.video, frames=self.frames),) if self.video else self.cameras

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.source, *(view.path for view in self.views), *self.other_files)


@dataclass(frozen=True)
class Skipped:
    """A file that is rightly no episode."""

    path: Path
    reason: str


@dataclass(frozen=True)
class RefusedFile:
    """A file, or a part of one, that should have given episodes and cannot."""

    path: Path
    reason: str


Finding = Found | Skipped | RefusedFile


@dataclass(frozen=True)
class Tree:
    root: Path
    files: list[Path]
    """Sorted, and without those that an earlier layout's findings name."""


Layout = Callable[[Tree], Iterable[Finding]]


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def outcome_in(name: str) -> Result | None:
    """Of a name such as `success` or `Failed_episodes`; `success_rate_sweep` says nothing."""
    words = [w for w in re.split(r"[-_ ]+", name.lower()) if not re.fullmatch(_GENERIC, w)]
    for outcome, spellings in OUTCOME_WORDS.items():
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
        return found.replace(outcome=outcome, rule=f"the folder {folder.name}")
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


def list_tree(path: Path, home: Path) -> tuple[Tree, list[RefusedFile]]:
    """The files, and the folders that cannot be read. Libraries and hidden files are left out."""
    if path.is_file():
        return Tree(path.parent, [path]), []
    files: list[Path] = []
    refused: list[RefusedFile] = []
    visited = {home.resolve()}
    # Links wait until the real folders are done, so that a file goes by its real name.
    folders, links = [path], list[Path]()
    while folders or links:
        folder = (folders or links).pop()
        if (real := folder.resolve()) in visited:
            continue
        visited.add(real)
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            refused.append(RefusedFile(folder, f"The folder cannot be read: {error.strerror}."))
            continue
        if any(entry.name == "rollreel.db" for entry in entries):
            continue
        for entry in entries:
            child = folder / entry.name
            if entry.name.startswith(".") or entry.name in _NEVER_FOOTAGE:
                continue
            with contextlib.suppress(OSError):  # a link that leads nowhere, or to itself
                if entry.is_file():
                    files.append(child)
                elif entry.is_dir() and not real.is_relative_to(child.resolve()):
                    (links if entry.is_symlink() else folders).append(child)
    return Tree(path, sorted(files)), refused


def check_path(path: Path, home: Path) -> Path:
    # Links stay as they are, since the names that the user sees become those of runs.
    path = Path(os.path.normpath(path.expanduser().absolute()))
    try:
        path.stat()
        is_library = path.resolve() == home.resolve() or (path / "rollreel.db").exists()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if is_library:
        raise InputError(f"{path} is a rollreel library. To open it, set ROLLREEL_HOME to it.")
    return path


@dataclass
class ImportSummary:
    runs: Counter[str] = field(default_factory=Counter)
    """How many episodes and windows were new, by run."""
    filmed: int = 0
    """Those of the new ones that have a video."""
    windows: int = 0
    completed: int = 0
    """Episodes from an earlier import that gained their video, or facts."""
    known: Counter[str] = field(default_factory=Counter)
    """How many the library had already, by the run that holds them."""
    matched: int = 0
    unmatched: int = 0
    """Videos whose name does not fit the pattern."""
    unread: Counter[str] = field(default_factory=Counter)
    """What the pattern found in place of an outcome."""
    skipped: list[Skipped] = field(default_factory=list)
    refused: list[RefusedFile] = field(default_factory=list)
    is_interrupted: bool = False

    @property
    def imported(self) -> int:
        return self.runs.total()

    def count_new(self, episode: Episode) -> None:
        self.runs[episode.run] += 1
        self.windows += episode.is_window
        self.filmed += not episode.no_video_cause
