"""The background worker: it claims jobs, plays batches, and takes over from workers that died."""

import contextlib
import logging
import threading

from rollreel.errors import StorageError, describe
from rollreel.library import workers
from rollreel.library.ingest import store_spool
from rollreel.library.jobs import Job, claim_job, end_job, get_job, list_claimable
from rollreel.library.library import Library
from rollreel.worker.batches import BatchQueue
from rollreel.worker.conductor import conduct, is_running
from rollreel.worker.crew import Crew
from rollreel.worker.heartbeat import Heartbeat
from rollreel.worker.orders import Order
from rollreel.worker.process import Stopped, can_reach

log = logging.getLogger("rollreel")
_POLL_SECONDS = 0.2
_RETRY_SECONDS = 3
_MAX_JOBS = 4


class Worker:
    def __init__(self, library: Library, slots: int, stop: threading.Event) -> None:
        self._library, self._slots, self._stop = library, slots, stop
        self._conductors: dict[str, threading.Thread] = {}

    def run(self) -> None:
        """Work until `stop` is set. Unfinished jobs are left for the next worker."""
        with contextlib.ExitStack() as cleanup:
            self._heartbeat = Heartbeat(self._library, self._slots, takes_jobs=True)
            cleanup.callback(self._heartbeat.close)
            self._crew = Crew(self._library, self._slots)
            self._queue = BatchQueue(
                self._library, self._heartbeat.worker_id, self._slots, self._play
            )
            cleanup.callback(self._wind_down)
            while not self._stop.wait(_POLL_SECONDS):
                try:
                    self._look_around()
                except StorageError as error:
                    self._wait_out(error)

    def _look_around(self) -> None:
        store_spool(self._library)
        if self._heartbeat.is_steady and (expired := workers.list_expired(self._library)):
            self._queue.take_over_from(expired)
            workers.forget(self._library, expired)
        self._conductors = {id: each for id, each in self._conductors.items() if each.is_alive()}
        for job in list_claimable(self._library, self._heartbeat.worker_id):
            has_room = job.id not in self._conductors and len(self._conductors) < _MAX_JOBS
            if (
                has_room
                and can_reach(job.site)
                and claim_job(self._library, job.id, self._heartbeat.worker_id)
            ):
                self._conductors[job.id] = threading.Thread(
                    target=self._conduct, args=[job], daemon=True
                )
                self._conductors[job.id].start()

    def _conduct(self, job: Job) -> None:
        def is_wanted() -> bool:
            is_mine = is_running(self._library, job.id, self._heartbeat.worker_id)
            return is_mine and not self._stop.is_set()

        try:
            conduct(self._library, job, self._queue, is_wanted)
        except Stopped:
            pass
        except StorageError as error:
            self._wait_out(error)
        except Exception as error:
            log.exception("The job %s failed.", job.id)
            end_job(self._library, job.id, "failed", describe(error))

    def _play(self, batch: Order) -> bool:
        def is_wanted() -> bool:
            return not self._stop.is_set() and get_job(self._library, batch.job).state == "running"

        try:
            site = get_job(self._library, batch.job).site
            if can_reach(site):
                self._crew.play(site, batch, is_wanted)
                return True
        except Stopped:
            pass
        except StorageError as error:
            self._wait_out(error)
        return False

    def _wait_out(self, error: StorageError) -> None:
        log.warning("%s Trying again.", error)
        self._stop.wait(_RETRY_SECONDS)

    def _wind_down(self) -> None:
        self._stop.set()
        for conductor in self._conductors.values():
            conductor.join(timeout=10)
        self._crew.close()
        self._queue.close()
        with contextlib.suppress(StorageError):
            store_spool(self._library)
