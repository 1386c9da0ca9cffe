"""A library: its database, media and spool."""

from typing import Self

from rollreel.episodes.spool import Spool
from rollreel.errors import disk_errors
from rollreel.library.database import Database, database_url
from rollreel.library.media import Media
from rollreel.library.schema import migrate
from rollreel.settings import Settings


class Library:
    """Opening one creates or migrates it. It may be shared between threads."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings = settings or Settings.from_env()
        self.database = Database(database_url(settings))
        self.media = Media(settings.home / "media")
        self.spool = Spool(settings.home)
        with disk_errors(settings.home):
            settings.home.mkdir(parents=True, exist_ok=True)
        migrate(self.database)

    def close(self) -> None:
        self.database.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
