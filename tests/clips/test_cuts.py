import numpy as np
import pytest
from PIL import Image

from rollreel.clips.layout import Overlays, Shape
from rollreel.library.episodes import media_path
from rollreel.video.codec import read_frames
from rollreel.video.pixels import Size
from rollreel.video.writer import VideoWriter
from tests.support.gifs import pictures
from tests.support.painted import decode, read_paint

PICTURE = Size(320, 192)
TOP = Shape(PICTURE, Overlays(True, False, 0, False)).top


def steps_in(frames):
    return [read_paint(frame)[1] for frame in frames]


def read_tile(frame, left=0):
    return read_paint(frame[TOP : TOP + PICTURE.height, left : left + PICTURE.width])


@pytest.mark.slow
@pytest.mark.parametrize(
    "fps", [29.97, *(pytest.param(n, marks=pytest.mark.slow) for n in (30, 0.5, 1000))]
)
def test_a_cut_is_exact_wherever_the_keyframes_lie(painted, export, fps):
    id = painted(130, fps)
    for first, last in (0, 0), (1, 58), (59, 61), (60, 119), (61, 62), (121, 130), (130, 130):
        assert steps_in(decode(export(f"{id}:{first}-{last}").path)) == [*range(first, last + 1)]


def test_a_gif_and_a_png_are_exact_too(painted, export):
    id = painted(70, seed=9)
    assert steps_in(pictures(export(f"{id}:55-66", format="gif").path)) == [*range(55, 67)]
    assert read_paint(np.asarray(Image.open(export(f"{id}:61", format="png").path))) == (9, 61)
    assert read_paint(np.asarray(Image.open(export(id, format="png").path))) == (9, 70)


def test_a_whole_episode_is_not_encoded_again(library, painted, export):
    id = painted(5)
    assert export(id).path.read_bytes() == media_path(library, id, "video").read_bytes()


@pytest.mark.slow
def test_a_stride_gives_the_frames_that_the_player_shows(painted, export):
    id = painted(22, stride=4)
    assert steps_in(decode(export(f"{id}:5-14").path)) == [4, 8, 12]
    assert steps_in(decode(export(f"{id}:16-22").path)) == [16, 20, 22]
    assert steps_in(decode(export(f"{id}:22").path)) == [22]


def test_a_row_keeps_step_and_holds_an_episode_that_has_ended(painted, export):
    left, right = painted(8, seed=1), painted(5, fps=50, stride=2, seed=2)
    frames = decode(export(left, right).path)
    assert [read_tile(frame) for frame in frames] == [(1, step) for step in range(9)]
    held = [0, 0, 2, 2, 4, 5, 5, 5, 5]
    assert [read_tile(frame, left=324) for frame in frames] == [(2, step) for step in held]


def test_a_sequence_keeps_the_speed_of_each_part(painted, export):
    id = painted(6, views={"front": (30, 1), "wrist": (15, 2)})
    frames = decode(export(f"{id}:2-4", views=["wrist", "front"], layout="sequence").path)
    assert [read_tile(frame)[1] for frame in frames] == [2, 2, 4, 4, 2, 3, 4]


@pytest.mark.parametrize("filmed", [Size(301, 203), Size(33, 21)])
def test_padding_and_enlargement_are_undone(tmp_path, filmed):
    picture = np.full((filmed.height, filmed.width, 3), (200, 40, 40), np.uint8)
    picture[-1] = picture[:, -1] = 255
    film = VideoWriter(tmp_path / "odd.mp4", 30)
    film.add(picture)
    [read] = read_frames(film.finish().path, 30, range(1), filmed, filmed)
    assert np.abs(read.astype(int) - picture)[..., 1].max() < 100
    assert np.abs(read[5, 5].astype(int) - picture[5, 5]).max() <= 4
