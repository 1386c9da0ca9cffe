import contextlib
import os
import signal
import sqlite3
import subprocess
from typing import get_args

import pytest

from rollreel.library.episodes import find_all, get_trace, media_path
from rollreel.library.jobs import EXPIRY_SECONDS, JobKind, Runtime, count_done, get_job
from rollreel.library.query import Query
from rollreel.library.tables import workers
from rollreel.rollout.jobs import cancel_job, queue_job
from rollreel.worker.process import this_runtime
from rollreel.worker.runner import KINDS
from tests.support.commands import (
    PAINTED,
    call,
    left_by_killed_writers,
    processes_naming,
    started,
    wait_for,
    write,
)
from tests.support.painted import decode, read_paint
from tests.worker.test_runner import ended, run_job, spec_of

slow = pytest.mark.slow

# Seed 13 waits in mid-episode, with ffmpeg running, until the test has had its moment.
WAITING = """
    import pathlib, time

    def act(observation):
        while tuple(observation) == (13, 3) and not pathlib.Path("go").exists():
            pathlib.Path("waiting").touch()
            time.sleep(0.05)
        return 0
"""
RECORD = ["record", PAINTED, "--run", "a", "--seeds", "0-17", "--policy", "waiting:act"]


def test_each_kind_of_job_has_a_handler():
    assert tuple(KINDS) == get_args(JobKind)


@slow
@pytest.mark.parametrize(
    ("first", "how"),
    [("worker", signal.SIGKILL), ("worker", signal.SIGTERM), ("record", signal.SIGKILL)],
)
def test_another_worker_finishes_the_job_of_one_that_died(
    library, each_database, tmp_path, first, how
):
    write("waiting.py", WAITING)
    if first == "worker":
        queue_job(library, spec_of(seeds="0-17", policy="waiting:act"), this_runtime())
    with started(*RECORD if first == "record" else ["worker"], "--jobs", 2) as doomed:
        wait_for((tmp_path / "waiting").exists)
        job = get_job(library, wait_for(lambda: next(find_all(library, Query()), None)).job)
        os.kill(doomed.pid, how)
        doomed.wait(60)
    wait_for(lambda: not processes_naming(library.settings.home))
    assert count_done(library, job) < 18
    if how == signal.SIGKILL:  # one that is asked to stop signs off by itself
        with library.database.write() as connection:
            connection.execute(workers.update().values(seen_at=workers.c.seen_at - EXPIRY_SECONDS))

    write("go", "")
    with started("worker", "--jobs", 1, cwd="/") as heir:
        assert ended(library, job).state == "done"
    assert heir.returncode == 0

    episodes = list(find_all(library, Query(sort="seed")))
    assert [int(each.seed) for each in episodes] == list(range(18))
    for seed, each in enumerate(episodes):
        frames = decode(media_path(library, each.id, "video"))
        assert list(map(read_paint, frames)) == [(seed, k) for k in range(6 + seed % 7)]
    assert len([path for path in library.media.folder.rglob("*") if path.is_file()]) == 36
    assert left_by_killed_writers(library) == []
    assert processes_naming(library.settings.home) == []


@slow
def test_a_cancelled_jobs_batches_leave_the_queue(library, tmp_path):
    def list_states():
        with contextlib.closing(sqlite3.connect(library.settings.home / "queue.db")) as queue:
            return {state for (state,) in queue.execute("SELECT status FROM workflow_status")}

    write("waiting.py", WAITING)
    job = queue_job(library, spec_of(seeds="13-999", policy="waiting:act"), this_runtime())
    with started("worker", "--jobs", 1, stderr=subprocess.PIPE) as worker:
        wait_for((tmp_path / "waiting").exists)
        cancel_job(library, job.id)
        wait_for(lambda: "CANCELLED" in list_states())
        assert not list_states() & {"ENQUEUED", "PENDING"}
        following = queue_job(library, spec_of(seeds="0", film="none"), this_runtime())
        assert ended(library, following).state == "done"
    assert worker.stderr.read().splitlines()[1:] == []


@slow
def test_each_job_runs_its_own_folders_code_or_is_left_to_another_worker(
    library, each_database, tmp_path
):
    jobs = []
    for action in 0, 1:
        write(f"project{action}/policy.py", f"def act(_): return {action}")
        arguments = ["CartPole-v1", "--run", action, "--policy", "policy:act", "--film", "none"]
        with contextlib.chdir(f"project{action}"):
            jobs.append(get_job(library, call("record", *arguments, "--detach").stdout.strip()))
    far_away = Runtime(this_runtime().python, str(tmp_path / "not-mounted"))
    elsewhere = queue_job(library, spec_of(run="far"), far_away)
    gone = queue_job(library, spec_of(env="Gone-v0", run="gone"), this_runtime())

    run_job(library, run="foreground", seeds="0", film="none")
    assert {get_job(library, job.id).state for job in jobs} == {"queued"}

    with started("worker", "--jobs", 1), started("worker", "--jobs", 2):
        assert [ended(library, job).state for job in jobs] == ["done", "done"]
        assert "Unknown environment" in ended(library, gone).error
    assert get_job(library, elsewhere.id).state == "queued"
    for action in 0, 1:
        traces = [get_trace(library, each.id) for each in find_all(library, Query.of(run=action))]
        assert len(traces) == 10
        assert {int(taken) for trace in traces for taken in trace.actions} == {action}


@slow
@pytest.mark.parametrize("is_released", [False, True])
def test_another_python_plays_only_with_the_workers_rollreel(library, tmp_path, is_released):
    # 0.1.0 takes every task, and says no more than that it is done.
    released = """while read -r task; do echo "$task" >> tasks; echo '{"done": true}'; done"""
    script = released if is_released else f'exec "{this_runtime().python}" "$@"'
    (python := tmp_path / "python").write_text(f"#!/bin/sh\n{script}\n")
    python.chmod(0o755)
    job = queue_job(library, spec_of(seeds="0-1", film="none"), Runtime(str(python), str(tmp_path)))
    with started("worker", "--jobs", 1):
        job = ended(library, job)
    if is_released:
        assert f"{python}, has another version of rollreel" in job.error
        assert '"seed":' not in (tmp_path / "tasks").read_text()
    else:
        assert (job.state, count_done(library, job)) == ("done", 2)


@slow
@pytest.mark.parametrize(("kills", "status"), [(2, 0), (99, 1)])
def test_a_child_that_is_killed_while_it_loads_is_replaced_but_not_for_ever(
    each_database, kills, status
):
    policy = f"""
        import os, pathlib

        with pathlib.Path("loads").open("a") as loads:
            loads.write("x")
        if len(pathlib.Path("loads").read_text()) <= {kills}:
            os.kill(os.getpid(), 9)

        def act(_):
            return 0
    """
    write("doomed.py", policy)
    arguments = ["--run", "a", "--seeds", 0, "--policy", "doomed:act", "--film", "none"]
    done = call("record", PAINTED, *arguments, "--jobs", 1, status=status)
    assert ("SIGKILL" in done.stderr) == bool(status)
