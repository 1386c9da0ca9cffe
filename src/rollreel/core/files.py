"""Writing a file so that nobody ever sees a part of it."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from rollreel.core.episode import new_id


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
