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
from rollreel.library.tables import IS_USUAL_RETURN, episodes
from rollreel.library.totals import COUNTS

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
    with library.database.read() as connection:
        rows = connection.execute(
            sa.select(episodes.c.checkpoint, *score_columns())
            .where(Selection(connection, query).clause)
            .group_by(episodes.c.checkpoint)
            .order_by(episodes.c.checkpoint.nulls_first())
        )
        return [read_score(checkpoint, values) for checkpoint, *values in rows]


def score_selection(library: Library, query: Query) -> Score:
    with library.database.read() as connection:
        totals = sa.select(*score_columns()).where(Selection(connection, query).clause)
        return read_score(None, list(connection.execute(totals).one()))


def list_evaluations(library: Library, query: Query, limit: int) -> list[Score]:
    """The last checkpoints that were played on several seeds, in rising order.

    That leaves out a training loop's episodes, each of which has a checkpoint to itself.
    """
    with library.database.read() as connection:
        rows = connection.execute(
            sa.select(episodes.c.checkpoint, *score_columns())
            .where(Selection(connection, query).clause, episodes.c.checkpoint.is_not(None))
            .group_by(episodes.c.checkpoint)
            .having(sa.func.min(episodes.c.seed_order) != sa.func.max(episodes.c.seed_order))
            .order_by(episodes.c.checkpoint.desc())
            .limit(limit)
        )
        return [read_score(checkpoint, values) for checkpoint, *values in rows][::-1]


def score_columns() -> list[Any]:
    """The aggregates that `read_score` reads."""
    return [
        sa.func.count().filter(episodes.c.video_state == "ready"),
        *COUNTS,
        *_moments(episodes.c["return"], IS_WHOLE & IS_USUAL_RETURN),
        *_moments(sa.cast(episodes.c.length, sa.Double), IS_WHOLE),
    ]


def read_score(checkpoint: int | None, values: list[Any]) -> Score:
    returns, lengths = _spread(*values[4:7]), _spread(*values[7:])
    return Score(checkpoint, Counts(*values[1:4]), values[0], returns, lengths)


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
    totals = sa.func.avg(value), sa.func.avg(square), sa.func.count(value)
    return [each.filter(counted) for each in totals]


def _spread(mean: float | None, mean_square: float, count: int) -> Spread | None:
    return None if mean is None else Spread(mean, math.sqrt(max(mean_square - mean**2, 0)), count)
