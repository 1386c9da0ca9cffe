"""The background worker: it claims jobs, plays batches, and takes over from workers that died."""

import contextlib
import logging
import threading

from rollreel.errors import NotFoundError, StorageError, describe
from rollreel.library import jobs
from rollreel.library.ingest import store_spool
from rollreel.library.jobs import Job, claim_job, end_job, get_job, list_open
from rollreel.library.library import Library
from rollreel.worker.allowed import read_allowed
from rollreel.worker.batches import BatchQueue
from rollreel.worker.pool import ProcessPool, role_for, run_replays, stock_role
from rollreel.worker.process import Stopped, can_reach
from rollreel.worker.runner import Heartbeat, JobRunner
from rollreel.worker.tasks import Batch

log = logging.getLogger("rollreel")
_POLL_SECONDS = 0.1
_RETRY_SECONDS = 3
_MAX_JOBS = {"record": 4, "watch": 32, "replay": 32}


class Worker:
    def __init__(self, library: Library, processes: int, stop: threading.Event) -> None:
        self._library, self._processes, self._stop = library, processes, stop
        self._running: dict[str, tuple[str, threading.Thread]] = {}

    def run(self) -> None:
        """Work until `stop` is set. Unfinished jobs are left for the next worker."""
        read_allowed(self._library.settings.recipes)  # so that a mistake in it shows at once
        with contextlib.ExitStack() as cleanup:
            self._heartbeat = Heartbeat(self._library, self._processes, takes_jobs=True)
            cleanup.callback(self._heartbeat.close)
            library, processes = self._library, self._processes
            self._pool = ProcessPool(library, range(processes))
            # Replays have pools of their own, so that they wait for no batch and evict no policy.
            self._one_replay = ProcessPool(
                library, range(processes, processes + 1), stock_role(library)
            )
            self._many_replays = ProcessPool(library, range(processes + 1, 2 * processes + 1))
            self._queue = BatchQueue(
                self._library, self._heartbeat.worker_id, self._processes, self._play
            )
            cleanup.callback(self._wind_down)
            while not self._stop.wait(_POLL_SECONDS):
                try:
                    self._look_around()
                except StorageError as error:
                    self._wait_out(error)

    def _look_around(self) -> None:
        if self._heartbeat.is_steady and (expired := jobs.list_expired(self._library)):
            self._queue.take_over_from(expired)
            jobs.forget(self._library, expired)
        self._running = {id: c for id, c in self._running.items() if c[1].is_alive()}
        for job in list_open(self._library):
            if self._can_take(job) and claim_job(self._library, job.id, self._heartbeat.worker_id):
                thread = threading.Thread(target=self._run_job, args=[job], daemon=True)
                self._running[job.id] = _kind_of(job), thread
                thread.start()
        store_spool(self._library)  # last, as somebody may be waiting for one of those jobs

    def _can_take(self, job: Job) -> bool:
        kind = _kind_of(job)
        return (
            job.worker_id in (None, self._heartbeat.worker_id)
            and job.id not in self._running
            and sum(each == kind for each, _ in self._running.values()) < _MAX_JOBS[kind]
            and can_reach(role_for(self._library, job).site)
        )

    def _run_job(self, job: Job) -> None:
        def is_wanted() -> bool:
            is_mine = get_job(self._library, job.id).worker_id == self._heartbeat.worker_id
            return is_mine and not self._stop.is_set()

        try:
            if job.kind == "record":
                JobRunner(self._library, job, self._queue, is_wanted).run()
            else:
                pool = self._one_replay if job.total == 1 else self._many_replays
                run_replays(self._library, job, pool, is_wanted)
        except (Stopped, NotFoundError):  # a job is deleted with its run
            pass
        except StorageError as error:
            self._wait_out(error)
        except Exception as error:
            log.exception("The job %s failed.", job.id)
            end_job(self._library, job.id, "failed", describe(error))

    def _play(self, batch: Batch) -> bool:
        def is_wanted() -> bool:
            return not self._stop.is_set() and get_job(self._library, batch.job).state == "running"

        try:
            role = role_for(self._library, get_job(self._library, batch.job))
            if can_reach(role.site):
                self._pool.play(role, batch, is_wanted)
                return True
        except (Stopped, NotFoundError):  # a job is deleted with its run
            pass
        except StorageError as error:
            self._wait_out(error)
        return False

    def _wait_out(self, error: StorageError) -> None:
        log.warning("%s Trying again.", error)
        self._stop.wait(_RETRY_SECONDS)

    def _wind_down(self) -> None:
        self._stop.set()
        for _, thread in self._running.values():
            thread.join(timeout=10)
        for pool in self._pool, self._one_replay, self._many_replays:
            pool.close()
        self._queue.close()
        with contextlib.suppress(StorageError):
            store_spool(self._library)


def _kind_of(job: Job) -> str:
    return "watch" if job.spec.get("watch") else job.kind
