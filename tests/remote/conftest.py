import pytest

from rollreel.core.spool import Spool
from rollreel.library.access.accounts import add_account
from rollreel.library.access.credentials import create_token
from rollreel.library.library import Library
from rollreel.settings import Settings
from tests.support.server import serving


@pytest.fixture
def server(isolated, tmp_path, monkeypatch):
    """The library of a server that asks for sign-in, to which the environment points."""
    settings = Settings(tmp_path / "server", auth=True, recipes=str(tmp_path / "recipes.yaml"))
    with Library(settings) as library, serving(library) as address:
        account = add_account(library, "trainer", "member", "a long password")
        monkeypatch.setenv("ROLLREEL_SERVER", address)
        monkeypatch.setenv("ROLLREEL_TOKEN", create_token(library, account, "node"))
        yield library


@pytest.fixture
def spool(tmp_path):
    return Spool(tmp_path / "home" / "outgoing")
