"""The text of `ansi` environments."""

import io

import gymnasium as gym
import numpy as np
import pytest

from rollreel.video import text
from rollreel.video.ffmpeg import VideoError
from rollreel.video.text import PALETTE, Terminal
from tests.support.painted import decode

TAXI = max(name for name in gym.registry if name.startswith("Taxi-"))


def where(frame, colour):
    """The middle of what has this colour, as row and column."""
    return np.argwhere(np.abs(frame - np.array(colour)).max(axis=2) < 20).mean(axis=0)


def test_the_agent_moves_across_frozen_lake(write_video):
    env = gym.make("FrozenLake-v1", render_mode="ansi", is_slippery=False)
    env.reset(seed=0)
    texts = [env.render()]
    for right_or_down in (2, 2, 1):
        env.step(right_or_down)
        texts.append(env.render())
    clip = write_video(texts)
    places = [where(frame, PALETTE[1]) for frame in decode(clip.path)]
    assert (np.diff(places, axis=0) > 10).tolist() == [[0, 1], [0, 1], [1, 0]]
    assert clip.warnings == ()


def test_taxi_s_added_line_does_not_move_the_map():
    env, terminal = gym.make(TAXI, render_mode="ansi"), Terminal()
    env.reset(seed=0)
    before = terminal.draw(env.render())
    env.step(5)  # a drop-off with no passenger changes only the caption
    after = terminal.draw(env.render())
    changed = np.flatnonzero((before != after).any(axis=(1, 2)))
    assert changed.min() > 0.7 * len(before)


@pytest.mark.parametrize(
    ("codes", "colour"),
    [
        ("44", PALETTE[4]),
        ("1;102", PALETTE[2]),
        ("35;7", PALETTE[5]),
        ("48;5;196", (255, 0, 0)),
        ("48;2;1;2;3", (1, 2, 3)),
    ],
)
def test_colour_fills_one_cell(codes, colour):
    frame = Terminal().draw(f"a\x1b[{codes}m \x1b[0m \x1b[2K")
    rows, columns = np.nonzero((frame == colour).all(axis=2))
    assert (np.ptp(rows) + 1, np.ptp(columns) + 1) == (48, 32)


def test_it_needs_no_installed_font(monkeypatch):
    monkeypatch.setattr(text, "FONTS", ())
    monkeypatch.setattr(text, "_font", text._font.__wrapped__)
    monkeypatch.setattr(text, "_glyph", text._glyph.__wrapped__)
    assert not np.array_equal(Terminal().draw("S"), Terminal().draw("G"))


def test_text_that_outgrows_the_grid_is_shrunk(write_video):
    clip = write_video([io.StringIO("a"), "b\tc\r\n" * 20])
    assert clip.frames == 2
    assert "another size" in clip.warnings[0]


def test_endless_text_is_refused(write_video):
    with pytest.raises(VideoError, match="past the limit"):
        write_video(["x" * 1_000_000])
