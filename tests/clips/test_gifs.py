import numpy as np
import pytest

import rollreel
from rollreel.errors import InputError
from tests.support.gifs import delays, pictures
from tests.support.painted import STRIP, read_paint


@pytest.mark.parametrize("fps", [4, 30, 50, 60, 125])
def test_a_gif_plays_at_the_true_speed(painted, export, fps):
    made = export(painted(100, fps), format="gif")
    assert sum(delays(made.path)) == pytest.approx(101_000 / fps, abs=10)
    assert bool(made.reductions) == (fps > 50)
    first, *_, last = pictures(made.path)
    assert (read_paint(first)[1], read_paint(last)[1]) == (0, 100)
    assert np.abs(last[-5, 100].astype(int) - STRIP).max() <= 6


@pytest.mark.slow
def test_a_budget_is_kept_and_the_reductions_are_told(painted, export):
    id = painted(200, fps=50)
    full = export(id, format="gif", overlay=True)
    budget = full.path.stat().st_size / 8e6
    small = export(id, format="gif", overlay=True, max_megabytes=budget)
    assert small.path.stat().st_size <= budget * 1e6
    assert sum(delays(small.path)) == sum(delays(full.path))
    assert f"To fit {budget:g} MB, reduced the frame rate from 50 to" in small.reductions[0]
    height, width, _ = pictures(small.path)[0].shape
    assert f"to {width}x{height}" in small.reductions[1]
    assert export(id, format="gif", overlay=True, max_megabytes=budget) == small


def test_a_budget_that_nothing_fits_is_refused(painted, export):
    with pytest.raises(InputError, match=r"does not fit in 0.0001 MB.*export an MP4"):
        export(painted(30), format="gif", max_megabytes=0.0001)


@pytest.mark.slow
def test_a_thousand_steps_of_lunar_lander_fit():
    from gymnasium.envs.box2d.lunar_lander import LunarLander, heuristic

    lander, above_the_pad = LunarLander(), np.eye(8)[1] * 0.6
    rollreel.evaluate(
        "LunarLander-v3", lambda state: heuristic(lander, state - above_the_pad), "hover", seeds=[1]
    )
    [episode] = rollreel.find_episodes()
    assert episode.length == 1000
    made = rollreel.export_clip(episode, "hover.gif")
    assert made.path.stat().st_size <= 5e6
    assert sum(delays(made.path)) == pytest.approx(1000 * 1001 / episode.video.fps, rel=0.05)
