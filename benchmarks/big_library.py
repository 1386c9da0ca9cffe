"""Libraries of any size. One run is stored through ingest, and the database copies it."""

import dataclasses
import itertools
import random
import time

import numpy as np
import sqlalchemy as sa

from rollreel.core.bundle import BundleWriter
from rollreel.core.episode import Episode, new_id
from rollreel.core.trace import Trace
from rollreel.library import tables
from rollreel.library.episodes import find_all
from rollreel.library.ingest import store_spool
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.review.notes import add_note
from rollreel.library.runs import ensure_runs
from rollreel.library.tallies import keeping_tally
from tests.support.stock import painted_footage

CHECKPOINTS = 10
SUFFIXES = ["".join(pair) for pair in itertools.product("abcdefghijklmnopqrstuvwxyz", repeat=2)]


def fill(library: Library, runs: int, per_run: int) -> None:
    """Each has two metrics and a parameter. 10% are tagged, 2% filmed and 1% noted."""
    store_first_run(library, per_run)
    for index in range(1, runs):
        copy_first_run(library, index, per_run)
    library.database.engine.dispose()
    if not library.database.is_sqlite:
        with library.database.engine.connect() as connection:
            # What autovacuum does by itself within minutes.
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql("VACUUM ANALYZE")


def store_first_run(library: Library, count: int) -> None:
    draw, seeds = random.Random(0), count // CHECKPOINTS
    trace = Trace(rewards=np.ones(20), actions=np.arange(20) % 2).to_bytes()
    with library.spool.workspace() as workspace:
        bundle = BundleWriter(workspace.new_bundle_path())
        for index in range(count):
            checkpoint, seed = divmod(index, seeds)
            landed = draw.random() < 0.2 + 0.06 * checkpoint
            episode = Episode(
                id=new_id()[:10] + SUFFIXES[0],
                run="run-0",
                origin="job",
                created_at=time.time(),
                env="LunarLander-v3",
                seed=seed,
                checkpoint=100_000 * (checkpoint + 1),
                return_=draw.gauss(230, 30) if landed else draw.gauss(-80, 90),
                length=draw.randrange(60, 1000) if index % 50 else 20,
                outcome="success" if landed else "failure",
                reason="landed" if landed else draw.choice(["crashed", "timeout", "left"]),
                ended="terminated",
                metrics={"fuel": draw.random(), "distance": draw.expovariate(1)},
                params={"wind": seed % 4},
                tags=(draw.choice(["slow", "tilted"]),) if draw.random() < 0.1 else (),
            )
            bundle.append(episode, [trace])
            if index == 0:
                footage, files = painted_footage(episode, workspace.new_path(".mp4"))
            if index % 50 == 0:
                bundle.append(dataclasses.replace(footage, episode=episode.id), files)
        bundle.close()
    store_spool(library)
    for episode in list(find_all(library, Query()))[::100]:
        add_note(library, episode.id, "Drifts left before it lands", "reviewer")
    with library.database.write() as connection:
        connection.execute(tables.notes.update().values(id=_of_copy(tables.notes.c.id, 0)))


def _of_copy(id: sa.Column, index: int) -> sa.ColumnElement[str]:
    return sa.func.substr(id, 1, 10).concat(SUFFIXES[index])


def copy_first_run(library: Library, index: int, count: int) -> None:
    shift, name = index * count, f"run-{index}"
    with keeping_tally(library.database) as (connection, tally):
        if library.database.is_sqlite:  # only while filling
            connection.exec_driver_sql("PRAGMA cache_size = -500000")
        run_id = ensure_runs(library, connection, [name])[name]
        for table, key in [
            (tables.episodes, "number"),
            (tables.traces, "episode"),
            (tables.episode_values, "episode"),
            (tables.signal_extremes, "episode"),
            (tables.tags, "episode"),
            (tables.notes, "episode"),
        ]:
            columns = {each.name: each for each in table.c if not each.computed}
            columns[key] = table.c[key] + shift
            if "id" in columns:
                columns["id"] = _of_copy(table.c.id, index)
            if "run_id" in columns:
                columns["run_id"] = sa.literal(run_id)
            first = sa.select(*columns.values()).where(table.c[key] <= count)
            connection.execute(table.insert().from_select(list(columns), first))
        for table in tables.value_names, tables.signal_names:
            names = sa.select(sa.literal(run_id), table.c.name).distinct()
            connection.execute(table.insert().from_select(["run_id", "name"], names))
        tally.added(range(shift + 1, shift + count + 1))
