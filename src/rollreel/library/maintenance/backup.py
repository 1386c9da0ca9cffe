"""Backups: their format, writing one of a library in use, and filling an empty library from one.

backup.json         the `Manifest`
tables/NAME.jsonl   a JSON array for each row, in the order of the manifest's columns
media/KEY           videos and posters

Values are as the database stores them: bytes in base64, and times in ISO 8601 and UTC. The manifest
describes its own tables, so a restore needs only the migrations to read one of an older schema.
"""

import base64
import contextlib
import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, Literal, Self

import sqlalchemy as sa
from pydantic import TypeAdapter

from rollreel import __version__, migrations
from rollreel.core.files import atomic_write
from rollreel.core.redaction import redact
from rollreel.errors import ConflictError, InputError, StorageError, disk_errors
from rollreel.library import database
from rollreel.library.library import Library
from rollreel.library.maintenance import files
from rollreel.library.tables import Json, metadata, previews

FORMAT = 1
MANIFEST = "backup.json"
MEDIA = "media/"
Kind = Literal["text", "integer", "float", "boolean", "json", "bytes", "time"]

_TYPES: dict[Kind, sa.types.TypeEngine[Any]] = {
    "text": sa.Text(),
    "integer": sa.BigInteger(),
    "float": sa.Double(),
    "boolean": sa.Boolean(),
    "json": Json,
    "bytes": sa.LargeBinary(),
    "time": sa.DateTime(),
}
_KINDS: dict[type[Any], Kind] = {
    sa.String: "text",
    sa.Integer: "integer",
    sa.Float: "float",
    sa.Boolean: "boolean",
    sa.JSON: "json",
    sa.LargeBinary: "bytes",
    sa.DateTime: "time",
}
_READERS: dict[Kind, Callable[[str], object]] = {
    "bytes": base64.b64decode,
    "time": datetime.fromisoformat,
}

_USERS_VALUES = {
    "run_configs": ("config", "provenance"),
    "episodes": ("params",),
    "episode_values": ("text",),
}

# A library gets rows in these just by being served. A restore replaces them.
_NOT_CONTENT = {"about", "workers", "invitations", "password_attempts", "sign_on_trips"}
_BATCH_BYTES = 4 << 20
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError),
    *(KeyError, TypeError, ValueError, sa.exc.StatementError),
)


@dataclass(frozen=True)
class BackupTable:
    name: str
    columns: dict[str, Kind]

    @classmethod
    def of(cls, table: sa.Table) -> Self:
        return cls(table.name, {c.name: _kind(c) for c in table.columns if c.computed is None})

    @property
    def member(self) -> str:
        return f"tables/{self.name}.jsonl"

    def as_sql(self) -> sa.TableClause:
        return sa.table(self.name, *(sa.column(n, _TYPES[k]) for n, k in self.columns.items()))

    def read_row(self, line: bytes) -> dict[str, Any]:
        cells = zip(self.columns.items(), json.loads(line), strict=True)
        return {
            name: _READERS[kind](value) if value is not None and kind in _READERS else value
            for (name, kind), value in cells
        }


@dataclass(frozen=True)
class Manifest:
    format: int
    rollreel: str
    schema: str
    created_at: str
    tables: list[BackupTable]
    """Each after those that it refers to."""
    rows: dict[str, int]

    def to_json(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "rollreel": self.rollreel,
            "schema": self.schema,
            "created_at": self.created_at,
            "tables": [{"name": table.name, "columns": table.columns} for table in self.tables],
            "rows": self.rows,
        }

    @classmethod
    def from_json(cls, stated: dict[str, Any]) -> Self:
        """Raises KeyError, TypeError or ValueError for what is no manifest."""
        text = TypeAdapter(str).validate_python
        columns = TypeAdapter(dict[str, Kind]).validate_python
        return cls(
            format=TypeAdapter(int).validate_python(stated["format"]),
            rollreel=text(stated["rollreel"]),
            schema=text(stated["schema"]),
            created_at=text(stated["created_at"]),
            tables=[BackupTable(text(t["name"]), columns(t["columns"])) for t in stated["tables"]],
            rows=TypeAdapter(dict[str, int]).validate_python(stated["rows"]),
        )


@dataclass(frozen=True)
class Backup:
    rows: dict[str, int]
    files: int
    faulty: list[str]
    """The keys of files that were missing or damaged in the library."""


