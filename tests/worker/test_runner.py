"""Jobs from start to end, with real child processes. A painted episode succeeds on even seeds."""

import pytest

import rollreel
from rollreel.library.jobs import get_job, request_replays
from rollreel.rollout.jobs import cancel_job, queue_job, retry_job
from rollreel.rollout.spec import JobSpec
from rollreel.worker.process import this_runtime
from rollreel.worker.runner import JobRunner
from tests.support.commands import PAINTED, started, wait_for, write
from tests.support.loops import filmed, frames

pytestmark = pytest.mark.slow

HIDDEN = "tests.support.odd_envs:Hidden-v0"
LOADER = """
    import pathlib

    def load(path, env):
        action = int(pathlib.Path(path).read_text())
        return lambda observation: action
"""
FOLDER = {"checkpoints": "ckpt", "load": "loader:load"}


def spec_of(**fields):
    return JobSpec.parse({"run": "a", "env": PAINTED} | fields)


def run_job(library, processes=1, **fields):
    with JobRunner(library, processes) as runner:
        return runner.record(spec_of(**fields))


def seeds_of(episodes):
    return sorted(int(each.seed) for each in episodes)


def ended(library, job):
    wait_for(lambda: get_job(library, job.id).finished_at)
    return get_job(library, job.id)


def test_each_checkpoint_gets_its_quota_and_a_broken_one_stops_no_other(library, each_database):
    write("loader.py", LOADER)
    for step, text in (9, "0"), (10, "garbage"), (100, "1"):
        write(f"ckpt/m_{step}.txt", text)
    job = run_job(library, 2, **FOLDER, seeds="0-19", film="success=2,failure=3")

    assert job.state == "failed" and job.error.startswith("m_10.txt was not evaluated")
    for step, action in (9, 0), (100, 1):
        episodes = rollreel.find_episodes(checkpoint=step)
        assert seeds_of(episodes) == list(range(20))
        assert {int(taken) for each in episodes for taken in each.trace.actions} == {action}
        assert seeds_of(filmed(checkpoint=step)) == [0, 1, 2, 3, 5]
    for each in filmed():
        assert frames(each) == [(int(each.seed), k) for k in range(each.length + 1)]

    write("ckpt/m_10.txt", "1")
    again = run_job(library, **FOLDER, seeds="0-21", film="success=2,failure=3")
    assert (again.state, again.total) == ("done", 26)
    assert again.notes == ["Skipped 40 episodes that were done."]
    assert (len(rollreel.find_episodes()), len(filmed())) == (66, 15)

    other = run_job(library, **FOLDER, seeds="0", film="none", max_steps=2)
    assert other.total == 3


def test_the_extremes_within_a_range_of_lengths_are_filmed_at_each_point_of_a_sweep(library):
    film = "best=2,worst=2,min_length=6,max_length=10"
    run_job(library, seeds="0-6", sweep={"goal": [1, 2]}, film=film)
    assert len(rollreel.find_episodes()) == 14
    chosen = sorted((each.length, each.params["goal"]) for each in filmed())
    assert chosen == [(6, 1), (6, 2), (10, 1), (10, 2)]


def test_seeds_are_drawn_until_the_quotas_are_met_or_the_cap_is_reached(library):
    met = run_job(library, run="met", seeds="0-1", max_seeds=500, film="failure=3")
    assert (met.total, met.notes) == (12, [])
    assert seeds_of(filmed(run="met")) == [1, 3, 5]

    capped = run_job(library, run="capped", seeds="0-1", max_seeds=15, film="unknown=1")
    assert (capped.state, capped.total) == ("done", 15)
    assert "unknown=1 is not met: 15 seeds gave 0" in capped.notes[0]


def test_an_environment_that_cannot_be_replayed_is_filmed_live(library):
    job = run_job(library, 2, env=HIDDEN, seeds="0-19", film="success=2,failure=1")
    assert "filmed live" in job.notes[0]
    assert sorted(each.outcome for each in filmed()) == ["failure", "success", "success"]
    assert {each.video.state for each in rollreel.find_episodes()} == {"ready", "none"}
    for each in filmed():
        assert frames(each) == [(int(each.seed), k) for k in range(each.length + 1)]


def test_a_worker_watches_a_folder_films_on_demand_and_retries(library, each_database):
    write("loader.py", LOADER)
    watch = queue_job(
        library, spec_of(**FOLDER, watch=True, seeds="0-2", film="none"), this_runtime()
    )
    hidden = queue_job(library, spec_of(run="hidden", env=HIDDEN, film="none"), this_runtime())
    with started("worker", "--jobs", 1):
        write("ckpt/m_1.txt", "")
        wait_for(lambda: get_job(library, watch.id).notes)
        write("ckpt/m_1.txt", "1")
        wait_for(lambda: len(rollreel.find_episodes(run="a")) == 3)
        wait_for(lambda: not get_job(library, watch.id).notes)

        ended(library, hidden)
        wanted = [rollreel.find_episodes(run=name, seed=1)[0].id for name in ("a", "hidden")]
        assert [ended(library, j).state for j in request_replays(library, wanted)] == ["done"] * 2
        (good,), (refused,) = (rollreel.find_episodes(run=n, seed=1) for n in ("a", "hidden"))
        assert frames(good) == [(1, k) for k in range(7)]
        assert (refused.video.state, refused.views) == ("failed", {})
        assert "differs" in refused.video.cause

        cancel_job(library, watch.id)
        write("ckpt/m_2.txt", "0")
        retry = retry_job(library, watch.id)
        wait_for(lambda: len(rollreel.find_episodes(checkpoint=2)) == 3)
    assert {each.job for each in rollreel.find_episodes(checkpoint=2)} == {retry.id}
    assert len(rollreel.find_episodes(checkpoint=1)) == 3


def test_a_first_replay_that_outlasts_the_step_timeout_is_no_hang(library):
    slow = {"env": "tests.support.odd_envs:Slow-v0", "env_args": {"length": 45}}
    run_job(library, **slow, seeds="0", film="failure=1", step_timeout=3)
    assert [(each.outcome, each.error) for each in rollreel.find_episodes()] == [("success", None)]
