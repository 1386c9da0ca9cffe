"""Single sign-on in a browser, against a provider that others wrote, on another site."""

import re
import warnings

import pytest
from playwright.sync_api import expect

from rollreel.library.access.accounts import add_account
from rollreel.library.library import Library
from tests.support.accounts import PASSWORD
from tests.support.openid import configure

pytestmark = pytest.mark.slow


@pytest.fixture
def library(monkeypatch):
    with warnings.catch_warnings(record=True):  # it uses what Authlib has deprecated
        from oidc_provider_mock import User, run_server_in_thread

    users = [
        User(sub=name, claims={"email": f"{name}@example.org", "email_verified": True})
        for name in ("ada", "bo")
    ]
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")  # for the provider
    with (
        run_server_in_thread(require_nonce=True, user_claims=users) as provider,
        Library() as library,
    ):
        configure(monkeypatch, f"http://localhost:{provider.server_port}")
        yield library


@pytest.fixture
def page(open_page):
    """The provider's page asks another host for its style, which gets no such request."""
    page = open_page()
    page.route(re.compile("^https:"), lambda route: route.fulfill(content_type="text/css", body=""))
    return page


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_one_person_joins_and_another_connects_an_account(page, library):
    def sign_out():
        page.locator("#own summary").click()
        page.get_by_role("button", name="Sign out").click()

    def sign_on(name):
        page.get_by_role("link", name="Use single sign-on").click()
        page.get_by_role("button", name=name, exact=True).click()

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
    page.get_by_role("button", name="bo", exact=True).click()
    expect(page.get_by_text("You sign on as bo@example.org")).to_be_visible()
    sign_out()
    sign_on("bo")
    expect(page.locator("#own summary")).to_have_text("Bo")
