"""Where the library lives, read from the environment, and the oldest SQLite that will do."""

import os
import sqlite3
from dataclasses import dataclass, field
from pathlib import Path

from typing_extensions import Self

from rollreel.errors import InputError, StorageError, disk_errors

_OLDEST_SQLITE = (3, 35)  # the first with RETURNING


@dataclass(frozen=True)
class Settings:
    # A plain dataclass, because every training script that wraps an environment imports it.
    home: Path
    database_url: str | None = None
    public_url: str | None = None
    media_url: str | None = None
    server: str | None = None
    token: str | None = field(default=None, repr=False)
    recipes: str | None = None
    auth: bool | None = None
    previews: bool = True

    @classmethod
    def from_env(cls) -> Self:
        return cls(
            home=Path(os.environ.get("ROLLREEL_HOME") or "rollreel-data").expanduser().resolve(),
            database_url=os.environ.get("ROLLREEL_DATABASE_URL") or None,
            public_url=_address("ROLLREEL_PUBLIC_URL"),
            media_url=_address("ROLLREEL_MEDIA_URL"),
            recipes=os.environ.get("ROLLREEL_RECIPES") or None,
            server=_address("ROLLREEL_SERVER"),
            token=os.environ.get("ROLLREEL_TOKEN", "").strip() or None,
            auth=read_switch("ROLLREEL_AUTH"),
            previews=read_switch("ROLLREEL_PREVIEWS") is not False,
        )

    @property
    def recording_home(self) -> Path:
        """Holds the spool. What is meant for a server is kept from any library in the home."""
        return self.home / "outgoing" if self.server else self.home

    def make_home(self) -> None:
        """A new one is closed to other accounts. One that exists keeps the mode it was given."""
        with disk_errors(self.home):
            self.home.mkdir(0o700, parents=True, exist_ok=True)

    def as_env(self) -> dict[str, str]:
        """For a child process that is to open the same library."""
        return {
            "ROLLREEL_HOME": str(self.home),
            "ROLLREEL_DATABASE_URL": self.database_url or "",
            "ROLLREEL_MEDIA_URL": self.media_url or "",
            "ROLLREEL_SERVER": self.server or "",
            "ROLLREEL_TOKEN": self.token or "",
        }


def _address(variable: str) -> str | None:
    return os.environ.get(variable, "").strip().rstrip("/") or None


def read_switch(variable: str) -> bool | None:
    if not (value := os.environ.get(variable, "").strip().lower()):
        return None
    if value not in ("on", "1", "true", "yes", "off", "0", "false", "no"):
        raise InputError(f"{variable} is on or off; got {value[:60]!r}.")
    return value in ("on", "1", "true", "yes")


def is_sqlite_too_old() -> bool:
    """Here and not in the library, so that a trainer can ask without importing SQLAlchemy."""
    return sqlite3.sqlite_version_info < _OLDEST_SQLITE


def check_sqlite_version() -> None:
    if is_sqlite_too_old():
        major, minor = _OLDEST_SQLITE
        raise StorageError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and a library needs "
            f"{major}.{minor} or newer. Use a Python from conda-forge or `uv python install`, "
            "which brings its own, or use Postgres with ROLLREEL_DATABASE_URL."
        )
