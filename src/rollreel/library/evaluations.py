"""Which of a run's checkpoints were evaluated, and where each task's last evaluation is."""

from collections.abc import Collection
from datetime import datetime
from statistics import median
from typing import Any

import sqlalchemy as sa

from rollreel.core import units
from rollreel.library.database import in_chunks
from rollreel.library.tables import episodes, tallies
from rollreel.library.tallies import IS_WHOLE

Clause = sa.ColumnElement[bool]
Places = dict[str | None, int | None]
"""By task, a checkpoint. None stands for the evaluation that has none."""

_RECENT_CHECKPOINTS = 20
_LEAST_EPISODES = 3
_COUNTS = episodes.c.left_out.is_(None) & ~episodes.c.is_replaced


class Evaluations:
    """Those of the phase `eval`. Where no phase was recorded, the checkpoints that have many
    episodes or several seeds. That leaves out a training loop's, which has one for each episode."""

    def __init__(self, connection: sa.Connection, run_id: str, narrowed: Clause) -> None:
        self._connection = connection
        own = (tallies.c.run_id == run_id) & (tallies.c.episodes > 0) & tallies.c.left_out.is_(None)
        kinds = connection.execute(
            sa.select(*tallies.c["task", "phase"]).where(own).distinct()
        ).all()
        self._phase = "eval" if any(row.phase == "eval" for row in kinds) else None
        self._tasks = {row.task for row in kinds if row.phase == self._phase}
        self._own = sa.and_(episodes.c.run_id == run_id, episodes.c.phase == self._phase, _COUNTS)
        self._clause = self._own & narrowed

    def list_checkpoints(self, limit: int) -> list[int]:
        """The last ones, in rising order."""
        if not self._tasks:
            return []
        found = self._by_checkpoint(self._clause).having(self._is_evaluated())
        return list(self._connection.scalars(found.limit(limit)))[::-1]

    def find_last(self) -> Places:
        """Empty if there is none. A newer evaluation without a checkpoint is the last."""
        if not (last := self.list_checkpoints(1)):
            return {}
        places: Places = dict.fromkeys(self._tasks, last[0])
        task, checkpoint = episodes.c.task, episodes.c.checkpoint
        newest = sa.select(task, sa.func.max(episodes.c.created_at)).group_by(task)

        def find_newest(place: Clause) -> dict[str | None, datetime]:
            return dict(self._connection.execute(newest.where(self._clause, place)).all())

        if len(self._tasks) > 1 and len(find_newest(checkpoint == last[0])) < len(self._tasks):
            evaluated = self._by_checkpoint(self._clause).having(self._is_evaluated())
            latest = sa.select(task, sa.func.max(checkpoint)).group_by(task)
            latest = latest.where(self._clause, checkpoint.in_(evaluated.correlate(None)))
            places = dict(self._connection.execute(latest).all())
        if self._phase and (unplaced := find_newest(checkpoint.is_(None))):
            placed = find_newest(select_places(places))
            places |= {t: None for t, at in unplaced.items() if t not in placed or at > placed[t]}
        return places

    def _by_checkpoint(self, clause: Clause) -> sa.Select[int]:
        checkpoint = episodes.c.checkpoint
        found = sa.select(checkpoint).where(clause, checkpoint.is_not(None))
        return found.group_by(checkpoint).order_by(checkpoint.desc())

    def _is_evaluated(self) -> Clause:
        if self._phase:
            return sa.true()
        whole = sa.func.count().filter(IS_WHOLE)
        recent = self._by_checkpoint(self._clause).with_only_columns(whole)
        usual = median(self._connection.scalars(recent.limit(_RECENT_CHECKPOINTS)).all() or [0])
        if usual >= _LEAST_EPISODES:
            return whole >= max(usual / 4, 2)
        has_seeds = sa.func.min(episodes.c.seed_order) != sa.func.max(episodes.c.seed_order)
        if usual > 1:
            return has_seeds
        # A vector's first episodes all have seeds, and the checkpoint at which training starts.
        first = sa.select(sa.func.min(episodes.c.checkpoint)).where(self._own).correlate(None)
        return has_seeds & (episodes.c.checkpoint > first.scalar_subquery())


def find_last_of_runs(connection: sa.Connection, run_ids: Collection[str]) -> dict[str, Places]:
    """`find_last` by the id of each run that has an evaluation. One statement answers for the
    usual runs, whose phase `eval` has a single task and always a checkpoint."""
    found: dict[str, Places] = {}
    for some in in_chunks(run_ids):
        for id, task, last in connection.execute(_LAST_OF_USUAL, {"ids": some}):
            found[id] = {task: last}
    for id in set(run_ids).difference(found):
        found[id] = Evaluations(connection, id, sa.true()).find_last()
    return {id: places for id, places in found.items() if places}


def _select_last_of_usual() -> sa.Select[*tuple[Any, ...]]:
    kind, checkpoint = tallies.c, episodes.c.checkpoint
    is_own = (episodes.c.run_id == kind.run_id) & (episodes.c.phase == "eval") & _COUNTS
    last = sa.select(checkpoint).where(is_own, checkpoint.is_not(None)).order_by(checkpoint.desc())
    has_unplaced = sa.exists().where(is_own, checkpoint.is_(None))
    has_one_task = sa.func.count(sa.func.coalesce(kind.task, "").distinct()) == 1
    return (
        sa.select(kind.run_id, sa.func.min(kind.task), last.limit(1).scalar_subquery())
        .where(kind.run_id.in_(sa.bindparam("ids", expanding=True)), kind.phase == "eval")
        .where(kind.episodes > 0, kind.left_out.is_(None))
        .group_by(kind.run_id)
        .having(has_one_task, ~has_unplaced.correlate(tallies))
    )


_LAST_OF_USUAL = _select_last_of_usual()


def spell_places(places: Places) -> str:
    """Such as `600k`, or a range where the tasks differ. Empty without a checkpoint."""
    known = sorted({place for place in places.values() if place is not None})
    return "–".join(dict.fromkeys(map(units.checkpoint, known[:1] + known[-1:])))


def select_places(places: Places) -> Clause:
    by_place: dict[int | None, list[str | None]] = {}
    for task, place in places.items():
        by_place.setdefault(place, []).append(task)
    named = sa.func.coalesce(episodes.c.task, "")
    return sa.or_(
        sa.false(),
        *(
            (episodes.c.checkpoint == place)
            & (named.in_([each or "" for each in tasks]) if len(by_place) > 1 else sa.true())
            for place, tasks in by_place.items()
        ),
    )
