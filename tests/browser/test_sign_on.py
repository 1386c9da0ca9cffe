"""Single sign-on in a browser, with the provider on another site."""

import pytest
from playwright.sync_api import expect

from rollreel.library.access.accounts import add_account
from rollreel.library.library import Library
from tests.support.accounts import PASSWORD
from tests.support.openid import configure, providing

pytestmark = pytest.mark.slow


@pytest.fixture
def library(monkeypatch):
    with providing("localhost") as provider, Library() as library:
        configure(monkeypatch, provider.issuer)
        yield library


def test_one_person_joins_and_another_connects_an_account(page, library):
    def sign_out():
        page.locator("#own summary").click()
        page.get_by_role("button", name="Sign out").click()

    def sign_on(name):
        page.get_by_role("link", name="Use single sign-on").click()
        page.get_by_role("link", name=name, exact=True).click()

    page.goto("/runs?sort=name#main")
    sign_on("ada")
    expect(page.locator("#own summary")).to_have_text("ada@example.org")
    assert page.url.endswith("/runs?sort=name#main")
    sign_out()
    add_account(library, "Bo", "admin", PASSWORD)
    page.get_by_label("Name").fill("Bo")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#own summary")).to_have_text("Bo")
    page.goto("/account")
    page.get_by_label("Your password, to connect").fill(PASSWORD)
    page.get_by_role("button", name="Connect").click()
    page.get_by_role("link", name="bo", exact=True).click()
    expect(page.get_by_text("You sign on as bo@example.org")).to_be_visible()
    sign_out()
    sign_on("bo")
    expect(page.locator("#own summary")).to_have_text("Bo")
