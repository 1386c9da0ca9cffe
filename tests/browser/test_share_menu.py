"""The Share menu with sign-in."""

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from rollreel.library.access.accounts import add_account
from rollreel.library.access.shares import list_shares, revoke_share
from rollreel.library.library import Library
from tests.browser.test_typing import film
from tests.support.accounts import PASSWORD
from tests.support.stock import episode, stock

pytestmark = pytest.mark.slow

IS_WHOLE = """(popup) => {
  const { top, left, bottom, right } = popup.getBoundingClientRect();
  const corners = [[left + 8, top + 8], [right - 8, bottom - 8]];
  const isSeen = corners.every((corner) => popup.contains(document.elementFromPoint(...corner)));
  return isSeen && popup.scrollHeight <= popup.clientHeight;
}"""


@pytest.fixture
def library(monkeypatch):
    monkeypatch.setenv("ROLLREEL_AUTH", "on")
    with Library() as library:
        yield library


@pytest.fixture
def page(page, library):
    [one] = stock(library, [episode(length=30)], film=True)
    add_account(library, "member", "member", PASSWORD)
    page.goto(f"/e/{one.id}?steps=10-14")
    page.get_by_label("Name").fill("member")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#unmark")).to_contain_text("10")
    return page


def copy(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    expect(page.locator("#share-link")).to_contain_text("Copied.")
    return page.evaluate("navigator.clipboard.readText()")


def test_what_is_copied_works_without_a_cookie_and_after_a_revocation(page, open_page, library):
    page.keyboard.press("y")
    expect(page.locator("#toasts")).to_contain_text("copy a share link as Markdown")
    html = MarkdownIt().render(page.evaluate("navigator.clipboard.readText()"))
    assert "steps=10-14" in html and "<img" not in html
    assert list_shares(library) == []

    page.locator("#share > summary").click()
    expect(page.get_by_role("button", name="Embed", exact=True)).to_have_count(0)
    first = copy(page, "Share link")
    assert first in copy(page, "as embed")
    [share] = list_shares(library)
    revoke_share(library, share.id)
    elsewhere = open_page()
    elsewhere.set_content(MarkdownIt().render(copy(page, "as Markdown")))
    assert elsewhere.locator("img").evaluate("picture => picture.naturalWidth") > 0
    assert elsewhere.request.get(first).status == 404


def test_the_menu_is_whole(page):
    page.locator("#share > summary").click()
    copy(page, "Share link")
    for _ in "closed", "open":
        for width, height in (1280, 800), (390, 844):
            page.set_viewport_size({"width": width, "height": height})
            page.wait_for_function(f"() => ({IS_WHOLE})(document.querySelector('#share .popup'))")
        page.get_by_text("Download options").click()


def test_a_video_that_has_just_arrived_can_be_shared(page, library):
    [one] = stock(library, [episode(length=20)])
    page.goto(f"/e/{one.id}?steps=2-4")
    expect(page.locator("#unmark")).to_contain_text("2")
    film(library, one)
    expect(page.locator("video")).to_be_visible()
    page.locator("#share > summary").click()
    assert page.request.get(copy(page, "Share link") + "/clip.png").ok
