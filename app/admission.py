"""Admission control for the pages that everybody loads.

Threads share one interpreter, so pages that run side by side all end late. In the order of their
arrival, the slowest wait much less.
"""

import contextlib
import threading
from collections.abc import Iterator

from rollreel.library.library import Library

_AT_ONCE = 2  # one can compute while the other waits for the database
_HOLD_SECONDS = 0.25
_places = threading.Semaphore(_AT_ONCE)


@contextlib.contextmanager
def admitted(library: Library) -> Iterator[None]:
    """Waits for a place, and then reads one state of the library. A slow page gives its place up
    and goes on, so that a long search holds nobody up."""
    has_place, done = threading.Event(), threading.Event()

    def hold_place() -> None:
        with _places:
            has_place.set()
            done.wait(_HOLD_SECONDS)

    threading.Thread(target=hold_place, daemon=True).start()
    has_place.wait()
    try:
        with library.database.reading_together():
            yield
    finally:
        done.set()
