"""A fixed number of child processes that play trials."""

import dataclasses
import os
import queue
import threading
from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass, field

from rollreel.episodes.values import clean_text
from rollreel.library.ingest import store_spool
from rollreel.library.jobs import Site, stored_ids
from rollreel.library.library import Library
from rollreel.recording.outbox import Outbox
from rollreel.worker.orders import Order
from rollreel.worker.process import ChildDied, ChildProcess, Stopped

_IDLE_SECONDS = 60
_POLL_SECONDS = 0.25


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class _Ticket:
    site: Site
    order: Order
    stop: threading.Event
    result: futures.Future[None] = field(default_factory=futures.Future)


class Crew:
    def __init__(self, library: Library, size: int) -> None:
        self.size = size
        self._library = library
        self._tickets: queue.Queue[_Ticket | None] = queue.Queue()
        self._closing = threading.Event()
        self._admission = threading.Lock()
        self._slots = [threading.Thread(target=self._work, daemon=True) for _ in range(size)]
        for slot in self._slots:
            slot.start()

    def play(self, site: Site, order: Order, is_wanted: Callable[[], bool]) -> None:
        """Return once every trial is in the library. Those already there are not played again."""
        store_spool(self._library)
        stored = stored_ids(self._library, [trial.id for trial in order.trials])
        trials = [trial for trial in order.trials if trial.id not in stored]
        share = 1 if order.films else max(1, len(trials) // (4 * self.size))
        parts = [order.only(trials[at : at + share]) for at in range(0, len(trials), share)]
        self.fill(site, parts, is_wanted)

    def fill(self, site: Site, orders: list[Order], is_wanted: Callable[[], bool]) -> None:
        stop = threading.Event()
        pending = {self._submit(_Ticket(site, order, stop)) for order in orders}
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

    def _submit(self, ticket: _Ticket) -> futures.Future[None]:
        with self._admission:
            if self._closing.is_set():
                raise Stopped
            self._tickets.put(ticket)
        return ticket.result

    def _work(self) -> None:
        slot = _Slot(self._library)
        while True:
            try:
                ticket = self._tickets.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                slot.dismiss()
                continue
            if ticket is None:
                return slot.dismiss()
            if ticket.result.set_running_or_notify_cancel():
                try:
                    slot.fill(ticket)
                except Exception as error:
                    slot.dismiss()
                    ticket.result.set_exception(error)
                else:
                    ticket.result.set_result(None)


class _Slot:
    """One child at a time. Each job gets a new one, which reads the user's files afresh."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._child: ChildProcess | None = None
        self._job: str | None = None

    def fill(self, ticket: _Ticket) -> None:
        order = ticket.order
        while True:
            if self._job != order.job:
                self.dismiss()
            self._child = self._child or ChildProcess(ticket.site, self._library.settings.home)
            self._job = order.job
            try:
                return self._child.fill(order, ticket.stop)
            except ChildDied as death:
                self.dismiss()
                if death.playing is None:
                    raise
                order = self._write_off(order, death)
            if not order.trials:
                return None

    def dismiss(self) -> None:
        if self._child:
            self._child.kill()
            self._child = None

    def _write_off(self, order: Order, death: ChildDied) -> Order:
        """Keep the crash as that trial's episode, and return the rest of the order."""
        at = [trial.id for trial in order.trials].index(death.playing or "")
        episode = dataclasses.replace(
            order.blank_episode(order.trials[at]),
            ended="error",
            reason="error",
            error=clean_text(death, 20_000),
            no_video_cause="Its process died.",
        )
        outbox = Outbox(self._library.settings.home)
        try:
            outbox.send(episode)
        finally:
            outbox.close()
        return order.only(order.trials[at + 1 :])
