"""The sync process that stores trainers' episodes in a library; see core/spool.py."""

import contextlib
import functools
import random
import sys
import time

from rollreel.core.spool import Spool, run_sync_process
from rollreel.library.claims import OpenElsewhereError, TakenOverError
from rollreel.library.ingest import store_spool
from rollreel.library.library import Library
from rollreel.settings import Settings

_LONGEST_PAUSE_SECONDS = 4


def main() -> None:
    settings = Settings.from_env()
    spool = Spool(settings.home)
    open_library = functools.cache(lambda: Library(settings, is_brief=True))

    def store() -> None:
        """SQLite is closed in between, so that another host can have it. That one stores then."""
        if not spool.waiting():
            return
        try:
            with contextlib.ExitStack() as stack:
                if (library := open_library()).database.is_sqlite:
                    stack.enter_context(library)
                store_spool(library)
        except OpenElsewhereError:  # many hosts that all keep asking would keep each other out
            time.sleep(random.uniform(0, _LONGEST_PAUSE_SECONDS))
        except TakenOverError:
            sys.exit()  # a trainer starts another

    run_sync_process(settings, store)
