"""Handing out batches, a few at a time, until all are stored."""

import itertools
import time
from collections.abc import Callable, Iterator
from typing import Protocol

from rollreel.worker.orders import Batch
from rollreel.worker.process import Stopped

_POLL_SECONDS = 0.05
_POLLS_PER_ASKING = 5  # whether a job is wanted takes a query, on a core that could be playing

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
        room = dispatcher.window - len(under_way)
        under_way += [dispatcher.start(batch) for batch in itertools.islice(batches, room)]
        if not under_way:
            return
        under_way = _wait_for_any(under_way)
    raise Stopped


def _wait_for_any(under_way: list[Done]) -> list[Done]:
    """Or until it is time to ask again. Returns those that are still under way."""
    for _ in range(_POLLS_PER_ASKING):
        time.sleep(_POLL_SECONDS)
        if len(left := [done for done in under_way if not done()]) < len(under_way):
            return left
    return under_way
