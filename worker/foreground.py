"""Running jobs in the caller's own command, with no queue in between."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import Self

from rollreel.core.episode import Run, new_id
from rollreel.errors import StorageError
from rollreel.library.ingest import store_spool
from rollreel.library.jobs import (
    Job,
    claim_job,
    end_job,
    get_job,
    list_open,
    release_jobs,
    request_replays,
)
from rollreel.library.library import Library
from rollreel.recording.writer import SpoolWriter
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.jobs import JobFiles, queue_job
from rollreel.rollout.spec import JobSpec
from rollreel.worker.pool import ProcessPool, Role, run_replays
from rollreel.worker.process import Stopped, this_site
from rollreel.worker.runner import PAUSE_SECONDS, Heartbeat, JobRunner, folder_of, only_checkpoint
from rollreel.worker.tasks import Batch, RolloutTask

OnProgress = Callable[[Job], None]


class Foreground:
    """Ctrl-C cancels its job; after a kill, a worker takes the job over."""

    window = 2

    def __init__(self, library: Library, processes: int) -> None:
        self.batch_size = 16 * processes
        self._library = library
        self._job_id = new_id()
        self._role = Role(this_site(), self._job_id)
        self._pool = ProcessPool(library, range(processes))
        self._batches = futures.ThreadPoolExecutor(self.window)

    def check(self, spec: JobSpec) -> None:
        """Load everything in the children, so that a mistake is found before anything is stored."""
        if spec.checkpoints and not spec.watch:
            folder_of(spec, self._role.site.folder).list_all()
        folder = self._role.site.folder
        checkpoint = Checkpoint() if spec.checkpoints else only_checkpoint(spec, folder)
        files = JobFiles(spec, checkpoint, folder)
        task = RolloutTask(
            job=self._job_id,
            spec=spec,
            checkpoint=checkpoint,
            code=files.code,
            version=files.version,
        )
        self._pool.run(self._role, [task] * self._pool.size, lambda: True)

    def queue(self, spec: JobSpec, worker_id: str | None = None) -> Job:
        site = self._role.site
        return queue_job(self._library, spec, site, job_id=self._job_id, worker_id=worker_id)

    def run(self, spec: JobSpec, on_progress: OnProgress) -> Job:
        """Returns the ended job."""
        with self._heartbeat() as heartbeat:
            job = self.queue(spec, worker_id=heartbeat.worker_id)
            if self._library.spool.onward:  # a server learns of the spec only from a bundle
                with contextlib.closing(SpoolWriter(self._library.settings.home)) as spool_writer:
                    spool_writer.send(Run(spec.run, job.spec))
            with self._ending_on_error([job]):
                JobRunner(self._library, job, self, self._wanting(job, on_progress)).run()
        self.close()
        return get_job(self._library, job.id)

    def render(self, ids: Sequence[str], on_progress: OnProgress) -> list[Job]:
        """Film by replay, and return the ended jobs. One that a worker has is waited for."""
        library = self._library
        with self._heartbeat() as heartbeat:
            own = request_replays(library, ids, heartbeat.worker_id)
            jobs = [job for job in list_open(library) if {*job.spec.get("episodes", ())} & {*ids}]
            with self._ending_on_error(own):
                for job in jobs:
                    self._run_or_await(job, heartbeat.worker_id, on_progress)
        self.close()
        return [get_job(library, job.id) for job in jobs]

    def start(self, batch: Batch) -> futures.Future[None]:
        return self._batches.submit(self._pool.play, self._role, batch, lambda: True)

    def wait(self, under_way: list[futures.Future[None]]) -> list[futures.Future[None]]:
        done, left = futures.wait(under_way, PAUSE_SECONDS, futures.FIRST_COMPLETED)
        for batch in done:
            batch.result()
        return list(left)

    def close(self) -> None:
        self._pool.close()
        self._batches.shutdown()
        with contextlib.suppress(StorageError):
            store_spool(self._library)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run_or_await(self, job: Job, worker_id: str, on_progress: OnProgress) -> None:
        while not (job := get_job(self._library, job.id)).finished_at:
            if claim_job(self._library, job.id, worker_id):
                run_replays(self._library, job, self._pool, self._wanting(job, on_progress))
            else:
                on_progress(job)
                release_jobs(self._library)
                time.sleep(0.2)

    def _heartbeat(self) -> contextlib.closing[Heartbeat]:
        return contextlib.closing(Heartbeat(self._library, self._pool.size, takes_jobs=False))

    def _wanting(self, job: Job, on_progress: OnProgress) -> Callable[[], bool]:
        def is_wanted() -> bool:
            on_progress(now := get_job(self._library, job.id))
            return now.state == "running"

        return is_wanted

    @contextlib.contextmanager
    def _ending_on_error(self, jobs: list[Job]) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, Stopped):
            for job in jobs:
                end_job(self._library, job.id, "cancelled")
        except StorageError as error:
            with contextlib.suppress(StorageError):
                for job in jobs:
                    end_job(self._library, job.id, "failed", str(error))
            raise
