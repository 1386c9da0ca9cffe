import pytest
from playwright.sync_api import expect

from tests.browser.test_accessibility import check
from tests.support.stock import episode, stock

pytestmark = pytest.mark.slow


def test_a_run_is_renamed_archived_and_deleted(page, library, complaints):
    stock(library, [episode(), episode(run="kept")], film=True)
    page.goto("/runs?run=a")
    page.get_by_role("link", name="Manage").click()
    check(page)
    page.get_by_label("Name", exact=True).fill("kept")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("is in use by another run")
    assert "409" in complaints.pop()
    page.get_by_label("Name", exact=True).fill("b & c")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("b & c")
    page.wait_for_load_state()
    page.get_by_role("button", name="Archive").click()
    expect(page.locator("h1")).to_have_text("b & c archived")
    page.wait_for_load_state()
    expect(page.locator("#delete")).to_contain_text("1 episode, 1 with video")
    page.get_by_label("to confirm").fill("b & c")
    page.get_by_role("button", name="Delete this run").click()
    expect(page.locator("tbody .text a")).to_have_text(["kept"])
    expect(page.get_by_role("link", name="archived")).to_have_count(0)
