"""A fixed number of child processes that play and film episodes."""

import contextlib
import os
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent import futures
from dataclasses import dataclass, field

from rollreel.library.ingest import store_spool
from rollreel.library.library import Library
from rollreel.library.results import find_results
from rollreel.worker.orders import Batch, Order, Shoot
from rollreel.worker.process import JobError, Refused, Stopped
from rollreel.worker.slot import Role, Slot

_IDLE_SECONDS = 60
_POLL_SECONDS = 0.25


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class _Ticket:
    role: Role
    batch: Batch
    stop: threading.Event
    result: futures.Future[None] = field(default_factory=futures.Future)


class Crew:
    """Its processes have these indexes. When idle they end, or wait warm in the standby role."""

    def __init__(self, library: Library, indexes: range, standby: Role | None = None) -> None:
        self.size = len(indexes)
        self._library, self._standby = library, standby
        self._tickets: queue.Queue[_Ticket | None] = queue.Queue()
        self._closing = threading.Event()
        self._admission = threading.Lock()
        self._slots = [threading.Thread(target=self._work, args=[i], daemon=True) for i in indexes]
        for slot in self._slots:
            slot.start()

    def play(self, role: Role, batch: Batch, is_wanted: Callable[[], bool]) -> None:
        """Return once the whole batch is in the library. What is there is not played again."""
        store_spool(self._library)
        if isinstance(batch, Shoot):
            parts = [batch.model_copy(update={"episodes": [id]}) for id in batch.episodes]
            self.fill(role, parts, is_wanted)
        else:
            self.fill(role, self._share_out(batch), is_wanted)

    def fill(self, role: Role, parts: Sequence[Batch], is_wanted: Callable[[], bool]) -> None:
        stop = threading.Event()
        pending = {self._submit(_Ticket(role, part, stop)) for part in parts}
        try:
            while pending:
                if self._closing.is_set() or not is_wanted():
                    raise Stopped
                done, pending = futures.wait(pending, _POLL_SECONDS, futures.FIRST_EXCEPTION)
                store_spool(self._library)
                for result in done:
                    result.result()
        finally:
            stop.set()
            futures.wait([result for result in pending if not result.cancel()])

    def close(self) -> None:
        with self._admission:
            self._closing.set()
            for _ in self._slots:
                self._tickets.put(None)
        for slot in self._slots:
            slot.join()

    def _share_out(self, order: Order) -> list[Order]:
        ids = [order.id_of(trial) for trial in order.trials]
        stored = find_results(self._library, ids)
        trials = [trial for trial, id in zip(order.trials, ids, strict=True) if id not in stored]
        share = 1 if order.spec.film == "all" else max(1, len(trials) // (4 * self.size))
        return [order.only(trials[at : at + share]) for at in range(0, len(trials), share)]

    def _submit(self, ticket: _Ticket) -> futures.Future[None]:
        with self._admission:
            if self._closing.is_set():
                raise Stopped
            self._tickets.put(ticket)
        return ticket.result

    def _work(self, index: int) -> None:
        slot = Slot(self._library, index)
        self._rest(slot)
        while True:
            try:
                ticket = self._tickets.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                self._rest(slot)
                continue
            if ticket is None:
                return slot.dismiss()
            if ticket.result.set_running_or_notify_cancel():
                self._serve(slot, ticket)

    def _serve(self, slot: Slot, ticket: _Ticket) -> None:
        try:
            slot.fill(ticket.role, ticket.batch, ticket.stop)
        except Exception as error:
            if not isinstance(error, Refused):
                slot.dismiss()
            ticket.result.set_exception(error)
        else:
            ticket.result.set_result(None)

    def _rest(self, slot: Slot) -> None:
        if self._standby is None:
            return slot.dismiss()
        with contextlib.suppress(JobError):
            slot.cast(self._standby)
        return None
