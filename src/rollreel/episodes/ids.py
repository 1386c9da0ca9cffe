"""Ids: twelve characters that cannot be guessed and are safe in paths and URLs."""

import base64
import hashlib
import json
import os
import re

ID_PATTERN = re.compile(r"[a-z2-7]{12}")


def new_id() -> str:
    # The system's entropy, so that no generator of the user's is touched.
    return _spell(os.urandom(8))


def derive_id(*parts: object) -> str:
    """The same id for the same JSON values."""
    return _spell(hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest())


def _spell(entropy: bytes) -> str:
    return base64.b32encode(entropy[:8])[:12].decode().lower()
