"""Each step can be reached, with a frame or without, and charts show what was recorded."""

import dataclasses
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import rollreel
from rollreel.core.trace import Trace
from rollreel.library.episodes import find_all
from rollreel.library.query import Query
from rollreel.library.review.notes import add_note
from tests.browser.test_player import painted, step
from tests.browser.test_signals import chart, values
from tests.browser.test_typing import film
from tests.support.painted import paint
from tests.support.stock import episode
from tests.support.traced import stock_traced

pytestmark = pytest.mark.slow


def record(library, rewards, **options):
    with rollreel.open_run("raw", **options) as run, run.episode() as each:
        each.start(paint(0, 0))
        for at, reward in enumerate(rewards, 1):
            each.step(paint(0, at), reward=reward, x=at)
    return next(iter(find_all(library, Query())))


@pytest.mark.parametrize("last", [100, 95], ids=["stride", "partial"])
def test_a_step_without_a_frame_is_reached(page, library, last):
    rewards = np.where(np.arange(1, 101) == 98, -100.0, 1)
    if last == 100:
        stored = record(library, rewards, stride=5)
    else:
        stored = stock_traced(library, episode(length=100), rewards=rewards)
        film(library, dataclasses.replace(stored, length=last))
    add_note(library, stored.id, "crash", "bob", 98)
    page.goto(f"/e/{stored.id}?step=98")
    expect(values(page, "reward")).to_have_text("−100")
    expect(page.locator(".shown")).to_have_text("frame of step 95")
    for way in "[data-marker]", "#notes [data-action=seek]":
        page.keyboard.press("Home")
        page.locator(way).click()
        assert (step(page), painted(page)[1]) == (98, 95)
    page.keyboard.press("End")
    assert (step(page), painted(page)[1]) == (100, last)
    page.goto(f"/e/{stored.id}?steps=97-98")
    expect(page.locator("#unmark")).to_contain_text("97–98")
    page.keyboard.press("Space")
    assert step(page) in (97, 98)
    page.goto(f"/embed/{stored.id}?steps=93-93")
    expect(page.locator("#step")).to_have_text("93")


@pytest.mark.parametrize("link", ["Other checkpoints", "Nearest success"])
def test_comparing_keeps_the_paused_step(page, library, link):
    failure, _ = (
        stock_traced(
            library, episode(seed=1, length=20, checkpoint=at, outcome=outcome), {"main": (6, 5)}
        )
        for at, outcome in enumerate(["failure", "success"])
    )
    page.goto(f"/e/{failure.id}?step=12")
    expect(page.locator("#step")).to_have_text("12")
    page.keyboard.press("ArrowRight")
    page.get_by_role("link", name=link).click()
    expect(page).to_have_url(re.compile("/compare"))
    expect(values(page, "reward")).to_have_text(["13", "13"])
    assert painted(page, 1) == (1, 10)


@pytest.mark.parametrize(
    ("reward", "names"), [(None, ["x"]), (0, ["reward", "return so far", "x"])]
)
def test_rewards_are_charted_if_they_were_given(page, library, reward, names):
    page.goto(f"/e/{record(library, [reward] * 3).id}?step=1")
    expect(page.locator(".legend dt")).to_have_text(names)
    assert page.locator("[name=signal][value=return]").count() == (reward is not None)


def test_long_text_is_whole_and_agents_left_out_are_named(page, library):
    said = "pick up the red cup, then put it on the shelf behind the kettle " * 4
    agents = {
        f"p{n}": Trace(
            rewards=np.ones(2), actions=[0, 1], signals={"value": np.array([0.0, 0, -n])}
        )
        for n in range(10)
    }
    stored = stock_traced(library, episode(length=2), agents=agents, signals={"goal": [said] * 3})
    page.goto(f"/e/{stored.id}?step=1")
    expect(values(page, "goal")).to_have_text(said)
    assert values(page, "goal").evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    expect(chart(page, "p0: action")).to_contain_text("Not shown: p8: action, p9: action.")
    expect(page.locator("[data-marker]")).to_contain_text(["Value of p9 drops"])
