"""Where an import goes. Only this module opens the library, or talks to a server."""

import contextlib
import itertools
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Protocol

from rollreel import limits
from rollreel.core.spool import Spool
from rollreel.errors import InputError
from rollreel.library.imports import Stored, look_up_keys
from rollreel.library.ingest import store_spool
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.stats.totals import count_outcomes
from rollreel.remote.client import Client
from rollreel.remote.sync import send_spool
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


class RemoteDestination:
    def __init__(self, client: Client) -> None:
        self.home = client.settings.recording_home
        self._client = client
        self._spool = Spool(self.home)

    def look_up(self, keys: Collection[str]) -> dict[str, Stored]:
        found: dict[str, Stored] = {}
        rest = iter(keys)
        while some := list(itertools.islice(rest, limits.MAX_PAGE_SIZE)):
            found |= self._client.post(dict[str, Stored], "/api/uploads/keys", json={"keys": some})
        return found

    def count_episodes(self, run: str) -> int:
        return self._client.get(int, "/api/uploads/count", params={"run": run})

    def store_spool(self) -> None:
        send_spool(self._client, self._spool)


@contextlib.contextmanager
def _open_server(settings: Settings) -> Iterator[Destination]:
    spool, start = Spool(settings.recording_home), time.time()
    with Client(settings) as client:
        yield RemoteDestination(client)
    if refusal := next(iter(spool.refusals(start).values()), None):
        raise InputError(
            f"The server refused part of the import, which is kept in {spool.folder}. {refusal}"
        )


@contextlib.contextmanager
def open_destination(settings: Settings, *, create: bool) -> Iterator[Destination]:
    if settings.server:
        with _open_server(settings) as destination:
            yield destination
    elif create or settings.database_url or (settings.home / "rollreel.db").exists():
        with Library(settings) as library:
            yield LocalDestination(settings.home, library)
    else:
        yield LocalDestination(settings.home, None)
