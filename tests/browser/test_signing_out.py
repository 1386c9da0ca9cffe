"""Back and reload, around signing out and making secrets."""

import contextlib
import dataclasses
import re

import pytest
from playwright.sync_api import Error, expect

from rollreel.library.access.accounts import add_account, list_invitations
from rollreel.library.access.credentials import list_tokens
from rollreel.library.library import Library
from tests.support.accounts import PASSWORD
from tests.support.browser import CHROMIUM_FLAGS, chromium_path
from tests.support.commands import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def library(library):
    with Library(dataclasses.replace(library.settings, auth=True)) as closed:
        add_account(closed, "ada", "admin", PASSWORD)
        yield closed


def sign_in(page, path):
    page.goto(path)
    page.get_by_label("Name").fill("ada")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_label("Account of ada")).to_be_visible()


@pytest.mark.parametrize("keeps_pages", [False, True])
def test_back_keeps_what_was_typed_until_sign_out(browser, page, library, keeps_pages):
    page.goto("/sign-in")
    address = page.url.removesuffix("/sign-in")
    with browser.browser_type.launch(
        executable_path=chromium_path(),
        args=CHROMIUM_FLAGS,
        ignore_default_args=["--disable-back-forward-cache"] if keeps_pages else [],
    ) as own:
        # Playwright loses track of a page that comes back from memory, so ask the browser itself.
        page = own.new_page()
        devtools = page.context.new_cdp_session(page)

        def run(script):
            script = {"expression": script, "userGesture": True}
            return devtools.send("Runtime.evaluate", script)["result"].get("value")

        def wait_until(condition):
            def holds():
                with contextlib.suppress(Error):  # between two pages
                    return run(condition)

            assert wait_for(holds)

        sign_in(page, f"{address}/reports/new")
        page.on("dialog", lambda leaving: leaving.accept())
        page.get_by_label("Text", exact=True).fill("A draft")
        page.evaluate("window.isKept = true")
        page.get_by_role("link", name="Runs", exact=True).click()
        wait_until("document.title.startsWith('Runs') && document.readyState == 'complete'")
        run("history.back()")
        wait_until("document.querySelector('textarea')?.value == 'A draft'")
        assert run("'isKept' in window") == keeps_pages
        run("history.forward()")
        wait_until("document.title.startsWith('Runs') && document.readyState == 'complete'")
        run("document.querySelector('#own form button').click()")
        wait_until("location.pathname == '/sign-in' && document.readyState == 'complete'")
        run("history.go(-2)")
        wait_until("location.pathname + location.search == '/sign-in?next=%2Freports%2Fnew'")


@pytest.mark.parametrize(
    ("path", "button", "list_made"),
    [
        ("/account", "Make a token", list_tokens),
        ("/people", "Make an invitation", list_invitations),
    ],
)
def test_a_secret_is_made_once(page, library, path, button, list_made):
    def send_twice(route):
        route.fetch(max_redirects=0)  # the answer is lost
        route.continue_()

    sign_in(page, path)
    if path == "/account":
        page.get_by_label("The token's name").fill("node")
    page.route(re.compile("/(tokens|invitations)$"), send_twice)
    page.get_by_role("button", name=button).dblclick()
    expect(page.locator("#secret")).to_have_value(re.compile(r"rr_\w{32}$"))
    page.reload()
    expect(page.locator("#secret")).to_have_count(0)
    assert len(list_made(library)) == 1
