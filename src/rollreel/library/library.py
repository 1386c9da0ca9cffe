"""A library: its database, media and spool."""

from typing import Self

from rollreel.episodes.spool import Spool
from rollreel.errors import NotFoundError
from rollreel.library.database import Database, database_url
from rollreel.library.media import FolderMedia, Media
from rollreel.library.schema import migrate
from rollreel.settings import Settings


class Library:
    """Opening one creates or migrates it. It may be shared between threads."""

    def __init__(self, settings: Settings | None = None, *, pooled: bool = True) -> None:
        self.settings = settings = settings or Settings.from_env()
        self.database = Database(database_url(settings), pooled=pooled)
        self.media = _open_media(settings)
        self.spool = Spool(settings.home)
        settings.make_home()
        migrate(self.database)

    @classmethod
    def existing(cls, *, pooled: bool = True) -> Self:
        """For reading, where a new, empty library would only hide a wrong folder."""
        settings = Settings.from_env()
        if not settings.database_url and not settings.home.is_dir():
            raise NotFoundError(
                f"There is no library at {settings.home}. Go to the folder where you recorded, "
                "or set ROLLREEL_HOME."
            )
        return cls(settings, pooled=pooled)

    def close(self) -> None:
        self.database.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _open_media(settings: Settings) -> Media:
    if settings.media_url is None:
        return FolderMedia(settings.home / "media")
    from rollreel.library.s3_media import S3Media  # late, as most libraries never need obstore

    return S3Media(settings.media_url, cache=settings.home / "media-cache")
