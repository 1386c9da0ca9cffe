"""Bringing a database up to this version's schema."""

import threading
from pathlib import Path

import sqlalchemy as sa

from rollreel import __version__, migrations
from rollreel.errors import StorageError
from rollreel.library.database import Database
from rollreel.library.tables import about

_FOLDER = Path(migrations.__file__).parent
REVISIONS = sorted(path.name[:4] for path in (_FOLDER / "versions").glob("[0-9]*.py"))
_POSTGRES_LOCK = 0x726F6C6C
# Alembic keeps the running migration in module globals.
_one_at_a_time = threading.Lock()


def migrate(database: Database) -> None:
    """Safe to call from many processes at once: one migrates, and the others wait for it."""
    with database.read() as connection:
        if _is_current(database, connection):
            return
    with _one_at_a_time, database.write() as connection:
        if not database.is_sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
        if not _is_current(database, connection):
            upgrade(connection)


def _is_current(database: Database, connection: sa.Connection) -> bool:
    if migrations.VERSION_TABLE not in sa.inspect(connection).get_table_names():
        return False
    revision = connection.scalar(sa.text(f"SELECT version_num FROM {migrations.VERSION_TABLE}"))
    if revision not in REVISIONS:
        writer = connection.scalar(sa.select(about.c.value).where(about.c.name == "version"))
        raise StorageError(
            f"The library {database} was written by rollreel {writer} (schema {revision}), "
            f"which is newer than this rollreel {__version__} (schema {REVISIONS[-1]}). "
            "Upgrade rollreel to open it."
        )
    return bool(revision == REVISIONS[-1])


def upgrade(connection: sa.Connection, revision: str = "head") -> None:
    # Imported here, because most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, revision)
    connection.execute(about.delete().where(about.c.name == "version"))
    connection.execute(about.insert().values(name="version", value=__version__))
