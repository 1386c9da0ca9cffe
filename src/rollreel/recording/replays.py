"""Replaying a trainer's episodes in another process (rollout/replayer.py)."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rollreel.episodes.episode import Episode
from rollreel.episodes.locks import FileLock
from rollreel.episodes.packing import pack
from rollreel.episodes.spool import Spool

_CHECK_SECONDS = 30
_FILM_SECONDS = 1800


@dataclass(frozen=True)
class ReplayRequest:
    episode: Episode
    trace: bytes
    on_failure: Callable[[], None] = lambda: None


def replays_exactly(request: ReplayRequest) -> bool:
    """Without drawing, so it takes about as long as starting Python."""
    return bool(_replay([], [request], _CHECK_SECONDS))


def film_by_replay(home: Path, requests: list[ReplayRequest]) -> None:
    # One at a time on a machine, however many trainers ask.
    with FileLock(Spool(home).lock_path("replay")) as turn:
        turn.acquire(seconds=_FILM_SECONDS)
        filmed = _replay([str(home)], requests, _FILM_SECONDS)
    for request in requests:
        if request.episode.id not in filmed:
            request.on_failure()


def _replay(arguments: list[str], requests: list[ReplayRequest], seconds: float) -> list[str]:
    """The ids of the episodes that came out as they were recorded."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "rollreel.rollout.replayer", *arguments],
            input=pack([[each.episode.id, each.episode.recipe, each.trace] for each in requests]),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=seconds,
            process_group=0,
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return done.stdout.decode(errors="replace").split()
