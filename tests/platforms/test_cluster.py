"""Many hosts in one shared folder, with default settings."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from rollreel.errors import StorageError
from rollreel.library.library import probe_database
from tests.support.commands import PAINTED, rollreel, started, wait_for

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


def test_a_process_that_wakes_after_a_takeover_touches_nothing(library, monkeypatch):
    probe_database(library)
    [claim] = Path("home/hosts").iterdir()
    claim.unlink()  # as a host does that finds it expired
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 60)
    with pytest.raises(StorageError, match="Another host took over"):
        probe_database(library)
