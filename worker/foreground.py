"""Running one job in the caller's own command, with no queue in between."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from rollreel.episodes.ids import new_id
from rollreel.errors import StorageError
from rollreel.library.ingest import store_spool
from rollreel.library.jobs import Job, end_job, get_job
from rollreel.library.library import Library
from rollreel.rollout.spec import JobSpec
from rollreel.worker.conductor import Done, conduct, is_running, queue_job
from rollreel.worker.crew import Crew
from rollreel.worker.heartbeat import Heartbeat
from rollreel.worker.orders import Order
from rollreel.worker.process import Stopped, this_site


class Foreground:
    window = 2

    def __init__(self, library: Library, slots: int) -> None:
        self.batch_size = 16 * slots
        self._library = library
        self._site = this_site()
        self._job_id = new_id()
        self._crew = Crew(library, slots)
        self._batches = ThreadPoolExecutor(self.window)

    def check(self, spec: JobSpec) -> None:
        """Load everything in the children, so that a mistake is found before anything is stored."""
        orders = [Order(job=self._job_id, spec=spec)] * self._crew.size
        self._crew.fill(self._site, orders, lambda: True)

    def queue(self, spec: JobSpec, worker_id: str | None = None) -> Job:
        return queue_job(self._library, self._job_id, spec, self._site, worker_id=worker_id)

    def run(self, spec: JobSpec, on_progress: Callable[[Job], None]) -> Job:
        """Returns the ended job. Ctrl-C cancels it; after a kill, a worker takes over."""
        with contextlib.closing(
            Heartbeat(self._library, self._crew.size, takes_jobs=False)
        ) as heartbeat:
            job = self.queue(spec, worker_id=heartbeat.worker_id)

            def is_wanted() -> bool:
                on_progress(job)
                return is_running(self._library, job.id)

            try:
                conduct(self._library, job, self, is_wanted)
            except (KeyboardInterrupt, Stopped):
                end_job(self._library, job.id, "cancelled")
            except StorageError as error:
                with contextlib.suppress(StorageError):
                    end_job(self._library, job.id, "failed", str(error))
                raise
        self.close()
        return get_job(self._library, job.id)

    def start(self, job: Job, batch: Order) -> Done:
        future = self._batches.submit(self._crew.play, job.site, batch, lambda: True)
        return lambda: future.done() and future.result() is None

    def close(self) -> None:
        self._crew.close()
        self._batches.shutdown()
        with contextlib.suppress(StorageError):
            store_spool(self._library)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
