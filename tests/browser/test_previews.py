"""Posters without a click, and filming ahead of the viewer, with a real worker."""

import re

import pytest
from playwright.sync_api import expect

from rollreel.library.episodes import find_all
from rollreel.library.jobs import list_alive
from rollreel.library.query import Query
from tests.browser.test_accessibility import check
from tests.browser.test_jobs import BOXES, record
from tests.browser.test_player import painted
from tests.support.commands import PAINTED, started, wait_for
from tests.support.stock import episode, stock

pytestmark = pytest.mark.slow

POSTER, PLOT = re.compile("/poster$"), re.compile(r"/plot\.svg")


def seeds_with(library, has):
    return [int(each.seed) for each in find_all(library, Query(sort="seed")) if has(each.video)]


def test_what_is_seen_gets_posters_and_what_is_next_gets_filmed(open_page, library):
    stored = record(library, PAINTED, "--seeds", "0-19")
    page = open_page(viewport={"width": 390, "height": 700})
    images = page.locator(".card img")
    with started("worker", "--jobs", 1):
        wait_for(lambda: any(each.takes_jobs for each in list_alive(library)))
        page.goto("/?group=none&sort=seed")
        boxes = page.locator(".card").evaluate_all(BOXES)
        expect(images.first).to_have_attribute("src", POSTER)
        expect(images.first).to_have_js_property("naturalWidth", 320)
        assert page.locator(".card").evaluate_all(BOXES) == boxes
        page.keyboard.press("End")
        expect(images.last).to_have_attribute("src", POSTER)
        assert seeds_with(library, lambda video: video.state != "renderable") == []

        page.locator(".card").nth(18).hover()
        expect(page.locator(".card video")).to_have_js_property("paused", False)

        following = f"/{stored[4].id}/video.mp4"
        with page.expect_request_finished(lambda request: request.url.endswith(following)):
            page.goto(f"/e/{stored[3].id}?group=none&sort=seed")
        wait_for(lambda: seeds_with(library, lambda video: video.state == "ready") == [3, 4, 5, 18])
    page.goto(f"/e/{stored[4].id}?step=2")
    assert painted(page) == (4, 2)


def test_only_the_cards_on_screen_are_asked_for(open_page, library):
    stock(library, [episode(recipe={"python": "python", "folder": "."}) for _ in range(24)])
    page = open_page(viewport={"width": 390, "height": 700})
    with page.expect_request("**/api/previews") as asking:
        page.goto("/")
    shown = page.locator(".picture").evaluate_all(
        "all => all.filter((each) => each.getBoundingClientRect().top < innerHeight)"
        ".map((each) => each.dataset.episode)"
    )
    assert asking.value.post_data_json == {"posters": shown}
    assert 0 < len(shown) < 10


def test_an_episode_that_cannot_be_replayed_shows_a_plot(page, library):
    first, _ = stock(library, [episode(), episode(ended="error", error="Traceback\nIt broke.")])
    for address in "/", "/?layout=table", f"/?like={first.id}":
        page.goto(address)
        for image in page.locator("main img").all():
            expect(image).to_have_attribute("src", PLOT)
            expect(image).not_to_have_js_property("naturalWidth", 0)
        assert page.locator("main img").count() >= 2
    page.goto("/")
    expect(page.locator(".card").first).to_contain_text("It broke.")
    check(page)
