"""Filling an empty library from a backup: media first, then all rows in one transaction."""

import json
import shutil
import zipfile
import zlib
from pathlib import Path

import sqlalchemy as sa

from rollreel import __version__, migrations
from rollreel.errors import ConflictError, InputError, disk_errors
from rollreel.library import schema
from rollreel.library.housekeeping import backup_format, files
from rollreel.library.housekeeping.backup_format import FORMAT, MANIFEST, MEDIA, Manifest, Table
from rollreel.library.library import Library
from rollreel.library.tables import metadata

# A library gets rows in these just by being served. A restore replaces them.
_NOT_CONTENT = {"about", "workers", "invitations", "password_attempts"}
_BATCH_BYTES = 4 << 20
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError),
    *(KeyError, TypeError, ValueError, sa.exc.StatementError),
)


def read_manifest(path: Path) -> Manifest:
    try:
        with zipfile.ZipFile(path) as archive:
            stated = json.loads(archive.read(MANIFEST))
        is_newer = stated["format"] > FORMAT or stated["schema"] > schema.REVISIONS[-1]
        if not is_newer:
            schema.REVISIONS.index(stated["schema"])
            return Manifest.from_json(stated)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not a whole backup. Give a file that `rollreel backup` wrote."
        ) from error
    raise InputError(
        f"{path} was written by rollreel {stated.get('rollreel')}, which is newer than this "
        f"rollreel {__version__}. Upgrade rollreel to restore it."
    )


def restore_backup(library: Library, path: Path) -> Manifest:
    """A failure leaves the library empty. Files that were copied stay, for the next attempt."""
    manifest = read_manifest(path)
    with library.database.read() as connection:
        _check_empty(library, connection)
    try:
        with zipfile.ZipFile(path) as archive:
            _restore_media(library, archive)
            with library.database.write() as connection:
                _lock_tables(connection)
                _check_empty(library, connection)
                _restore_rows(connection, manifest, archive)
    except _DAMAGE as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0][:200]
        raise InputError(
            f"{path} is damaged ({cause}), so the library is still empty. Use another copy."
        ) from error
    return manifest


def _check_empty(library: Library, connection: sa.Connection) -> None:
    filled = [
        table.name
        for table in backup_format.list_tables()
        if table.name not in _NOT_CONTENT
        and connection.scalar(sa.select(sa.exists().select_from(table.as_sql())))
    ]
    if filled:
        raise ConflictError(
            f"The library {library.database} is not empty: it has {', '.join(filled[:4])}. "
            "Set ROLLREEL_HOME to a new folder, or ROLLREEL_DATABASE_URL to a new database."
        )


def _lock_tables(connection: sa.Connection) -> None:
    if connection.dialect.name == "postgresql":
        names = map(connection.dialect.identifier_preparer.format_table, metadata.sorted_tables)
        connection.exec_driver_sql(f"LOCK TABLE {', '.join(names)} IN EXCLUSIVE MODE")


def _restore_media(library: Library, archive: zipfile.ZipFile) -> None:
    present = {each.key for each in library.media.list()}
    keys = [name.removeprefix(MEDIA) for name in archive.namelist() if name.startswith(MEDIA)]
    with disk_errors(library.settings.home), library.spool.workspace() as workspace:
        for key in filter(files.KEY_PATTERN.fullmatch, keys):
            copy = workspace.new_path(".media")
            with archive.open(MEDIA + key) as member, copy.open("wb") as file:
                shutil.copyfileobj(member, file)
            # A file that was damaged before the backup must not replace a sound one.
            if key not in present or files.is_intact(key, copy):
                library.media.put_file(key, copy)
            copy.unlink(missing_ok=True)


def _restore_rows(connection: sa.Connection, manifest: Manifest, archive: zipfile.ZipFile) -> None:
    """The rows go into the schema that they came from, and the migrations then bring them along."""
    if manifest.schema != schema.REVISIONS[-1]:
        metadata.drop_all(connection)
        connection.exec_driver_sql(f"DROP TABLE {migrations.VERSION_TABLE}")
        schema.upgrade(connection, manifest.schema)
    for table in manifest.tables:
        if table.name in _NOT_CONTENT:
            connection.execute(table.as_sql().delete())
        if _insert_rows(connection, table, archive) != manifest.rows[table.name]:
            raise ValueError(f"{table.member} has the wrong number of rows")
        _advance_sequences(connection, table)
    schema.upgrade(connection)


def _insert_rows(connection: sa.Connection, table: Table, archive: zipfile.ZipFile) -> int:
    count = 0
    with archive.open(table.member) as member:
        while lines := member.readlines(_BATCH_BYTES):
            connection.execute(table.as_sql().insert(), [table.read_row(line) for line in lines])
            count += len(lines)
    return count


def _advance_sequences(connection: sa.Connection, table: Table) -> None:
    """Postgres would go on numbering rows from 1."""
    if connection.dialect.name == "postgresql":
        for column in table.as_sql().columns:
            if table.columns[column.name] == "integer":
                sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
                if name := connection.scalar(sa.select(sequence)):
                    connection.execute(sa.select(sa.func.setval(name, sa.func.max(column))))
