import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.test_accessibility import check
from tests.browser.test_jobs import record
from tests.browser.test_player import clipboard, painted, step
from tests.browser.test_signals import values
from tests.support.commands import PAINTED, started
from tests.support.stock import episode
from tests.support.traced import stock_traced
from tests.support.watching import watch

pytestmark = pytest.mark.slow


def address(episodes, **more):
    pairs = [("e", each.id) for each in episodes] + list(more.items())
    return "/compare?" + "&".join(f"{name}={value}" for name, value in pairs)


def test_one_seed_at_four_checkpoints_agrees_when_paused(page, library):
    forms = [(200, 50, 1), (60, 4, 1), (150, 125, 1), (200, 30, 4)]
    stored = [
        stock_traced(
            library,
            episode(seed=9, checkpoint=at, length=length),
            {"main": (fps, stride)},
            actions=(np.arange(length) == 41 + at) * 1,
        )
        for at, (length, fps, stride) in enumerate(forms)
    ]

    def agreed():
        pixels, shown = [painted(page, at)[1] for at in range(4)], step(page)
        assert pixels == [shown, min(shown, 60), min(shown, 150), shown - shown % 4]
        return shown

    page.goto(f"/e/{stored[2].id}?step=0")
    page.get_by_role("link", name="Other checkpoints").click()
    expect(values(page, "action")).to_have_count(4)
    page.get_by_role("button", name="Actions first differ").click()
    assert agreed() == 41
    expect(values(page, "action")).to_have_text(["1", "0", "0", "0"])
    page.keyboard.press("ArrowRight")
    assert agreed() == 42
    page.get_by_role("button", name="Play").click()
    expect(page.get_by_text("ended at step 60")).to_be_visible()
    page.keyboard.press("Space")
    assert agreed() > 60
    page.get_by_label("Step", exact=True).fill("171")
    assert agreed() == 171
    expect(values(page, "reward")).to_have_text(["171", "–", "–", "171"])
    page.keyboard.press("c")
    assert clipboard(page).endswith(address(stored, step=171))
    check(page)


@pytest.mark.parametrize("setback", [10, 40], ids=["a little", "far"])
def test_a_playing_video_that_falls_behind_catches_up(page, library, setback):
    """How close they keep depends on the machine's load; the `in_step` benchmark measures it."""
    stored = [
        stock_traced(library, episode(length=2000), {"main": (fps, 1)}) for fps in (50, 30, 4)
    ]
    page.goto(address(stored, step=0))
    painted(page, 2)
    page.keyboard.press("Space")
    watch(page, until_step=50)
    page.locator("video").nth(1).evaluate(f"(video) => video.currentTime -= {setback} / 30")
    for end in range(60 + setback, 1900, 10):
        spreads = np.ptp(watch(page, until_step=end), axis=2)
        if (spreads <= 50 * 2 / 60).all(axis=1).any():
            return
    pytest.fail("They never came within two display frames of each other.")


def test_unfilmed_members_are_filmed_in_place(page, library):
    stored = record(library, PAINTED, "--seeds", "3-4")
    page.goto(f"/e/{stored[0].id}/nearest-success")
    expect(page.get_by_text("No worker is running")).to_have_count(2)
    page.keyboard.press("ArrowRight")
    with started("worker", "--jobs", 1):
        expect(page.locator("video")).to_have_count(2)
        assert [painted(page, 0), painted(page, 1)] == [(3, 1), (4, 1)]
