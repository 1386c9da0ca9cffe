"""A poster shows the way that the agent took."""

import io

import numpy as np
from PIL import Image

from rollreel.video.poster import GHOSTS, LONGEST_SIDE, PACKING_STRIDE, Trail, overlay


def dot_at(x):
    frame = np.zeros((100, 600, 3), np.uint8)
    frame[40:50, x : x + 10] = 255
    return frame


def opened(clip):
    image = Image.open(io.BytesIO(clip.poster))
    assert image.format == "JPEG"
    return np.asarray(image)


def test_a_trail_is_evenly_spaced_and_fades_into_the_past(write_video):
    line = opened(write_video(dot_at(x) for x in range(0, 590, 2)))[45, :, 0]
    starts = np.flatnonzero(np.diff(line > 25, prepend=False))[::2]
    assert GHOSTS - 4 <= len(starts) <= GHOSTS + 7
    assert starts[0] == 0
    assert len(set(np.diff(starts[:-1]))) == 1
    assert (np.diff(line[starts + 5].astype(int)) > 0).all()
    assert line[593] > 245


def test_packing_the_samples_of_a_long_episode_leaves_its_poster_the_same(monkeypatch):
    frames = [dot_at(step // 2) for step in range(2 * GHOSTS * PACKING_STRIDE)]

    def poster():
        trail = Trail()
        for frame in frames:
            trail.add(frame)
        return trail.poster(frames[-1], zoom=1, is_text=False)

    packed = poster()
    monkeypatch.setattr("rollreel.video.poster.PACKING_STRIDE", len(frames))
    assert poster() == packed


def test_an_agent_that_comes_to_rest_stays_solid():
    line = overlay([dot_at(0), *[dot_at(100)] * 12])[45, :, 0]
    assert 0 < line[5] < 100
    assert line[105] == 255


def test_an_agent_that_leaves_late_is_a_ghost_where_it_waited():
    line = overlay([*[dot_at(0)] * 12, dot_at(100)])[45, :, 0]
    assert 0 < line[5] < 200
    assert line[105] == 255


def test_a_moving_view_gives_the_last_frame():
    picture = np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8)
    frames = [np.roll(picture, shift, axis=1) for shift in range(10)]
    assert np.array_equal(overlay(frames), frames[-1])


def test_words_leave_no_trail(write_video):
    poster = opened(write_video(["(Left)", "(Down)", "(Up)  "]))
    assert np.abs(poster.astype(int) - opened(write_video(["(Up)  "]))).max() < 40


def test_posters_have_a_useful_size(write_video):
    assert opened(write_video([np.ones((1080, 1920, 3), np.uint8)])).shape == (360, LONGEST_SIDE, 3)
    assert opened(write_video([np.ones((8, 8, 3), np.uint8)])).shape == (320, 320, 3)
