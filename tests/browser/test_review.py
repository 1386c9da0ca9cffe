import pytest
from playwright.sync_api import expect

from rollreel.library.episodes import find_all, get_episode
from rollreel.library.query import Query
from rollreel.library.review.notes import edit_note, list_notes
from tests.browser.test_accessibility import check
from tests.support.stock import episode, stock

pytestmark = pytest.mark.slow

MARKUP = "<img src=x> it tips"


def give_name(page, name="reviewer 1"):
    page.get_by_label("Your name", exact=True).fill(name)
    page.keyboard.press("Enter")


def test_a_note_on_a_range_survives_a_reload_and_a_conflict(page, library, complaints):
    (stored,) = stock(library, [episode(length=40, outcome="success")], film=True)
    page.goto(f"/e/{stored.id}?step=10")
    expect(page.get_by_label("From")).to_have_value("10")
    page.keyboard.press("n")
    page.keyboard.type(MARKUP)
    page.reload()
    page.keyboard.press("Shift+ArrowRight")
    page.get_by_role("button", name="Up to here").click()
    page.get_by_role("button", name="Add note").click()
    give_name(page)
    expect(page.locator("#notes p")).to_have_text(MARKUP)
    (note,) = list_notes(library, stored.id)
    assert (note.first_step, note.last_step, note.author) == (10, 20, "reviewer 1")
    mark, track = (page.locator(each).bounding_box() for each in ("#note-marks *", "#scrubber"))
    assert (mark["x"] - track["x"]) / track["width"] == pytest.approx(0.25, abs=0.01)
    page.locator("#note-marks *").click()
    expect(page.locator("#step")).to_have_text("10")

    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Edited text").fill("mine")
    edit_note(library, note.id, "theirs", 1, "reviewer 2")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#editing blockquote")).to_have_text("theirs")
    expect(page.get_by_label("Edited text")).to_have_value("mine")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#notes p")).to_have_text("mine")
    page.get_by_role("button", name="Resolve").click()
    expect(page.locator("#notes")).to_contain_text("resolved by reviewer 1")

    page.get_by_text("Correct the outcome").click()
    page.get_by_role("button", name="Correct").click()
    expect(page.locator("h1")).to_contain_text("failure")
    page.keyboard.type("sstslow\n")
    expect(page.locator("#marks .tag")).to_have_text("slow")
    page.keyboard.press("Escape")
    page.keyboard.press("r")
    expect(page.locator("#reviewed")).to_have_text("Reviewed by reviewer 1")
    assert not get_episode(library, stored.id).starred
    check(page)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#notes li, #note-marks *")).to_have_count(0)
    complaints[:] = [said for said in complaints if "status of 409" not in said]


def test_number_keys_tag_and_move_on_to_a_loaded_video(page, library):
    stored = stock(library, [episode(seed=n) for n in range(3)], film=True)
    video = f"/api/episodes/{stored[1].id}/video.mp4"
    with page.expect_request_finished(lambda request: request.url.endswith(video)):
        page.goto(f"/e/{stored[0].id}?sort=seed&where=reviewed=false")
    # With its file gone, the next video can only play if the browser has it already.
    for path in library.settings.home.glob(f"media/**/{stored[1].id}*.mp4"):
        path.unlink()
    assert page.request.get(video).status == 404
    page.keyboard.type("1drifts\n")
    give_name(page)
    page.wait_for_url(f"**/e/{stored[1].id}*")
    expect(page.locator("#step")).to_have_text("5")
    page.keyboard.press("1")
    page.wait_for_url(f"**/e/{stored[2].id}*")
    page.keyboard.type("2stalls\n")
    expect(page.locator("#triaged")).to_contain_text("no next episode")
    found = find_all(library, Query.of(sort="seed", where="reviewed=true"))
    assert [each.tags for each in found] == [["drifts"], ["drifts"], ["stalls"]]


def test_bulk_actions_filters_and_saved_views(page, library):
    stored = stock(library, [episode(seed=n, outcome="failure") for n in range(6)])
    page.goto("/?sort=seed&limit=4")
    page.get_by_label("Tick failure, seed 0").click()
    page.get_by_label("Tick failure, seed 2").click(modifiers=["Shift"])
    compared = "/compare?" + "&".join(f"e={each.id}" for each in stored[:3])
    expect(page.get_by_role("link", name="Compare")).to_have_attribute("href", compared)
    page.locator("#bulk summary", has_text="Mark").click()
    page.get_by_role("button", name="Star", exact=True).click()
    give_name(page)
    expect(page.locator(".card .icon-star")).to_have_count(3)
    page.get_by_role("button", name="All 6 that match").click()
    page.get_by_label("Tag to add or remove").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator(".card .tag")).to_have_text([MARKUP] * 4)
    check(page)
    page.locator("#bulk summary", has_text="Outcome").click()
    page.get_by_role("button", name="Correct").click()
    expect(page.locator(".rate")).to_contain_text("6 of 6 episodes")

    page.locator("summary", has_text="More").click()
    page.get_by_label("Star", exact=True).select_option("Starred")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".card")).to_have_count(3)
    address = page.url
    page.locator("summary", has_text="Views").click()
    page.get_by_label("Name of this view").fill("the best")
    page.keyboard.press("Enter")
    expect(page.locator("#views a")).to_have_count(1)
    check(page)
    page.goto("/")
    page.locator("summary", has_text="Views").click()
    page.get_by_role("link", name="the best").click()
    expect(page.locator(".card")).to_have_count(3)
    assert sorted(page.url.split("?")[1].split("&")) == sorted(address.split("?")[1].split("&"))
