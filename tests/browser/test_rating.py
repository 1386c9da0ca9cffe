"""Raters in browsers of their own."""

import contextlib
import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import Error, expect

from rollreel.app import create_app
from rollreel.library.episodes import get_episode
from rollreel.library.library import Library
from tests.browser.test_accessibility import check
from tests.browser.test_reports import press
from tests.support.rating import RUBRIC, person, prefer, rate_all, recognise, start, stock_sides
from tests.support.server import serving
from tests.support.stock import episode, film_later, stock

pytestmark = pytest.mark.slow

SECRETS = {"outcome": "failure", "reason": "toppled", "return_": 8765.25, "checkpoint": 4321000}
# How much of each video the browser had when its item came on the screen.
WATCH_SWAPS = """
window.readiness = [];
new MutationObserver((changes) => {
  for (const node of changes.flatMap((each) => [...each.addedNodes]))
    if (node.id === "turn")
      readiness.push([...node.querySelectorAll("video")].map((v) => v.readyState));
}).observe(document.querySelector("main"), { childList: true });
"""
WATCH_LOADING = """
const { importNode } = Document.prototype;
Document.prototype.importNode = function (...given) {
  return (window.ahead = importNode.apply(this, given));
};
"""
TYPE_AT_ONCE = """keys => [...keys].forEach((key) =>
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true })))"""


def give_name(page, name):
    page.get_by_label("Your name").fill(name)
    press(page, "Continue")


def await_item(page, place):
    expect(page.locator("#turn h1")).to_contain_text(f"{place} of")
    expect(page.locator("[data-option]").first).to_be_enabled()


def list_shown(page, known):
    sources = page.locator("#turn video").evaluate_all("all => all.map((each) => each.src)")
    return [known[page.request.get(each).body()] for each in sources]


def test_three_raters_finish_two_reviews_across_a_restart(browser, library):
    seeds = [987654320 + n for n in range(3)]
    known = recognise(library, stored := stock_sides(library, seeds, **SECRETS))
    boss = person(create_app(library), "boss")
    questions = [{"text": "Natural?"}, {"text": "Smooth", "kind": "scale"}]
    blind = start(boss, title="older or newer", a="older", b="newer")
    rubric = start(boss, title="older's failures", selection="run=older", questions=questions)
    received, errors, pages = [], [], []

    def record(route):
        try:
            response = route.fetch()
        except Error:  # the server is down
            route.abort()
        else:
            received.append(f"{response.url} {response.headers}".encode() + response.body())
            route.fulfill(response=response)

    def decide(page, review, number):
        """The keys to press. Each rater prefers the newer run, and has their own idea of smooth."""
        shown = list_shown(page, known)
        if review == blind:
            return "1" if shown[0].run == "newer" else "3"
        return ("y" if shown[0].seed == seeds[0] else "n") + str(number + 1)

    def read_keys(place):
        for page, *_ in pages:
            await_item(page, place)
        return [(each[0], decide(*each)) for each in pages]

    with contextlib.ExitStack() as stack:
        with serving(library) as url:
            for number, name in enumerate(["ann", "bo", "cy"]):
                context = stack.enter_context(browser.new_context())
                context.route(re.compile("^(?!.*/static/)"), record)
                for review in blind, rubric:
                    pages.append((page := context.new_page(), review, number))
                    page.on("pageerror", lambda error: errors.append(str(error)))
                    page.goto(f"{url}{review.removeprefix('/api')}/rate")
                    if review == blind:
                        give_name(page, name)
                    await_item(page, 1)
            for page, keys in read_keys(1):
                page.keyboard.type(keys)
            presses = read_keys(2)

        for page, keys in presses:
            page.keyboard.type(keys)
            expect(page.get_by_role("alert").first).to_contain_text("not saved yet")

        with Library() as reopened, serving(reopened, port=urlsplit(url).port):
            await_item(first := pages[0][0], 3)
            first.reload()
            for page, keys in read_keys(3):
                page.keyboard.type(keys)
            for page, *_ in pages:
                expect(page.get_by_text("You gave 3 answers")).to_be_visible()
            stack.close()

    assert errors == []
    for review in blind, rubric:
        assert boss.get(review).json()["by_rater"] == {"ann": 3, "bo": 3, "cy": 3}
    assert {
        a["options"]["preference"] for i in boss.get(blind).json()["items"] for a in i["answers"]
    } == {"b"}
    metrics = [get_episode(library, each.id).metrics for each in stored[:3]]
    assert metrics == [{"review.natural": yes, "review.smooth": 2} for yes in (1, 0, 0)]
    secrets = ["older", "newer", "failure", "success", "toppled", "8765", "4321000", "4,321"]
    everything = b" ".join(received)
    assert everything.count(b"ftyp") >= 27
    assert [s for s in secrets + [e.id for e in stored] if s.encode() in everything] == []


def test_the_next_item_is_loaded_before_it_shows_and_an_answer_can_be_changed(page, library):
    known = recognise(library, stock_sides(library, range(2)))
    page.add_init_script(WATCH_LOADING)
    page.goto("/diff?a=older&b=newer")
    page.get_by_role("link", name="Compare blind").click()
    press(page, "Start the review")
    give_name(page, "ann")
    page.get_by_role("link", name="Rate", exact=True).click()
    await_item(page, 1)
    first = list_shown(page, known)
    page.evaluate(WATCH_SWAPS)
    page.wait_for_function(
        "() => [...window.ahead?.querySelectorAll('video') ?? [0]].every((v) => v.readyState === 4)"
    )

    press(page, "1 Left")
    await_item(page, 2)
    assert page.evaluate("readiness") == [[4, 4]]
    page.keyboard.press("k")
    await_item(page, 1)
    assert list_shown(page, known) == first
    expect(page.get_by_role("button", name="Left")).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("3")
    await_item(page, 2)
    page.keyboard.press("2")
    page.get_by_role("link", name="See the results").click()
    expect(page.locator(".verdict")).to_contain_text(re.compile(f"{first[1].run} won 1.*1 tie"))


