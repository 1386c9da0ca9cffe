"""Running jobs, in a command and in a background worker alike."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from rollreel.core.episode import new_id
from rollreel.errors import InputError, StorageError
from rollreel.library import jobs
from rollreel.library.ingest import store_spool
from rollreel.library.jobs import Job, JobKind, Runtime, end_job, get_job
from rollreel.library.library import Library
from rollreel.library.observations import (
    Chosen,
    find_unobserved,
    list_waiting,
    request_observations,
)
from rollreel.library.takeovers import Request, queue_takeover
from rollreel.recording.writer import SpoolWriter
from rollreel.rollout.jobs import queue_job
from rollreel.rollout.spec import JobSpec
from rollreel.worker.pool import BatchExecutor, ChildContext, IsWanted, ProcessPool
from rollreel.worker.preview_job import run_preview
from rollreel.worker.process import JobError, Stopped, this_runtime
from rollreel.worker.record_job import check_spec, run_record
from rollreel.worker.takeover_job import run_takeover
from rollreel.worker.tasks import ObserveTask, RenderTask

OnProgress = Callable[[Job], None]

_BEAT_SECONDS = 2
_OBSERVED_PER_FILMED = 25


@dataclass(frozen=True)
class JobHandler:
    run: Callable[[Library, Job, BatchExecutor, IsWanted], None]
    """Does what is missing of a job, which another worker may have begun. Raises JobError to
    fail it, and Stopped once it is not wanted."""
    max_running: int
    """On each worker."""
    skips_queue: bool = False
    """Somebody waits for it, so the worker that claims it plays it at once."""


def _run_replay(library: Library, job: Job, executor: BatchExecutor, is_wanted: IsWanted) -> None:
    executor.play(job, [RenderTask(job=job.id, episodes=job.episodes)], is_wanted)


def _run_observations(
    library: Library, job: Job, executor: BatchExecutor, is_wanted: IsWanted
) -> None:
    waiting = list_waiting(library, job.id, executor.batch_size * _OBSERVED_PER_FILMED)
    executor.play(job, (ObserveTask(job=job.id, numbers=some) for some in waiting), is_wanted)


KINDS: dict[JobKind, JobHandler] = {
    "record": JobHandler(run_record, max_running=4),
    "replay": JobHandler(_run_replay, max_running=32, skips_queue=True),
    "observations": JobHandler(_run_observations, max_running=4),
    "takeover": JobHandler(run_takeover, max_running=4, skips_queue=True),
    "preview": JobHandler(run_preview, max_running=1),
}


class Heartbeat:
    """Tells the library that this worker lives. When it stops, others take over its jobs."""

    def __init__(self, library: Library, processes: int, *, takes_jobs: bool) -> None:
        self.worker_id = new_id()
        self._library, self._processes, self._takes_jobs = library, processes, takes_jobs
        self._stop = threading.Event()
        self._last_outage = -float("inf")
        self._beat()
        self._thread = threading.Thread(target=self._keep_beating, daemon=True)
        self._thread.start()

    @property
    def is_steady(self) -> bool:
        """False just after an outage, when other workers have not had time to beat again."""
        return time.monotonic() - self._last_outage > jobs.EXPIRY_SECONDS

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        with contextlib.suppress(StorageError):
            jobs.sign_off(self._library, self.worker_id)

    def _beat(self) -> None:
        jobs.beat(self._library, self.worker_id, self._processes, takes_jobs=self._takes_jobs)

    def _keep_beating(self) -> None:
        while not self._stop.wait(_BEAT_SECONDS):
            try:
                self._beat()
            except StorageError:
                self._last_outage = time.monotonic()


class JobRunner:
    """Claims jobs and sees them through. A Worker drives one; a command calls a verb of it.

    A command plays in the runner's own pool. That spares it DBOS's start, and keeps others' jobs
    out. Ctrl-C cancels its jobs, and after a kill a worker takes them over.
    """

    def __init__(self, library: Library, processes: int, *, takes_jobs: bool = False) -> None:
        self.pool = ProcessPool(library, range(processes))
        self._library, self._takes_jobs = library, takes_jobs
        self._cleanup = contextlib.ExitStack()
        self._next_id = new_id()  # known early, so that the children of `check` serve the job

    @functools.cached_property
    def heartbeat(self) -> Heartbeat:
        """It starts when first needed, since a check alone must store nothing."""
        heartbeat = Heartbeat(self._library, self.pool.size, takes_jobs=self._takes_jobs)
        return self._cleanup.enter_context(contextlib.closing(heartbeat))

    def claim(self, job: Job) -> bool:
        return jobs.claim_job(self._library, job.id, self.heartbeat.worker_id)

    def run(self, job: Job, executor: BatchExecutor, is_wanted: IsWanted) -> None:
        """Do what is missing of a claimed job, and end it. Raises Stopped if it is called off."""
        try:
            KINDS[job.kind].run(self._library, job, executor, is_wanted)
        except (JobError, InputError) as error:
            end_job(self._library, job.id, "failed", str(error))
        else:
            end_job(self._library, job.id, "done")

    def check(self, spec: JobSpec) -> None:
        """Load everything in the children, so that a mistake is found before anything is stored."""
        runtime = this_runtime()
        self.pool.load(
            ChildContext(runtime, self._next_id), check_spec(spec, self._next_id, runtime.folder)
        )

    def record(self, spec: JobSpec, on_progress: OnProgress = lambda job: None) -> Job:
        """Returns the ended job."""
        job_id, self._next_id = self._next_id, new_id()
        worker_id = self.heartbeat.worker_id
        job = queue_job(self._library, spec, this_runtime(), job_id=job_id, worker_id=worker_id)
        if self._library.spool.onward:  # a server learns of the spec only from a bundle
            with contextlib.closing(SpoolWriter(self._library.settings.home)) as spool_writer:
                for run in spec.list_runs():
                    spool_writer.send(run)
        return self.finish([job], [job], on_progress)[0]

    def film(self, ids: Sequence[str], on_progress: OnProgress = lambda job: None) -> list[Job]:
        """Film by replay, and return the ended jobs."""
        own = jobs.request_replays(self._library, ids, self.heartbeat.worker_id)
        wanted = [job for job in jobs.list_open(self._library) if {*job.episodes} & {*ids}]
        return self.finish(wanted, own, on_progress)

    def observe(self, query: Chosen, on_progress: OnProgress = lambda job: None) -> list[Job]:
        """Bring a selection's observations back by replay, and return the ended jobs."""
        own = request_observations(self._library, query, self.heartbeat.worker_id).jobs
        ids = dict.fromkeys([*own, *find_unobserved(self._library, query).jobs])
        wanted = [get_job(self._library, id) for id in ids]
        return self.finish(wanted, wanted[: len(own)], on_progress)

    def take_over(self, request: Request, runtime: Runtime, on_progress: OnProgress) -> Job:
        """Returns the ended job."""
        job = queue_takeover(self._library, request, runtime, worker_id=self.heartbeat.worker_id)
        return self.finish([job], [job], on_progress)[0]

    def finish(
        self, wanted: list[Job], own: list[Job], on_progress: OnProgress = lambda job: None
    ) -> list[Job]:
        """Run each job here, or wait for the worker that has it. An interruption ends `own`."""
        try:
            for job in wanted:
                self._run_or_await(job, on_progress)
        except (KeyboardInterrupt, Stopped):
            for job in own:
                end_job(self._library, job.id, "cancelled")
        except StorageError as error:
            with contextlib.suppress(StorageError):
                for job in own:
                    end_job(self._library, job.id, "failed", str(error))
            raise
        return [get_job(self._library, job.id) for job in wanted]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            self.pool.close()
            with contextlib.suppress(StorageError):
                store_spool(self._library)

    def _run_or_await(self, job: Job, on_progress: OnProgress) -> None:
        def is_wanted() -> bool:
            on_progress(now := get_job(self._library, job.id))
            return now.state == "running"

        while not (job := get_job(self._library, job.id)).finished_at:
            if self.claim(job):
                self.run(job, self.pool, is_wanted)
            else:
                on_progress(job)
                jobs.release_jobs(self._library)
                time.sleep(0.2)
