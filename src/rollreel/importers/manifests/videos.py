"""Finding the file that a row names."""

import os
import re
import unicodedata
from pathlib import Path, PurePosixPath
from typing import Final

VIDEO_SUFFIX = r"\.(?:mp4|m4v|mov|webm|mkv|avi|gif|ogv|mpe?g)"
_LONGEST_ADDRESS = 2000
_FORMS: Final = ("NFC", "NFD")
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://|//", re.IGNORECASE)
_VIDEO_NAME = re.compile(rf"{VIDEO_SUFFIX}(?:\?\S*+)?\s*+\Z", re.IGNORECASE)


def names_video(cell: object) -> bool:
    return isinstance(cell, str) and bool(_VIDEO_NAME.search(cell[-_LONGEST_ADDRESS:]))


def is_address(written: str) -> bool:
    return bool(_ADDRESS.match(written.replace("\\", "/")))


def locate(written: str, folder: Path) -> Path:
    """The file that is there, or else where it is expected."""
    path = PurePosixPath(written.replace("\\", "/"))
    # A path from above the folder, or from before it moved, still passes through its name.
    tails = [Path(*path.parts[n:]) for n, part in enumerate(path.parts, 1) if part == folder.name]
    spellings = (unicodedata.normalize(f, str(each)) for each in (path, *tails) for f in _FORMS)
    candidates = [os.path.normpath(folder / each) for each in dict.fromkeys(spellings)]
    return Path(next(filter(os.path.isfile, candidates), candidates[0]))
