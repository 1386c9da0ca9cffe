import base64
import dataclasses
import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from rollreel.core.bundle import BundleWriter
from rollreel.library.episodes import media_path
from rollreel.library.ingest import store_spool
from tests.support.painted import read_paint
from tests.support.stock import episode, painted_footage, stock

pytestmark = pytest.mark.slow

SNAPSHOT = """async (video) => {
  // `onseeked` is the player's own check of the picture, which follows a seek.
  while (!video.paused || video.seeking || video.onseeked || video.readyState < 2) {
    await new Promise(requestAnimationFrame);
  }
  const size = { width: video.videoWidth, height: video.videoHeight };
  const canvas = Object.assign(document.createElement("canvas"), size);
  canvas.getContext("2d").drawImage(video, 0, 0);
  return canvas.toDataURL().split(",")[1];
}"""


def painted(page, number=0):
    """The episode and step in the pixels of a paused video."""
    png = base64.b64decode(page.locator("video").nth(number).evaluate(SNAPSHOT))
    return read_paint(np.asarray(Image.open(io.BytesIO(png))))


def step(page):
    return int(page.locator("#step").inner_text())


def clipboard(page):
    expect(page.locator("#toasts")).to_contain_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def test_a_pause_seeks_its_step_without_waiting_for_the_browsers_event(page, library):
    [stored] = stock(library, [episode(length=300)], film=True)
    page.goto(f"/e/{stored.id}?step=0")
    page.keyboard.press("Space")
    expect(page.locator("#step")).not_to_have_text("0")
    seeks = page.evaluate("""() => {
      document.body.dispatchEvent(new KeyboardEvent("keydown", { key: " ", bubbles: true }));
      return document.querySelector("video").seeking;
    }""")
    assert seeks


def test_from_a_filter_to_a_link_to_the_exact_frame(page, open_page, library):
    kinds = [("failure", 40), ("failure", 150), ("success", 60)]
    stored = [
        episode(seed=seed, outcome=outcome, return_=value, length=300)
        for seed, (outcome, value) in enumerate(kinds, 7)
    ]
    stock(library, stored, film=True)
    page.goto("/")
    page.get_by_role("link", name="Failure 2").click()
    page.get_by_label("Filter", exact=True).fill("return < 100")
    page.keyboard.press("Enter")
    expect(page.locator(".card")).to_have_count(1)
    page.locator(".card").click()
    expect(page.locator("#step")).to_have_text(re.compile(r"\d\d"))
    page.keyboard.press("Space")
    seen = painted(page)
    assert seen == (7, step(page))
    page.get_by_role("button", name="Copy link").click()
    link = clipboard(page)
    assert link.endswith(f"/e/{stored[0].id}?step={seen[1]}")
    colleague = open_page()
    colleague.goto(link)
    assert painted(colleague) == seen


def test_stepping_shows_each_frame(page, library):
    (stored,) = stock(library, [episode(seed=3, length=40)], film=True)
    page.goto(f"/e/{stored.id}?step=0")
    moves = [("ArrowRight", k) for k in range(1, 41)] + [("ArrowRight", 40), (",", 39)]
    for key, expected in [*moves, ("Shift+ArrowLeft", 29), ("Home", 0), ("End", 40)]:
        page.keyboard.press(key)
        assert (painted(page), step(page)) == ((3, expected), expected)
    page.get_by_label("Step", exact=True).fill("17")
    assert painted(page) == (3, 17)
    expect(page.locator("#readout dd")).to_have_text(["1", "1", "17"])
    expect(page).to_have_url(re.compile(r"\?step=17$"))


def test_a_stride_maps_frames_to_steps(page, library):
    (stored,) = stock(library, [episode(length=15)])
    with library.spool.workspace() as workspace:
        five_frames = dataclasses.replace(stored, length=4)
        footage, files = painted_footage(five_frames, workspace.new_path(".mp4"))
        view = dataclasses.replace(footage.views[0], first_step=1, stride=4, last_step=15)
        bundle = BundleWriter(workspace.new_bundle_path())
        bundle.append(dataclasses.replace(footage, views=(view,)), files)
        bundle.close()
    store_spool(library)
    for asked, frame, shown in (0, 0, 0), (9, 2, 9), (14, 3, 14), (15, 4, 15), (99, 4, 15):
        page.goto(f"/e/{stored.id}?step={asked}")
        assert (painted(page)[1], step(page)) == (frame, shown)


def test_playing_ends_on_the_last_step(page, library):
    (stored,) = stock(library, [episode(length=50)], film=True, fps=125)
    page.goto(f"/e/{stored.id}")
    expect(page.locator("#step")).to_have_text("50")
    assert painted(page) == (0, 50)


def test_keys_and_controls(page, library):
    first, second = stock(library, [episode(seed=1), episode(seed=2)], film=True)
    page.goto(f"/e/{first.id}?sort=seed&step=0")
    for key in ">", "l", "j":
        page.keyboard.press(key)
    page.wait_for_url(f"**/e/{second.id}?*sort=seed")
    assert page.locator("video").evaluate("v => [v.playbackRate, v.loop]") == [2, True]
    with page.expect_download() as download:
        page.keyboard.press("d")
    assert download.value.suggested_filename == f"a-seed2-{second.id}.mp4"
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("One step forward")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Full screen").click()
    expect(page.locator(":fullscreen #player")).to_be_visible()


def test_copying_works_without_the_clipboard_api(page, library):
    (stored,) = stock(library, [episode()], film=True)
    page.goto(f"/e/{stored.id}?step=2")
    page.evaluate("Object.defineProperty(navigator, 'clipboard', { configurable: true }) && 0")
    page.keyboard.press("c")
    page.evaluate("delete navigator.clipboard")
    assert clipboard(page).endswith(f"/e/{stored.id}?step=2")


def test_the_player_fits_a_laptop(page, library):
    (stored,) = stock(library, [episode()], film=True)
    page.goto(f"/e/{stored.id}?step=0")
    expect(page.locator("#player")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize(("fault", "reason"), [("gone", "missing from"), ("junk", "damaged")])
def test_a_video_that_cannot_load_says_why(page, library, complaints, fault, reason):
    (stored,) = stock(library, [episode()], film=True)
    path = media_path(library, stored.id, "video")
    path.unlink() if fault == "gone" else path.write_bytes(b"junk" * 100)
    page.goto(f"/e/{stored.id}")
    expect(page.get_by_role("alert")).to_contain_text(reason)
    expect(page.locator("#play")).to_be_disabled()
    complaints[:] = [said for said in complaints if "404" not in said]
