"""The ffmpeg child: when it is slow, dead or missing, and when we fork, exit or are interrupted."""

import signal
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import psutil
import pytest

from rollreel.video import codec
from rollreel.video.ffmpeg import VideoError, find_ffmpeg
from rollreel.video.writer import VideoWriter
from tests.support.painted import decode, paint, read_paint

MANY = 400  # more painted frames than the queue and the pipe hold together


@pytest.fixture
def video(tmp_path):
    """A video whose encoder has begun."""
    video = VideoWriter(tmp_path / "clip.mp4", 30)
    video.add(paint(0, 0))
    yield video
    video.abort()


def encoders(video):
    children = (c for c in psutil.Process().children() if c.status() != psutil.STATUS_ZOMBIE)
    return [child for child in children if str(video.path) in " ".join(child.cmdline())]


def fill(video, frames=MANY):
    for step in range(1, frames):
        video.add(paint(0, step))


def steps(path):
    return [read_paint(frame)[1] for frame in decode(path)]


def run_script(tmp_path, code):
    """Run code in a process group of its own, with a video of two frames under way."""
    start = f"""
import atexit, os, pathlib, signal, sys, time
from rollreel.video.writer import VideoWriter
from tests.support.painted import paint
video = VideoWriter(pathlib.Path({str(tmp_path / "clip.mp4")!r}), 30)
video.add(paint(0, 0))
video.add(paint(0, 1))
"""
    command, root = [sys.executable, "-c", start + code], Path(__file__).parents[2]
    subprocess.run(command, cwd=root, start_new_session=True, check=True, timeout=120)
    return steps(tmp_path / "clip.mp4")


@pytest.mark.slow
def test_a_slow_encoder_blocks_the_caller_and_loses_nothing(video):
    (ffmpeg,) = encoders(video)
    ffmpeg.suspend()
    filler = threading.Thread(target=fill, args=[video])
    filler.start()
    filler.join(0.5)
    assert filler.is_alive()
    ffmpeg.resume()
    filler.join()
    assert steps(video.finish().path) == list(range(MANY))


@pytest.mark.slow
@pytest.mark.parametrize("frames", [2, MANY])
def test_a_stuck_encoder_is_given_up(video, tmp_path, monkeypatch, frames):
    monkeypatch.setattr(codec, "PATIENCE_SECONDS", 1)
    (ffmpeg,) = encoders(video)
    ffmpeg.suspend()
    with pytest.raises(VideoError, match="accepted nothing"):
        fill(video, frames)
        video.finish()
    assert not ffmpeg.is_running()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("frames", [1, MANY])
def test_a_dead_encoder_is_reported(video, tmp_path, frames):
    encoders(video)[0].kill()
    with pytest.raises(VideoError, match="killed by signal 9"):
        fill(video, frames)
        video.finish()
    with pytest.raises(VideoError, match="killed by signal 9"):
        video.finish()
    assert not list(tmp_path.iterdir())


def test_ffmpeg_s_last_words_are_passed_on(tmp_path):
    video = VideoWriter(tmp_path / "missing/clip.mp4", 30)
    with pytest.raises(VideoError, match="No such file or directory"):
        fill(video, 3)
        video.finish()


if sys.platform == "linux":

    def test_a_full_disk_reads_as_such(write_video, tmp_path):
        (tmp_path / "clip.mp4.part").symlink_to("/dev/full")
        with pytest.raises(VideoError, match="the disk is full"):
            write_video([paint(0, 0)] * 3)
        assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("finished", [False, True])
def test_abort_leaves_nothing(video, tmp_path, finished):
    (ffmpeg,) = encoders(video)
    fill(video, 3 if finished else MANY)
    if finished:
        video.finish()
    video.abort()
    video.abort()
    assert not ffmpeg.is_running()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("binary", "fault"), [("/nowhere/ffmpeg", "does not run"), ("false", "cannot encode H.264")]
)
def test_a_bad_binary_is_named_with_the_cure(monkeypatch, binary, fault):
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", binary)
    with pytest.raises(VideoError, match=f"{binary} {fault}.*IMAGEIO_FFMPEG_EXE"):
        find_ffmpeg()


@pytest.mark.slow
def test_memory_is_flat(video):
    tracemalloc.start()
    frame = np.zeros_like(paint(0, 0))
    for _ in range(3000):  # 140 MB in all
        video.add(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * codec.QUEUE_BYTES


@pytest.mark.slow
def test_finishing_at_exit(tmp_path):
    assert run_script(tmp_path, "atexit.register(video.finish)") == [0, 1]


@pytest.mark.slow
def test_ctrl_c_spares_the_encoder(tmp_path):
    code = f"""
signal.signal(signal.SIGINT, lambda *_: None)
os.killpg(0, {signal.SIGINT})
video.add(paint(0, 2))
video.finish()
"""
    assert run_script(tmp_path, code) == [0, 1, 2]


@pytest.mark.slow
def test_a_forked_child_neither_holds_nor_harms_the_video(tmp_path):
    code = """
(ready, tell), (wait, hold) = os.pipe(), os.pipe()
if os.fork() == 0:
    video.abort()
    os.close(hold), os.close(tell)
    os.read(wait, 1)  # outlives the video
    os._exit(0)
os.close(tell), os.read(ready, 1)
video.finish()
"""
    assert run_script(tmp_path, code) == [0, 1]
