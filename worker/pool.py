"""A fixed number of child processes that play episodes and replay them."""

import base64
import contextlib
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent import futures
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from rollreel import limits
from rollreel.analysis.rescues import Tried
from rollreel.core.bundle import Body
from rollreel.core.episode import Footage, Observations
from rollreel.core.values import clean_text
from rollreel.errors import InputError
from rollreel.library.database import in_chunks
from rollreel.library.ingest import store_spool
from rollreel.library.jobs import (
    WORKERS_OWN_RUNTIME,
    Job,
    Replayable,
    Runtime,
    find_results,
    get_replay,
)
from rollreel.library.library import Library
from rollreel.library.observations import get_waiting
from rollreel.library.previews import store_preview
from rollreel.library.takeovers import note_branch, store_rescue
from rollreel.recording.replays import BlindReplays, Replay
from rollreel.recording.writer import SpoolWriter
from rollreel.worker.allowed import Entry, allowed_recipe, read_allowed
from rollreel.worker.process import (
    ChildDied,
    ChildProcess,
    JobError,
    Stopped,
    TaskRefusedError,
    this_runtime,
)
from rollreel.worker.tasks import (
    Batch,
    ObserveTask,
    PosterTask,
    RenderTask,
    RolloutTask,
    TakeoverTask,
    Task,
)

IsWanted = Callable[[], bool]

PAUSE_SECONDS = 0.25  # every look takes a query, on a core that could be playing
_LOADING_TRIES = 3
_IDLE_SECONDS = 60
_PARTS_AHEAD = 16  # for each process
_MOST_OBSERVED_AT_ONCE = 50


class BatchExecutor(Protocol):
    """Where batches are played: in a ProcessPool, or by any worker through the BatchQueue."""

    batch_size: int
    """How many filmed episodes make a batch."""

    def play(self, job: Job, batches: Iterable[Batch], is_wanted: IsWanted) -> None:
        """Return once they are all in the library. Raises JobError or Stopped."""


@dataclass(frozen=True)
class ChildContext:
    """A child serves one context. Each job is a new one, and so reads the user's files afresh."""

    runtime: Runtime
    job: str | None = None
    """None for work that needs none of the user's code."""


