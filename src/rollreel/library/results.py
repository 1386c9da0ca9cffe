"""The little that a worker needs to know of stored episodes."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from rollreel.library.library import Library
from rollreel.library.tables import episodes


@dataclass(frozen=True)
class Result:
    id: str
    job: str | None
    outcome: str
    ended: str | None
    length: int | None
    return_: float | None
    video: str
    is_extra: bool


def find_results(library: Library, ids: Collection[str]) -> dict[str, Result]:
    names = "id", "job_id", "outcome", "ended", "length", "return", "video_state"
    is_extra = episodes.c.left_out.is_not_distinct_from("extra")
    columns = [*(episodes.c[name] for name in names), is_extra]
    rows = sa.select(*columns).where(episodes.c.id.in_(ids))
    with library.database.read() as connection:
        return {row.id: Result(*row) for row in connection.execute(rows)}
