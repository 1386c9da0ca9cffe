import gymnasium as gym
import imageio_ffmpeg
import pytest
from playwright.sync_api import expect

import rollreel
from tests.support.commands import started
from tests.support.loops import play
from tests.support.odd_envs import HIDDEN
from tests.support.stock import film_later
from tests.support.tilting import TILTS, stock_tilting

pytestmark = pytest.mark.slow

SHOWN_STEPS = """video => new Promise(done => {
  const steps = [];
  const note = (_, { mediaTime }) => {
    steps.push(Math.round(mediaTime * 30));
    if (steps.at(-1) < steps.at(-2)) done(steps);
    else video.requestVideoFrameCallback(note);
  };
  video.requestVideoFrameCallback(note);
})"""


def test_a_search_is_typed_edited_and_stepped_through(page, library, complaints):
    stock_tilting(library, [(70, 72)], [2])
    stock_tilting(library, [(10, 20), (40, 40), (90, 95)], [1])
    page.goto("/?sort=seed")
    box, keys, names = (
        page.get_by_label("Filter", exact=True),
        page.keyboard,
        page.locator("#names"),
    )
    box.press_sequentially("eve")
    expect(names).to_contain_text("ever(")
    keys.press("Tab")
    keys.type("ti")
    expect(names).to_contain_text("tilt")
    for key in "ArrowDown", "Enter", *" > rewrd)", "Enter":
        keys.press(key)
    expect(page.locator("#place mark")).to_have_text("rewrd")
    expect(box).to_have_js_property("selectionStart", len("ever(tilt > "))
    assert "400" in complaints.pop()
    keys.type("2\n")
    page.get_by_label("Edit ever(tilt > 2)").click()
    expect(box).to_have_value("ever(tilt > 2)")
    box.fill(TILTS)
    keys.press("Enter")
    expect(page.locator(".card .match")).to_contain_text(["steps 10–20", "steps 70–72"])
    expect(page.locator(".chip")).to_have_count(1)

    page.locator(".card").first.click()
    expect(page.locator("#matches line")).to_have_count(3)
    for key, step in ("j", 40), ("j", 90), ("j", 70), ("k", 90), ("k", 40), ("J", 70):
        expect(page.locator("#match")).to_contain_text("Match")
        keys.press(key)
        expect(page.locator("#step")).to_have_text(str(step))


def test_unsearched_episodes_are_replayed_from_the_gallery(page, library):
    with rollreel.RecordEpisodes(gym.make(HIDDEN, honest=8), "loop", "none") as env:
        play(env, range(5, 10))
    stock_tilting(library, [(1, 2)], [0])
    assert len(rollreel.find_episodes()) == 6
    notice, button = page.locator("#unsearched"), page.locator("#replay")
    page.goto(f"/?where={TILTS}")
    expect(notice).to_contain_text("5 episodes")
    expect(button).to_have_count(0)

    page.goto("/?run=loop&where=ever(obs[0] > 5)")
    expect(button).to_have_text("Replay 5")
    button.click()
    expect(page.locator("#replaying")).to_contain_text("Replayed 0 of 5. No worker is running")
    with started("worker", "--jobs", 1):
        expect(page.locator("#replaying")).to_contain_text("2 could not be replayed")
    expect(page.locator(".card")).to_have_count(2)
    expect(notice).to_contain_text("2 episodes")
    expect(button).to_have_count(0)


def test_matches_preview_and_leave_as_a_reel_or_as_clips(page, library):
    made = stock_tilting(library, [(95, 99)], [2]) + stock_tilting(library, [(40, 42)], [1])
    film_later(library, made)
    page.context.add_cookies(
        [{"name": "rollreel_author", "value": "ada", "url": page.goto(f"/?where={TILTS}").url}]
    )
    page.locator(".card").first.hover()
    shown = page.locator(".card video").evaluate(SHOWN_STEPS)
    assert 25 <= min(shown) <= max(shown) < 80

    page.locator(".tools .reel summary").click()
    with page.expect_download() as saved:
        page.locator(".tools").get_by_text("Download as MP4").click()
    frames, _ = imageio_ffmpeg.count_frames_and_secs(saved.value.path())
    assert frames == len(range(25, 58)) + len(range(80, 101))

    for each in made:
        page.locator(f"#card-{each.id} .ticker input").check()
    page.locator("#bulk .reel summary").click()
    page.locator("#bulk").get_by_text("Add to a report as clips").click()
    page.get_by_label("Title").fill("Tilts")
    page.get_by_role("button", name="Add", exact=True).click()
    page.get_by_text("Open the report").click()
    expect(page.locator("figcaption b")).to_contain_text(["steps 80-100", "steps 25-57"])
