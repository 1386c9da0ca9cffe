"""What an import asks of a library."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from rollreel.library.library import Library
from rollreel.library.tables import episodes, runs


class Stored(NamedTuple):
    id: str
    run: str
    is_filmed: bool


def look_up_keys(library: Library, keys: Collection[str]) -> dict[str, Stored]:
    """The episodes that are stored under any of the keys."""
    is_filmed = episodes.c.video_state == "ready"
    select = (
        sa.select(episodes.c.key, episodes.c.id, runs.c.name, is_filmed)
        .join_from(episodes, runs, episodes.c.run_id == runs.c.id)
        .where(episodes.c.key.in_(keys))
    )
    with library.database.read() as connection:
        return {key: Stored(*stored) for key, *stored in connection.execute(select)}
