"""The queue of batches that all workers share, on DBOS. One to a process."""

import contextlib
import itertools
import logging
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import sqlalchemy as sa
from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetWorkflowID, error

from rollreel.core.episode import derive_id
from rollreel.library.database import Database
from rollreel.library.jobs import Job, list_open
from rollreel.library.library import Library
from rollreel.worker.pool import PAUSE_SECONDS, IsWanted
from rollreel.worker.process import JobError, Stopped
from rollreel.worker.tasks import BATCH, Batch

# Pinned, because DBOS's own version changes with our code and would strand tasks at an upgrade.
_VERSION = "1"
_QUEUE = "rollreel-batches"
_POSTGRES_LOCK = 0x64626F73
_BATCHES_AHEAD = 16  # for each job, so that jobs take turns


class QueuedBatch(NamedTuple):
    batch: str
    attempt: int = 0

    @property
    def task_id(self) -> str:
        """A job runner that takes over arrives at the same ids, and so finds the same tasks."""
        return derive_id(self.batch, self.attempt)


class BatchQueue:
    """`play_here` returns whether it stored a batch. If not, the batch is queued again.

    DBOS's own retries stay on one worker, which may be stopping or unable to reach the job's files.
    """

    def __init__(
        self, library: Library, worker_id: str, processes: int, play_here: Callable[[Batch], bool]
    ) -> None:
        self._library = library
        self.batch_size = max(8, 2 * processes)
        DBOS(
            config={
                "name": "rollreel",
                **_storage(library),
                "executor_id": worker_id,
                "application_version": _VERSION,
                "serializer": DBOSPortableJSONSerializer(),
                "enable_otlp": False,
                "use_listen_notify": False,
                "log_level": "ERROR",
            }
        )

        @DBOS.step(name="play")
        def play_step(batch: str) -> bool | str:
            try:
                return play_here(BATCH.validate_json(batch))
            except JobError as fault:
                return str(fault)

        @DBOS.workflow(name="batch")
        def batch_workflow(batch: str) -> bool | str:
            return play_step(batch)

        self._workflow = batch_workflow
        logging.getLogger("dbos").addFilter(_is_no_cancellation)
        with _launch_lock(library.database):
            DBOS.launch()
        # DBOS keeps one concurrency for all workers, whatever their size. So each takes two
        # batches and spreads them over its own processes; the second fills the tail of the first.
        self._queue = DBOS.register_queue(_QUEUE, worker_concurrency=2, polling_interval_sec=0.25)

    def play(self, job: Job, batches: Iterable[Batch], is_wanted: IsWanted) -> None:
        queued = (QueuedBatch(batch.model_dump_json(by_alias=True)) for batch in batches)
        under_way: list[QueuedBatch] = []
        while is_wanted():
            room = _BATCHES_AHEAD - len(under_way)
            under_way += map(self._enqueue, itertools.islice(queued, room))
            if not under_way:
                return
            time.sleep(PAUSE_SECONDS)
            under_way = self._keep_unfinished(under_way)
        # If only this worker is leaving, the job's next one waits for the same tasks.
        if under_way and job.id not in {each.id for each in list_open(self._library)}:
            DBOS.cancel_workflows([each.task_id for each in under_way])
        raise Stopped

    def take_over_from(self, worker_ids: list[str]) -> None:
        DBOS.recover_workflows(worker_ids)

    def close(self) -> None:
        # DBOS logs an error for a task that it takes as it stops, though the next worker gets it.
        logging.getLogger("dbos").setLevel(logging.CRITICAL)
        DBOS.destroy(destroy_registry=True)

    def _keep_unfinished(self, under_way: list[QueuedBatch]) -> list[QueuedBatch]:
        queued = {each.task_id: each for each in under_way}
        unfinished = DBOS.list_workflows(
            workflow_ids=list(queued), status=["ENQUEUED", "PENDING"], load_input=False
        )
        left = [queued.pop(task.workflow_id) for task in unfinished]
        declined = [each for task_id, each in queued.items() if not _collect(task_id)]
        return left + [
            self._enqueue(QueuedBatch(batch, attempt + 1)) for batch, attempt in declined
        ]

    def _enqueue(self, queued: QueuedBatch) -> QueuedBatch:
        with SetWorkflowID(queued.task_id):
            self._queue.enqueue(self._workflow, queued.batch)
        return queued


def _collect(task_id: str) -> bool:
    """Whether a task that has ended stored its batch. Raises if it failed."""
    if (task := DBOS.get_workflow_status(task_id)) is None:
        return False
    if task.status != "SUCCESS" or isinstance(task.output, str):
        raise JobError(task.output or f"A batch failed: {task.error or task.status}")
    if task.output:
        DBOS.delete_workflow(task_id)
    return bool(task.output)


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """DBOS logs a traceback for a task that is cancelled while it runs."""
    return not (record.exc_info and record.exc_info[0] is error.DBOSAwaitedWorkflowCancelledError)


def _storage(library: Library) -> DBOSConfig:
    if not library.database.is_sqlite:
        # DBOS's own engine prepares statements and changes sessions, which a pooler shares.
        return {"system_database_engine": library.database.engine}
    # A file of its own, so that the queue's polling never holds the library's lock. It is named
    # by a URI, as only some versions of SQLAlchemy escape a path.
    file = (library.settings.home / "queue.db").absolute().as_uri()
    url = sa.URL.create("sqlite", database=file, query={"uri": "true"})
    return {"system_database_url": url.render_as_string()}


@contextlib.contextmanager
def _launch_lock(database: Database) -> Iterator[None]:
    """DBOS migrates under a session's lock, which excludes nobody behind a pooler."""
    if database.is_sqlite:
        yield
        return
    # Polled and without parameters: DBOS's index builds would wait for an open snapshot.
    attempt = sa.text(f"SELECT pg_try_advisory_xact_lock({_POSTGRES_LOCK})")
    while True:
        with database.read() as connection:
            if connection.scalar(attempt):
                yield
                return
        time.sleep(PAUSE_SECONDS)
