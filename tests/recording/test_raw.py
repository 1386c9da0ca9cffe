import subprocess
import threading

import numpy as np
import pytest

from rollreel import RollreelWarning, find_episodes, open_run
from rollreel.video.ffmpeg import find_ffmpeg
from rollreel.video.writer import VideoWriter
from tests.support.commands import write
from tests.support.loops import frames
from tests.support.painted import paint


def test_two_views_on_one_clock_fed_from_another_thread():
    def feed(episode):
        episode.start({"front": paint(1, 0)})
        for step in 1, 2, 3:
            episode.annotate(value=step)
            views = {"front": paint(1, step), "wrist": paint(2, step)}
            episode.step(views, action={"arm": np.ones(2)}, reward=0.5, torque=step)

    with (
        pytest.warns(RollreelWarning, match="1 frame could not be read"),
        open_run("../模型 1", config={"arm": "left"}) as run,
        run.episode(seed=0, checkpoint=1000, fps=12.5, params={"mass": 2}) as episode,
    ):
        feeder = threading.Thread(target=feed, args=[episode])
        feeder.start(), feeder.join()
        episode.finish(outcome="failure", reason="dropped", metrics={"distance": 0.4})
    [stored] = find_episodes(run="../模型 1", seed=0, checkpoint=1000, where="distance=0.4, mass=2")
    assert (stored.outcome, stored.reason, stored.return_, stored.length) == (
        "failure",
        "dropped",
        1.5,
        3,
    )
    assert (list(stored.views), stored.video.fps) == (["front", "wrist"], 12.5)
    assert frames(stored) == [(1, step) for step in range(4)]
    assert frames(stored, "wrist")[1:] == [(2, step) for step in (1, 2, 3)]
    trace = stored.trace.to_json()
    assert trace["signals"] == {"value": [1, 2, 3, None], "torque": [None, 1, 2, 3]}
    assert trace["actions"] == [{"arm": [1, 1]}] * 3


def test_nothing_is_invented_and_an_old_gym_info_is_understood():
    with open_run("a") as run:
        with run.episode() as episode:
            episode.step()
        with run.episode() as episode:
            episode.step(
                reward=1, observation=[3], info={"TimeLimit.truncated": True, "is_success": 0}
            )
        with run.episode():
            pass
    bare, old = find_episodes()
    assert (bare.return_, bare.outcome, bare.reason, bare.video.state) == (
        None,
        "unknown",
        None,
        "none",
    )
    assert (old.ended, old.outcome, old.reason) == ("truncated", "failure", "timeout")


@pytest.mark.parametrize(
    ("error", "ended"), [(KeyboardInterrupt, "interrupted"), (OSError, "error")]
)
def test_an_exception_passes_through_and_leaves_a_playable_episode(error, ended):
    screen = paint(0, 0)
    with pytest.raises(error), open_run("a", stride=3) as run, run.episode() as episode:
        episode.start(screen)
        for step in range(1, 5):
            screen[:] = paint(0, step)
            episode.step(screen)
        screen[:] = 0
        raise error
    [stored] = find_episodes()
    assert (stored.ended, stored.outcome) == (ended, "unknown")
    assert frames(stored) == [(0, 0), (0, 3), (0, 4)]


@pytest.mark.parametrize("name", ["own.mp4", "own.webm", "own.avi", "own.gif"])
def test_a_video_that_the_simulator_wrote(tmp_path, name):
    video = VideoWriter(tmp_path / "source.mp4", 25)
    for step in range(6):
        video.add(paint(9, step))
    subprocess.run([find_ffmpeg(), "-v", "error", "-i", video.finish().path, name], check=True)
    with open_run("a") as run, run.episode() as episode:
        episode.attach_video(name)
        (tmp_path / name).unlink()
        episode.finish(True, return_=3)
    [stored] = find_episodes()
    assert (stored.outcome, stored.return_, stored.length, stored.video.fps) == (
        "success",
        3,
        None,
        25,
    )
    assert frames(stored) == [(9, step) for step in range(6)]


@pytest.mark.parametrize("text", [None, "", "ffconcat version 1.0\nfile other.mp4\n"])
def test_an_attached_file_that_is_no_video_keeps_the_episode(text):
    if text is not None:
        write("own.mp4", text)
    with pytest.warns(RollreelWarning), open_run("a") as run, run.episode() as episode:
        episode.attach_video("own.mp4")
    assert [each.video.state for each in find_episodes()] == ["failed"]


def test_the_runs_checkpoint_labels_episodes_that_have_taken_no_step_and_name_none():
    with open_run("a", film="none") as run:
        run.checkpoint = 1
        started, waiting = run.episode(seed=0), run.episode(seed=1)
        named = run.episode(seed=2, checkpoint=9)
        started.step()
        run.set_checkpoint(2)
        for episode in started, waiting, named, run.episode(seed=3):
            episode.finish("success")
        assert run.checkpoint == 2
    assert [each.checkpoint for each in find_episodes(sort="seed")] == [1, 2, 9, 2]


def test_rewards_that_were_never_given_are_unknown_and_not_zero():
    with open_run("a") as run:
        for seed, reward in enumerate([None, 0.0]):
            with run.episode(seed=seed) as episode:
                episode.step(action=1, reward=reward)
                episode.step(action=0, reward=reward)
    without, zero = find_episodes(sort="seed")
    assert (without.trace.to_json()["rewards"], list(without.warnings)) == ([None, None], [])
    assert zero.trace.to_json()["rewards"] == [0, 0]
    assert [each.seed for each in find_episodes(where="max(reward)<1")] == ["1"]
