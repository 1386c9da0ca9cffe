import argon2
import pytest

from rollreel.app import create_app
from rollreel.library.access import passwords


@pytest.fixture
def app(library, monkeypatch):
    """With sign-in, and with Argon2 at its lowest cost."""
    monkeypatch.setattr(passwords, "_hasher", argon2.PasswordHasher(1, 8, 1))
    monkeypatch.setattr(passwords, "_decoy", passwords._decoy.__wrapped__)
    return create_app(library, exposed=True)
