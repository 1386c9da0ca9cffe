"""The media files that rows refer to."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from rollreel.episodes.ids import ID_PATTERN
from rollreel.library.library import Library
from rollreel.library.media import MissingMediaError
from rollreel.library.tables import episodes

BATCH_SIZE = 500
# A whole file, or what a killed writer left of one. Anything else in a store is not ours.
KEY_PATTERN = re.compile(rf"[a-z2-7]{{2}}/{ID_PATTERN.pattern}(-[0-9a-f]{{16}}\.(mp4|jpg)|\.part)")
IS_FILMED = episodes.c.video_state == "ready"


def keys_of(views: list[dict[str, Any]]) -> set[str]:
    return {view[kind] for view in views for kind in ("video", "poster")}


def _episode_of(key: str) -> str:
    return key.partition("/")[2].partition("-")[0]


def list_keys(connection: sa.Connection, *clauses: sa.ColumnElement[bool]) -> Iterator[str]:
    filmed = sa.select(episodes.c.views).where(IS_FILMED, *clauses)
    with connection.execute(filmed.execution_options(yield_per=BATCH_SIZE)) as rows:
        for row in rows:
            yield from sorted(keys_of(row.views))


def find_used(library: Library, keys: Iterable[str]) -> set[str]:
    """Those that an episode refers to at this moment."""
    used: set[str] = set()
    rest = iter(keys)
    while batch := set(itertools.islice(rest, BATCH_SIZE)):
        own = episodes.c.id.in_({_episode_of(key) for key in batch})
        with library.database.read() as connection:
            used |= batch.intersection(list_keys(connection, own))
    return used


def delete_unused(library: Library, keys: set[str]) -> None:
    """Call it after the rows have changed, so that a crash leaves orphans and no gaps."""
    for key in sorted(keys - find_used(library, keys)):
        library.media.delete(key)


def is_intact(key: str, copy: Path) -> bool:
    """Whether the file has the content that its key names."""
    digest = hashlib.sha256()
    with copy.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()[:16] in key


def fetch(library: Library, key: str, copy: Path) -> bool:
    """False if the file is missing."""
    try:
        library.media.copy_to(key, copy)
    except MissingMediaError:
        return False
    return True
