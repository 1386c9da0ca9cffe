"""How well a selection's episodes did, by checkpoint."""

import json
import math
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rollreel.analysis.rates import Counts, Spread
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.selection import Selection
from rollreel.library.tables import episodes
from rollreel.library.totals import COUNTS, IS_USUAL_RETURN

# The return and length of an episode that was cut say nothing about the policy.
IS_WHOLE = episodes.c.ended.is_(None) | episodes.c.ended.in_(["terminated", "truncated"])


@dataclass(frozen=True)
class Score:
    checkpoint: int | None
    counts: Counts
    filmed: int
    returns: Spread | None
    lengths: Spread | None


def score_checkpoints(library: Library, query: Query) -> list[Score]:
    returns = _moments(episodes.c["return"], IS_WHOLE & IS_USUAL_RETURN)
    lengths = _moments(sa.cast(episodes.c.length, sa.Double), IS_WHOLE)
    filmed = sa.func.count().filter(episodes.c.video_state == "ready")
    with library.database.read() as connection:
        rows = connection.execute(
            sa.select(episodes.c.checkpoint, filmed, *COUNTS, *returns, *lengths)
            .where(Selection(connection, query).clause)
            .group_by(episodes.c.checkpoint)
            .order_by(episodes.c.checkpoint.nulls_first())
        )
        return [
            Score(row[0], Counts(*row[2:5]), row[1], _spread(*row[5:7]), _spread(*row[7:9]))
            for row in rows
        ]


def list_warnings(library: Library, query: Query, limit: int = 5) -> list[str]:
    """Some of the different warnings that the episodes carry."""
    text = sa.cast(episodes.c.warnings, sa.Text)
    with library.database.read() as connection:
        warned = sa.select(text).where(Selection(connection, query).clause, text != "[]")
        lists = connection.scalars(warned.distinct().limit(limit))
        return list(dict.fromkeys(each for found in lists for each in json.loads(found)))[:limit]


def _moments(value: sa.ColumnElement[Any], counted: sa.ColumnElement[bool]) -> list[Any]:
    # SQLite has no standard deviation, and Postgres refuses a square that is too small to hold.
    square = sa.case((sa.func.abs(value) > 1e-100, value * value), (value.is_not(None), 0.0))
    return [sa.func.avg(value).filter(counted), sa.func.avg(square).filter(counted)]


def _spread(mean: float | None, mean_square: float) -> Spread | None:
    return None if mean is None else Spread(mean, math.sqrt(max(mean_square - mean**2, 0)))
