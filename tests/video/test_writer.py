"""The file that comes out: its frames, size, rate and form."""

import re
import subprocess
import sys

import numpy as np
import pytest

from rollreel.errors import InputError
from rollreel.video.ffmpeg import VideoError, find_ffmpeg
from rollreel.video.writer import VideoWriter, frame_rate
from tests.support.painted import decode, paint, read_paint


def describe(path) -> str:
    """What ffmpeg says of the file and of each frame."""
    command = [find_ffmpeg(), "-i", path, "-vf", "showinfo", "-f", "null", "-"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr


@pytest.mark.parametrize(
    ("fps", "lengths"),
    [
        (30, (1, 60)),
        (50, (2,)),
        pytest.param(30, range(2, 60, 7), marks=pytest.mark.slow),
        pytest.param(50, range(3, 61, 7), marks=pytest.mark.slow),
    ],
)
def test_n_steps_give_n_plus_one_frames(write_video, fps, lengths):
    for length in lengths:
        painted = [(length, step) for step in range(length + 1)]
        clip = write_video([paint(*each) for each in painted], fps)
        assert [read_paint(frame) for frame in decode(clip.path)] == painted
        assert clip.frames == length + 1


@pytest.mark.parametrize("fps", [0.5, 12.5, 30000 / 1001, 1 / 0.015, 125, 1000])
def test_frame_k_is_at_k_over_fps(write_video, fps):
    clip = write_video([paint(0, step) for step in range(20)], fps)
    times = [float(time) for time in re.findall(r"pts_time:(\S+)", describe(clip.path))]
    assert times == pytest.approx([k / fps for k in range(20)], rel=1e-5)
    assert clip.fps == fps


def test_frame_rate():
    assert frame_rate() == frame_rate(None, 0, -1, np.nan, np.inf, "fast", True, [], 9**999) == 30
    assert frame_rate(None, np.float32(12.5), 50) == 12.5
    assert frame_rate(1e9) == 1000


@pytest.mark.parametrize(
    ("size", "encoded"),
    [
        ((65, 33), (390, 198)),
        ((1, 1), (320, 320)),
        ((84, 84), (336, 336)),
        ((640, 360), (640, 360)),
        ((301, 201), (302, 202)),
        ((301, 1), (302, 2)),
    ],
)
def test_sizes(write_video, size, encoded):
    clip = write_video([np.full((*size[::-1], 3), (200, 120, 40), np.uint8)] * 2)
    frame = decode(clip.path)[-1]
    assert (clip.width, clip.height) == size
    assert frame.shape[1::-1] == encoded
    assert np.abs(frame - np.array((200, 120, 40))).max() <= 5, "padding must not show"


def test_the_colours_come_back(write_video):
    corners = 255 * np.indices((2, 2, 2), np.uint8).reshape(3, 2, 4).transpose(1, 2, 0)
    (frame,) = decode(write_video([corners]).path)
    assert np.abs(frame[40::80, 40::80].astype(int) - corners).max() <= 4


def test_tiny_frames_stay_sharp(write_video):
    board = np.random.default_rng(0).integers(2, size=(8, 8), dtype=np.uint8) * 255
    (frame,) = decode(write_video([board]).path)
    assert np.array_equal(frame[..., 0] > 127, board.repeat(40, axis=0).repeat(40, axis=1) > 127)


@pytest.mark.parametrize(("max_size", "size"), [(80, (80, 48)), (500, (160, 96))])
def test_max_size_only_shrinks(write_video, max_size, size):
    clip = write_video([paint(9, 4)], max_size=max_size)
    (frame,) = decode(clip.path)
    assert (clip.width, clip.height, clip.warnings) == (*size, ())
    assert read_paint(frame) == (9, 4)
    assert max(frame.shape) <= max_size


def test_max_size_must_be_positive(tmp_path):
    with pytest.raises(InputError, match="size of 0"):
        VideoWriter(tmp_path / "clip.mp4", 30, 0)


def test_browsers_can_stream_and_seek_it(write_video):
    clip = write_video([paint(0, 0)] * 130)
    said, data = describe(clip.path), clip.path.read_bytes()
    assert re.search(r"h264 .*yuv420p\(tv, bt709", said)
    assert [k for k, key in enumerate(re.findall(r"iskey:(\d)", said)) if key == "1"] == [
        0,
        60,
        120,
    ]
    assert data.index(b"moov") < data.index(b"mdat")


def test_the_file_appears_only_when_whole(tmp_path):
    video = VideoWriter(tmp_path / "-a b:%d 模型.mp4", 30)
    for step in range(300):
        video.add(paint(0, step))
    assert not video.path.exists()
    clip = video.finish()
    assert list(tmp_path.iterdir()) == [clip.path]
    assert video.finish() is clip
    with pytest.raises(VideoError, match="finished"):
        video.add(paint(0, 0))


def test_importing_is_light():
    heavy = "{'PIL', 'imageio_ffmpeg', 'torch'}"
    code = f"import sys, rollreel.video.writer; print(*{heavy} & set(sys.modules), end='')"
    assert subprocess.check_output([sys.executable, "-c", code]) == b""
