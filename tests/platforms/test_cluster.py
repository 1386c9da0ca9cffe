"""Many hosts in one shared folder, with default settings."""

import contextlib
import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from rollreel import find_episodes
from rollreel.backend.scratch import open_scratch_library
from rollreel.core.spool import Spool
from rollreel.errors import StorageError
from rollreel.library.jobs import get_job
from rollreel.library.library import Library, probe_database, remember_address
from rollreel.recording.selector import SharedCounters
from rollreel.rollout.jobs import queue_job
from rollreel.worker.process import this_runtime
from tests.support.commands import PAINTED, call, rollreel, started, wait_for, write
from tests.worker.test_changed_files import actions
from tests.worker.test_runner import FOLDER, LOADER, run_job, seeds_of, spec_of
from tests.worker.test_worker import WAITING

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="hosts are told apart only on Linux"),
]

ROOT = Path(__file__).parents[2]
TRAINER = f"""
import sys, time, gymnasium, rollreel
env = rollreel.RecordEpisodes(gymnasium.make({PAINTED!r}), "shared", film="none")
for seed in range(int(sys.argv[1]), int(sys.argv[2])):
    env.reset(seed=seed)
    while not any(env.step(0)[2:4]):
        time.sleep(0.01)
    print(seed, flush=True)
    if seed == int(sys.argv[3]):
        input()
env.close()
"""


def on(node):
    path = os.pathsep.join([str(ROOT / "tests/support/cluster"), str(ROOT)])
    return os.environ | {"NODE": f"node{node}", "PYTHONPATH": path}


def train(node, first, end, pause_after=-1):
    command = [sys.executable, "-c", TRAINER, *map(str, (first, end, pause_after))]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=on(node), text=True, **pipes)


def processes_on(node):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if on(node).items() <= process.environ().items():
                found.append(process)
    return found


def let_a_minute_pass(node):
    for claim in Path("home/hosts").glob(f"*node{node}*"):
        os.utime(claim, (time.time() - 60,) * 2)


def preempt(node):
    """The job ends, with its sync process."""
    while processes := processes_on(node):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    let_a_minute_pass(node)


def read_episodes(node):
    return json.loads(rollreel("episodes", "--format", "json", env=on(node)).stdout)


def check_one_host_at_a_time():
    lines = Path("opened").read_text().splitlines()
    assert [line for line in lines if " " in line] == []
    return set(lines)


def test_eight_hosts_record_and_some_are_killed_and_resume():
    trainers = {node: train(node, 100 * node, 100 * node + 60) for node in range(8)}
    finished = []
    for node, episodes in (1, 5), (4, 25), (6, 45):
        finished += [int(trainers[node].stdout.readline()) for _ in range(episodes)]
        preempt(node)
        finished += map(int, trainers[node].communicate()[0].split())
    trainers = [each for each in trainers.values() if each.returncode is None]
    trainers.append(train(9, 160, 170))  # the first one again, on another host
    for trainer in trainers:
        seeds, warnings = trainer.communicate()
        assert (trainer.returncode, warnings) == (0, "")
        finished += map(int, seeds.split())
    episodes = read_episodes(20)
    stored = Counter(int(each["seed"]) for each in episodes)
    assert len(finished) >= 5 * 60 + 75 + 10
    assert set(stored.values()) == {1} and stored.keys() >= set(finished)
    assert len(stored) <= len(finished) + 3  # each may have been killed just before it printed
    assert all(each["length"] == 5 + int(each["seed"]) % 7 for each in episodes)
    assert len(check_one_host_at_a_time()) > 1


def test_a_suspended_trainer_loses_nothing_to_another_hosts_clearing():
    with train(1, 0, 6, pause_after=2) as trainer:
        assert [trainer.stdout.readline() for _ in range(3)] == ["0\n", "1\n", "2\n"]
        trainer.send_signal(signal.SIGSTOP)
        try:
            assert len(read_episodes(2)) == 3
        finally:
            trainer.send_signal(signal.SIGCONT)
        assert trainer.communicate("\n") == ("3\n4\n5\n", "")
    assert sorted(int(each["seed"]) for each in read_episodes(2)) == [*range(6)]


def test_beside_a_server_other_hosts_record_and_are_told_where_to_read():
    with started("serve", "--port", 0, "--no-worker", env=on(1), stdout=subprocess.PIPE) as server:
        address = server.stdout.readline().strip()
        with train(2, 0, 3) as trainer:
            rollreel("record", PAINTED, "--run", "job", "--seeds", "0-1", env=on(3))
            assert trainer.communicate() == ("0\n1\n2\n", "")
        refusal = rollreel("episodes", env=on(2), status=1).stderr
        assert "open on another host, node1.example.org" in " ".join(refusal.split())
        told = on(2) | {"ROLLREEL_SERVER": address}
        episodes = json.loads(rollreel("episodes", "--format", "json", env=told).stdout)
        assert Counter(each["run"] for each in episodes) == {"shared": 3, "job": 2}
        assert {each["video"]["state"] for each in episodes if each["run"] == "job"} == {"ready"}
        assert check_one_host_at_a_time() == {"node1"}
    assert len(read_episodes(2)) == 5
    wait_for(lambda: not processes_on(2) + processes_on(3))


