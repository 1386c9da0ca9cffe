"""What a layout finds in a tree of files. It only reads, and says only what its source says."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rollreel.episodes.episode import Ended, Phase, Result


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
    rewards: list[float] | None = None


@dataclass(frozen=True)
class Skipped:
    """A file that is rightly no episode."""

    path: Path
    reason: str


@dataclass(frozen=True)
class Refused:
    """A file, or a part of one, that should have given episodes and cannot."""

    path: Path
    reason: str


Finding = Found | Skipped | Refused


@dataclass(frozen=True)
class Tree:
    root: Path
    files: list[Path]
    """Sorted, and without those that an earlier layout's findings name."""


Layout = Callable[[Tree], Iterable[Finding]]
