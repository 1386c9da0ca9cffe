"""What jobs leave out of a rate. A painted episode succeeds on even seeds."""

import pytest
import sqlalchemy as sa

import rollreel
from rollreel.library import database as schema
from rollreel.library.database import Database, database_url
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.stats.summaries import summarise
from rollreel.library.tables import Json
from rollreel.settings import Settings
from tests.support.commands import write
from tests.support.loops import filmed
from tests.support.tallies import check_tallies
from tests.worker.test_runner import FOLDER, LOADER, run_job, seeds_of

pytestmark = pytest.mark.slow


def rates(library, key="checkpoint"):
    groups = summarise(library, Query.of(run=["a"]), [key]).groups
    return {each.key[key]: (each.value, each.episodes) for each in groups if each.episodes}


def test_seeds_drawn_for_a_quota_count_only_once_they_are_asked_for(library, each_database):
    write("loader.py", LOADER)
    write("ckpt/m_1.txt", "0")
    drawing = FOLDER | {"seeds": "0-2", "max_seeds": 50, "film": "failure=3"}
    run_job(library, **drawing)
    assert seeds_of(filmed()) == [1, 3, 5]
    assert len(rollreel.find_episodes()) == 13
    assert rates(library) == {1: (2 / 3, 3)}

    assert run_job(library, **FOLDER, seeds="0-4", film="none").total == 2
    assert run_job(library, **drawing).total == 0
    assert rates(library) == {1: (3 / 5, 5)}


def test_files_after_overwritten_ones_are_stale_until_they_are_written_again(library):
    def evaluate(steps, content):
        for step in steps:
            write(f"ckpt/m_{step}.txt", content)
        run_job(library, **FOLDER, seeds="0", film="none")
        return list(rates(library))

    write("loader.py", LOADER)
    assert evaluate(range(1, 6), "0") == [1, 2, 3, 4, 5]
    assert evaluate([2, 3], "1") == [1, 2, 3]
    assert evaluate([4, 6], "1") == [1, 2, 3, 4, 6]


def test_an_upgrade_marks_the_extra_seeds_of_earlier_jobs(each_database):
    specs = {
        "drew": {"checkpoints": "c", "seeds": "0-2", "max_seeds": 8},
        "skipped": {"checkpoints": "c", "seeds": "0-3"},
        "other": {"checkpoints": "c", "seeds": "0-5", "max_steps": 9},
    }
    settings = Settings.from_env()
    settings.home.mkdir(exist_ok=True)
    database = Database(database_url(settings), pooled=False)
    with database.write() as connection:
        schema.upgrade(connection, "0001")
        run = "INSERT INTO runs (id, name, created_at) VALUES ('r', 'a', '2020-01-01 00:00:00')"
        connection.exec_driver_sql(run)
        job = sa.text(
            "INSERT INTO jobs (id, kind, run_id, spec, python, folder, state, retry_of, total, "
            "notes, created_at) VALUES (:id, 'record', 'r', :spec, '', '', 'done', '[]', 0, '[]', "
            "CURRENT_TIMESTAMP)"
        ).bindparams(sa.bindparam("spec", type_=Json))
        for day, (id, spec) in enumerate(specs.items(), 1):
            connection.execute(job, {"id": id, "spec": spec})
            moment = f"UPDATE jobs SET created_at = '2020-01-0{day} 00:00:00' WHERE id = '{id}'"
            connection.exec_driver_sql(moment)
        episode = sa.text(
            "INSERT INTO episodes (id, run_id, origin, job_id, created_at, seed, checkpoint, "
            "outcome, metrics, params, agents, warnings, video_state, views) VALUES (:seed, 'r', "
            "'job', 'drew', '2020-01-01 00:00:00', :seed, 1, 'success', '{}', '{}', '{}', '[]', "
            "'none', '[]')"
        )
        connection.execute(episode, [{"seed": str(seed)} for seed in range(8)])
    with Library(settings) as library:
        assert sorted(map(int, rates(library, "seed"))) == [0, 1, 2, 3]
        check_tallies(library)
