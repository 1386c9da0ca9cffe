import pytest
from playwright.sync_api import expect

from tests.support.browser import axe_source
from tests.support.stock import episode, stock

pytestmark = pytest.mark.slow

SERIOUS = """async () => (await axe.run({ preload: false, resultTypes: ["violations"] })).violations
  .filter(({ impact }) => ["serious", "critical"].includes(impact))
  .map(({ id, nodes }) => `${id}: ${nodes[0].html}`)"""
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"


def check(page):
    page.evaluate(axe_source())
    assert page.evaluate(SERIOUS) == [], page.url
    assert page.evaluate(OVERFLOW) <= 0, page.url


@pytest.mark.parametrize(("scheme", "width"), [("light", 1366), ("dark", 1366), ("light", 390)])
def test_every_page_passes_axe_and_fits(open_page, library, complaints, scheme, width):
    page = open_page(color_scheme=scheme, viewport={"width": width, "height": 800})
    for path in "/", "/runs":
        page.goto(path)
        check(page)
    facts = {"return_": 3.5, "metrics": {"fuel": 1.0}, "params": {"wind": 2}, "warnings": ("Odd.",)}
    filmed, *_ = stock(
        library,
        [episode(outcome=each, reason="why", **facts) for each in ("success", "failure") * 2],
        film=True,
    )
    long = {"run": "x" * 200, "seed": 2**127, "checkpoint": 5, "reason": "y" * 200}
    (broken,) = stock(library, [episode(**long, ended="error", error="Traceback\n" + "z" * 300)])
    galleries = ["/?limit=1&live=1", "/?layout=table&group=run", "/?run=a&where=oops"]
    for path in *galleries, "/runs", "/nothing", f"/e/{broken.id}", f"/e/{filmed.id}?step=1":
        page.goto(path)
        check(page)
    page.keyboard.press("?")
    check(page)
    page.goto("/")
    for menu in "Run", "More":
        page.locator("summary", has_text=menu).click()
        expect(page.locator(".menu[open] form")).to_be_visible()
        check(page)
    complaints[:] = [said for said in complaints if "status of 40" not in said]
