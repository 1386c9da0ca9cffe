"""Keeping rollreel's troubles out of the training loop."""

import logging
import threading
import warnings
from types import TracebackType
from typing import Self

from rollreel.errors import describe
from rollreel.recording import shutdown


class RollreelWarning(UserWarning):
    """Something went wrong with recording. Training goes on."""


class Guard:
    """A `with` block that one thread enters at a time, and from which no Exception escapes."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._warned: set[str] = set()

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()

    def __enter__(self) -> None:
        self._lock.acquire()
        shutdown.busy.depth += 1

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        try:
            if isinstance(error, Exception):
                self.warn_once(type(error).__name__, f"Not recorded: {describe(error)}")
        finally:
            self._lock.release()
            shutdown.busy.depth -= 1
        if shutdown.busy.must_terminate and not shutdown.busy.depth:
            shutdown.terminate()
        return isinstance(error, Exception)

    def warn_once(self, kind: str, message: str) -> None:
        if kind in self._warned:
            return
        self._warned.add(kind)
        try:
            warnings.warn(f"rollreel: {message}", RollreelWarning, stacklevel=1)
        except RollreelWarning:  # the user's filter turns warnings into errors
            logging.getLogger("rollreel").warning(message)
