"""The bundle: the one file format in which episodes travel from a producer to the library.

After the line `rollreel-bundle 1` come records, appended one at a time:

    4 bytes   the header's length, big-endian
    header    MessagePack: {"kind": ..., "body": {...}, "blobs": [size, ...]}
    blobs     their bytes, one after another
    4 bytes   CRC-32 of the header and the blobs

A run has no blobs. An episode has its trace, or none. Footage has a video and a poster for each
view, then optionally a fuller trace. A bundle holds no paths and no code.
"""

import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from rollreel.episodes.episode import Episode, Footage, Run
from rollreel.episodes.packing import pack_plain, unpack
from rollreel.errors import InputError

FORMAT = 1
SIGNATURE = b"rollreel-bundle "
KINDS: dict[type, str] = {Run: "run", Episode: "episode", Footage: "footage"}

_U32 = struct.Struct(">I")
_CHUNK = 1 << 20
_MAX_HEADER = 16 << 20


class DamagedBundleError(InputError):
    pass


class NewerBundleError(InputError):
    pass


@dataclass(frozen=True)
class Blob:
    """A stretch of a file, so that videos never have to fit in memory."""

    path: Path
    offset: int
    size: int

    def chunks(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            yield from _read_chunks(file, self.size)

    def read(self) -> bytes:
        return b"".join(self.chunks())


@dataclass(frozen=True)
class Record:
    kind: str
    body: dict[str, Any]
    blobs: list[Blob]


class BundleWriter:
    def __init__(self, path: Path) -> None:
        self.path = path
        # Unbuffered: a record outlives a killed process, and a fork has nothing to flush twice.
        self._file = path.open("xb", buffering=0)
        self._size = 0
        self._write(SIGNATURE + b"%d\n" % FORMAT)

    def append(self, body: Run | Episode | Footage, blobs: Sequence[bytes | Path] = ()) -> None:
        """Add a whole record or, if the disk refuses, none of it."""
        start = self._size
        try:
            self._append(body, blobs)
        except BaseException:
            self._size = self._file.seek(start)
            self._file.truncate()
            raise

    def close(self) -> None:
        self._file.close()

    def _append(self, body: Run | Episode | Footage, blobs: Sequence[bytes | Path]) -> None:
        sizes = [len(blob) if isinstance(blob, bytes) else blob.stat().st_size for blob in blobs]
        header = pack_plain({"kind": KINDS[type(body)], "body": vars(body), "blobs": sizes})
        # Gathered, so that a record without a file costs one system call.
        pending, crc = [_U32.pack(len(header)), header], zlib.crc32(header)
        for blob, size in zip(blobs, sizes, strict=True):
            for chunk in [blob] if isinstance(blob, bytes) else Blob(blob, 0, size).chunks():
                pending.append(chunk)
                crc = zlib.crc32(chunk, crc)
                if len(chunk) >= _CHUNK:
                    self._write(b"".join(pending))
                    pending = []
        self._write(b"".join([*pending, _U32.pack(crc)]))

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        self._size += len(data)


def read_bundle(path: Path) -> Iterator[Record]:
    """The whole records. One that its writer died in the middle of is not part of the bundle."""
    with path.open("rb") as file:
        try:
            _check_signature(file.readline(64))
            while True:
                yield _read_record(path, file)
        except EOFError:
            return


def _check_signature(line: bytes) -> None:
    if not line:
        raise EOFError
    version = line.removeprefix(SIGNATURE).strip()
    if not line.startswith(SIGNATURE) or not version.isdigit():
        raise DamagedBundleError("it is not a rollreel bundle")
    if int(version) > FORMAT:
        raise NewerBundleError(f"a newer rollreel wrote it, in format {int(version)}")


def _read_record(path: Path, file: BinaryIO) -> Record:
    start = file.tell()
    header_size = _read_u32(file)
    if header_size > _MAX_HEADER:
        raise DamagedBundleError(f"the record at byte {start} has an impossible size")
    header = b"".join(_read_chunks(file, header_size))
    crc, blobs = zlib.crc32(header), []
    try:
        fields = unpack(header)
        for size in fields["blobs"]:
            blobs.append(Blob(path, file.tell(), size))
            for chunk in _read_chunks(file, size):
                crc = zlib.crc32(chunk, crc)
        record = Record(fields["kind"], fields["body"], blobs)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise DamagedBundleError(f"the record at byte {start} cannot be read") from error
    if _read_u32(file) != crc:
        raise DamagedBundleError(f"the record at byte {start} fails its checksum")
    return record


def _read_u32(file: BinaryIO) -> int:
    return int.from_bytes(b"".join(_read_chunks(file, _U32.size)))


def _read_chunks(file: BinaryIO, size: int) -> Iterator[bytes]:
    while size > 0:
        chunk = file.read(min(size, _CHUNK))
        if not chunk:
            raise EOFError
        size -= len(chunk)
        yield chunk
