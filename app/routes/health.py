"""Whether the server is well. Anybody may ask, so the causes go only to the log."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from rollreel.app.routes import Router, TheLibrary
from rollreel.errors import StorageError
from rollreel.library.library import probe_database, probe_home

log = logging.getLogger("rollreel")
api = Router(read="public", tag="server")


@dataclass(frozen=True)
class Health:
    status: Literal["ok"]


@api.get("/healthz")
@api.head("/healthz", include_in_schema=False)
def read_health(library: TheLibrary) -> Health:
    """200 while the database answers, else 503."""
    return _report({"the database": lambda: probe_database(library)})


@api.get("/readyz")
@api.head("/readyz", include_in_schema=False)
def read_readiness(library: TheLibrary) -> Health:
    """200 while the database and the media store answer and the home folder has room, else 503."""
    return _report(
        {
            "the database": lambda: probe_database(library),
            "the media store": library.media.probe,
            "the home folder": lambda: probe_home(library),
        }
    )


def _report(probes: dict[str, Callable[[], None]]) -> Health:
    failing = []
    for part, probe in probes.items():
        try:
            probe()
        except StorageError as error:
            log.warning("%s", error)
            failing.append(part)
    if failing:
        raise StorageError(f"Cannot use {' or '.join(failing)}. The server's log says why.")
    return Health("ok")
