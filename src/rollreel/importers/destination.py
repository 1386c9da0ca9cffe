"""Where an import goes. Only this module opens the library."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Protocol

from rollreel.library.imports import Stored, look_up_keys
from rollreel.library.ingest import store_spool
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.totals import count_outcomes
from rollreel.settings import Settings


class Destination(Protocol):
    home: Path
    """Holds the spool and the digests."""

    def look_up(self, keys: Collection[str]) -> dict[str, Stored]: ...

    def count_episodes(self, run: str) -> int: ...

    def store_spool(self) -> None: ...


class LocalDestination:
    def __init__(self, home: Path, library: Library | None) -> None:
        self.home = home
        self._library = library

    def look_up(self, keys: Collection[str]) -> dict[str, Stored]:
        return look_up_keys(self._library, keys) if self._library else {}

    def count_episodes(self, run: str) -> int:
        return count_outcomes(self._library, Query(run=(run,))).total if self._library else 0

    def store_spool(self) -> None:
        if self._library:
            store_spool(self._library)


@contextlib.contextmanager
def open_destination(settings: Settings, *, create: bool) -> Iterator[Destination]:
    if create or settings.database_url or (settings.home / "rollreel.db").exists():
        with Library(settings) as library:
            yield LocalDestination(settings.home, library)
    else:
        yield LocalDestination(settings.home, None)
