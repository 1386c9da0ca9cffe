"""Tests that need another program."""

import os
from pathlib import Path

import pytest


def need(name: str, found: Path | None) -> Path:
    """Without the program the test is skipped, and in CI it fails."""
    if found:
        return found
    missing = f"{name} was not found. `python3 scripts/test.py` installs it, or says how to."
    if os.environ.get("CI"):
        pytest.fail(missing, pytrace=False)
    pytest.skip(missing)
