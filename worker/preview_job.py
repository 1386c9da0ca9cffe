"""A job that nobody waits for: posters for the cards on a screen, or one video filmed ahead."""

import logging
import time

from rollreel import limits
from rollreel.errors import NotFoundError, StorageError
from rollreel.library.jobs import Job, get_job
from rollreel.library.library import Library
from rollreel.library.previews import (
    end_preview,
    list_missing,
    list_preview_jobs,
    store_preview,
    trim_previews,
)
from rollreel.worker.pool import BatchExecutor, IsWanted
from rollreel.worker.process import JobError, Stopped
from rollreel.worker.tasks import PosterTask, RenderTask

log = logging.getLogger("rollreel")
# Stopping a replay ends its process, so one that is this quick is let finish.
_GRACE_SECONDS = 0.2


def run_preview(library: Library, job: Job, executor: BatchExecutor, is_wanted: IsWanted) -> None:
    """It stops between two episodes if a later job waits, and is taken up again after that one."""
    try:
        has_begun = False
        while missing := list_missing(library, job):  # anew, as each counts against the limits
            if not is_wanted() or (has_begun and _is_overtaken(library, job)):
                raise Stopped
            _play(library, job, missing[0], executor, is_wanted)
            has_begun = True
    finally:
        trim_previews(library)
    if not end_preview(library, job.id):
        raise Stopped  # to be taken up again as the replay that it has become


def _is_overtaken(library: Library, job: Job) -> bool:
    waiting = (each for each in list_preview_jobs(library) if each.worker_id is None)
    return any(each.created_at > job.created_at for each in waiting)


def _play(
    library: Library, job: Job, episode_id: str, executor: BatchExecutor, is_wanted: IsWanted
) -> None:
    medium, start = job.spec["medium"], time.monotonic()

    def may_go_on() -> bool:
        seconds = time.monotonic() - start
        # Once somebody has opened the episode, its job is a replay like any other.
        if seconds > limits.MAX_PREVIEW_SECONDS and get_job(library, job.id).kind == "preview":
            raise JobError(f"It took over {limits.MAX_PREVIEW_SECONDS} seconds.")
        return seconds < _GRACE_SECONDS or is_wanted()

    try:
        if medium == "poster":  # which the pool stores
            return executor.play(job, [PosterTask(job=job.id, episode=episode_id)], may_go_on)
        executor.play(job, [RenderTask(job=job.id, episodes=[episode_id])], may_go_on)
    except (Stopped, NotFoundError, StorageError):
        raise
    except Exception as error:  # noted below, or a page would have it tried without end
        log.warning("The episode %s gets no %s ahead of time. %s", episode_id, medium, error)
    return store_preview(library, episode_id, medium, time.monotonic() - start)
