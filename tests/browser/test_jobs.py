"""Filming on demand and the jobs page, with a real worker."""

import re

import pytest
from playwright.sync_api import expect

from rollreel.library.episodes import find_all
from rollreel.library.jobs import end_job, is_being_filmed
from rollreel.library.query import Query
from tests.browser.test_accessibility import check
from tests.browser.test_player import painted
from tests.support.commands import PAINTED, rollreel, started, wait_for, write
from tests.support.server import queue_painted
from tests.support.stock import episode, stock

pytestmark = pytest.mark.slow

BOXES = "cards => cards.map((card) => card.getBoundingClientRect().toJSON())"
MINE = """
    import gymnasium
    from tests.support.painted import PaintedEnv

    gymnasium.register("Mine-v0", "mine:PaintedEnv")
"""


def record(library, env, *flags):
    rollreel("record", env, "--run", "a", "--film", "none", "--jobs", 1, *flags)
    return list(find_all(library, Query(sort="seed")))


def test_unfilmed_episodes_are_filmed_in_place(page, library):
    first, second, *_ = record(library, PAINTED, "--seeds", "3-8")
    page.goto(f"/e/{first.id}?step=2&where=seed=3")
    page.evaluate("window.isFirstLoad = true")
    expect(page.locator("#filming")).to_contain_text("No worker is running")
    expect(page.locator("#readout dd").last).to_have_text("2")
    page.keyboard.press("ArrowRight")
    check(page)
    with started("worker", "--jobs", 1):
        assert painted(page) == (3, 3)
        page.keyboard.press("ArrowRight")
        assert painted(page) == (3, 4)
        assert page.evaluate("window.isFirstLoad")

        page.goto(f"/e/{second.id}?where=seed=4")  # with no next one to film ahead
        expect(page.locator("#step")).to_have_text(str(second.length))
        assert painted(page) == (4, second.length)

        page.goto("/")
        expect(page.locator("[data-video=renderable]")).to_have_count(4)
        boxes = page.locator(".card").evaluate_all(BOXES)
        page.get_by_role("button", name="Film these 4").click()
        expect(page.locator(".card [data-preview]")).to_have_count(6)
        expect(page.locator("#film")).to_be_disabled()
        assert page.locator(".card").evaluate_all(BOXES) == boxes


def test_a_replay_that_cannot_be_filmed_says_why(page, library):
    module = write("mine.py", MINE)
    record(library, "tests.support.odd_envs:Hidden-v0", "--seeds", "1")
    hidden, missing = record(library, "mine:Mine-v0", "--seeds", "2")
    gone = {"python": str(module.absolute() / "python"), "folder": str(module.absolute())}
    (elsewhere,) = stock(library, [episode(recipe=gone)])
    module.rename("away.py")
    with started("worker", "--jobs", 1):
        for stored, why in (hidden, "differs"), (elsewhere, "cannot reach"), (missing, "mine"):
            page.goto(f"/e/{stored.id}")
            expect(page.locator("#filming")).to_contain_text(why)
            expect(page.locator("video")).to_have_count(0)
        write("mine.py", MINE)
        page.get_by_role("button", name="Try again").click()
        expect(page.locator("video")).to_have_count(1)


def test_a_table_says_that_no_worker_is_running(page, library):
    stock(library, [episode(recipe={"python": "python", "folder": "."})])
    page.goto("/?layout=table")
    page.get_by_role("button", name="Film this one").click()
    expect(page.locator("#waiting")).to_contain_text("No worker is running")
    check(page)


def test_a_click_asks_for_the_video_before_its_page_has_loaded(page, library):
    (stored,) = stock(library, [episode(recipe={"python": "python", "folder": "."})])
    page.route("**/episode.js", lambda route: route.fulfill(content_type="text/javascript"))
    page.goto("/")
    page.locator(".card").click()
    wait_for(lambda: is_being_filmed(library, stored.id))


def test_a_trace_plays_without_a_video(page, library):
    (stored,) = stock(library, [episode(length=9)])
    labelled = {"labels": {"action": ["left", "right"]}}
    page.route("**/trace?*", lambda route: route.fulfill(json=route.fetch().json() | labelled))
    page.goto(f"/e/{stored.id}?step=3")
    expect(page.locator("#readout dd")).to_have_text(["right", "1", "3"])
    page.keyboard.press("Space")
    expect(page).to_have_url(re.compile(r"\?step=9$"))


def test_cancel_retry_and_run_again(page, library, complaints):
    page.goto("/jobs")
    check(page)
    queue_painted(library)
    page.locator(".jobs a").click()
    progress = page.locator("#progress")
    expect(progress).to_contain_text("No worker is running")
    page.get_by_role("button", name="Cancel").dblclick(delay=100)
    expect(progress).to_contain_text("cancelled")
    page.get_by_role("button", name="Retry").click()
    expect(page.locator("#facts")).to_contain_text("Retry of")
    page.get_by_label("Seeds", exact=True).fill("11-10")
    with started("worker", "--jobs", 1):
        expect(progress).to_contain_text(re.compile(r"done.*3 of 3 episodes", re.S))
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("runs backwards")
        page.get_by_label("Seeds", exact=True).fill("10-11")
        page.keyboard.press("Enter")
        expect(progress).to_contain_text("2 of 2 episodes")
    page.get_by_role("link", name="See its episodes").click()
    expect(page.locator(".card")).to_have_count(2)
    complaints[:] = [said for said in complaints if "status of 400" not in said]


@pytest.mark.parametrize(("scheme", "width"), [("dark", 1366), ("light", 390)])
def test_the_pages_of_jobs_pass_axe_and_fit(open_page, library, scheme, width):
    page = open_page(color_scheme=scheme, viewport={"width": width, "height": 800})
    queue_painted(library)
    job = queue_painted(library, run="x" * 200)
    stock(library, [episode(job=job.id, seed=1, ended="error", error="Traceback\n" + "z" * 300)])
    end_job(library, job.id, "failed", "Traceback\n" + "y" * 300)
    for path in "/jobs", f"/jobs/{job.id}":
        page.goto(path)
        check(page)
    expect(page.locator("#errors")).to_contain_text("zzz")
