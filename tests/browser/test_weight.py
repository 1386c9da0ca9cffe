import pytest
from playwright.sync_api import expect

from tests.support.stock import episode, stock
from tests.support.weighing import holding, weigh

pytestmark = pytest.mark.slow


def test_the_gallery_is_light_and_stands_still(open_page, library):
    mixed = [episode(seed=n, return_=n, outcome=["success", "failure"][n % 2]) for n in range(8)]
    stock(library, mixed, film=True)
    for width, address in (1366, "/"), (390, "/"), (1366, "/?layout=table"):
        weight = weigh(open_page(viewport={"width": width, "height": 800}), address)
        assert 0 < weight.code_bytes <= 100_000
        assert weight.video_requests == 0
        assert weight.layout_shift == 0


def test_a_card_that_loads_under_the_pointer_plays(page, library):
    stock(library, [episode(outcome="failure")], film=True)
    with holding(page, "/preview.js"):
        page.goto("/", wait_until="commit")
        page.locator(".card").hover()
    expect(page.locator(".card video")).to_have_js_property("paused", False)


def test_the_editor_shows_no_button_before_its_script_has_run(page):
    with holding(page, "/report-editor.js"):
        page.goto("/reports/new", wait_until="commit")
        page.wait_for_function("() => document.readyState === 'interactive'", polling=20)
        page.wait_for_timeout(300)
        assert page.evaluate("performance.getEntriesByType('paint').length") == 0
    expect(page.get_by_role("button", name="Save")).to_be_visible()