def write_backup(library: Library, path: Path) -> Backup:
    with _new_file(path) as file, files.lock_media(library), zipfile.ZipFile(file, "w") as archive:
        archive.compression, archive.compresslevel = zipfile.ZIP_DEFLATED, 1
        tables = _list_tables()
        with library.database.read() as connection:
            if not library.database.is_sqlite:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            rows = {table.name: _write_table(connection, table, archive) for table in tables}
            keys = list(files.list_keys(connection))
        now = datetime.now(UTC).isoformat(timespec="seconds")
        manifest = Manifest(FORMAT, __version__, database.REVISIONS[-1], now, tables, rows)
        archive.writestr(MANIFEST, json.dumps(manifest.to_json(), indent=1))
        faulty = _write_media(library, keys, archive)
    return Backup(rows, len(keys), faulty)


def read_manifest(path: Path) -> Manifest:
    try:
        with zipfile.ZipFile(path) as archive:
            stated = json.loads(archive.read(MANIFEST))
        is_newer = stated["format"] > FORMAT or stated["schema"] > database.REVISIONS[-1]
        if not is_newer:
            database.REVISIONS.index(stated["schema"])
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


@contextlib.contextmanager
def _new_file(path: Path) -> Iterator[IO[bytes]]:
    """It gets its name when it is whole. Only its owner can read it: it holds password hashes."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Name a new file, such as backup.zip.")
    try:
        with atomic_write(path, is_durable=True) as draft:
            draft.touch(0o600)
            with draft.open("wb") as file:
                yield file
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a folder that exists, is writable and has room."
        ) from error


def _write_table(connection: sa.Connection, table: BackupTable, archive: zipfile.ZipFile) -> int:
    count = 0
    every_row = table.as_sql().select().execution_options(yield_per=100)
    with (
        archive.open(table.member, "w", force_zip64=True) as member,
        connection.execute(every_row) as rows,
    ):
        for row in rows:
            member.write(_write_row(_redact(table.name, dict(row._mapping))))
            count += 1
    return count


def _redact(table: str, row: dict[str, Any]) -> list[Any]:
    """The first release stored secrets. Jobs and recipes keep theirs, to be able to run."""
    for column in _USERS_VALUES.get(table, ()):
        row[column] = redact(row[column], row.get("name", ""))
    return list(row.values())


def _write_media(library: Library, keys: list[str], archive: zipfile.ZipFile) -> list[str]:
    faulty = []
    with library.spool.workspace() as workspace:
        copy = workspace.new_path(".media")
        for key in keys:
            if is_found := files.fetch(library, key, copy):
                archive.write(copy, MEDIA + key, zipfile.ZIP_STORED)
            if not (is_found and files.is_intact(key, copy)):
                faulty.append(key)
    return faulty


def _check_empty(library: Library, connection: sa.Connection) -> None:
    filled = [
        table.name
        for table in _list_tables()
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
    if manifest.schema != database.REVISIONS[-1]:
        metadata.drop_all(connection)
        connection.exec_driver_sql(f"DROP TABLE {migrations.VERSION_TABLE}")
        database.upgrade(connection, manifest.schema)
    for table in manifest.tables:
        if table.name in _NOT_CONTENT:
            connection.execute(table.as_sql().delete())
        if _insert_rows(connection, table, archive) != manifest.rows[table.name]:
            raise ValueError(f"{table.member} has the wrong number of rows")
        _advance_sequences(connection, table)
    database.upgrade(connection)


def _insert_rows(connection: sa.Connection, table: BackupTable, archive: zipfile.ZipFile) -> int:
    count = 0
    with archive.open(table.member) as member:
        while lines := member.readlines(_BATCH_BYTES):
            connection.execute(table.as_sql().insert(), [table.read_row(line) for line in lines])
            count += len(lines)
    return count


def _advance_sequences(connection: sa.Connection, table: BackupTable) -> None:
    """Postgres would go on numbering rows from 1."""
    if connection.dialect.name == "postgresql":
        for column in table.as_sql().columns:
            if table.columns[column.name] == "integer":
                sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
                if name := connection.scalar(sa.select(sequence)):
                    connection.execute(sa.select(sa.func.setval(name, sa.func.max(column))))


def _list_tables() -> list[BackupTable]:
    """Previews are made again when somebody looks."""
    return [BackupTable.of(table) for table in metadata.sorted_tables if table is not previews]


def _write_row(row: Sequence[Any]) -> bytes:
    return json.dumps(list(row), default=_spell, separators=(",", ":")).encode() + b"\n"


def _spell(value: datetime | bytes) -> str:
    return value.isoformat() if isinstance(value, datetime) else base64.b64encode(value).decode()


def _kind(column: sa.Column[Any]) -> Kind:
    stored = column.type.impl_instance if isinstance(column.type, sa.TypeDecorator) else column.type
    for base, kind in _KINDS.items():
        if isinstance(stored, base):
            return kind
    raise TypeError(f"A backup has no form for {column}, which is {stored!r}.")
