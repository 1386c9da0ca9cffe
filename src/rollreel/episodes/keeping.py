"""The loop of the keeper: the process that empties the spool for a machine's trainers.

A trainer starts it, and it ends when nobody records any more. As a process of its own it keeps
the imports, locks and connections of a database or server out of the trainer, and outlives one
that is killed.

Trainers with the same settings share a keeper. Of a spool's keepers only one works at a time, and
it gives way when it fails, so that a revoked token holds up no trainer that has a good one.
"""

import random
import time
from collections.abc import Callable

from rollreel.episodes.ids import derive_id
from rollreel.episodes.locks import FileLock
from rollreel.episodes.spool import Spool
from rollreel.errors import describe
from rollreel.settings import Settings

_POLL_SECONDS = 0.25
_LINGER_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 16


def name_keeper(settings: Settings) -> str:
    return f"keeper-{derive_id(settings.as_env() | {'ROLLREEL_HOME': ''})}"


def keep(settings: Settings, empty: Callable[[], object]) -> None:
    """Returns at once if these settings have a keeper."""
    spool, name = Spool(settings.recording_home), name_keeper(settings)
    with FileLock(spool.lock_path(name)) as running, FileLock(spool.lock_path("keeper")) as turn:
        if running.acquire(seconds=1):
            _keep(spool, name, turn, empty)


def _keep(spool: Spool, name: str, turn: FileLock, empty: Callable[[], object]) -> None:
    last_needed, pause, has_turn = time.monotonic(), 0.0, False
    while time.monotonic() - last_needed < _LINGER_SECONDS and spool.folder.is_dir():
        try:
            if has_turn := has_turn or turn.acquire():
                empty()
        except Exception as error:
            turn.release()
            has_turn = False
            spool.report_trouble(name, describe(error))
            pause = min(2 * pause or 1, _LONGEST_PAUSE_SECONDS)
        else:
            spool.report_trouble(name, None)
            pause = 0
        # Uneven, so that a cluster's keepers do not all return at the same moment.
        next_try = time.monotonic() + pause * random.uniform(0.5, 1)
        time.sleep(_POLL_SECONDS)
        while spool.has_writers():
            if (last_needed := time.monotonic()) >= next_try:
                break
            time.sleep(_POLL_SECONDS)
