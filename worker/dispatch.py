"""Handing out batches, a few at a time, until all are stored."""

import itertools
import time
from collections.abc import Callable, Iterator
from typing import Protocol

from rollreel.worker.orders import Batch
from rollreel.worker.process import Stopped

_POLL_SECONDS = 0.05

Done = Callable[[], bool]
"""Whether a batch is stored. Raises if it failed."""


class Dispatcher(Protocol):
    """Where batches are played: by this process's crew, or by any worker's."""

    batch_size: int
    """How many filmed episodes make a batch."""
    window: int
    """How many batches may be under way."""

    def start(self, batch: Batch) -> Done: ...


def dispatch(
    batches: Iterator[Batch], dispatcher: Dispatcher, is_wanted: Callable[[], bool]
) -> None:
    under_way: list[Done] = []
    while is_wanted():
        under_way = [done for done in under_way if not done()]
        room = dispatcher.window - len(under_way)
        under_way += [dispatcher.start(batch) for batch in itertools.islice(batches, room)]
        if not under_way:
            return
        time.sleep(_POLL_SECONDS)
    raise Stopped
