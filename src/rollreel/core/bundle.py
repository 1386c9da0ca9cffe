"""The bundle: the one file format in which episodes travel from a producer to the library.

After the line `rollreel-bundle 2` come records, appended one at a time:

    4 bytes   the header's length, big-endian
    header    MessagePack: {"kind": ..., "body": {...}, "blobs": [size, ...]}
    blobs     their bytes, one after another
    4 bytes   CRC-32 of the header and the blobs

A run has no blobs. An episode has its trace, or none. Footage has a video and a poster for each
view, then optionally a fuller trace. Observations have such a trace, or none. A bundle holds no
paths and no code. Format 2 only adds fields and observations to format 1.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from rollreel.core.episode import Episode, Footage, Observations, Run, View, from_stored
from rollreel.core.packing import Allowance, Parts, pack_plain, unpack_within
from rollreel.errors import InputError

FORMAT = 2
SIGNATURE = b"rollreel-bundle "
FIRST_LINE = SIGNATURE + b"%d\n" % FORMAT
KINDS: dict[type, str] = {
    Run: "run",
    Episode: "episode",
    Footage: "footage",
    Observations: "observations",
}

Body = Run | Episode | Footage | Observations
Content = bytes | Parts | Path
"""What a blob is written from."""

_CLASSES = {name: kind for kind, name in KINDS.items()}
_U32 = struct.Struct(">I")
_CHUNK = 1 << 20
_MAX_HEADER = 16 << 20
_MAX_BLOBS = 10_000
_MAX_HELD = 4096


class DamagedBundleError(InputError):
    pass


class NewerBundleError(InputError):
    pass


@dataclass(frozen=True)
class Blob:
    """A range of a file, so that videos never have to fit in memory."""

    path: Path
    offset: int
    size: int
    held: bytes | None = field(default=None, compare=False, repr=False)
    """The bytes of a short trace, since opening the file again costs more than keeping them."""

    def chunks(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            yield from _read_chunks(file, self.size)

    def read(self) -> bytes:
        return self.held or b"".join(self.chunks())


@dataclass(frozen=True)
class Record:
    kind: str
    body: dict[str, Any]
    blobs: list[Blob]
    whole: Blob
    """All of the record's bytes."""

    @property
    def arguments(self) -> dict[str, Any]:
        """The body, under the names of its class's attributes."""
        fields = from_stored(_CLASSES[self.kind], self.body)
        if self.kind == "footage" and isinstance(fields.get("views"), list):
            fields["views"] = [
                from_stored(View, each) if isinstance(each, dict) else each
                for each in fields["views"]
            ]
        return fields

    @property
    def title(self) -> str:
        """For a message about it."""
        name = self.body.get({"run": "name", "episode": "id"}.get(self.kind, "episode"))
        of = "" if self.kind in ("run", "episode") else "of "
        named = f" {of}{name[:60]!r}" if isinstance(name, str) else ""
        return f"The {self.kind}{named}"


@dataclass
class Receipt:
    """A server's answer to a bundle."""

    stored: int
    """How many episodes were new."""
    refused: list[str]
    """Why, for each record that was not stored."""


class BundleWriter:
    def __init__(self, path: Path) -> None:
        self.path = path
        # Unbuffered: a record outlives a killed process, and a fork has nothing to flush twice.
        self._file = path.open("xb", buffering=0)
        self._size = 0
        self._write(FIRST_LINE)

    def append(self, body: Body, blobs: Sequence[Content] = ()) -> None:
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

    def _append(self, body: Body, blobs: Sequence[Content]) -> None:
        sizes = [_measure(blob) for blob in blobs]
        header = pack_plain({"kind": KINDS[type(body)], "body": body, "blobs": sizes})
        if len(header) > _MAX_HEADER:
            raise InputError(f"The {KINDS[type(body)]}'s fields take over {_MAX_HEADER >> 20} MiB.")
        # Gathered, so that a small record costs one system call.
        pending: Parts = [_U32.pack(len(header)), header]
        crc = zlib.crc32(header)
        for blob, size in zip(blobs, sizes, strict=True):
            for chunk in _list_chunks(blob, size):
                crc = zlib.crc32(chunk, crc)
                if len(chunk) < _CHUNK:
                    pending.append(chunk)
                else:
                    self._write(b"".join(pending))
                    self._write(chunk)
                    pending = []
        self._write(b"".join([*pending, _U32.pack(crc)]))

    def _write(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        self._size += len(data)


def _measure(blob: Content) -> int:
    if isinstance(blob, Path):
        return blob.stat().st_size
    return len(blob) if isinstance(blob, bytes) else sum(map(len, blob))


def _list_chunks(blob: Content, size: int) -> Iterable[bytes | memoryview]:
    if isinstance(blob, Path):
        return Blob(blob, 0, size).chunks()
    return [blob] if isinstance(blob, bytes) else blob


def read_bundle(path: Path, *, must_be_whole: bool = False) -> Iterator[Record]:
    """The whole records. One that its writer died in the middle of is not part of the bundle."""
    with path.open("rb") as file:
        try:
            _check_signature(file.readline(64))
            while file.peek(1):
                yield _read_record(path, file)
        except EOFError:
            if must_be_whole:
                raise DamagedBundleError("it is cut off") from None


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
    header = _read_exactly(file, header_size)
    crc, blobs = zlib.crc32(header), []
    try:
        kind, body, sizes = _read_header(header)
        for size in sizes:
            offset = file.tell()
            held = _read_exactly(file, size) if len(sizes) == 1 and size <= _MAX_HELD else None
            blobs.append(Blob(path, offset, size, held))
            for chunk in [held] if held else _read_chunks(file, size):
                crc = zlib.crc32(chunk, crc)
    except (ValueError, TypeError) as error:
        raise DamagedBundleError(f"the record at byte {start} cannot be read") from error
    if _read_u32(file) != crc:
        raise DamagedBundleError(f"the record at byte {start} fails its checksum")
    return Record(kind, body, blobs, Blob(path, start, file.tell() - start))


def _read_header(header: bytes) -> tuple[str, dict[str, Any], list[int]]:
    match unpack_within(header, Allowance()):
        case {"kind": str(kind), "body": dict(body), "blobs": list(sizes)}:
            are_sizes = all(type(size) is int and size >= 0 for size in sizes)
            if kind in KINDS.values() and are_sizes and len(sizes) <= _MAX_BLOBS:
                return kind, body, sizes
    raise ValueError("it is no header")


def _read_u32(file: BinaryIO) -> int:
    return int.from_bytes(_read_exactly(file, _U32.size), "big")


def _read_exactly(file: BinaryIO, size: int) -> bytes:
    if len(data := file.read(size)) < size:
        raise EOFError
    return data


def _read_chunks(file: BinaryIO, size: int) -> Iterator[bytes]:
    while size > 0:
        chunk = file.read(min(size, _CHUNK))
        if not chunk:
            raise EOFError
        size -= len(chunk)
        yield chunk
