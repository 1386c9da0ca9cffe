import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import launch
from tests.support.server import serving

PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


# Playwright keeps an event loop running in this thread, so it must not outlive these tests.
@pytest.fixture(scope="module")
def browser(request):
    name = getattr(request, "param", os.environ.get("TEST_BROWSER", "chromium"))
    with sync_playwright() as playwright:
        browser = launch(playwright, name)
        yield browser
        browser.close()


@pytest.fixture
def complaints():
    """Console errors, which include violations of the Content-Security-Policy."""
    said = []
    yield said
    assert said == []


@pytest.fixture
def open_page(browser, library, complaints):
    def open_page(**options):
        wide = {"viewport": {"width": 1366, "height": 700}}
        page = browser.new_page(base_url=address, **wide | options)
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.on("console", lambda said: said.type == "error" and complaints.append(said.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        return page

    with serving(library) as address:
        yield open_page
        for context in browser.contexts:
            context.close()


@pytest.fixture
def page(open_page):
    return open_page()
