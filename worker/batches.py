"""The queue of batches that all workers share, on DBOS. One to a process."""

import itertools
from collections.abc import Callable

from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID

from rollreel.episodes.ids import derive_id
from rollreel.library.library import Library
from rollreel.worker.dispatch import Done
from rollreel.worker.orders import BATCH, Batch
from rollreel.worker.process import JobError

# Pinned, because DBOS's own version changes with our code and would strand tasks at an upgrade.
_VERSION = "1"
_QUEUE = "rollreel-batches"


class BatchQueue:
    """`play` returns whether it stored a batch; if not, the batch is offered again."""

    window = 16

    def __init__(
        self, library: Library, worker_id: str, slots: int, play: Callable[[Batch], bool]
    ) -> None:
        self.batch_size = max(8, 2 * slots)
        DBOS(
            config={
                "name": "rollreel",
                "system_database_url": _database_url(library),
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
                return play(BATCH.validate_json(batch))
            except JobError as error:
                return str(error)

        @DBOS.workflow(name="batch")
        def batch_workflow(batch: str) -> bool | str:
            return play_step(batch)

        self._workflow = batch_workflow
        DBOS.launch()
        # DBOS keeps one concurrency for all workers, whatever their size. So each takes two
        # batches and spreads them over its own slots; the second fills the tail of the first.
        self._queue = DBOS.register_queue(_QUEUE, worker_concurrency=2, polling_interval_sec=0.25)

    def start(self, batch: Batch) -> Done:
        text = batch.model_dump_json()
        # A conductor that takes over arrives at the same ids, and so finds the same tasks.
        offers = (self._offer(derive_id(text, n), text) for n in itertools.count())
        task_id = next(offers)

        def done() -> bool:
            nonlocal task_id
            task = DBOS.get_workflow_status(task_id)
            if task and task.status in ("ENQUEUED", "PENDING"):
                return False
            if task and (task.status != "SUCCESS" or isinstance(task.output, str)):
                raise JobError(task.output or f"A batch failed: {task.error or task.status}")
            if task and task.output:
                DBOS.delete_workflow(task_id)
                return True
            task_id = next(offers)
            return False

        return done

    def take_over_from(self, worker_ids: list[str]) -> None:
        DBOS.recover_workflows(worker_ids)

    def close(self) -> None:
        DBOS.destroy(destroy_registry=True)

    def _offer(self, task_id: str, batch: str) -> str:
        with SetWorkflowID(task_id):
            self._queue.enqueue(self._workflow, batch)
        return task_id


def _database_url(library: Library) -> str:
    # On SQLite a file of its own, so that the queue's polling never holds the library's lock.
    if library.database.is_sqlite:
        return f"sqlite:///{library.settings.home / 'queue.db'}"
    return library.database.url.render_as_string(hide_password=False)
