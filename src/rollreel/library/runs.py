"""Runs, and what their episodes add up to."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from rollreel.analysis.rates import Counts
from rollreel.episodes.episode import Run
from rollreel.episodes.ids import derive_id, new_id
from rollreel.errors import NotFoundError, suggest
from rollreel.library.library import Library
from rollreel.library.tables import episodes, run_configs, runs
from rollreel.library.totals import COUNTS, IS_USUAL_RETURN


@dataclass(frozen=True)
class RunConfig:
    config: dict[str, Any]
    provenance: dict[str, Any]
    created_at: datetime


@dataclass(frozen=True)
class RunSummary:
    id: str
    name: str
    envs: list[str]
    counts: Counts
    filmed: int
    checkpoints: int
    mean_return: float | None
    created_at: datetime
    updated_at: datetime


def list_runs(library: Library) -> list[RunSummary]:
    """Every run, the one with the latest episode first."""
    totals = sa.select(
        runs.c.id,
        runs.c.name,
        sa.func.count().filter(episodes.c.video_state == "ready"),
        sa.func.count(episodes.c.checkpoint.distinct()),
        sa.func.avg(episodes.c["return"]).filter(IS_USUAL_RETURN),
        runs.c.created_at,
        sa.func.max(episodes.c.created_at),
        *COUNTS,
    ).select_from(runs.outerjoin(episodes))
    pairs = sa.select(episodes.c.run_id, episodes.c.env).where(episodes.c.env.is_not(None))
    with library.database.read() as connection:
        rows = connection.execute(totals.group_by(runs.c.id)).all()
        envs: dict[str, list[str]] = {}
        for run_id, env in connection.execute(pairs.distinct().order_by(episodes.c.env)):
            envs.setdefault(run_id, []).append(env)
    summaries = [
        RunSummary(
            id,
            name,
            envs.get(id, []),
            Counts(*counts),
            filmed,
            checkpoints,
            mean,
            created,
            last or created,
        )
        for id, name, filmed, checkpoints, mean, created, last, *counts in rows
    ]
    return sorted(summaries, key=lambda run: run.updated_at, reverse=True)


def check_runs_exist(library: Library, names: Iterable[str]) -> None:
    with library.database.read() as connection:
        known = set(connection.scalars(sa.select(runs.c.name)))
    for name in names:
        if name not in known:
            raise NotFoundError(f"There is no run {name[:60]!r}. {suggest(name, known)}")


def ensure_runs(
    library: Library, connection: sa.Connection, names: Iterable[str]
) -> dict[str, str]:
    """The id of each named run, which is created if it is new."""
    names = sorted(set(names))
    for name in names:
        new = {"id": new_id(), "created_at": datetime.now(UTC)}
        connection.execute(
            library.database.insert(runs).on_conflict_do_nothing(), new | {"name": name}
        )
    found = connection.execute(sa.select(runs.c.name, runs.c.id).where(runs.c.name.in_(names)))
    return {row.name: row.id for row in found}


def add_config(library: Library, connection: sa.Connection, run_id: str, run: Run) -> None:
    row = {"config": run.config, "provenance": run.provenance}
    key = {"run_id": run_id, "digest": derive_id(row), "created_at": datetime.now(UTC)}
    connection.execute(library.database.insert(run_configs).on_conflict_do_nothing(), row | key)


def list_configs(library: Library, run_id: str) -> list[RunConfig]:
    """What the run was started with each time that this differed, the latest first."""
    columns = run_configs.c.config, run_configs.c.provenance, run_configs.c.created_at
    own = sa.select(*columns).where(run_configs.c.run_id == run_id)
    with library.database.read() as connection:
        return [RunConfig(*row) for row in connection.execute(own.order_by(columns[2].desc()))]