class RolloutProcess:
    """One of a pool's processes. Its child is replaced after a crash, or for other code."""

    def __init__(self, library: Library, index: int) -> None:
        self._library, self._index = library, index
        self._child: ChildProcess | None = None
        self._context: ChildContext | None = None
        self._code: str | None = None

    def run(self, context: ChildContext, batch: Batch, stop: threading.Event) -> None:
        """A crash costs only the episode in which it came."""
        if isinstance(batch, RenderTask):
            for episode_id in batch.episodes:
                self._film(context, episode_id, batch.step_timeout, stop)
        elif isinstance(batch, PosterTask):
            self._draw_poster(context, batch.episode, stop)
        elif isinstance(batch, ObserveTask):
            self._observe(context, batch, stop)
        elif isinstance(batch, TakeoverTask):
            self._expect_code(batch.code)
            self._take_over(context, batch, stop)
        else:
            self._expect_code(batch.code)
            while rest := self._play(context, batch, stop):
                batch = rest

    def ensure_child(self, context: ChildContext) -> ChildProcess:
        if self._context != context or not (self._child and self._child.is_alive):
            self.release()
        home = self._library.settings.home
        self._child, self._context = (
            self._child or ChildProcess(context.runtime, home, self._index),
            context,
        )
        return self._child

    def release(self) -> None:
        if self._child:
            self._child.kill()
            self._child = None

    def _expect_code(self, code: str) -> None:
        if self._code not in (None, code):  # the child has imported another version
            self.release()
        self._code = code

    def _take_over(self, context: ChildContext, task: TakeoverTask, stop: threading.Event) -> None:
        if not (answer := self._run_in_child(context, task, stop)):
            return
        store_spool(self._library)  # first, as what follows names its branches
        tried, ids = answer["tried"], answer["branches"]
        if tried:
            store_rescue(self._library, task.job, task.parent.episode, Tried(**tried), ids)
        else:
            note_branch(self._library, task.job, *ids)

    def _play(
        self, context: ChildContext, task: RolloutTask, stop: threading.Event
    ) -> RolloutTask | None:
        """Returns what a crash left of the task."""
        try:
            self._run_in_child(context, task, stop)
        except ChildDied as death:
            if death.playing is None:
                raise
            at = [task.id_of(episode_spec) for episode_spec in task.episode_specs].index(
                death.playing
            )
            fate = {"error": clean_text(death, 20_000), "no_video_cause": "Its process died."}
            episode = task.blank_episode(task.episode_specs[at])
            vars(episode).update(ended="error", reason="error", **fate)
            self._send(episode)
            return task.only(rest) if (rest := task.episode_specs[at + 1 :]) else None
        return None

    def _film(
        self, context: ChildContext, episode_id: str, timeout: float, stop: threading.Event
    ) -> None:
        if not (found := get_replay(self._library, episode_id)):
            return
        try:
            task = plan_replay(episode_id, found, self._read_allowed([found]), timeout)
            self._run_in_child(context, task, stop)
        except (ChildDied, InputError) as fault:
            self._send(Footage(episode=episode_id, failure=clean_text(fault, 5000)))

    def _draw_poster(self, context: ChildContext, episode_id: str, stop: threading.Event) -> None:
        """A failure says nothing of the video, whose replay will give its own cause."""
        start, answer = time.monotonic(), None
        if found := get_replay(self._library, episode_id):
            with contextlib.suppress(ChildDied, InputError):
                allowed = self._read_allowed([found])
                task = plan_replay(episode_id, found, allowed, limits.MAX_PREVIEW_SECONDS)
                answer = self._run_in_child(context, replace(task, is_for_poster=True), stop)
        poster = base64.b64decode(answer) if answer else None
        store_preview(self._library, episode_id, "poster", time.monotonic() - start, poster)

    def _observe(self, context: ChildContext, task: ObserveTask, stop: threading.Event) -> None:
        def explain(episode_id: str, fault: Exception) -> Observations:
            return Observations(episode=episode_id, job=task.job, failure=clean_text(fault, 5000))

        waiting = get_waiting(self._library, task.job, task.numbers)
        allowed, replays, refused = self._read_allowed(waiting.values()), [], []
        for episode_id, found in waiting.items():
            try:
                replays.append(plan_replay(episode_id, found, allowed, task.step_timeout))
            except InputError as fault:
                refused.append(explain(episode_id, fault))
        if refused:
            self._send(*refused)
        while replays:
            try:
                self._run_in_child(context, BlindReplays(task.job, replays), stop)
                return
            except ChildDied as death:
                if death.playing is None:
                    raise JobError(
                        f"{death}\n\nCheck that {context.runtime.python} has the worker's version "
                        "of rollreel, and retry the job."
                    ) from None
                self._send(explain(death.playing, death))
                replays = replays[[each.episode for each in replays].index(death.playing) + 1 :]

    def _read_allowed(self, found: Iterable[Replayable]) -> list[Entry]:
        has_uploads = any(each.is_upload for each in found)
        return read_allowed(self._library.settings.recipes) if has_uploads else []

    def _run_in_child(self, context: ChildContext, task: Task, stop: threading.Event) -> Any:
        """A child that was killed before it began an episode is replaced, and costs nothing."""
        for tries_left in reversed(range(_LOADING_TRIES)):
            try:
                return self.ensure_child(context).run(task, stop)
            except ChildDied as death:
                if death.playing or not death.was_killed or not tries_left:
                    raise
        return None

    def _send(self, *records: Body) -> None:
        spool_writer = SpoolWriter(self._library.settings.home)
        try:
            for record in records:
                spool_writer.send(record)
        finally:
            spool_writer.close()


def plan_replay(id: str, found: Replayable, allowed: list[Entry], timeout: float) -> Replay:
    """Raises InputError for an upload that may not be replayed."""
    recipe, trace, is_upload = found
    return Replay(
        id, allowed_recipe(allowed, recipe, trace) if is_upload else recipe, trace, timeout
    )


@dataclass
class _Request:
    context: ChildContext
    batch: Batch
    stop: threading.Event
    result: futures.Future[None] = field(default_factory=futures.Future)


