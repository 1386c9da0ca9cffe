import pytest
from playwright.sync_api import expect

from rollreel.library.access.accounts import add_account
from rollreel.library.library import Library
from tests.support.accounts import PASSWORD
from tests.support.stock import episode, stock

pytestmark = pytest.mark.slow


@pytest.fixture
def library(monkeypatch):
    monkeypatch.setenv("ROLLREEL_AUTH", "on")
    with Library() as library:
        yield library


def enter(page, library, role, path):
    add_account(library, role, role, PASSWORD)
    page.goto(path)
    page.get_by_label("Name").fill(role)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#unmark")).to_contain_text("10")


def test_a_member_shares_a_clip_with_a_stranger_and_revokes_it(page, open_page, library):
    [one] = stock(library, [episode(length=30)], film=True)
    enter(page, library, "member", f"/e/{one.id}?steps=10-14")
    page.set_viewport_size({"width": 1000, "height": 700})  # where the controls wrap
    page.locator("#share > summary").click()
    page.get_by_role("button", name="Share link").click()
    expect(page.locator("#share-link")).to_contain_text("Copied.")
    link = page.evaluate("navigator.clipboard.readText()")
    stranger = open_page()
    stranger.goto(link)
    for key, step in ("End", "14"), ("Home", "10"):
        stranger.locator("#scrubber").fill("2")
        stranger.locator("#scrubber").press(key)
        expect(stranger.locator("#step")).to_have_text(step)
    stranger.goto("about:blank")
    page.get_by_role("link", name="All links").click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("Nothing is shared")).to_be_visible()
    assert stranger.request.get(link).status == 404


def test_a_viewer_is_offered_nothing_that_would_be_refused(page, library):
    [one] = stock(library, [episode(length=30)], film=True)
    enter(page, library, "viewer", f"/e/{one.id}?steps=10-14")
    expect(page.locator("#review :is(button, input, textarea):enabled:visible")).to_have_count(0)
    page.keyboard.press("s")
    page.keyboard.press("c")
    expect(page.locator("#toasts")).to_contain_text("Copied the link.")
    page.locator("#own summary").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