def test_a_process_that_wakes_after_a_takeover_touches_nothing(monkeypatch):
    def execute(path, statement):
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
            return connection.execute(statement).fetchall()

    with Library() as library:
        remember_address(library, "before")
        # Another host finds the claim expired, and writes unhindered by this one's locks.
        shutil.copytree("home", "other")
        execute("other/rollreel.db", "UPDATE about SET value = 'after' WHERE name = 'address'")
        shutil.copyfile("other/rollreel.db", "home/rollreel.db")
        for path in *Path("home/hosts").iterdir(), *Path("home").glob("rollreel.db-*"):
            path.unlink()
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + 60)
        with pytest.raises(StorageError, match="Another host took over"):
            probe_database(library)
    with pytest.raises(StorageError, match="Another host took over"):
        Library()
    shutil.copytree("home", "later")
    assert ("after",) in execute("later/rollreel.db", "SELECT value FROM about")


@pytest.fixture
def record_on(library, monkeypatch):
    """Runs a job as `rollreel record` does while another host has the library."""
    write("loader.py", LOADER)

    def record(host, **fields):
        with monkeypatch.context() as patch, open_scratch_library(library.settings, None) as own:
            patch.setattr(socket, "gethostname", lambda: host)
            run_job(own, film="none", **fields)

    return record


def test_a_file_that_changes_is_replaced_whichever_host_plays_it(library, record_on):
    single = {"policy": "model.txt", "load": "loader:load", "seeds": "0-1"}
    write("model.txt", "0")
    run_job(library, film="none", **single)
    for action in 1, 0:
        write("model.txt", str(action))
        record_on("node1", **single)
        assert actions() == [action] * 2


def test_a_folder_that_is_evaluated_again_on_any_host_counts_each_seed_once(library, record_on):
    path = write("ckpt/m_1.txt", "0")
    run_job(library, **FOLDER, seeds="0-1", film="none")
    first = {each.id for each in find_episodes()}
    record_on("node1", **FOLDER, seeds="0-2,2")  # as far as it got before it was pre-empted
    record_on("node2", **FOLDER, seeds="0-3,2")
    counted = [each for each in find_episodes() if not each.left_out]
    assert seeds_of(counted) == [0, 1, 2, 2, 3] and first < {each.id for each in counted}
    assert seeds_of(find_episodes(where="left_out=repeated")) == [0, 0, 1, 1, 2, 2]
    summary = " ".join(call("summary").stdout.split())
    assert "60%" in summary and "6 that another job had played" in summary
    record_on("node1", **FOLDER, seeds="0", max_steps=2)  # other work
    assert len(find_episodes(where="left_out=repeated")) == 6
    for action in 1, 0:
        path.write_text(str(action))
        run_job(library, **FOLDER, seeds="0-1", film="none")
        assert (actions(), actions(where="left_out=repeated")) == ([action] * 2, [])


def test_a_preempted_worker_leaves_no_error_in_place_of_an_episode(library):
    write("waiting.py", WAITING)
    spec = spec_of(seeds="13", policy="waiting:act", film="none")
    job = queue_job(library, spec, this_runtime())
    with started("worker", "--jobs", 1) as worker:
        wait_for(Path("waiting").exists)
        for child in psutil.Process(worker.pid).children():  # Slurm and systemd signal them all
            child.terminate()
        time.sleep(0.5)  # as a server takes to end its requests
    assert (len(find_episodes()), get_job(library, job.id).state) == (0, "running")


def test_another_hosts_folder_is_kept_until_all_in_it_is_a_week_old():
    folder = Path("home/spool/abcdefghijkl@boot@1@node1")
    database = write(folder / "library/rollreel.db", "")  # of a job that watches for checkpoints
    write(f"{folder}.lock", "")
    for path in folder, database.parent, database:
        assert Spool(Path("home")).waiting() == [] and database.exists()
        os.utime(path, (time.time() - 8 * 86400,) * 2)
    assert Spool(Path("home")).waiting() == [] == list(folder.parent.iterdir())


def test_quotas_stay_whole_where_locks_do_not_reach(monkeypatch):
    def count(kind):
        for _ in range(100):
            with SharedCounters(Path("home"), "a").locked(None) as counts:
                assert counts["success"] == 5
                counts[kind] += 1

    with SharedCounters(Path("home"), "a").locked(None) as counts:
        counts["success"] = 5
    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    with ThreadPoolExecutor() as hosts:
        list(hosts.map(count, ["failure", "unknown", "any", "attempts"]))
