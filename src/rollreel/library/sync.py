"""The sync process that stores trainers' episodes in a library; see core/spool.py."""

import functools
import gc

from rollreel.core.spool import run_sync_process
from rollreel.library.ingest import store_spool
from rollreel.library.library import Library
from rollreel.settings import Settings


def main() -> None:
    gc.freeze()  # or each batch of episodes has the collector walk all of SQLAlchemy
    settings = Settings.from_env()
    open_library = functools.cache(lambda: Library(settings))
    run_sync_process(settings, lambda: store_spool(open_library()))
