"""Reading the files that people write, however their editor saved them."""

import codecs
import json
from pathlib import Path

from rollreel.errors import InputError


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.expanduser().open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path} from {Path.cwd()}: {error.strerror}.") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than {limit // 10**6} MB. Is it the right file?")
    return data


def read_text(path: Path, limit: int) -> str:
    """UTF-8, UTF-16 or UTF-32, with any line ends."""
    data = read_bytes(path, limit)
    encoding = json.detect_encoding(data)
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: This is not UTF-8. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
