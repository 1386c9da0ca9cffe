"""Probes that raise a StorageError, and cost the same in a library of any size."""

import tempfile

import sqlalchemy as sa

from rollreel.errors import disk_errors
from rollreel.library.library import Library
from rollreel.library.tables import episodes


def probe_database(library: Library) -> None:
    with library.database.read() as connection:
        connection.scalar(sa.select(sa.func.max(episodes.c.number)))


def probe_home(library: Library) -> None:
    home = library.settings.home
    with disk_errors(home), tempfile.TemporaryFile(dir=home, buffering=0) as file:
        file.write(b"rollreel")
