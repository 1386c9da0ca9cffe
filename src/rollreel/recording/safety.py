"""Keeping rollreel's errors out of the training loop, and saving what is open when it exits.

A recorder that is watched is closed at exit and on SIGTERM, and lets go of its episodes in a fork.
"""

import atexit
import logging
import os
import signal
import sys
import threading
import time
import warnings
from typing import Protocol

from typing_extensions import Self

from rollreel.errors import describe

_EXIT_SECONDS = 30
_TERMINATE_SECONDS = 5


class RollreelWarning(UserWarning):
    """Something went wrong with recording. Training goes on."""


class ErrorBoundary:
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


class SharedErrorBoundary(ErrorBoundary):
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


class Closable(Protocol):
    boundary: ErrorBoundary

    def cut(self) -> None: ...
    def close(self, patience: float) -> None: ...
    def forget(self) -> None: ...


_open: list[Closable] = []
_finalised_in: int | None = None


def watch(recorder: Closable) -> None:
    global _finalised_in
    if recorder not in _open:
        _open.append(recorder)
    catch_sigterm()
    # multiprocessing's children never run atexit, but they do run its own finalisers.
    if (util := sys.modules.get("multiprocessing.util")) and _finalised_in != os.getpid():
        _finalised_in = os.getpid()
        util.Finalize(None, _close_all, args=(_EXIT_SECONDS,), exitpriority=100)


def unwatch(recorder: Closable) -> None:
    if recorder in _open:
        _open.remove(recorder)
    if not _open:
        _swap_handler(_on_sigterm, signal.SIG_DFL)


def catch_sigterm() -> None:
    """Only where the trainer has no handler. With one, it exits in its own way and atexit runs."""
    _swap_handler(signal.SIG_DFL, _on_sigterm)


def _on_sigterm(*_: object) -> None:
    if signal.getsignal(signal.SIGTERM) is not _on_sigterm:
        return  # A later handler of the trainer's is passing the signal on; the decision is its.
    busy = next((each.boundary for each in _open if each.boundary.depth), None)
    if busy and not busy.is_sigterm_waiting:
        busy.is_sigterm_waiting = True  # It sends the signal again when its step is recorded.
        return
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        if not busy:
            _close_all(_TERMINATE_SECONDS)
    finally:
        signal.raise_signal(signal.SIGTERM)


def _swap_handler(old: object, new: object) -> None:
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGTERM) is old:
        signal.signal(signal.SIGTERM, new)  # type: ignore[arg-type]


def _close_all(patience: float) -> None:
    # All are cut before any is waited for, in case a harder signal follows.
    for recorder in list(_open):
        recorder.cut()
    deadline = time.monotonic() + patience
    for recorder in list(_open):
        recorder.close(max(deadline - time.monotonic(), 0))


def _forget_all() -> None:
    while _open:
        _open.pop().forget()
    _swap_handler(_on_sigterm, signal.SIG_DFL)


atexit.register(_close_all, _EXIT_SECONDS)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_all)