def test_a_rubric_goes_from_the_gallery_to_outcomes_on_a_phone(open_page, library):
    recipe = {"python": "python", "folder": "."}
    [one] = stock(library, [episode(outcome="unknown", recipe=recipe, instruction="<b>lift</b>")])
    page = open_page(viewport={"width": 390, "height": 780}, has_touch=True)
    page.goto("/?run=a")
    page.get_by_role("link", name="Rate", exact=True).click()
    page.get_by_label("Question", exact=True).fill("How far?")
    page.get_by_label("Answer").select_option("stage")
    page.get_by_label("stages in order").fill("reach\ngrasp\n")
    page.get_by_label("Raters for each").fill("1")
    press(page, "Start the review")
    give_name(page, "ann")
    page.get_by_role("link", name="Rate", exact=True).click()

    expect(page.get_by_text("Being filmed")).to_be_visible()
    film_later(library, [one])
    await_item(page, 1)
    expect(page.get_by_text("“<b>lift</b>”")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.get_by_role("button", name="reach").tap()
    page.get_by_role("link", name="See the results").click()
    page.get_by_label("Settle item 1").select_option("grasp")
    expect(page.get_by_text("settled by ann")).to_be_visible()
    press(page, "Set 1 outcome")
    expect(page.get_by_role("button", name="Set 1 outcome")).to_be_hidden()
    assert get_episode(library, one.id).outcome == "success"


def open_review(page, library, **fields):
    """As ann. Gives a function that lists the review's answers."""
    review = start(boss := person(create_app(library), "boss"), **fields)
    page.goto(f"{review.removeprefix('/api')}/rate")
    give_name(page, "ann")
    await_item(page, 1)
    return lambda: [each for item in boss.get(review).json()["items"] for each in item["answers"]]


def test_keys_do_not_wait_for_the_server_and_back_offers_no_answered_item(page, library):
    stock(library, [episode()], film=True)
    list_answers = open_review(page, library, selection="", questions=RUBRIC)
    for key in "n", "Backspace", *"y312":
        page.keyboard.press(key)
    expect(page.get_by_text("You gave 1 answer")).to_be_visible()
    assert list(list_answers()[0]["options"].values()) == ["yes", "3", "walks", "grasp"]

    page.keyboard.press("k")
    await_item(page, 1)
    page.evaluate(TYPE_AT_ONCE, "n123")
    page.get_by_role("link", name="See the results").click()
    assert list(list_answers()[0]["options"].values()) == ["no", "1", "hops", "place"]
    expect(page.get_by_text("Agreed or settled")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("You gave 1 answer")).to_be_visible()


def test_a_pair_that_was_shown_to_one_rater_is_not_saved_for_another(page, library, complaints):
    stock_sides(library, [0])
    list_answers = open_review(page, library, a="older", b="newer")
    page.request.put("/api/author", data={"name": "bo"})  # as another tab would
    page.keyboard.press("1")
    expect(page.get_by_role("alert").first).to_contain_text("You are bo now")
    assert (list_answers(), "409" in complaints.pop()) == ([], True)

    press(page, "rating as ann")
    give_name(page, "cy")
    expect(page.get_by_text("rating as cy")).to_be_visible()


def test_a_video_that_breaks_while_it_is_rated_says_so(page, library, complaints):
    stock_sides(library, [0])
    open_review(page, library, a="older", b="newer")
    page.locator("video").first.evaluate("each => each.src = each.src.replace('.mp4', 'x.mp4')")
    expect(page.get_by_text("This video is gone")).to_be_visible()
    complaints[:] = [said for said in complaints if "404" not in said]


@pytest.mark.parametrize(("env", "times"), [("Painted-v0", [1 / 3, 1]), (None, [1 / 3, 1 / 3])])
def test_only_episodes_of_one_environment_play_step_for_step(open_page, library, env, times):
    for run, fps in ("fast", 30), ("slow", 10):
        stock(library, [episode(run=run, env=env, length=fps + 10)], film=True, fps=fps)
    open_review(page := open_page(reduced_motion="reduce"), library, a="fast", b="slow")
    read = "all => all.map((each) => [each.currentTime, each.duration])"
    page.keyboard.press("Shift+ArrowRight")
    shown = sorted(page.locator("video").evaluate_all(read), key=lambda each: each[1])
    assert [time for time, _ in shown] == pytest.approx(times, abs=0.07)
    page.keyboard.press("End")
    assert all(0 < end - time < 0.06 for time, end in page.locator("video").evaluate_all(read))


def test_the_pages_of_a_comparison_pass_axe_and_fit_a_phone(open_page, library):
    known = recognise(library, stock_sides(library, [0]))
    app, page = create_app(library), open_page(viewport={"width": 390, "height": 780})
    open_review(page, library, a="older", b="newer")
    check(page)
    review = "/api" + urlsplit(page.url).path.removesuffix("/rate")
    for run in "older", "newer":
        rate_all(person(app, f"{run}.with.a.long.name@lab.example.org"), review, known, prefer(run))
    page.goto(review.removeprefix("/api") + "?reveal=true")
    expect(page.locator(".clips video")).to_have_count(2)
    check(page)
