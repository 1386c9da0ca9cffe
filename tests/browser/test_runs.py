import re

import pytest
from playwright.sync_api import expect

from tests.app.test_runs import evaluated
from tests.browser.test_accessibility import check
from tests.support.stock import announce, episode, stock

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("scheme", "width"), [("light", 1366), ("dark", 390)])
def test_the_seeds_that_broke_are_three_clicks_away(open_page, library, scheme, width):
    stock(library, [*evaluated([2, 18, 6], "lander"), episode(run="x" * 200, checkpoint=1500)])
    page = open_page(color_scheme=scheme, viewport={"width": width, "height": 800})
    page.goto("/")
    for name in "Runs", "lander", "See the seeds that broke":
        page.get_by_role("link", name=name, exact=True).click()
    broken = page.locator(".changes:not(.tasks) a")
    expect(broken).to_have_text([f"seed {seed}" for seed in range(6, 18)])
    check(page)

    page.go_back()
    page.get_by_label("Run to overlay").select_option("x" * 200)
    page.get_by_role("button", name="Show").click()
    expect(page.locator(".series-1 circle")).to_have_count(1)
    check(page)
    page.get_by_label("Seed 3 at 0:").focus()
    for key in "ArrowDown", "ArrowRight":
        page.keyboard.press(key)
    expect(page.get_by_label("Seed 4 at 1k:")).to_be_focused()
    page.get_by_label("lander, checkpoint 1k: 90%").click()
    expect(page).to_have_url(re.compile(r"/\?run=lander&checkpoint=1000$"))


@pytest.mark.parametrize(("scheme", "width"), [("light", 1366), ("dark", 390)])
def test_ticked_runs_are_grouped_compared_and_archived(open_page, library, scheme, width):
    for lr, wins in (1, [18, 19, 20]), (2, [2, 3, 4]):
        for seed, won in enumerate(wins):
            announce(library, run := f"lr{lr}-{seed}", lr=lr, seed=seed, path="x" * 300 + run)
            stock(library, evaluated([18, won], run))
    page = open_page(color_scheme=scheme, viewport={"width": width, "height": 800})
    page.goto("/runs?by=config.lr")
    expect(page.get_by_role("link", name="regressed")).to_have_count(3)
    page.get_by_label("Tick config.lr=2").check()
    check(page)
    page.get_by_label("Group", exact=True).fill("fast")
    page.keyboard.press("Enter")
    expect(page.get_by_role("cell", name="fast")).to_have_count(3)

    page.goto("/runs")
    page.get_by_label("Tick all").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".verdict h2")).to_have_text("Improvement from fast to no group")
    check(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Painted-v0 as SVG").click()
    assert download.value.suggested_filename == "groups-painted-v0.svg"

    page.goto("/runs?q=fast")
    page.get_by_label("Tick all").check()
    page.get_by_role("button", name="Archive").click()
    expect(page.get_by_role("link", name="3 archived")).to_be_visible()
