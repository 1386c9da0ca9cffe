"""A job's trials, and which of them the library holds."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from rollreel.episodes.quota import Quota
from rollreel.library.jobs import Job, list_earlier
from rollreel.library.library import Library
from rollreel.library.results import Result, find_results
from rollreel.recording.recipes import env_params
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.spec import JobSpec
from rollreel.worker.orders import Trial

_IDS_AT_ONCE = 2000
# Jobs that differ only in these give the same episode for the same checkpoint and seed.
_INCIDENTAL = "run seeds max_seeds sweep checkpoints watch step_timeout film fps stride size"


def list_trials(spec: JobSpec, seeds: Iterable[int]) -> Iterator[Trial]:
    """Every point of the sweep for each seed. A repeated seed is played again."""
    points = [(options, env_params(spec.env_args) | options) for options in spec.list_options()]
    repeats: Counter[int] = Counter()
    for seed in seeds:
        for options, params in points:
            yield Trial(seed=seed, repeat=repeats[seed], options=options, params=params)
        repeats[seed] += 1


class Tally:
    """A trial is done if this job stored it, or an earlier job of the same work ran it through."""

    def __init__(self, library: Library, job: Job) -> None:
        self._library = library
        alike = [
            each.id
            for each in (list_earlier(library, job) if job.spec.get("checkpoints") else [])
            if _essence(each) == _essence(job)
        ]
        self._jobs = list(dict.fromkeys([job.id, *job.retry_of, *alike]))

    def look_up(
        self, checkpoint: Checkpoint, trials: Iterator[Trial]
    ) -> Iterator[tuple[Trial, Result | None]]:
        while chunk := list(itertools.islice(trials, _IDS_AT_ONCE // len(self._jobs) + 1)):
            ids = [[trial.episode_id(job, checkpoint) for job in self._jobs] for trial in chunk]
            found = find_results(self._library, [id for each in ids for id in each])
            for trial, (own, *earlier) in zip(chunk, ids, strict=True):
                whole = (found[id] for id in earlier if id in found and found[id].ended != "error")
                yield trial, found.get(own) or next(whole, None)

    def choose(self, checkpoint: Checkpoint, trials: Iterator[Trial], quota: Quota) -> list[Result]:
        """The episodes that fill the quota: those with a video, then those that can get one."""
        results = (result for _, result in self.look_up(checkpoint, trials) if result)
        filmed: list[Result] = []
        others: list[Result] = []
        while chunk := list(itertools.islice(results, _IDS_AT_ONCE)):
            filmed = quota.choose(filmed + [r for r in chunk if r.video == "ready"])
            others = quota.choose(others + [r for r in chunk if r.video in _FILMABLE])
        return quota.choose(filmed + others)


_FILMABLE = ("renderable", "rendering")


def _essence(job: Job) -> dict[str, Any]:
    folder = os.path.normpath(os.path.join(job.site.folder, job.spec.get("checkpoints", "")))  # noqa: PTH118
    kept = {key: value for key, value in job.spec.items() if key not in _INCIDENTAL.split()}
    return kept | {"checkpoints": folder}
