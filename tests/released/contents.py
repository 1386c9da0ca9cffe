"""Reading the fixtures without rollreel, so that its faults cannot hide in what is expected."""

import base64
import contextlib
import gzip
import json
import re
import zipfile
import zlib
from datetime import datetime
from pathlib import Path

FOLDER = Path(__file__).parent
SCRATCH = Path("/srv/rollreel-example")
HOST = "trainer-1"

_READERS = {"bytes": base64.b64decode, "time": datetime.fromisoformat}
_SYSTEM_PATH = rb"/(?:home|Users|root|tmp|var|usr|opt|mnt|private|work|workspaces?|nix)/[\w./-]+"


def read_database(fixtures):
    return gzip.decompress((fixtures / "rollreel.db.gz").read_bytes())


def read_rows(fixtures):
    """Each table's rows, as the release listed them in its backup."""
    with zipfile.ZipFile(fixtures / "backup.zip") as archive:
        return {
            table["name"]: [
                _read_row(table["columns"], line)
                for line in archive.read(f"tables/{table['name']}.jsonl").splitlines()
            ]
            for table in json.loads(archive.read("backup.json"))["tables"]
        }


def _read_row(columns, line):
    return {
        name: _READERS[kind](value) if value is not None and kind in _READERS else value
        for (name, kind), value in zip(columns.items(), json.loads(line), strict=True)
    }


def find_private(fixtures, names=()):
    """Paths of a real machine, and these names as words, wherever they are."""
    found = set()
    for data in _unpack(fixtures):
        found.update(re.findall(_SYSTEM_PATH, data))
        # A short name turns up by chance in binary data, so only runs of text count.
        text = b" ".join(re.findall(rb"[ -~]{16,}", re.sub(rb"[\w+/]{60,}", b"", data)))
        found.update(
            name for name in names if re.search(rb"\b%b\b" % re.escape(name.encode()), text)
        )
    return found


def _unpack(fixtures):
    """The bytes of every file, and of what is compressed in the library, dump and backup."""
    yield from (path.read_bytes() for path in fixtures.rglob("*") if path.is_file())
    yield from (gzip.decompress(path.read_bytes()) for path in fixtures.glob("*.gz"))
    with zipfile.ZipFile(fixtures / "backup.zip") as archive:
        yield from map(archive.read, archive.namelist())
    # The three hold the same rows, which a test proves.
    for rows in read_rows(fixtures).values():
        for blob in (value for row in rows for value in row.values() if isinstance(value, bytes)):
            with contextlib.suppress(zlib.error):
                blob = zlib.decompress(blob)
            yield blob
