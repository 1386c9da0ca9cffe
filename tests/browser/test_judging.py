import pytest
from playwright.sync_api import expect

from rollreel.library.runs import get_run_id
from tests.browser.test_accessibility import check
from tests.support.judged import stock_tilted

pytestmark = pytest.mark.slow


def test_a_rule_is_previewed_applied_overruled_and_undone(page, library, complaints):
    ids = stock_tilted(library)
    page.goto(run := f"/runs/{get_run_id(library, 'a')}")
    box, preview = page.get_by_label("Expression"), page.get_by_role("form", name="Preview")
    box.fill("always(abs(angel) < 0.25)")
    box.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'angle'?")
    assert "400" in complaints.pop()
    box.fill("return > 8")
    box.press("Enter")
    expect(preview).to_contain_text("4 of 10 episodes would change")
    box.fill("always(abs(angle) < 0.25)")
    expect(preview).to_be_hidden()
    box.press("Enter")
    expect(preview).to_contain_text("8 of 10 episodes would change")
    expect(preview.get_by_role("link", name="seed 2")).to_have_attribute("href", f"/e/{ids[2]}")
    check(page)
    preview.get_by_role("button", name="Apply").click()
    page.get_by_label("Your name").fill("Zoë")
    page.keyboard.press("Enter")
    expect(page.get_by_label("History")).to_contain_text("8 of 10 outcomes changed")
    expect(page.locator("main header")).to_contain_text("30%")

    page.goto(f"/e/{ids[2]}")
    expect(page.get_by_label("Judgements")).to_contain_text("Zoë applied success = always(")
    page.get_by_text("Correct the outcome").click()
    page.get_by_role("button", name="Correct", exact=True).click()
    expect(page.locator("#facts")).to_contain_text("Zoë")
    page.get_by_role("button", name="Remove the correction").click()
    expect(page.locator("#facts")).to_contain_text("always(abs(angle) < 0.25)")

    page.goto(run)
    page.get_by_role("button", name="Undo…").click()
    preview.get_by_role("button", name="Undo").click()
    expect(page.get_by_label("History")).to_contain_text("undone by Zoë")
    expect(page.locator("main header")).to_contain_text("50%")
