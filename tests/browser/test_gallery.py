import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.stock import episode, stock

pytestmark = pytest.mark.slow

BOXES = "all => all.map(each => [each.href, each.getBoundingClientRect().toJSON()])"


def mixed(count, **fields):
    """Returns 0, 10, 20 and so on; even seeds succeed."""
    return [
        episode(seed=n, return_=10 * n, outcome=["success", "failure"][n % 2], **fields)
        for n in range(count)
    ]


def conditions(page):
    return parse_qs(urlsplit(page.url).query)["where"]


def test_groups_page_apart_and_back_retraces(page, library):
    stock(library, mixed(60))
    page.goto("/?sort=seed")
    places = page.locator("header .pager .muted")
    page.get_by_label("Next page: failure").first.click()
    expect(places).to_have_text(["1–12 of 30", "13–24 of 30"])
    page.get_by_label("Next page: success").first.click()
    expect(places).to_have_text(["13–24 of 30", "13–24 of 30"])
    page.locator(".card").first.click()
    expect(page.get_by_label("Selection")).to_contain_text("13 of 30 successes")
    page.go_back()
    page.go_back()
    expect(places).to_have_text(["1–12 of 30", "13–24 of 30"])


def test_filters_need_no_syntax(page, library):
    stock(library, [*mixed(9, run="ppo", metrics={"fuel": 1}), *mixed(2, run="ppo"), *mixed(3)])
    page.goto("/")
    page.locator("summary", has_text="Run").click()
    page.get_by_title("Only ppo").click()
    expect(page.locator(".card")).to_have_count(11)
    page.locator("summary", has_text="More").click()
    page.get_by_label("Seed to").fill("3")
    page.get_by_label("Comparison").select_option(">")
    page.get_by_label("Value").fill("0.5")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".card")).to_have_count(4)
    assert conditions(page) == ["seed<=3", "fuel>0.5"]
    page.get_by_label("Remove fuel").click()
    expect(page.locator(".card")).to_have_count(6)


def test_dragging_stays_within_the_histograms_environment(page, library):
    stock(library, [episode(env=env, return_=n) for env in ("A-v0", "B-v0") for n in (1, 90)])
    page.goto("/")
    page.locator(".summary", has_text="B-v0").locator(".bin").last.click()
    expect(page.locator(".card")).to_have_count(1)
    expect(page.locator(".chips")).to_contain_text("environment B-v0")


@pytest.mark.parametrize("by", ["mouse", "touch", "keyboard"])
def test_the_histogram_filters(open_page, library, by):
    stock(library, mixed(40))
    page = open_page(has_touch=True)
    page.goto("/")
    boxes = [page.locator(f'.bin[data-low="{low}"] .slot').bounding_box() for low in (140, 100)]
    start, end = ({"x": box["x"] + box["width"] / 2, "y": box["y"] + 20} for box in boxes)
    if by == "mouse":
        page.mouse.move(**start)
        page.mouse.down()
        page.mouse.move(**end, steps=4)
        page.mouse.up()
    elif by == "touch":
        screen = page.context.new_cdp_session(page)
        for kind, points in ("touchStart", [start]), ("touchMove", [end]), ("touchEnd", []):
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    else:
        page.get_by_label("Return from").fill("100")
        page.get_by_label("Return under").fill("150")
        page.keyboard.press("Enter")
    expect(page.locator(".card")).to_have_count(5)
    assert conditions(page) == ["return>=100", "return<150"]
    page.go_back()
    expect(page.get_by_label("Return from")).to_have_value("")


def test_previews_load_on_hover_one_at_a_time(page, library):
    stock(library, mixed(180))
    stock(library, mixed(20), film=True)
    videos = []
    page.on("request", lambda request: ".mp4" in request.url and videos.append(request.url))
    page.goto("/?group=none&limit=200")
    cards = page.locator(".card")
    expect(cards).to_have_count(200)
    assert videos == []
    previews = []
    for index in range(20):
        cards.nth(index).hover()
        previews.append(cards.nth(index).locator("video").element_handle())
        expect(page.locator("video")).to_have_count(1)
    expect(page.locator("video")).to_have_js_property("readyState", 4)
    page.mouse.move(0, 0)
    expect(page.locator("video")).to_have_count(0)
    assert {each.evaluate("video => video.networkState") for each in previews} == {0}
    page.keyboard.press("/")
    page.keyboard.type("seed = 3\n")
    expect(cards).to_have_count(2)


def test_news_moves_nothing_until_it_is_wanted(page, library):
    stock(library, mixed(4))
    page.goto("/?run=a")
    before = page.locator(".card").evaluate_all(BOXES)
    stock(library, [*mixed(3), *mixed(5, run="another")])
    expect(page.locator("#news")).to_have_text("3 new episodes · Show")
    assert page.locator(".card").evaluate_all(BOXES) == before
    page.locator("#news").click()
    expect(page.locator(".card")).to_have_count(7)
    expect(page.locator("#news")).to_be_hidden()


def test_an_empty_page_fills_by_itself(page, library):
    page.goto("/")
    expect(page.get_by_text("No episodes yet")).to_be_visible()
    stock(library, mixed(2))
    expect(page.locator(".card")).to_have_count(2)


def test_live_waits_while_a_card_is_in_use(page, library):
    stock(library, mixed(2))
    page.goto("/")
    page.get_by_role("link", name="Live").click()
    expect(page).to_have_url(re.compile("live=1"))
    stock(library, mixed(2))
    expect(page.locator(".card")).to_have_count(4)
    page.locator(".card").first.hover()
    stock(library, mixed(1))
    expect(page.locator("#news")).to_have_text("1 new episode · Show")
    expect(page.locator(".card")).to_have_count(4)
    page.mouse.move(0, 0)
    expect(page.locator(".card")).to_have_count(5)
