"""Seeing a job through. A conductor keeps no state, so any worker can take over from another."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Protocol

from rollreel.episodes.ids import derive_id
from rollreel.episodes.seeds import parse_seeds
from rollreel.library.jobs import Job, Site, create_job, end_job, get_job
from rollreel.library.library import Library
from rollreel.recording.recipes import env_params
from rollreel.rollout.spec import JobSpec
from rollreel.worker.orders import Order, Trial
from rollreel.worker.process import JobError, Stopped

_POLL_SECONDS = 0.1

Done = Callable[[], bool]
"""Whether a batch is stored. Raises if it failed."""


class Dispatcher(Protocol):
    """Where batches are played: by this process's crew, or by any worker's."""

    batch_size: int
    """How many filmed episodes make a batch."""
    window: int
    """How many batches may be under way."""

    def start(self, job: Job, batch: Order) -> Done: ...


def queue_job(
    library: Library,
    job_id: str,
    spec: JobSpec,
    site: Site,
    *,
    key: str | None = None,
    worker_id: str | None = None,
) -> Job:
    fields, total = spec.model_dump(mode="json"), spec.count_episodes(site.folder)
    return create_job(
        library,
        job_id,
        "record",
        fields,
        site,
        run=spec.run,
        total=total,
        key=key,
        worker_id=worker_id,
    )


def conduct(
    library: Library, job: Job, dispatcher: Dispatcher, is_wanted: Callable[[], bool]
) -> None:
    """Play what is missing of a job, and end it. Raises Stopped if it is no longer wanted."""
    try:
        _play(job, _batches(job, dispatcher.batch_size), dispatcher, is_wanted)
    except JobError as error:
        end_job(library, job.id, "failed", str(error))
    else:
        end_job(library, job.id, "done")


def is_running(library: Library, job_id: str, worker_id: str | None = None) -> bool:
    job = get_job(library, job_id)
    return job.state == "running" and worker_id in (None, job.worker_id)


def _play(
    job: Job, batches: Iterator[Order], dispatcher: Dispatcher, is_wanted: Callable[[], bool]
) -> None:
    under_way: list[Done] = []
    while is_wanted():
        under_way = [done for done in under_way if not done()]
        room = dispatcher.window - len(under_way)
        under_way += [dispatcher.start(job, batch) for batch in itertools.islice(batches, room)]
        if not under_way:
            return
        time.sleep(_POLL_SECONDS)
    raise Stopped


def _batches(job: Job, filmed_size: int) -> Iterator[Order]:
    spec = JobSpec.parse(job.spec)
    for checkpoint in spec.list_checkpoints(job.site.folder):
        order = Order(job=job.id, spec=spec, checkpoint=checkpoint)
        trials = _trials(order)
        size = filmed_size if order.films else 25 * filmed_size
        while batch := list(itertools.islice(trials, size)):
            yield order.only(batch)


def _trials(order: Order) -> Iterator[Trial]:
    """Their ids follow from the job, so a retry adds nothing and a repeated seed is not lost."""
    params = env_params(order.spec.env_args)
    repeats: Counter[int] = Counter()
    for seed in parse_seeds(order.spec.seeds):
        trial_id = derive_id(order.job, order.checkpoint.number, params, seed, repeats[seed])
        repeats[seed] += 1
        yield Trial(id=trial_id, seed=seed, params=params)
