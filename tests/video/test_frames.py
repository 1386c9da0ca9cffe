"""Whatever render() returns arrives in the video as it looked."""

import io

import numpy as np
import pytest
from PIL import Image

from rollreel.limits import MAX_FRAME_SIDE
from rollreel.video.ffmpeg import VideoError
from rollreel.video.frames import FrameReader
from tests.support.painted import PaintedEnv, decode, paint, read_paint

RED, BLUE = (255, 0, 0), (0, 0, 255)


def flag(height=32, width=48):
    """Red above blue."""
    frame = np.full((height, width, 3), BLUE, np.uint8)
    frame[: height // 2] = RED
    return frame


def flat(value, dtype=np.float32):
    return np.full((16, 16, 3), value, dtype)


def greys(clip):
    return pytest.approx([frame.mean() for frame in decode(clip.path)], abs=3)


FORMS = {
    "rgb": flag(),
    "rgba": np.dstack([flag(), np.full((32, 48), 255, np.uint8)]),
    "rgba with colours in 0..1": np.dstack([flag() / 255, np.full((32, 48), 255.0)]),
    "channels first": flag().transpose(2, 0, 1).copy(),
    "batch of one": flag()[None],
    "batch of one, channels first": flag().transpose(2, 0, 1)[None],
    "list of one": [flag()],
    "nested lists": flag().tolist(),
    "flipped view": flag()[::-1].copy()[::-1],
    "column major": np.asfortranarray(flag()),
    "float16": (flag() / 255).astype(np.float16),
    "floats to 255": flag().astype(np.float64),
    "uint16": flag().astype(np.uint16) * 257,
    "bool": flag() > 0,
    "PIL": Image.fromarray(flag()),
    "PIL with a palette": Image.fromarray(flag()).quantize(),
}


@pytest.mark.parametrize("form", FORMS)
def test_red_stays_red(write_video, form):
    clip = write_video([FORMS[form]])
    (frame,) = decode(clip.path)
    assert (clip.width, clip.height, clip.warnings) == (48, 32, ())
    assert frame[10, 10] == pytest.approx(RED, abs=6)
    assert frame[-10, 10] == pytest.approx(BLUE, abs=6)


@pytest.mark.slow
def test_torch_tensors():
    import torch

    tensor = torch.from_numpy(flag()).permute(2, 0, 1)
    for form in (tensor, (tensor / 255).requires_grad_(), (tensor / 255).bfloat16()[None]):
        assert np.array_equal(FrameReader().read(form), flag())


@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 1), (1, 20, 30)])
def test_grey(write_video, shape):
    clip = write_video([np.full(shape, 90, np.uint8)])
    assert (clip.width, clip.height) == (30, 20)
    assert greys(clip) == [90]


def test_a_shared_array_is_filmed_as_it_was(write_video):
    env = PaintedEnv(render_mode="rgb_array")
    env.reset(seed=7)

    def frames():
        for _ in range(40):
            yield env.render()
            env.step(0)

    assert [read_paint(f) for f in decode(write_video(frames()).path)] == [
        (7, k) for k in range(40)
    ]


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([flat(0.5), flat(1.0), flat(3.0), flat(-1.0)], [128, 255, 255, 0]),
        ([flat(200.0), flat(0.9)], [200, 1]),
        ([flat(0.0), flat(np.nan), flat(200.0)], [0, 0, 200]),
        ([flat(0.0), flat(0.5)], [0, 128]),
        ([flat(1, np.uint8)], [1]),
        ([flat(1, np.int64), flat(300, np.int64)], [1, 255]),
        ([flat(1), flat(40), flat(160), flat(0.5)], [1, 40, 160, 0]),
        ([None, flat(0.7), None, flat(90, np.uint8), flat(200)], [0, 1, 1, 90, 200]),
        ([flat(0.5)] * 70 + [flat(120)], [0] * 70 + [120]),
        ([flat(-1), flat(0), flat(1)], [0, 128, 255]),
        ([flat(0.6), flat(0), flat(-0.6)], [204, 128, 51]),
        ([flat(0.6), flat(-0.1)], [153, 0]),
        ([flat(200, np.uint16), flat(32768, np.uint16)], [1, 128]),
    ],
)
def test_one_scale_holds_for_the_whole_episode(write_video, tmp_path, frames, expected):
    clip = write_video(frames)
    assert greys(clip) == expected
    assert clip.frames == len(frames)
    assert list(tmp_path.iterdir()) == [clip.path]


