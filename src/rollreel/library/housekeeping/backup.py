"""Writing a backup of a library that is in use."""

import contextlib
import json
import os
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import sqlalchemy as sa

from rollreel import __version__
from rollreel.episodes.redaction import redact
from rollreel.errors import InputError, StorageError
from rollreel.library.housekeeping import backup_format, files
from rollreel.library.housekeeping.backup_format import FORMAT, MANIFEST, MEDIA, Manifest, Table
from rollreel.library.housekeeping.turns import take_turn
from rollreel.library.library import Library
from rollreel.library.schema import REVISIONS

_USERS_VALUES = {
    "run_configs": ("config", "provenance"),
    "episodes": ("params",),
    "episode_values": ("text",),
}


@dataclass(frozen=True)
class Backup:
    rows: dict[str, int]
    files: int
    faulty: list[str]
    """The keys of files that were missing or damaged in the library."""


def write_backup(library: Library, path: Path) -> Backup:
    with _new_file(path) as file, take_turn(library), zipfile.ZipFile(file, "w") as archive:
        archive.compression, archive.compresslevel = zipfile.ZIP_DEFLATED, 1
        tables = backup_format.list_tables()
        with library.database.read() as connection:
            if not library.database.is_sqlite:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            rows = {table.name: _write_table(connection, table, archive) for table in tables}
            keys = list(files.list_keys(connection))
        now = datetime.now(UTC).isoformat(timespec="seconds")
        manifest = Manifest(FORMAT, __version__, REVISIONS[-1], now, tables, rows)
        archive.writestr(MANIFEST, json.dumps(manifest.to_json(), indent=1))
        faulty = _write_media(library, keys, archive)
    return Backup(rows, len(keys), faulty)


@contextlib.contextmanager
def _new_file(path: Path) -> Iterator[IO[bytes]]:
    """It gets its name when it is whole. Only its owner can read it: it holds password hashes."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Name a new file, such as backup.zip.")
    try:
        with tempfile.TemporaryDirectory(prefix=".rollreel-backup-", dir=path.parent) as folder:
            draft = Path(folder, "unfinished")
            draft.touch(0o600)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a folder that exists, is writable and has room."
        ) from error


def _write_table(connection: sa.Connection, table: Table, archive: zipfile.ZipFile) -> int:
    count = 0
    every_row = table.as_sql().select().execution_options(yield_per=100)
    with (
        archive.open(table.member, "w", force_zip64=True) as member,
        connection.execute(every_row) as rows,
    ):
        for row in rows:
            member.write(backup_format.write_row(_redact(table.name, dict(row._mapping))))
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
