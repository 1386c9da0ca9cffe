"""Posters by a replay that draws few frames."""

import io

import numpy as np
import pytest
from PIL import Image

from rollreel.core.trace import Trace
from rollreel.rollout.replay import ReplayError, replay_poster
from tests.support.commands import PAINTED
from tests.support.painted import PaintedEnv, read_paint

ODD = "tests.support.odd_envs:{}-v0"
LONG = {"length": 200}


@pytest.fixture
def no_trail(monkeypatch):
    """The poster is then the last frame, whose paint can be read."""
    monkeypatch.setattr("rollreel.video.poster.VIEW_MOVED", 0)


def poster_of(played):
    jpeg = replay_poster(played.episode.recipe, Trace.from_bytes(played.trace.to_bytes()))
    return np.asarray(Image.open(io.BytesIO(jpeg))).astype(int)


@pytest.mark.parametrize("env", [PAINTED, ODD.format("TwoViews")])
def test_a_few_frames_give_the_first_views_poster(player, no_trail, monkeypatch, env):
    played = player.play(12345, env=env, env_args={"length": 2000})
    drawn, render = [], PaintedEnv.render
    monkeypatch.setattr(PaintedEnv, "render", lambda own: drawn.append(own.steps) or render(own))
    assert read_paint(poster_of(played)) == (12345, 2000)
    assert len(drawn) < 70  # most of them to prove that its `screen` does no harm


@pytest.mark.parametrize(("stride", "frames_before"), [(1, 200), (4, 50)])
def test_a_picture_that_depends_on_earlier_frames_gets_them_all(
    player, no_trail, stride, frames_before
):
    played = player.play(3, env=ODD.format("Scrolling"), env_args=LONG, stride=stride)
    assert read_paint(poster_of(played)) == (3, frames_before)


@pytest.mark.parametrize("frames", [1, 5])
def test_a_flash_that_drawing_puts_out_is_over_by_the_last_frame(player, no_trail, frames):
    played = player.play(3, env=ODD.format("Flashing"), env_args=LONG | {"frames": frames})
    assert read_paint(poster_of(played)) == (3, 200)


def test_drawing_that_takes_random_numbers_is_repeated_or_refused(player, no_trail):
    fields = {"env": ODD.format("Flickering"), "env_args": {"length": 40}}
    assert read_paint(poster_of(player.play(3, live=True, **fields))) == (3, 40)
    with pytest.raises(ReplayError, match="differs"):
        poster_of(player.play(3, **fields))


def test_a_replay_that_differs_gives_no_poster(player):
    with pytest.raises(ReplayError, match="differs"):
        poster_of(player.play(env=ODD.format("Hidden")))


def test_a_landers_poster_is_its_own_and_has_no_stale_exhaust(player):
    played = player.play(3, live=True, env="LunarLander-v3", max_steps=60)
    last, poster = player.frames[-1].astype(int), poster_of(played)

    def count_red(picture):
        return np.count_nonzero(picture[..., 0] - picture[..., 1:].max(axis=2) > 60)

    assert count_red(poster) == 0 < count_red(last)
    is_hull = (last == (128, 102, 230)).all(axis=2)
    assert np.abs(poster - last)[is_hull].mean() < 12
    assert np.abs(poster - last)[300:].mean() < 1  # the ground
