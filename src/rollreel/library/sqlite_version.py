"""The oldest SQLite that will do. It imports no SQLAlchemy, so that a trainer can ask too."""

import sqlite3

from rollreel.errors import StorageError

_OLDEST = (3, 35)  # the first with RETURNING


def is_sqlite_too_old() -> bool:
    return sqlite3.sqlite_version_info < _OLDEST


def check_sqlite_version() -> None:
    if is_sqlite_too_old():
        raise StorageError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and a library needs "
            f"{_OLDEST[0]}.{_OLDEST[1]} or newer. Use a Python from conda-forge or `uv python "
            "install`, which brings its own, or use Postgres with ROLLREEL_DATABASE_URL."
        )
