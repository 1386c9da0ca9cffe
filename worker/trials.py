"""A job's trials, and which of them the library holds."""

import itertools
import socket
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from rollreel.episodes.ids import derive_id
from rollreel.episodes.quota import Quota
from rollreel.episodes.seeds import parse_seeds
from rollreel.library.jobs import Job, list_earlier
from rollreel.library.library import Library
from rollreel.library.policy_files import POLICY_PREFIX, count_replaced
from rollreel.library.results import Result, find_results
from rollreel.recording.recipes import env_params
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.job_files import JobFiles, absolute
from rollreel.rollout.spec import JobSpec
from rollreel.worker.orders import Order, Trial

_IDS_AT_ONCE = 2000
# Jobs that differ only in these give the same episode for the same files and seed.
_INCIDENTAL = "run seeds max_seeds sweep policy checkpoints watch step_timeout film fps stride size"


def list_trials(spec: JobSpec, seeds: Iterable[int]) -> Iterator[Trial]:
    """Every point of the sweep for each seed. A repeated seed is played again."""
    points = [(options, env_params(spec.env_args) | options) for options in spec.list_options()]
    repeats: Counter[int] = Counter()
    last_asked = max(parse_seeds(spec.seeds))
    for seed in seeds:
        repeat, is_extra = repeats[seed], seed > last_asked
        for options, params in points:
            yield Trial(seed=seed, repeat=repeat, options=options, params=params, is_extra=is_extra)
        repeats[seed] += 1


class Tally:
    """A trial is done if this job stored it, or an earlier job of the same work ran it through.

    Ids follow from the digests of the files, so another version's episodes are never found.
    """

    def __init__(
        self, library: Library, job: Job, spec: JobSpec, checkpoint: Checkpoint, files: JobFiles
    ) -> None:
        self._library, self._job, self._files = library, job, files
        self._earlier = list_earlier(library, job)
        alike = [e.id for e in self._earlier if spec.checkpoints and _essence(e) == _essence(job)]
        self.order = Order(
            job=job.id,
            spec=spec,
            checkpoint=checkpoint,
            code=files.code,
            version=files.version,
            digests=self._digest(spec),
        )
        jobs = list(dict.fromkeys([job.id, *job.retry_of, *alike]))
        replaced = count_replaced(library, jobs, checkpoint.number, self.order.digests)
        self._orders = [
            self.order.model_copy(update={"job": id, "replaced": replaced.get(id, 0)})
            for id in jobs
        ]
        self.order = self._orders[0]

    def list_same_file(self) -> list[str]:
        """The jobs that named this policy's file."""
        named = [each.id for each in self._earlier if _names_file(each, self._files)]
        return [self._job.id, *self._job.retry_of, *named]

    def look_up(self, trials: Iterator[Trial]) -> Iterator[tuple[Trial, Result | None]]:
        while chunk := list(itertools.islice(trials, _IDS_AT_ONCE // len(self._orders) + 1)):
            ids = [[order.id_of(trial) for order in self._orders] for trial in chunk]
            found = find_results(self._library, [id for each in ids for id in each])
            for trial, (own, *earlier) in zip(chunk, ids, strict=True):
                whole = (found[id] for id in earlier if id in found and found[id].ended != "error")
                # An extra episode counts in no rate, so a seed that is asked for is played again.
                fitting = (each for each in whole if trial.is_extra or not each.is_extra)
                yield trial, found.get(own) or next(fitting, None)

    def choose(self, trials: Iterator[Trial], quota: Quota) -> list[Result]:
        """The episodes that fill the quota: those with a video, then those that can get one."""
        results = (result for _, result in self.look_up(trials) if result)
        filmed: list[Result] = []
        others: list[Result] = []
        while chunk := list(itertools.islice(results, _IDS_AT_ONCE)):
            filmed = quota.choose(filmed + [r for r in chunk if r.video == "ready"])
            others = quota.choose(others + [r for r in chunk if r.video in _FILMABLE])
        return quota.choose(filmed + others)

    def _digest(self, spec: JobSpec) -> dict[str, str]:
        """A new digest replaces the episodes of its name, so a name says what stayed the same."""
        files, digests = self._files, {}
        # A server hears from many machines, on which one path is many files.
        host = socket.gethostname() if self._library.spool.onward else None
        policy = derive_id(host, str(files.policy or spec.policy), files.attribute, spec.untrained)
        if files.policy:
            digests[POLICY_PREFIX + policy] = files.digest_policy()
            loading = derive_id(policy, spec.load, spec.vecnormalize)
            digests[f"loading:{loading}"] = files.digest_loading()
        if files.scene:
            scene = derive_id(policy, _essence(self._job), list(map(str, files.scene)))
            digests[f"scene:{scene}"] = files.scene_digest
        return digests


_FILMABLE = ("renderable", "rendering")


def _essence(job: Job) -> dict[str, Any]:
    return {key: value for key, value in job.spec.items() if key not in _INCIDENTAL.split()}


def _names_file(job: Job, files: JobFiles) -> bool:
    """Whether a job would play that policy, as far as its spec tells."""
    if files.policy is None:
        return False
    if checkpoints := job.spec.get("checkpoints"):
        where = absolute(job.site.folder, checkpoints)
        return where in (files.policy, files.policy.parent) or files.policy.match(str(where))
    name = job.spec.get("policy", "random")
    if files.attribute:
        module, _, attribute = name.rpartition(":")
        stem = module.removesuffix(".py") if module.endswith(".py") else module.replace(".", "/")
        paths = [f"{stem}.py", f"{stem}/__init__.py"] if attribute == files.attribute else []
    else:
        paths = [name, f"{name}.zip"]
    return files.policy in (absolute(job.site.folder, path) for path in paths)
