"""Writing a file so that nobody sees a part of it, and reading those that others write."""

import contextlib
import json
import os
import re
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Literal

from rollreel.core.episode import new_id
from rollreel.errors import InputError

Stamp = tuple[int, int, int]

# Read as Windows-1252, other alphabets turn into runs of accents and symbols.
_NOT_WESTERN = re.compile(r"[^\x00-\x7f]{3}|[\ufffd\u0192\u2020\u2021\u02c6\u2030]")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_LONGEST_LFS_POINTER = 1024


@contextlib.contextmanager
def atomic_write(
    path: Path, *, drafts: Path | None = None, is_durable: bool = False
) -> Iterator[Path]:
    """Gives a draft's path to write to. It replaces `path` if the block ends well, or is removed.

    The draft lies beside `path`, or in the folder `drafts` on the same disk. A durable file
    reaches the disk before it gets its name, so that a power cut leaves no empty one.
    """
    draft = (drafts or path.parent) / f".{new_id()}.part"
    try:
        yield draft
        if is_durable:
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def decode(data: bytes, otherwise: Literal["refuse", "replace", "windows-1252"] = "refuse") -> str:
    """UTF-8 or UTF-16, with or without a mark. `otherwise` says what becomes of other bytes.

    Statistical detectors misread a file with few accents, even in UTF-8, and so misname its runs.
    """
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding, "replace" if otherwise == "replace" else "strict")
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(encoding, "replace")
    if otherwise == "windows-1252" and encoding == "utf-8" and before.isascii():
        western = data.decode("cp1252", "replace")
        if not _NOT_WESTERN.search(western):
            return western
    line = before.count("\n") + 1
    raise InputError(f"Line {line} is in an encoding that cannot be told. Save the file as UTF-8.")


def stamp_of(path: Path) -> Stamp:
    """Changes whenever the file does, even if a copy sets its date back."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class SettleTimer:
    """Times by the caller's clock, since a file's own dates may come from another machine's."""

    def __init__(self) -> None:
        self._since: dict[tuple[Path, Hashable], float] = {}

    def look(self, versions: Mapping[Path, Hashable], now: float) -> dict[Path, float]:
        """For how many seconds each file has had this version. Those left out are forgotten."""
        self._since = {each: self._since.get(each, now) for each in versions.items()}
        return {path: now - since for (path, _), since in self._since.items()}


def explain_lfs_pointer(path: Path) -> str | None:
    """None unless it is one."""
    with contextlib.suppress(OSError, ValueError):
        is_short = path.is_file() and path.stat().st_size < _LONGEST_LFS_POINTER
        if is_short and path.read_bytes().startswith(_LFS_POINTER):
            return "It is a Git LFS pointer, not the file itself. Fetch it with `git lfs pull`."
    return None
