"""Finding the file that a row names."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from rollreel.errors import InputError

VIDEO_SUFFIX = r"\.(?:mp4|m4v|mov|webm|mkv|avi|gif|ogv|mpe?g)"
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://|//", re.IGNORECASE)
_VIDEO_NAME = re.compile(rf"{VIDEO_SUFFIX}(?:\?\S*)?\s*\Z", re.IGNORECASE)


def names_video(cell: object) -> bool:
    return isinstance(cell, str) and bool(_VIDEO_NAME.search(cell))


def spell(written: str) -> str:
    """The same for each way to write one path."""
    return str(PurePosixPath(unicodedata.normalize("NFC", written).replace("\\", "/")))


def locate(written: str, folder: Path) -> Path:
    if _ADDRESS.match(written.replace("\\", "/")):
        raise InputError("is an address, and nothing is fetched")
    for candidate in _candidates(written, folder):
        for form in "NFC", "NFD":
            path = os.path.normpath(folder / unicodedata.normalize(form, candidate))
            if os.path.isfile(path):  # noqa: PTH113 (pathlib raises for a name that is too long)
                return Path(path)
    raise InputError("is not there; paths start at the manifest's folder")


def _candidates(written: str, folder: Path) -> Iterator[str]:
    path = PurePosixPath(spell(written))
    yield str(path)
    yield written
    # A path from above the folder, or from before it moved, still passes through its name.
    for index, part in enumerate(path.parts):
        if part == folder.name:
            yield "/".join(path.parts[index + 1 :])
