"""Passwords, hashed with Argon2id."""

import functools
import os
import threading
import unicodedata

import argon2

from rollreel import limits
from rollreel.errors import InputError

_hasher = argon2.PasswordHasher()
# Each hash takes 64 MiB, and anybody may ask for one.
_places = threading.Semaphore(2)


def hash_password(password: str) -> str:
    shortest, longest = limits.MIN_PASSWORD_LENGTH, limits.MAX_PASSWORD_LENGTH
    if not shortest <= len(password) <= longest:
        raise InputError(f"A password has {shortest} to {longest:,} characters.")
    with _places:
        return _hasher.hash(_spell(password))


def is_right(password: str, stored: str | None) -> bool:
    """Takes as long without a stored hash, so that the time does not tell which names exist."""
    with _places:
        try:
            return _hasher.verify(stored or _decoy(), _spell(password))
        except argon2.exceptions.VerificationError:
            return False


@functools.cache
def _decoy() -> str:
    return _hasher.hash(os.urandom(32))


def _spell(password: str) -> bytes:
    # Keyboards differ in how they compose an accent.
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")
