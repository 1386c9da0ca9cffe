"""The episodes worth comparing with a given one. They share its run, environment and task."""

from typing import Any

import sqlalchemy as sa

from rollreel import limits
from rollreel.errors import NotFoundError
from rollreel.library.library import Library
from rollreel.library.records import EpisodeRecord
from rollreel.library.run_names import is_named
from rollreel.library.selection import Clause
from rollreel.library.tables import episodes, runs

_MOST_CANDIDATES = 2000
_IS_SUCCESS = episodes.c.outcome == "success"


def same_seed_by_checkpoint(library: Library, episode: EpisodeRecord) -> list[str]:
    """This episode among those of its seed and parameters, one for each checkpoint, in order.

    Of more than can be compared, an even spread from the first to the last is kept.
    """
    if episode.seed is None or episode.checkpoint is None:
        return [episode.id]
    wanted = (episodes.c.seed == episode.seed) & episodes.c.checkpoint.is_not(None)
    rows = _candidates(library, episode, wanted, episodes.c.number.desc())
    alike = [row for row in reversed(rows) if row.params == episode.params]
    # Of repeats, the newest that has a video.
    ids = {row.checkpoint: row.id for row in sorted(alike, key=lambda r: r.video_state == "ready")}
    ids[episode.checkpoint] = episode.id
    return [ids[checkpoint] for checkpoint in _spread(sorted(ids), episode.checkpoint)]


def has_success(library: Library, episode: EpisodeRecord) -> bool:
    with library.database.read() as connection:
        return bool(connection.scalar(sa.select(sa.exists().where(_kin(episode), _IS_SUCCESS))))


def nearest_success(library: Library, episode: EpisodeRecord) -> str:
    """By the same parameters, then the same seed, the nearest checkpoint and the nearest return."""
    order: list[sa.ColumnElement[Any]] = []
    if episode.seed is not None:
        order.append(sa.case((episodes.c.seed == episode.seed, 0), else_=1))
    for name, own in ("checkpoint", episode.checkpoint), ("return", episode.return_):
        if own is not None:
            order.append(sa.func.abs(episodes.c[name] - own).nulls_last())
    wanted = _IS_SUCCESS & (episodes.c.id != episode.id)
    rows = _candidates(library, episode, wanted, *order, episodes.c.number.desc())
    if not rows:
        raise NotFoundError(f"The run {episode.run!r} has no other success in this task.")
    return str(min(rows, key=lambda row: row.params != episode.params).id)


def _kin(episode: EpisodeRecord) -> Clause:
    run = sa.select(runs.c.id).where(is_named([episode.run])).scalar_subquery()
    same = (episodes.c.env == episode.env) & (episodes.c.task == episode.task)
    return (episodes.c.run_id == run) & same & ~episodes.c.is_replaced


def _candidates(
    library: Library, episode: EpisodeRecord, wanted: Clause, *order: sa.ColumnElement[Any]
) -> list[sa.Row[Any]]:
    columns = episodes.c["id", "checkpoint", "params", "video_state"]
    rows = sa.select(*columns).where(_kin(episode), wanted).order_by(*order)
    with library.database.read() as connection:
        return list(connection.execute(rows.limit(_MOST_CANDIDATES)))


def _spread(checkpoints: list[int], own: int) -> list[int]:
    if len(checkpoints) <= limits.MAX_COMPARED:
        return checkpoints
    gap = (len(checkpoints) - 1) / (limits.MAX_COMPARED - 1)
    kept = [checkpoints[round(place * gap)] for place in range(limits.MAX_COMPARED)]
    if own not in kept:
        kept.remove(min(kept[1:-1], key=lambda checkpoint: abs(checkpoint - own)))
    return sorted({*kept, own})
