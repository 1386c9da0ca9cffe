"""The process that stores trainers' episodes when no server does.

A trainer starts it, and it ends when nobody records any more. As a process of its own it keeps
the database's imports, locks and connections out of the trainer, and outlives one that is killed.
"""

import gc
import time

from rollreel.episodes.locks import FileLock
from rollreel.episodes.spool import Spool
from rollreel.errors import describe
from rollreel.library.ingest import store_spool
from rollreel.library.library import Library
from rollreel.settings import Settings

_POLL_SECONDS = 0.25
_LINGER_SECONDS = 2


def keep(settings: Settings) -> None:
    spool, library = Spool(settings.home), None
    last_needed = time.monotonic()
    while time.monotonic() - last_needed < _LINGER_SECONDS and spool.folder.is_dir():
        try:
            library = library or Library(settings)
            store_spool(library)
        except Exception as error:
            spool.report_trouble(describe(error))
            time.sleep(1)
        else:
            spool.report_trouble(None)
        if spool.has_writers():
            last_needed = time.monotonic()
        time.sleep(_POLL_SECONDS)


def main() -> None:
    gc.freeze()  # or each batch of episodes has the collector walk all of SQLAlchemy
    settings = Settings.from_env()
    with FileLock(Spool(settings.home).lock_path("keeper")) as lock:
        if lock.acquire(seconds=1):
            keep(settings)


if __name__ == "__main__":
    main()