def test_pictures_and_the_poster_survive_a_scale_that_shows_late(write_video):
    pale = flag(33, 47) / 255  # on -1..1, grey in place of black
    clip = write_video([pale, pale * 2 - 1])
    first, second = decode(clip.path)
    assert first[10, 10] == pytest.approx((255, 128, 128), abs=6)
    assert second[10, 10] == pytest.approx(RED, abs=6)
    assert clip.warnings == ()

    poster = Image.open(io.BytesIO(write_video([flat(1), flat(60)]).poster))
    assert np.mean(poster) == pytest.approx(60, abs=3)


def test_a_highlight_does_not_darken_a_picture_in_0_to_1(write_video):
    glinting = flat(0.4)
    glinting[0, 0] = 90
    assert greys(write_video([glinting, flat(0.4), glinting])) == [102] * 3


def test_a_small_bright_shape_shows_a_scale_of_255():
    reader, frame = FrameReader(), flat(1)
    reader.read(frame)
    frame[0, 0] = 200
    assert reader.read(frame)[0, :2, 0].tolist() == [200, 1]


@pytest.mark.filterwarnings("error")
def test_nan_and_infinity_spoil_only_their_own_pixels():
    frame = flat(0.5)
    frame[0, :3, 0] = np.nan, np.inf, -np.inf
    assert FrameReader().read(frame)[0, :4, 0].tolist() == [0, 255, 0, 128]


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 3, 3), (4, 4, 3), (4, 12, 3), (1, 64, 3)])
def test_small_grids_are_channels_last(shape):
    frame = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    assert np.array_equal(FrameReader().read(frame), frame)


def test_an_ambiguous_shape_is_refused_by_name(write_video):
    with pytest.raises(VideoError, match=r"\(3, 64, 3\) is ambiguous.*PIL image"):
        write_video([np.zeros((3, 64, 3), np.uint8)])


def test_a_huge_frame_is_refused(write_video):
    with pytest.raises(VideoError, match=f"100000x100000.*{MAX_FRAME_SIDE}"):
        write_video([np.broadcast_to(np.float32(0), (100_000, 100_000, 3))])


def test_bad_frames_repeat_the_one_before(write_video):
    bad = [None, np.empty((0, 0, 3)), "", object(), [[1], [1, 2]], np.ones(5), np.ones((3, 64, 3))]
    clip = write_video([paint(1, 0), *bad, paint(1, 8)])
    assert [read_paint(frame)[1] for frame in decode(clip.path)] == [0] * 8 + [8]
    (warning,) = clip.warnings
    assert "7 frames could not be read (frame 1 was None)" in warning


def test_bad_frames_at_the_start_are_black(write_video):
    clip = write_video([None, None, flat(0.5)])
    assert clip.frames == 3
    assert greys(clip) == [0, 0, 128]


def test_another_size_is_letterboxed(write_video):
    doubled = paint(1, 1).repeat(2, axis=0).repeat(2, axis=1)
    clip = write_video([paint(1, 0), doubled, flag(50, 50), paint(1, 3)])
    _, second, square, last = decode(clip.path)
    assert (read_paint(second), read_paint(last)) == ((1, 1), (1, 3))
    assert (square[10, :, 0] > 128).sum() == pytest.approx(len(square), abs=2)
    (warning,) = clip.warnings
    assert "2 frames had another size (frame 1 was 320x192)" in warning


@pytest.mark.parametrize(
    ("frames", "reason"),
    [([], "none was added"), ([None], "None"), ([np.ones((8, 9, 9, 3))], r"\(8, 9, 9, 3\)")],
)
def test_no_usable_frame(write_video, tmp_path, frames, reason):
    with pytest.raises(VideoError, match=f"{reason}.*render_mode"):
        write_video(frames)
    assert not list(tmp_path.iterdir())


def test_all_black_is_kept_and_flagged(write_video):
    clip = write_video([flat(0, np.uint8)] * 3)
    (warning,) = clip.warnings
    assert "MUJOCO_GL" in warning
    assert len(decode(clip.path)) == 3
    assert write_video([flat(0), flat(1), flat(0)]).warnings == ()
