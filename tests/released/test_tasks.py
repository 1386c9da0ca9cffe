import contextlib
import json
import sqlite3

import rollreel
from rollreel.settings import Settings
from tests.released.contents import read_database


def test_stored_episodes_get_a_task_and_jobs_a_phase(old_library):
    found = rollreel.find_episodes()
    assert {each.task for each in found} >= {"CartPole-v1", "Corridor-v0", None}
    for each in found:
        assert (each.task, each.phase) == (each.env, "eval" if each.origin == "job" else None)


def test_stored_parameters_fill_the_facts(release):
    (path := Settings.from_env().home / "rollreel.db").parent.mkdir()
    path.write_bytes(read_database(release))
    params = {"task": "lift", "instruction": "Lift the bowl", "phase": "train"}
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        [(number, id)] = database.execute("SELECT number, id FROM episodes WHERE env = 'Arm'")
        database.execute("UPDATE episodes SET params = ? WHERE id = ?", (json.dumps(params), id))
        insert = "INSERT INTO episode_values (episode, name, text) VALUES (?, ?, ?)"
        database.executemany(insert, [(number, *each) for each in params.items()])
    [found] = rollreel.find_episodes(task="lift", phase="train", instruction="bowl")
    assert (found.id, found.env, found.instruction) == (id, "Arm", "Lift the bowl")
