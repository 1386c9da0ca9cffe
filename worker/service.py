"""The background worker: it claims jobs, plays batches, and takes over from workers that died."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator

from rollreel.errors import NotFoundError, StorageError, describe
from rollreel.library import jobs
from rollreel.library.ingest import STORING_SECONDS, store_spool
from rollreel.library.jobs import Job, end_job, get_job, list_open
from rollreel.library.library import Library
from rollreel.library.previews import list_preview_jobs
from rollreel.worker.allowed import read_allowed
from rollreel.worker.batches import BatchQueue
from rollreel.worker.pool import BatchExecutor, ProcessPool, context_for, stock_context
from rollreel.worker.process import Stopped, can_reach
from rollreel.worker.runner import KINDS, JobRunner
from rollreel.worker.tasks import Batch

log = logging.getLogger("rollreel")
_POLL_SECONDS = 0.1
_RETRY_SECONDS = 3
_MAX_WATCHING = 32


class Worker:
    def __init__(self, library: Library, processes: int, stop: threading.Event) -> None:
        self._library, self._processes, self._stop = library, processes, stop
        self._running: dict[threading.Thread, Job] = {}
        self._for_previews: ProcessPool | None = None
        self._next_storing = 0.0
        self._is_awaited = False
        """Whether somebody waits for one of this worker's jobs. Previews then give way."""

    def run(self) -> None:
        """Work until `stop` is set. Unfinished jobs are left for the next worker."""
        library, processes = self._library, self._processes
        read_allowed(library.settings.recipes)  # so that a mistake in it shows at once
        with JobRunner(library, processes, takes_jobs=True) as self._runner:
            self._id = self._runner.heartbeat.worker_id
            # Pools of their own, so that such jobs wait for no batch and evict no policy.
            self._for_one = ProcessPool(
                library, range(processes, processes + 1), standby=stock_context(library)
            )
            self._for_many = ProcessPool(library, range(processes + 1, 2 * processes + 1))
            self._for_takeovers = ProcessPool(library, range(2 * processes + 1, 2 * processes + 2))
            self._queue = BatchQueue(library, self._id, processes, self._play)
            try:
                while not self._stop.wait(_POLL_SECONDS):
                    with self._waiting_out_storage():
                        self._poll()
            finally:
                self._wind_down()

    def _poll(self) -> None:
        if self._runner.heartbeat.is_steady and (expired := jobs.list_expired(self._library)):
            self._queue.take_over_from(expired)
            jobs.forget(self._library, expired)
        self._running = {thread: job for thread, job in self._running.items() if thread.is_alive()}
        open_jobs = list_open(self._library)
        for job in open_jobs:
            self._take(job)
        own = {job.id for job in self._running.values()}
        self._is_awaited = any(KINDS[job.kind].skips_queue for job in open_jobs if job.id in own)
        for job in () if self._is_awaited else list_preview_jobs(self._library):
            self._take(job)
        # Last, as somebody may be waiting for one of those jobs.
        if time.monotonic() >= self._next_storing:
            store_spool(self._library)
            self._next_storing = time.monotonic() + STORING_SECONDS

    def _take(self, job: Job) -> None:
        if self._can_take(job) and self._runner.claim(job):
            thread = threading.Thread(target=self._run_job, args=[job], daemon=True)
            self._running[thread] = job
            thread.start()

    def _can_take(self, job: Job) -> bool:
        """Jobs that watch a folder mostly wait, so they have a limit of their own."""
        running = self._running.values()
        alike = sum((each.kind, each.watches) == (job.kind, job.watches) for each in running)
        return (
            job.worker_id in (None, self._id)
            and all(each.id != job.id for each in running)
            and alike < (_MAX_WATCHING if job.watches else KINDS[job.kind].max_running)
            and can_reach(context_for(self._library, job).runtime)
        )

    def _run_job(self, job: Job) -> None:
        def is_wanted() -> bool:
            is_awaited = self._is_awaited  # first, as this very job may be turning into a replay
            now = get_job(self._library, job.id)
            gives_way = is_awaited and now.kind == "preview"
            return now.worker_id == self._id and not (gives_way or self._stop.is_set())

        executor: BatchExecutor = self._queue
        if job.kind == "takeover":  # it loads a policy, which must not cost the warm child
            executor = self._for_takeovers
        elif job.kind == "preview":
            executor = self._for_previews = self._for_previews or self._start_previews()
        elif KINDS[job.kind].skips_queue:
            executor = self._for_one if job.total == 1 else self._for_many
        try:
            with self._waiting_out_storage(), _ignoring_cancellation():
                self._runner.run(job, executor, is_wanted)
        except Exception as error:
            log.exception("The job %s failed.", job.id)
            end_job(self._library, job.id, "failed", describe(error))

    def _start_previews(self) -> ProcessPool:
        """Only once somebody looks at an unfilmed episode. From then on its child stays warm."""
        index = 2 * self._processes + 2
        return ProcessPool(self._library, range(index, index + 1), stock_context(self._library))

    def _play(self, batch: Batch) -> bool:
        def is_wanted() -> bool:
            return not self._stop.is_set() and get_job(self._library, batch.job).state == "running"

        with self._waiting_out_storage(), _ignoring_cancellation():
            job = get_job(self._library, batch.job)
            if can_reach(context_for(self._library, job).runtime):
                self._runner.pool.play(job, [batch], is_wanted)
                return True
        return False

    @contextlib.contextmanager
    def _waiting_out_storage(self) -> Iterator[None]:
        try:
            yield
        except StorageError as error:
            log.warning("%s Trying again.", error)
            self._stop.wait(_RETRY_SECONDS)

    def _wind_down(self) -> None:
        self._stop.set()
        for thread in self._running:
            thread.join(timeout=10)
        pools = self._for_one, self._for_many, self._for_takeovers, self._for_previews
        for pool in self._runner.pool, *filter(None, pools):
            pool.close()
        self._queue.close()


def _ignoring_cancellation() -> contextlib.suppress:
    return contextlib.suppress(Stopped, NotFoundError)  # a job is deleted with its run
