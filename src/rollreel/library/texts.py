"""Checks on what reviewers type."""

from rollreel import limits
from rollreel.episodes.values import UNSTORABLE
from rollreel.errors import InputError


def check_text(what: str, text: str, longest: int) -> str:
    text = text.strip()
    if not 0 < len(text) <= longest:
        raise InputError(f"{what} is text of 1 to {longest:,} characters; got {len(text):,}.")
    if UNSTORABLE.search(text):
        raise InputError(f"{what} cannot hold a byte that is not text.")
    return text


def check_line(what: str, text: str, longest: int = limits.MAX_TAG_LENGTH) -> str:
    """The text on one line, with single spaces."""
    return check_text(what, " ".join(text.split()), longest)
