"""Handing out batches, a few at a time, until all are stored."""

import itertools
from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from rollreel.worker.orders import Batch
from rollreel.worker.process import Stopped

Ticket = TypeVar("Ticket")
PAUSE_SECONDS = 0.25  # every look takes a query, on a core that could be playing


class Dispatcher(Protocol[Ticket]):
    """Where batches are played: by this process's crew, or by any worker's."""

    batch_size: int
    """How many filmed episodes make a batch."""
    window: int
    """How many batches may be under way."""

    def start(self, batch: Batch) -> Ticket: ...

    def wait(self, under_way: list[Ticket]) -> list[Ticket]:
        """Those that are not stored after a pause. Raises if one failed."""
        ...


def dispatch(
    batches: Iterator[Batch], dispatcher: Dispatcher[Ticket], is_wanted: Callable[[], bool]
) -> None:
    under_way: list[Ticket] = []
    while is_wanted():
        room = dispatcher.window - len(under_way)
        under_way += [dispatcher.start(batch) for batch in itertools.islice(batches, room)]
        if not under_way:
            return
        under_way = dispatcher.wait(under_way)
    raise Stopped
