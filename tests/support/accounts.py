"""Accounts, and clients that are signed in to them."""

import re

from starlette.testclient import TestClient

from rollreel.library.access.accounts import add_account

PASSWORD = "correct horse"


def visit(app, address="192.0.2.1", base_url="http://localhost", **options):
    """A new browser. The address is only what the app is told; nothing connects to it."""

    async def from_address(scope, receive, send):
        await app(scope | {"client": (address, 1)}, receive, send)

    return TestClient(from_address, base_url=base_url, follow_redirects=False, **options)


def sign_in(client, name, password=PASSWORD, path="/sign-in"):
    return client.post(path, data={"name": name, "password": password})


def signed_in(app, name, role=None):
    """With a role, the account is made first."""
    if role:
        add_account(app.state.library, name, role, PASSWORD)
    client = visit(app)
    assert sign_in(client, name).status_code == 303
    return client


def bearing(app, token):
    return visit(app, headers={"Authorization": f"Bearer {token}"})


def make_secret(client, path, **form):
    return secret_in(client.post(path, data=form, follow_redirects=True).text)


def secret_in(text):
    return re.search(r"rr_[a-z2-7]{32}", text)[0]
