import numpy as np
import pytest
from PIL import Image

from rollreel.clips import overlays
from rollreel.clips.overlays import LINES, find_signals, list_signals, value_at
from rollreel.core.trace import Trace
from rollreel.errors import InputError
from rollreel.video.text import INK


@pytest.fixture
def written(monkeypatch):
    """Every text that is drawn."""
    texts, write = [], overlays.TextRenderer.write

    def spy(self, pen, at, text, *more, **options):
        texts.append(text)
        write(self, pen, at, text, *more, **options)

    monkeypatch.setattr(overlays.TextRenderer, "write", spy)
    return texts


def test_the_overlay_tells_the_step_shown_and_the_reward_that_led_there(painted, export, written):
    id = painted(20, stride=4, seed=3, outcome="failure", reason="crashed", return_=210)
    export(f"{id}:9", format="png", overlay=True)
    assert written[2:] == [
        "final return 210 · failure (crashed)",
        "step 8",
        "reward 8",
        "return 36",
    ]


def test_a_chart_has_the_signal_and_a_cursor_at_the_step(painted, export):
    spike = np.zeros(101)
    spike[70] = 1
    id = painted(100, trace={"signals": {"force": spike}})
    chart = np.asarray(Image.open(export(f"{id}:69", format="png", signals=["force"]).path))
    across = chart[len(chart) // 2, 320:].astype(int)
    cursor = np.abs(across - INK).sum(axis=1).argmin()
    line = np.abs(across - LINES[0]).sum(axis=1).argmin()
    assert 0 < line - cursor <= 4


@pytest.mark.parametrize("fonts", [overlays.FONTS, ()], ids=["installed", "built-in"])
def test_odd_names_and_numbers_are_drawn(painted, export, written, monkeypatch, fonts):
    monkeypatch.setattr(overlays, "FONTS", fonts)
    name = "a':b,[c];%{pts}\\ 着陸 " * 20
    signals = {
        name: np.array([np.nan, 1e308, np.inf, -1e308]),
        "flat": np.zeros(4),
        "probs": np.eye(4),
    }
    one, other = painted(3, run=name.strip(), trace={"signals": signals}), painted(1)
    made = export(one, other, format="png", overlay=True, signals=list(signals))
    assert name in written
    assert Image.open(made.path).width == 2 * 320 + 4


def test_an_unknown_signal_suggests_the_nearest(painted, export):
    with pytest.raises(InputError, match="Did you mean 'reward'"):
        export(painted(3), signals=["rewrd"])


def test_signals_are_indexed_by_step():
    agent = Trace(rewards=np.array([5.0, 7]), actions=["up", "down"])
    trace = Trace(
        rewards=np.array([1.0, 2]),
        actions=np.array([3, 4]),
        signals={"words": ["a", "b", "c"], "wide": np.zeros((3, 50))},
        observations=np.arange(6.0).reshape(3, 2),
        labels={"observation": ["x", "y"]},
        agents={"red": agent},
    )
    names = list_signals([trace])
    assert names == ["reward", "return", "action", "x", "y", "red/reward", "red/return"]
    assert [value_at(find_signals(trace)[name], 2) for name in names] == [2, 3, None, 4, 5, 7, 12]
