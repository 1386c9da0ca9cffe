"""The errors that rollreel raises on purpose. Each message names the cause and the cure."""

import difflib
import importlib
import traceback
from collections.abc import Iterable
from pathlib import Path


class RollreelError(Exception):
    """Something the user can put right; it is shown without a traceback."""


class InputError(RollreelError, ValueError):
    """An argument, filter or file is malformed or past a limit."""


class NotFoundError(RollreelError, LookupError):
    """The library holds no such episode, run or job."""


class ConflictError(RollreelError):
    """Somebody else changed the same thing first."""


class AccessError(RollreelError):
    """A password or token is wrong, or does not allow this."""


class StorageError(RollreelError):
    """The database or the disk cannot be used."""


class ProviderError(RollreelError):
    """The OpenID provider cannot be reached or understood."""


def nearest(word: str, known: Iterable[str]) -> str | None:
    by_lower_case = {each.lower(): each for each in known}
    matches = difflib.get_close_matches(word.lower()[:200], by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists them when none is near."""
    known = sorted(known)
    if near := nearest(word, known):
        return f"Did you mean {near!r}?"
    return f"Choose from: {', '.join(known[:30])}." if known else "There are none yet."


class disk_errors:
    """A `with` block in which a full or read-only disk raises a StorageError."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError):
            raise StorageError(
                f"Cannot write to {self._folder}: {error.strerror or error}. "
                "Free some space, fix its permissions, or set ROLLREEL_HOME to another folder."
            ) from error


def describe(error: BaseException) -> str:
    """One line about any error."""
    return str(error) if isinstance(error, RollreelError) else f"{type(error).__name__}: {error}"


def user_traceback(error: BaseException) -> str:
    """The traceback without rollreel's own frames."""
    if isinstance(error, RollreelError):
        return str(error)
    report = traceback.TracebackException.from_exception(error)
    theirs = [frame for frame in report.stack if not _is_ours(frame.filename)]
    report.stack = traceback.StackSummary.from_list(theirs or report.stack)
    return "".join(report.format()).rstrip()


def _is_ours(filename: str) -> bool:
    ours = (str(Path(__file__).parent), str(Path(importlib.__file__).parent), "<frozen")
    return filename.startswith(ours)
