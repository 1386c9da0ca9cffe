"""Threads of their own for a server's exports, so that pages never wait behind one."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from rollreel import limits

T = TypeVar("T")


class ExportQueue:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(limits.MAX_RUNNING_EXPORTS, "export", _give_way)
        self._places = threading.Semaphore(limits.MAX_RUNNING_EXPORTS + limits.MAX_WAITING_EXPORTS)

    def offer(self, work: Callable[[], T]) -> Future[T] | None:
        """None when the queue is full."""
        if not self._places.acquire(blocking=False):
            return None
        job = self._threads.submit(work)
        job.add_done_callback(lambda _: self._places.release())
        return job


def _give_way() -> None:
    # Only on Linux is a priority the thread's own. Its ffmpeg children inherit it.
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.nice(5)
