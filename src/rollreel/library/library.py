"""A library: its database, media and spool, whether they answer, and where it was last served."""

import tempfile
from typing import Self

import sqlalchemy as sa

from rollreel.core.spool import Spool
from rollreel.errors import NotFoundError, disk_errors
from rollreel.library.database import Database, database_url, migrate
from rollreel.library.description_cache import DescriptionCache
from rollreel.library.media import FolderMedia, Media
from rollreel.library.search import Searcher
from rollreel.library.tables import about, episodes
from rollreel.settings import Settings

DEFAULT_ADDRESS = "http://127.0.0.1:8000"


class Library:
    """Opening one creates or migrates it. It may be shared between threads."""

    def __init__(
        self, settings: Settings | None = None, *, pooled: bool = True, is_brief: bool = False
    ) -> None:
        self.settings = settings = settings or Settings.from_env()
        self.database = Database(database_url(settings), pooled=pooled, is_brief=is_brief)
        self.media = _open_media(settings)
        self.spool = Spool(settings.home)
        self.searcher = Searcher(settings.home / "steps")
        self.descriptions = DescriptionCache(settings.home / "descriptions")
        # A selection has only a connection to go by.
        self.database.engine.update_execution_options(searcher=self.searcher)
        settings.make_home()
        try:
            migrate(self.database)
        except BaseException:
            self.close()
            raise

    @classmethod
    def existing(cls, settings: Settings | None = None, *, pooled: bool = True) -> Self:
        """For reading, where a new, empty library would only hide a wrong folder."""
        settings = settings or Settings.from_env()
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
    from rollreel.library.s3 import S3Media  # late, as most libraries never need obstore

    return S3Media(settings.media_url, cache=settings.home / "media-cache")


def remember_address(library: Library, address: str) -> None:
    """So that commands can print links that work."""
    insert = library.database.insert(about).values(name="address", value=address)
    with library.database.write() as connection:
        connection.execute(
            insert.on_conflict_do_update(index_elements=["name"], set_={"value": address})
        )


def address_of(library: Library) -> str:
    with library.database.read() as connection:
        served = connection.scalar(sa.select(about.c.value).where(about.c.name == "address"))
    return library.settings.public_url or served or DEFAULT_ADDRESS


def probe_database(library: Library) -> None:
    """Like every probe, it raises a StorageError and costs the same in a library of any size."""
    with library.database.read() as connection:
        connection.scalar(sa.select(sa.func.max(episodes.c.number)))


def probe_home(library: Library) -> None:
    home = library.settings.home
    with disk_errors(home), tempfile.TemporaryFile(dir=home, buffering=0) as file:
        file.write(b"rollreel")
