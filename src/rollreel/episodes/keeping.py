"""The loop of the keeper: the process that empties the spool for a machine's trainers.

A trainer starts it, and it ends when nobody records any more. As a process of its own it keeps
the imports, locks and connections of a database or server out of the trainer, and outlives one
that is killed.
"""

import random
import time
from collections.abc import Callable

from rollreel.episodes.locks import FileLock
from rollreel.episodes.spool import Spool
from rollreel.errors import describe

_POLL_SECONDS = 0.25
_LINGER_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 16


def keep(spool: Spool, empty: Callable[[], object]) -> None:
    """Returns at once if the spool has a keeper."""
    with FileLock(spool.lock_path("keeper")) as lock:
        if lock.acquire(seconds=1):
            _keep(spool, empty)


def _keep(spool: Spool, empty: Callable[[], object]) -> None:
    last_needed, pause = time.monotonic(), 0.0
    while time.monotonic() - last_needed < _LINGER_SECONDS and spool.folder.is_dir():
        try:
            empty()
        except Exception as error:
            spool.report_trouble(describe(error))
            pause = min(2 * pause or 1, _LONGEST_PAUSE_SECONDS)
        else:
            spool.report_trouble(None)
            pause = 0
        # Uneven, so that a cluster's keepers do not all return at the same moment.
        next_try = time.monotonic() + pause * random.uniform(0.5, 1)
        time.sleep(_POLL_SECONDS)
        while spool.has_writers():
            if (last_needed := time.monotonic()) >= next_try:
                break
            time.sleep(_POLL_SECONDS)
