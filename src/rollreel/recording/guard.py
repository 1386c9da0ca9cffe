"""Keeping rollreel's troubles out of the training loop."""

import logging
import os
import signal
import threading
import warnings
from typing import Self

from rollreel.errors import describe


class RollreelWarning(UserWarning):
    """Something went wrong with recording. Training goes on."""


class Guard:
    """A `with` block from which no Exception escapes, and which SIGTERM does not cut short."""

    def __init__(self) -> None:
        self.depth = 0
        self.is_sigterm_waiting = False
        self._warned: set[str] = set()

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self.depth -= 1
        if isinstance(error, Exception):
            self.warn_once(type(error).__name__, f"Not recorded: {describe(error)}")
        if self.is_sigterm_waiting and not self.depth:
            self.is_sigterm_waiting = False
            os.kill(os.getpid(), signal.SIGTERM)
        return error is not None and isinstance(error, Exception)

    def warn_once(self, kind: str, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            warn(message)


def warn(message: str) -> None:
    try:
        warnings.warn(f"rollreel: {message}", RollreelWarning, stacklevel=1)
    except RollreelWarning:  # the user's filter turns warnings into errors
        logging.getLogger("rollreel").warning(message)


class SharedGuard(Guard):
    """One that several threads may use, each in its turn."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        self._lock.acquire()
        super().__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        try:
            return super().__exit__(kind, error, traceback)
        finally:
            self._lock.release()
