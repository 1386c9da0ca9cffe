import pytest
from playwright.sync_api import expect

from tests.browser.test_accessibility import check
from tests.support.stock import episode, stock

pytestmark = pytest.mark.slow


def test_a_mode_is_browsed_and_tagged(page, library):
    stock(library, [episode(outcome="failure", reason="x" * 200) for _ in range(9)])
    stock(library, [episode(outcome="failure", length=50) for _ in range(5)])
    stock(library, [episode(outcome="failure", env="y" * 200)])
    page.goto("/modes")
    check(page)
    page.get_by_role("link", name="Browse all 9").click()
    expect(page.locator(".card")).to_have_count(9)

    stock(library, [episode(outcome="failure")])
    page.get_by_label("Tag for Mode 1").fill("<i>early</i>")
    page.keyboard.press("Enter")
    expect(page.locator("form [role=status]")).to_contain_text("the group has changed")
    page.set_viewport_size({"width": 390, "height": 800})
    check(page)
    page.get_by_role("link", name="<i>early</i>").click()
    expect(page.locator("#results")).to_have_attribute("data-total", "9")