class ProcessPool:
    """Its processes have these indexes. When idle they end, or wait warm in the standby context."""

    def __init__(
        self, library: Library, indexes: range, standby: ChildContext | None = None
    ) -> None:
        self.size = len(indexes)
        self.batch_size = 16 * self.size
        self._library, self._standby = library, standby
        self._requests: queue.Queue[_Request | None] = queue.Queue()
        self._closing = threading.Event()
        self._admission = threading.Lock()
        self._threads = [
            threading.Thread(target=self._work, args=[i], daemon=True) for i in indexes
        ]
        for thread in self._threads:
            thread.start()

    def play(self, job: Job, batches: Iterable[Batch], is_wanted: IsWanted) -> None:
        """What is in the library is not played again."""
        store_spool(self._library)
        self._run(context_for(self._library, job), map(self._split, batches), is_wanted)

    def load(self, context: ChildContext, task: RolloutTask) -> None:
        """In every process."""
        self._run(context, [[task] * self.size], lambda: True)

    def close(self) -> None:
        with self._admission:
            self._closing.set()
            for _ in self._threads:
                self._requests.put(None)
        for thread in self._threads:
            thread.join()

    def _run(
        self, context: ChildContext, batches: Iterable[list[Batch]], is_wanted: IsWanted
    ) -> None:
        """A batch's parts wait together, as a process that changes context must start afresh."""
        stop, rest = threading.Event(), filter(None, batches)
        pending: set[futures.Future[None]] = set()
        try:
            while True:
                while len(pending) < _PARTS_AHEAD * self.size and (parts := next(rest, None)):
                    pending.update(self._submit(_Request(context, part, stop)) for part in parts)
                if not pending:
                    return
                if self._closing.is_set() or not is_wanted():
                    raise Stopped
                done, pending = futures.wait(pending, PAUSE_SECONDS, futures.FIRST_EXCEPTION)
                store_spool(self._library)
                for result in done:
                    result.result()
        finally:
            stop.set()
            futures.wait([result for result in pending if not result.cancel()])

    def _split(self, batch: Batch) -> list[Batch]:
        if isinstance(batch, TakeoverTask | PosterTask):
            return [batch]
        if isinstance(batch, RenderTask):
            return [batch.model_copy(update={"episodes": [id]}) for id in batch.episodes]
        if isinstance(batch, ObserveTask):
            size = min(len(batch.numbers) // (4 * self.size) + 1, _MOST_OBSERVED_AT_ONCE)
            return [batch.model_copy(update={"numbers": n}) for n in in_chunks(batch.numbers, size)]
        ids = list(map(batch.id_of, batch.episode_specs))
        stored = find_results(self._library, ids)
        missing = [e for e, id in zip(batch.episode_specs, ids, strict=True) if id not in stored]
        share = 1 if batch.spec.film == "all" else max(1, len(missing) // (4 * self.size))
        return [batch.only(missing[at : at + share]) for at in range(0, len(missing), share)]

    def _submit(self, request: _Request) -> futures.Future[None]:
        with self._admission:
            if self._closing.is_set():
                raise Stopped
            self._requests.put(request)
        return request.result

    def _work(self, index: int) -> None:
        process = RolloutProcess(self._library, index)
        self._rest(process)
        while True:
            try:
                request = self._requests.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                self._rest(process)
                continue
            if request is None:
                return process.release()
            if request.result.set_running_or_notify_cancel():
                self._serve(process, request)

    def _serve(self, process: RolloutProcess, request: _Request) -> None:
        try:
            process.run(request.context, request.batch, request.stop)
        except Exception as error:
            if not isinstance(error, TaskRefusedError):
                process.release()
            request.result.set_exception(error)
        else:
            request.result.set_result(None)

    def _rest(self, process: RolloutProcess) -> None:
        if self._standby is None:
            return process.release()
        with contextlib.suppress(JobError):
            process.ensure_child(self._standby)
        return None


def stock_context(library: Library, python: str = sys.executable) -> ChildContext:
    """For environments that come with an installed package: any folder will do."""
    usable = python if os.access(python, os.X_OK) else sys.executable
    return ChildContext(Runtime(usable, str(library.settings.home)))


def context_for(library: Library, job: Job) -> ChildContext:
    if job.runtime == WORKERS_OWN_RUNTIME:
        return ChildContext(this_runtime(), job.id)
    if job.kind == "takeover":  # one tends to follow another, and then finds its child warm
        return ChildContext(job.runtime, job.spec["episode"])
    is_stock = job.spec.get("portable")
    return (
        stock_context(library, job.runtime.python)
        if is_stock
        else ChildContext(job.runtime, job.id)
    )
