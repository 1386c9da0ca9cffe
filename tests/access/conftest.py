import argon2
import pytest

from rollreel.app import create_app
from rollreel.library.access import secrets


@pytest.fixture
def app(library, monkeypatch):
    """With sign-in, and with Argon2 at its lowest cost."""
    monkeypatch.setattr(secrets, "_hasher", argon2.PasswordHasher(1, 8, 1))
    monkeypatch.setattr(secrets, "_decoy", secrets._decoy.__wrapped__)
    return create_app(library, exposed=True)
