"""Replaying a trainer's episodes in another process (rollout/replayer.py)."""

import contextlib
import json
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
    return not _replay([], [request], _CHECK_SECONDS)


def film_by_replay(home: Path, requests: list[ReplayRequest]) -> dict[str, str]:
    """Returns why episodes were not filmed, by their ids."""
    # One at a time on a machine, however many trainers ask.
    with FileLock(Spool(home).lock_path("replay")) as turn:
        turn.acquire(seconds=_FILM_SECONDS)
        failures = _replay([str(home)], requests, _FILM_SECONDS)
    for request in requests:
        if request.episode.id in failures:
            request.on_failure()
    return failures


def _replay(arguments: list[str], requests: list[ReplayRequest], seconds: float) -> dict[str, str]:
    """Why episodes did not come out as they were recorded, by their ids."""
    failures = {each.episode.id: "The process that replays it did not finish." for each in requests}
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
        return failures
    for line in done.stdout.splitlines():
        # Whatever Python's start-up printed comes first.
        with contextlib.suppress(ValueError, TypeError):
            episode_id, failures[episode_id] = json.loads(line)
    return {episode_id: cause for episode_id, cause in failures.items() if cause}
