import re

import numpy as np
import pytest
from playwright.sync_api import expect

from rollreel.core.trace import Trace
from tests.browser.test_accessibility import check
from tests.browser.test_player import painted, step
from tests.support.stock import episode
from tests.support.traced import stock_traced

pytestmark = pytest.mark.slow

# The columns of a chart that have ink near its top, as shares of its width.
PEAKS = """(over) => {
  const canvas = over.parentElement.querySelector("canvas");
  const { offsetLeft: left, offsetTop: top, offsetWidth: width, offsetHeight: height } = over;
  const { data } = canvas.getContext("2d").getImageData(left, top + height * 0.4, width, 1);
  const isBlue = (x) => data[4 * x + 3] > 60 && data[4 * x + 2] > data[4 * x] + 60;
  return [...Array(width).keys()].filter(isBlue).map((x) => x / width);
}"""


def values(page, name):
    return page.locator(f'.legend div:has(dt[title="{name}"]) dd')


def chart(page, name):
    return page.locator(f'.charts figure:has(dt[title="{name}"])')


def click_at(plot, share):
    plot.click(position={"x": share * plot.bounding_box()["width"], "y": 10})


@pytest.mark.parametrize(("fps", "stride"), [(4, 1), (30, 1), (50, 1), (125, 1), (30, 4)])
def test_step_pixels_and_chart_agree(page, library, fps, stride):
    views = {"front": (fps, stride), "wrist": (fps * stride, 1)}
    stored = stock_traced(library, episode(seed=5, length=240), views)
    plot = chart(page, "reward").locator(".u-over")

    def agreed():
        pixels, shown = [painted(page, 0), painted(page, 1)], step(page)
        assert pixels == [(5, shown - shown % stride), (5, shown)]
        assert values(page, "reward").inner_text() == str(shown)
        playhead = plot.locator(".playhead").evaluate("line => parseFloat(line.style.left)")
        assert playhead == pytest.approx(100 * shown / 240, abs=0.01)
        return shown

    page.goto(f"/e/{stored.id}?step=28")
    assert agreed() == 28
    for key, steps in zip([*"...,", "Shift+ArrowRight"], [1, 2, 3, 2, 12], strict=True):
        page.keyboard.press(key)
        assert agreed() == 28 + steps
    click_at(plot, 0.1)
    assert abs(agreed() - 24) <= 1
    for _ in range(2):
        before = step(page)
        page.keyboard.press("Space")
        expect(page.locator("#step")).not_to_have_text(str(before))
        page.keyboard.press("Space")
        assert agreed() > before
    page.keyboard.press("End")
    assert agreed() == 240


def test_every_kind_of_signal_without_a_video(page, library):
    steps = np.arange(21.0)
    stored = stock_traced(
        library,
        episode(length=20, metrics={"first_success_step": 15}),
        rewards=np.where(steps[1:] == 12, -3.0, 1.0),
        observations=np.stack([steps * 2, -steps], axis=1),
        labels={"action": ["left", "<b>right"], "observation": ["x", "y"], "discount": 0.5},
        signals={
            "value": np.where(steps < 7, 2.0, 1.0),
            "probs": np.tile([0.25, 0.75], (21, 1)),
            "predicted_observation": (steps[:, None, None] + [[1], [2], [3]]) * [2, -1],
            "phase": ["reach"] * 10 + ["grasp"] * 11,
            "applied": steps / 10,
        },
    )
    page.goto(f"/e/{stored.id}?step=17")
    shown = {"action": "<b>right", "return so far": "13", "realised return": "1.75"}
    shown |= {"entropy": "0.562", "phase": "grasp", "observation y": "−17"}
    for name, text in shown.items():
        expect(values(page, name).first).to_have_text(text)
    expect(page.locator(".bar")).to_have_text(["25%", "75%"])
    horizon = chart(page, "predicted_observation[0] ahead")
    expect(horizon.locator("dd")).to_have_text(["34", "36"])
    path = horizon.locator("path").get_attribute("d")
    assert [float(x) for x in re.findall(r"L(\S+)", re.sub("L", " L", path))] == [0.9, 0.95, 1]
    for expected in 7, 12, 15:
        page.keyboard.press("m")
        assert step(page) == expected

    page.get_by_role("button", name="Change the chart of reward").click()
    check(page)
    page.get_by_role("checkbox", name="applied").check()
    page.get_by_role("button", name="Show").click()
    page.goto(f"/e/{stored.id}?step=15")
    expect(chart(page, "reward").locator("dd")).to_have_text(["1", "1.50"])
    page.get_by_role("button", name="Reset charts").click()
    expect(chart(page, "reward").locator("dd")).to_have_text(["1"])


def test_agents_share_charts(page, library):
    agents = {
        "red": Trace(rewards=np.array([1.0, 2.0]), actions=[3, None]),
        "blue": Trace(rewards=np.array([-1.0, 0.0]), actions=[None, 4]),
    }
    team = {"rewards": np.array([0.0, 2.0]), "actions": [{"red": 3}, {"blue": 4}]}
    stored = stock_traced(library, episode(length=2), agents=agents, **team)
    page.goto(f"/e/{stored.id}?step=1")
    expect(chart(page, "red: action").locator("dd")).to_have_text(["–", "4"])
    expect(chart(page, "red: reward").locator("dd")).to_have_text(["0", "1", "−1"])


def test_a_long_trace_keeps_its_spike_and_zooms(page, library):
    rewards = np.zeros(100_000)
    rewards[61_803] = 9
    seen = np.arange(100_001.0)[:, None]
    stored = stock_traced(library, episode(length=100_000), rewards=rewards, observations=seen)
    page.goto(f"/e/{stored.id}?step=61804")
    expect(values(page, "reward")).to_have_text("9")
    plot = chart(page, "reward").locator(".u-over")
    assert np.mean(plot.evaluate(PEAKS)) == pytest.approx(0.618, abs=0.01)
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 10, steps=3)
    page.mouse.up()
    expect(page.get_by_role("button", name="Zoom out")).to_be_visible()
    assert np.mean(plot.evaluate(PEAKS)) == pytest.approx(0.59, abs=0.03)
    page.get_by_role("button", name="Load observations").click()
    expect(values(page, "observation[0]")).to_have_text("61804")
