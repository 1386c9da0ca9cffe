"""Whatever happens to rollreel, training goes on; whatever happens to training, episodes stay."""

import contextlib
import random
import signal
import sqlite3
import subprocess
import sys
import warnings

import gymnasium as gym
import numpy as np
import psutil
import pytest

from rollreel import RecordEpisodes, RollreelWarning, find_episodes
from rollreel.core.episode import Run
from rollreel.library.runs import list_run_names
from rollreel.recording import writer
from rollreel.recording.writer import SpoolWriter, SyncProcess
from tests.support.commands import processes_naming, rollreel, started, wait_for, write
from tests.support.loops import filmed, frames, painted, play
from tests.support.painted import PaintedEnv

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sync_process")]

TRAINER = """
    import os, signal, sys, time
    import gymnasium as gym
    import rollreel
    from tests.support.loops import painted, play

    {before}
    env = rollreel.RecordEpisodes(painted(), run="a", film=lambda index: index == 2)
    play(env, [0, 1])
    env.reset(seed=2)
    env.step(0), env.step(0)
    {after}
    print(flush=True)
    {end}
"""


def trainer(before="", after="", end="time.sleep(100)"):
    script = write("train.py", TRAINER.format(before=before, after=after, end=end))
    return started(
        script, command=[sys.executable], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )


def stored_soon(count):
    def found():
        try:
            return len(episodes := find_episodes()) == count and episodes
        except LookupError:
            return None

    return wait_for(found)


def test_recording_changes_no_number_and_draws_from_no_generator():
    def train(wrap):
        random.seed(0), np.random.seed(0)
        env = wrap(
            gym.wrappers.NormalizeReward(gym.make("LunarLander-v3", render_mode="rgb_array"))
        )
        env.action_space.seed(0)
        seen = [env.reset(seed=0)[0].tobytes()]
        for _ in range(300):
            observation, reward, terminated, _, _ = env.step(env.action_space.sample())
            seen += [observation.tobytes(), reward, terminated and env.reset()[0].tobytes()]
        env.close()
        return seen, random.random(), np.random.random(), env.np_random.random()

    assert train(lambda env: RecordEpisodes(env, run="a")) == train(lambda env: env)
    assert len(filmed()) == 2


def test_a_broken_renderer_or_rule_warns_once_even_where_warnings_are_errors(caplog):
    class Blind(PaintedEnv):
        def render(self):
            raise RuntimeError("no GL")

    def record(run):
        env = Blind(render_mode="rgb_array")
        with RecordEpisodes(env, run=run, film="all", outcome=lambda e: 1 / 0) as env:
            play(env, range(3))

    with pytest.warns(RollreelWarning) as warned:
        record("a")
    assert len(warned) == 2
    with warnings.catch_warnings(action="error"):
        record("b")
    assert "no GL" in caplog.text
    for each in find_episodes():
        assert (each.video.state, each.outcome) == ("failed", "unknown")
        assert "no GL" in each.video.cause
        assert "ZeroDivisionError" in each.warnings[0]


def test_a_dead_encoder_costs_one_video(library):
    with (
        pytest.warns(RollreelWarning, match="ffmpeg"),
        RecordEpisodes(painted(), run="a", film="all") as env,
    ):
        env.reset(seed=0)
        [encoder] = [
            each
            for each in processes_naming(library.spool.folder)
            if each.ppid() == psutil.Process().pid
        ]
        encoder.kill()
        while not env.step(0)[2]:
            pass
        play(env, [1])
    assert [each.video.state for each in find_episodes()] == ["failed", "ready"]


