from pathlib import Path

import pytest
from playwright.sync_api import expect

from rollreel.importers.pipeline import import_path
from rollreel.library.review.notes import list_notes
from tests.browser.test_accessibility import check
from tests.browser.test_player import painted
from tests.browser.test_review import give_name
from tests.support.foreign import H264, UNEVEN, imported, video
from tests.support.painted import decode, read_paint

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("output", [H264, UNEVEN], ids=["remuxed", "uneven"])
def test_an_imported_video_plays_steps_takes_a_note_and_exports(page, library, output):
    import_path(video("old/a.mp4", episode=9, frames=40, output=output, fps="30000/1001"))
    (episode,) = imported(library)
    page.goto(f"/e/{episode.id}?step=17")
    assert painted(page) == (9, 17)
    for step in range(18, 24):
        page.keyboard.press("ArrowRight")
        assert painted(page) == (9, step)
    page.keyboard.press("n")
    page.keyboard.type("it tips")
    page.get_by_role("button", name="Add note").click()
    give_name(page)
    expect(page.locator("#notes p")).to_have_text("it tips")
    assert list_notes(library, episode.id)[0].first_step == 23
    page.locator("video").click()
    expect(page.locator("#step")).to_have_text("39")

    clip = page.request.get(f"/api/clips/clip.mp4?e={episode.id}&steps=10-14")
    Path("clip.mp4").write_bytes(clip.body())
    assert [read_paint(frame) for frame in decode("clip.mp4")] == [(9, k) for k in range(10, 15)]


def test_a_window_is_marked_and_has_no_outcome_to_correct(page, library):
    import_path(video("old/rl-video-step-0-to-step-5.mp4"))
    page.goto("/")
    page.locator(".card", has_text="window").click()
    expect(page.locator("h1")).to_contain_text("window")
    expect(page.get_by_text("Correct the outcome")).to_be_hidden()
    check(page)
