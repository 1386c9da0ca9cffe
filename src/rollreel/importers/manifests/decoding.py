"""A manifest's text, whichever program saved it."""

import codecs
import re
import time
from pathlib import Path

from rollreel import limits
from rollreel.errors import InputError

_HEAD_BYTES = 2**16
_REST_SECONDS = 1
# UTF-32 goes first, because its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FENCE = re.compile(r"\A\s*+```\w*+(.*)```\s*+\Z", re.DOTALL)
# Read as Windows-1252, other alphabets turn into runs of accents and symbols.
_NOT_WESTERN = re.compile(r"[^\x00-\x7f]{3}|[\ufffd\u0192\u2020\u2021\u02c6\u2030]")


def read_head(path: Path) -> str:
    """Enough of the start to tell what kind of file it is."""
    with path.open("rb") as file:
        data = file.read(_HEAD_BYTES)
    return data.decode(_encoding(data), "replace")


def read_text(path: Path) -> str:
    if path.stat().st_size > limits.MAX_MANIFEST_BYTES:
        raise InputError(
            f"A manifest has at most {limits.MAX_MANIFEST_BYTES // 2**20} MB. Split it."
        )
    data = path.read_bytes()
    if data.startswith(_WORKBOOKS):
        raise InputError("It is a workbook or an archive, not text. Save it as CSV UTF-8.")
    text = _decode(data).replace("\ufeff", "").rstrip("\x1a\x00")
    if not text.strip():
        raise InputError("It is empty.")
    return fenced[1] if (fenced := _FENCE.match(text)) else text


def whole_lines(path: Path, text: str) -> str:
    """The file's text, less a last line that is still being written. Its last number may be cut.

    Many programs end a finished file without a line end, so only a change can tell.
    """
    if text.endswith(("\n", "\r")):
        return text
    if (rest := path.stat().st_mtime + _REST_SECONDS - time.time()) > 0:
        time.sleep(min(rest, _REST_SECONDS))
    return text if read_text(path) == text else text[: text.rfind("\n") + 1]


def _decode(data: bytes) -> str:
    encoding = _encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        western = data.decode("cp1252", "replace")
        before = data[: error.start].decode(encoding, "replace")
        if encoding == "utf-8" and before.isascii() and not _NOT_WESTERN.search(western):
            return western
        line = before.count("\n") + 1
        raise InputError(
            f"Line {line} is in an encoding that cannot be told. Save the file as UTF-8."
        ) from error


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    start = data[:200]
    for encoding, high_bytes in ("utf-16-le", start[1::2]), ("utf-16-be", start[::2]):
        if high_bytes.count(0) > len(start) / 4:
            return encoding
    return "utf-8"
