"""Runs, and what their episodes add up to."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from rollreel.analysis.rates import Counts, Score
from rollreel.core.episode import Run, derive_id, new_id
from rollreel.core.redaction import redact, redact_run
from rollreel.errors import NotFoundError, suggest
from rollreel.library.evaluations import Evaluations, Places, select_places, spell_places
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.run_names import find_ids, lock_names, map_names
from rollreel.library.stats.summaries import Scored, score_groups
from rollreel.library.stats.totals import TALLIED_COUNTS, read_counts
from rollreel.library.tables import episodes, run_configs, runs, tallies

_RUNS_AT_ONCE = 200
_HAS_EPISODES = tallies.c.episodes > 0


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
    media_bytes: int
    archived: bool
    last_checkpoint: int | None
    evaluated: str
    """The checkpoint of its last evaluation, for people."""
    result: Score
    """Of each task's last evaluation, or else of the whole run."""
    created_at: datetime
    updated_at: datetime


def list_runs(library: Library) -> list[RunSummary]:
    """Every run, archived or not, the one with the latest episode first."""
    total = sa.func.sum
    last_checkpoint = sa.select(sa.func.max(episodes.c.checkpoint))
    totals = sa.select(
        *runs.c["id", "name", "archived", "created_at"],
        total(tallies.c.filmed).label("filmed"),
        total(tallies.c.media_bytes).label("media_bytes"),
        last_checkpoint.where(episodes.c.run_id == runs.c.id).label("last_checkpoint"),
        sa.func.max(tallies.c.latest).label("latest"),
        *TALLIED_COUNTS,
    ).select_from(runs.outerjoin(tallies))
    pairs = sa.select(tallies.c.run_id, tallies.c.env).where(_HAS_EPISODES, tallies.c.env != "")
    with library.database.read() as connection:
        rows = connection.execute(totals.group_by(runs.c.id)).all()
        envs: dict[str, list[str]] = {}
        for run_id, env in connection.execute(pairs.distinct().order_by(tallies.c.env)):
            envs.setdefault(run_id, []).append(env)
        last = {
            row.id: Evaluations(connection, row.id, sa.true()).find_last()
            for row in rows
            if row.last_checkpoint is not None
        }
    evaluated = {id: places for id, places in last.items() if places}
    results = _score_results(library, {row.id: row.name for row in rows}, evaluated)
    summaries = [
        RunSummary(
            id=row.id,
            name=row.name,
            envs=envs.get(row.id, []),
            counts=read_counts(row[-3:]),
            filmed=int(row.filmed or 0),
            media_bytes=int(row.media_bytes or 0),
            archived=row.archived,
            last_checkpoint=row.last_checkpoint,
            evaluated=spell_places(evaluated.get(row.id, {})),
            result=results.get(row.name, Score()),
            created_at=row.created_at,
            updated_at=row.latest or row.created_at,
        )
        for row in rows
    ]
    return sorted(summaries, key=lambda run: run.updated_at, reverse=True)


def _score_results(
    library: Library, names: dict[str, str], evaluated: dict[str, Places]
) -> dict[str, Score]:
    """By the name of the run."""
    found: list[Scored] = []
    ids = sorted(names, key=evaluated.__contains__)
    for has_evaluation, same in itertools.groupby(ids, evaluated.__contains__):
        while some := list(itertools.islice(same, _RUNS_AT_ONCE)):
            query, only = Query(run=tuple(names[id] for id in some)), None
            if has_evaluation:
                own = ((episodes.c.run_id == id) & select_places(evaluated[id]) for id in some)
                places = {place for id in some for place in evaluated[id].values()}
                # With the checkpoints listed too, both databases go by the index.
                listed = sa.true() if None in places else episodes.c.checkpoint.in_(places)
                only = listed & sa.or_(*own)
            found += score_groups(library, query, ["run"], only=only)
    return {each.key["run"]: each.score for each in found}


def list_run_names(library: Library) -> dict[str, str]:
    """Each run's name by its id, the newest run first."""
    newest = sa.select(runs.c.id, runs.c.name).order_by(runs.c.created_at.desc(), runs.c.name)
    with library.database.read() as connection:
        return {row.id: row.name for row in connection.execute(newest)}


def get_run_name(library: Library, run_id: str) -> str:
    if name := list_run_names(library).get(run_id):
        return name
    raise NotFoundError(f"There is no run with the id {run_id[:60]!r}.")


def get_run_id(library: Library, name: str) -> str:
    ids = {name: id for id, name in list_run_names(library).items()}
    if (now := map_names(library).get(name)) not in ids:
        raise NotFoundError(f"There is no run {name[:60]!r}. {suggest(name, ids)}")
    return ids[now]


def is_archived(library: Library, run_id: str) -> bool:
    with library.database.read() as connection:
        return bool(connection.scalar(sa.select(runs.c.archived).where(runs.c.id == run_id)))


def check_runs_exist(library: Library, names: Iterable[str]) -> None:
    for name in names:
        get_run_id(library, name)


def ensure_runs(
    library: Library, connection: sa.Connection, names: Iterable[str]
) -> dict[str, str]:
    """The id of each named run, which is created if it is new."""
    lock_names(connection, shared=True)
    names = set(names)
    ids = find_ids(connection, names)
    if new := sorted(names - ids.keys()):
        rows = [{"id": new_id(), "name": name, "created_at": datetime.now(UTC)} for name in new]
        connection.execute(library.database.insert_new(runs), rows)
        ids |= find_ids(connection, new)
    return ids


def add_config(library: Library, connection: sa.Connection, run_id: str, run: Run) -> None:
    run = redact_run(run)
    row = {"config": run.config, "provenance": run.provenance}
    key = {"run_id": run_id, "digest": derive_id(row), "created_at": datetime.now(UTC)}
    connection.execute(library.database.insert_new(run_configs), row | key)


def list_configs(library: Library, run_id: str) -> list[RunConfig]:
    """What the run was started with each time that this differed, the latest first."""
    columns = run_configs.c.config, run_configs.c.provenance, run_configs.c.created_at
    own = sa.select(*columns).where(run_configs.c.run_id == run_id)
    with library.database.read() as connection:
        rows = connection.execute(own.order_by(columns[2].desc())).all()
    # The first release stored secrets.
    return [RunConfig(redact(row.config), redact(row.provenance), row.created_at) for row in rows]
