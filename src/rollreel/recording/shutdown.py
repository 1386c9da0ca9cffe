"""Saving what is open when the process ends without `close()`, and letting go of it in a fork."""

import atexit
import os
import signal
import sys
import threading
import time
from typing import Protocol

from rollreel.recording.guard import Guard


class Closable(Protocol):
    guard: Guard

    def cut(self) -> None: ...
    def close(self, patience: float) -> None: ...
    def forget(self) -> None: ...


EXIT_SECONDS = 30
TERMINATE_SECONDS = 5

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
        util.Finalize(None, _close_all, args=(EXIT_SECONDS,), exitpriority=100)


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
    busy = next((each.guard for each in _open if each.guard.depth), None)
    if busy and not busy.is_sigterm_waiting:
        busy.is_sigterm_waiting = True  # It sends the signal again when its step is recorded.
        return
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        if not busy:
            _close_all(TERMINATE_SECONDS)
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


atexit.register(_close_all, EXIT_SECONDS)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_all)
