from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from rollreel.app.reports.editing import ReportEditor, draft_report
from tests.browser.test_accessibility import check
from tests.support.reporting import stock_regression
from tests.support.server import serving

pytestmark = pytest.mark.slow

PLAY_ALL = """async () => Promise.all([...document.querySelectorAll("video")].map(async (video) => {
  video.loop = false;
  const ended = new Promise((resolve) => video.addEventListener("ended", resolve));
  await video.play();
  await ended;
  return video.currentTime > 0 && video.videoWidth > 0;
}))"""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def give_name(page):
    page.get_by_label("Your name", exact=True).fill("reviewer 1")
    page.keyboard.press("Enter")


def test_an_exported_report_plays_from_a_file_and_makes_no_request(browser, library):
    good, bad = stock_regression(library)
    draft = draft_report(library, "a")
    more = f"/e/{bad[0].id}?steps=2-6\n/e/{good[0].id}?step=6\n![far](http://127.0.0.1:9/a.png)"
    report = ReportEditor(library).create(draft.title, f"{draft.text}\n\n{more}", "first")
    file = Path("report.html").resolve()
    with serving(library) as address:
        exported = httpx.get(f"{address}/api/reports/{report.id}/report.html", timeout=60)
    file.write_bytes(exported.content)

    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda each: each.url.startswith("data:") or requests.append(each.url))
    page.on("console", lambda said: said.type == "error" and errors.append(said.text))
    page.goto(file.as_uri())
    expect(page.locator("video").last).to_have_js_property("readyState", 4)
    assert int(page.locator("video").last.evaluate("video => video.currentTime") * 30) == 6
    assert page.evaluate(PLAY_ALL) == [True] * 6
    assert (requests, errors) == ([file.as_uri()], [])
    page.close()


def test_each_page_adds_itself_to_a_report(page, library):
    stock_regression(library)
    page.goto("/?outcome=failure")
    press(page, "Add to report")
    page.get_by_label("Title").fill("Findings")
    press(page, "Add")
    give_name(page)
    press(page, "Done")
    for path in "/runs?run=a", "/diff?a=a@1&b=a@2", "/modes?run=a":
        page.goto(path)
        press(page, "Add to report")
        page.get_by_label("Comment").fill("And this:")
        press(page, "Add")
        expect(page.get_by_role("link", name="Open the report")).to_be_visible()
    page.get_by_role("link", name="Open the report").click()
    expect(page.locator("figure")).to_have_count(4)
    check(page)
    page.set_viewport_size({"width": 390, "height": 800})
    check(page)
