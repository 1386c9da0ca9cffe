"""Two reviewers on a team's deployment: sign-in, Postgres, S3, and an HTTPS proxy."""

import re

import pytest
from playwright.sync_api import Error, expect

from rollreel.library.access.accounts import add_account
from rollreel.library.library import Library
from tests.browser.test_player import painted
from tests.browser.test_reports import press
from tests.support.accounts import PASSWORD
from tests.support.proxy import proxying
from tests.support.server import serving
from tests.support.stock import episode, film_later, stock

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True),
]


def go(page, address):
    """Firefox now and then gives one navigation two ids, and Playwright takes them for two."""
    page.wait_for_load_state()
    try:
        page.goto(address)
    except Error as error:
        if not re.search(r'to "(.+)" is interrupted by another navigation to "\1"', str(error)):
            raise
        page.wait_for_load_state()


@pytest.fixture
def deployment(postgres, s3_media, monkeypatch):
    monkeypatch.setenv("ROLLREEL_DATABASE_URL", postgres.new_database())
    monkeypatch.setenv("ROLLREEL_AUTH", "on")
    with proxying("/reel", strips=False, scheme="https") as proxy:
        monkeypatch.setenv("ROLLREEL_PUBLIC_URL", proxy.url)
        with Library() as library, serving(library) as proxy.upstream:
            yield library, proxy.url
    assert proxy.strays in ([], ["/favicon.ico"])


@pytest.fixture
def visit(browser, deployment):
    """Opens a page in a browser of its own, signed in if there is a name."""
    (library, url), errors = deployment, []

    def visit(name=None):
        page = browser.new_page(base_url=f"{url}/", ignore_https_errors=True)
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.on("pageerror", lambda error: errors.append(str(error)))
        if name:
            add_account(library, name, "member", PASSWORD)
            go(page, "sign-in")
            page.get_by_label("Name").fill(name)
            page.get_by_label("Password").fill(PASSWORD)
            press(page, "Sign in")
            expect(page.locator("#own")).to_be_visible()
        return page

    yield visit
    for context in browser.contexts:
        context.close()
    # Firefox also reports an import that leaving the page has cut short.
    assert [each for each in errors if "dynamically imported module" not in each] == []


def test_review_triage_report_and_share(deployment, visit):
    library, url = deployment
    stored = stock(library, [episode(seed=n, length=60, outcome="failure") for n in range(3)])
    film_later(library, stored[1:])
    one, two = visit("one"), visit("two")

    go(one, f"e/{stored[0].id}?step=20&sort=seed&where=reviewed=false")
    expect(one.get_by_label("From")).to_have_value("20")
    one.keyboard.type("nit ")
    film_later(library, stored[:1])
    assert painted(one) == (0, 20)
    one.keyboard.type("slips")
    go(two, f"e/{stored[0].id}")
    press(one, "Add note")
    expect(two.locator("#notes p")).to_have_text("it slips")
    two.locator("#note-marks *").click()
    two.keyboard.press("Shift+ArrowRight")
    expect(two.locator("#step")).to_have_text("30")
    assert painted(two) == (0, 30)
    expect(two.locator(".uplot canvas").first).to_be_visible()

    one.keyboard.type("1drifts")
    one.keyboard.press("Enter")
    expect(one.locator("#triaged")).to_contain_text("The episode before")
    assert stored[1].id in one.url
    expect(two.locator("#reviewed")).to_have_text("Reviewed by one")
    one.keyboard.press("u")
    expect(one.get_by_label("Selection")).to_contain_text("1 of 3")
    expect(two.locator("#marks .tag")).to_have_count(0)

    text = f"First.\n\n{url}/e/{stored[2].id}?steps=10-14\n\nLast."
    go(one, "reports/new")
    one.get_by_label("Title").fill("Slips")
    one.get_by_label("Text", exact=True).fill(text)
    press(one, "Save")
    one.get_by_role("link", name="Edit").click()
    one.get_by_label("Text", exact=True).fill(text.replace("First.", "By one."))
    go(two, one.url)
    two.get_by_label("Text", exact=True).fill(text.replace("Last.", "By two."))
    for page in one, two:
        press(page, "Save")
        expect(page.get_by_role("link", name="Edit")).to_be_visible()
    expect(two.locator("article")).to_contain_text(re.compile("By one.*By two", re.DOTALL))

    go(two, f"e/{stored[2].id}?steps=10-14")
    expect(two.locator("#unmark")).to_contain_text("10")
    two.locator("#share > summary").click()
    press(two, "Share link")
    expect(two.locator("#share-link")).to_contain_text("Copied.")
    link, stranger = two.evaluate("navigator.clipboard.readText()"), visit()
    assert link.startswith(f"{url}/s/")
    go(stranger, link)
    stranger.locator("#scrubber").fill("2")
    stranger.locator("#scrubber").press("End")
    expect(stranger.locator("#step")).to_have_text("14")
    assert painted(stranger) == (2, 14)
    go(stranger, f"e/{stored[2].id}")
    expect(stranger.get_by_role("heading", name="Sign in")).to_be_visible()
