import os
import signal

import pytest

from rollreel.library.episodes import find_all, get_trace, media_path
from rollreel.library.jobs import Site, count_done, get_job
from rollreel.library.query import Query
from rollreel.rollout.jobs import queue_job
from rollreel.rollout.spec import JobSpec
from rollreel.worker.process import this_site
from tests.support.commands import PAINTED, processes_naming, rollreel, started, wait_for, write
from tests.support.painted import decode, read_paint

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("each_database")]

# Seed 13 waits in mid-episode, with ffmpeg running, until the test has had its moment.
WAITING = """
    import pathlib, time

    def act(observation):
        while tuple(observation) == (13, 3) and not pathlib.Path("go").exists():
            pathlib.Path("waiting").touch()
            time.sleep(0.05)
        return 0
"""
RECORD = ["record", PAINTED, "--run", "a", "--seeds", "0-29", "--policy", "waiting:act"]


def wait_until_ended(library, job_id):
    wait_for(lambda: get_job(library, job_id).finished_at)
    return get_job(library, job_id)


@pytest.mark.parametrize(
    ("first", "how"),
    [("worker", signal.SIGKILL), ("worker", signal.SIGTERM), ("record", signal.SIGKILL)],
)
def test_another_worker_finishes_the_job_of_one_that_died(library, tmp_path, first, how):
    write("waiting.py", WAITING)
    if first == "worker":
        rollreel(*RECORD, "--detach")
    with started(*RECORD if first == "record" else ["worker"]) as doomed:
        wait_for((tmp_path / "waiting").exists)
        job_id = wait_for(lambda: next(find_all(library, Query()), None)).job
        os.kill(doomed.pid, how)
        doomed.wait(60)
    wait_for(lambda: not processes_naming(library.settings.home))
    assert count_done(library, get_job(library, job_id)) < 30

    write("go", "")
    with started("worker", cwd="/") as heir:
        assert wait_until_ended(library, job_id).state == "done"
    assert heir.returncode == 0

    episodes = list(find_all(library, Query(sort="seed")))
    assert [int(each.seed) for each in episodes] == list(range(30))
    for seed, each in enumerate(episodes):
        frames = decode(media_path(library, each.id, "video"))
        assert list(map(read_paint, frames)) == [(seed, k) for k in range(6 + seed % 7)]
    assert len([path for path in library.media.folder.rglob("*") if path.is_file()]) == 60
    assert list(library.spool.folder.iterdir()) == []
    assert processes_naming(library.settings.home) == []


def test_each_job_runs_its_own_folders_code_or_is_left_to_another_worker(library, tmp_path):
    jobs = []
    for action in 0, 1:
        write(f"project{action}/policy.py", f"def act(_): return {action}")
        arguments = ["CartPole-v1", "--run", action, "--policy", "policy:act", "--film", "none"]
        jobs.append(
            rollreel("record", *arguments, "--detach", cwd=f"project{action}").stdout.strip()
        )
    far_away = Site(this_site().python, str(tmp_path / "not-mounted"))
    elsewhere = queue_job(library, JobSpec(env="CartPole-v1", run="far"), far_away)
    gone = queue_job(library, JobSpec(env="Gone-v0", run="gone"), this_site())

    rollreel("record", PAINTED, "--run", "foreground", "--seeds", 0)
    assert {get_job(library, job).state for job in jobs} == {"queued"}

    with started("worker", "--jobs", 1), started("worker", "--jobs", 2):
        assert [wait_until_ended(library, job).state for job in jobs] == ["done", "done"]
        assert "Unknown environment" in wait_until_ended(library, gone.id).error
    assert get_job(library, elsewhere.id).state == "queued"
    for action in 0, 1:
        traces = [get_trace(library, each.id) for each in find_all(library, Query.of(run=action))]
        assert len(traces) == 10
        assert {int(taken) for trace in traces for taken in trace.actions} == {action}


@pytest.mark.parametrize(("kills", "status"), [(2, 0), (99, 1)])
def test_a_child_that_is_killed_while_it_loads_is_replaced_but_not_for_ever(
    tmp_path, kills, status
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
    done = rollreel("record", PAINTED, *arguments, "--jobs", 1, status=status)
    assert ("SIGKILL" in done.stderr) == bool(status)