def test_a_disk_that_fills_keeps_the_episodes_before_it(library):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, -1))"
    script = write(
        "train.py", TRAINER.format(before=limit, after="play(env, range(500))", end="env.close()")
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    rollreel("sync")
    assert done.stderr.count("Cannot write to") == 2
    assert f"{503 - len(find_episodes())} episodes were not stored" in done.stderr
    assert [each.length for each in find_episodes(limit=2)] == [5, 6]
    assert library.spool.damaged() == []


def test_a_locked_database_delays_nothing_and_loses_nothing(library, monkeypatch):
    monkeypatch.setattr(writer, "_STALL_SECONDS", 1)
    monkeypatch.setattr("rollreel.library.database.BUSY_SECONDS", 0.1)
    locker = sqlite3.connect(library.database.url.database, isolation_level=None)
    locker.execute("BEGIN IMMEDIATE")
    with (
        pytest.warns(RollreelWarning, match="rollreel sync") as warned,
        RecordEpisodes(painted(), run="a") as env,
    ):
        play(env, range(3))
    assert (len(warned), find_episodes()) == (1, [])
    locker.close()
    rollreel("sync")
    assert (len(find_episodes()), len(filmed())) == (3, 2)


def test_a_database_that_is_down_leaves_the_episodes_for_sync(monkeypatch, postgres):
    url = postgres.new_database()
    monkeypatch.setenv("ROLLREEL_DATABASE_URL", url + "_missing")
    with (
        pytest.warns(RollreelWarning, match="Cannot use the database"),
        RecordEpisodes(painted(), run="a") as env,
    ):
        play(env, range(3))
    monkeypatch.setenv("ROLLREEL_DATABASE_URL", url)
    assert "Stored 3 new episodes" in rollreel("sync").stdout


@pytest.mark.parametrize(
    ("script", "sent", "status"),
    [
        ({"end": "pass"}, None, 0),
        ({}, signal.SIGINT, -signal.SIGINT),
        ({}, signal.SIGTERM, -signal.SIGTERM),
        ({"before": "signal.signal(15, lambda *_: sys.exit(7))"}, signal.SIGTERM, 7),
        (
            {"after": "old = signal.signal(15, lambda *a: old(*a) or sys.exit(8))"},
            signal.SIGTERM,
            8,
        ),
    ],
)
def test_an_ending_process_leaves_a_playable_interrupted_episode(script, sent, status):
    with trainer(**script) as process:
        process.stdout.readline()
        if sent:
            process.send_signal(sent)
        assert process.wait(60) == status
    *_, cut = stored_soon(3)
    assert (cut.ended, cut.outcome) == ("interrupted", "unknown")
    assert frames(wait_for(filmed)[0]) == [(2, 0), (2, 1), (2, 2)]


def test_kill_9_loses_only_the_episode_in_progress(library):
    with trainer(end="os.kill(os.getpid(), 9)") as process:
        assert process.wait(60) == -9
    wait_for(lambda: not processes_naming(library.spool.folder))
    rollreel("sync")
    assert [each.seed for each in find_episodes()] == ["0", "1"]
    assert list(library.spool.folder.iterdir()) == []


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)"])
def test_the_children_of_a_vector_that_is_never_closed(ending):
    script = f"""
        import os, gymnasium as gym, rollreel
        from tests.support.loops import painted

        make = lambda: rollreel.RecordEpisodes(painted(length=3), run="a", film="all")
        envs = gym.vector.AsyncVectorEnv([make] * 2, context="fork")
        envs.reset(seed=0)
        for _ in range(3):
            envs.step([0, 0])
        {ending}
    """
    subprocess.run(
        [sys.executable, write("train.py", script)], check=True, timeout=120, capture_output=True
    )
    assert {each.length for each in stored_soon(2)} == {3}


def test_many_ranks_write_one_run(each_database):
    script = write(
        "train.py", TRAINER.format(before="", after="play(env, range(50))", end="env.close()")
    )
    ranks = [subprocess.Popen([sys.executable, script]) for _ in range(4)]
    assert [rank.wait(120) for rank in ranks] == [0] * 4
    assert (len(find_episodes()), len(filmed())) == (4 * 53, 4)


def test_another_trainer_replaces_a_sync_process_that_crashed(library):
    crashed, other = (SyncProcess(library.settings, library.spool) for _ in range(2))
    with contextlib.closing(SpoolWriter(library.settings.home)) as spool_writer:
        crashed.ensure_running()
        crashed._process.kill()
        assert "ended with status -9" in wait_for(crashed.trouble)
        spool_writer.send(Run("a"))
        spool_writer.commit()
        crashed.ensure_running()
        other.ensure_running()
        assert wait_for(lambda: list_run_names(library))
    other.close()
