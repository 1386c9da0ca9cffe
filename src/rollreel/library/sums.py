"""What episodes add up to, in SQL. Tallies keep these sums, and summaries read them."""

from typing import Any

import sqlalchemy as sa

from rollreel.library.tables import IS_USUAL_RETURN, episodes

Value = sa.ColumnElement[Any]

# The return, length and metrics of an episode that was cut short say nothing about the policy.
IS_WHOLE = episodes.c.ended.is_(None) | episodes.c.ended.in_(["terminated", "truncated"])
WHOLE_RETURN = sa.case((IS_WHOLE & IS_USUAL_RETURN, episodes.c["return"]))
WHOLE_LENGTH = sa.case((IS_WHOLE, sa.cast(episodes.c.length, sa.Double)))


def sum_episodes(counted: sa.ColumnElement[bool] | None = None) -> dict[str, Value]:
    """By the names of the tallies' columns."""
    sums = {
        "episodes": sa.func.count(),
        "filmed": sa.func.count(sa.case((episodes.c.video_state == "ready", 1))),
        **sum_values("return", WHOLE_RETURN),
        **sum_values("length", WHOLE_LENGTH),
    }
    if counted is None:
        return sums
    return {name: sa.func.coalesce(total.filter(counted), 0) for name, total in sums.items()}


def sum_values(name: str, value: Value) -> dict[str, Any]:
    # SQLite has no standard deviation, and Postgres refuses a square that is too small to hold.
    square = sa.case((sa.func.abs(value) > 1e-100, value * value))
    return {
        f"{name}s": sa.func.count(value),
        f"{name}_sum": sa.func.sum(value),
        f"{name}_squares": sa.func.sum(square),
    }
