"""The errors that rollreel raises on purpose. Each message names the cause and the cure."""

import difflib
from collections.abc import Iterable


class RollreelError(Exception):
    """Something the user can put right; it is shown without a traceback."""


class InputError(RollreelError, ValueError):
    """An argument, filter or file is malformed or past a limit."""


class NotFoundError(RollreelError, LookupError):
    """The library holds no such episode, run or job."""


class StorageError(RollreelError):
    """The database or the disk cannot be used."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists them when none is near."""
    known = sorted(known)
    if nearest := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(known[:30])}." if known else "There are none yet."
