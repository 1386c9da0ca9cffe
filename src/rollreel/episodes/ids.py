"""Ids: twelve characters that cannot be guessed and are safe in paths and URLs."""

import hashlib
import json
import os
import re

ID_PATTERN = re.compile(r"[a-z2-7]{12}")
_LETTER_OF_BYTE = b"abcdefghijklmnopqrstuvwxyz234567" * 8


def new_id() -> str:
    # The system's entropy, so that no generator of the user's is touched.
    return _spell(os.urandom(12))


def derive_id(*parts: object) -> str:
    """The same id for the same JSON values."""
    return _spell(hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest())


def _spell(entropy: bytes) -> str:
    return entropy[:12].translate(_LETTER_OF_BYTE).decode()
