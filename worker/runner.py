"""Seeing a job through, in batches. All that a runner knows follows from the library."""

import contextlib
import itertools
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol, TypeVar

from rollreel import limits
from rollreel.core.episode import derive_id, new_id
from rollreel.core.parsing import parse_seeds
from rollreel.core.quota import Quota
from rollreel.core.units import counted
from rollreel.errors import InputError, StorageError
from rollreel.library import jobs
from rollreel.library.jobs import (
    Job,
    Result,
    count_done,
    end_job,
    find_results,
    list_earlier,
    report_progress,
)
from rollreel.library.library import Library
from rollreel.library.policy_files import (
    POLICY_PREFIX,
    count_outdated,
    count_replaced,
    note_played,
    note_reading,
)
from rollreel.library.query import Query
from rollreel.library.stats.totals import count_outcomes
from rollreel.recording.recipes import env_params
from rollreel.rollout.checkpoints import Checkpoint, CheckpointFolder, step_of
from rollreel.rollout.jobs import JobFiles, absolute
from rollreel.rollout.spec import JobSpec
from rollreel.worker.process import JobError, Stopped
from rollreel.worker.tasks import Batch, EpisodeSpec, RenderTask, RolloutTask

Ticket = TypeVar("Ticket")

PAUSE_SECONDS = 0.25  # every look takes a query, on a core that could be playing
_BEAT_SECONDS = 2
_IDS_AT_ONCE = 2000
# Jobs that differ only in these give the same episode for the same files and seed.
_INCIDENTAL = "run seeds max_seeds sweep policy checkpoints watch step_timeout film fps stride size"

_WAITING = "Waiting for checkpoints"
_WATCH_SECONDS = 0.5
_UNFILMED_PER_FILMED = 25
_FILMING_ROUNDS = 3
_READING_TRIES = 3
_FILMABLE = ("renderable", "rendering")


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


class Dispatcher(Protocol[Ticket]):
    """Where batches are played: by this process's pool, or by any worker's."""

    batch_size: int
    """How many filmed episodes make a batch."""
    window: int
    """How many batches may be under way."""

    def start(self, batch: Batch) -> Ticket: ...

    def wait(self, under_way: list[Ticket]) -> list[Ticket]:
        """Those that are not stored after a pause. Raises if one failed."""
        ...


def _dispatch(
    batches: Iterator[Batch], dispatcher: Dispatcher[Ticket], is_wanted: Callable[[], bool]
) -> None:
    under_way: list[Ticket] = []
    while is_wanted():
        room = dispatcher.window - len(under_way)
        under_way += [dispatcher.start(batch) for batch in itertools.islice(batches, room)]
        if not under_way:
            return
        under_way = dispatcher.wait(under_way)
    raise Stopped


def _list_episodes(spec: JobSpec, seeds: Iterable[int]) -> Iterator[EpisodeSpec]:
    """Every point of the sweep for each seed. A repeated seed is played again."""
    points = [(options, env_params(spec.env_args) | options) for options in spec.list_options()]
    repeats: Counter[int] = Counter()
    last_asked = max(parse_seeds(spec.seeds))
    for seed in seeds:
        repeat, is_extra = repeats[seed], seed > last_asked
        for options, params in points:
            yield EpisodeSpec(
                seed=seed, repeat=repeat, options=options, params=params, is_extra=is_extra
            )
        repeats[seed] += 1


class JobProgress:
    """An episode is done if this job stored it, or an earlier job of the same work ran it through.

    Ids follow from the digests of the files, so another version's episodes are never found.
    """

    def __init__(
        self, library: Library, job: Job, spec: JobSpec, checkpoint: Checkpoint, files: JobFiles
    ) -> None:
        self._library, self._job, self._files = library, job, files
        self._earlier = list_earlier(library, job)
        alike = [e.id for e in self._earlier if spec.checkpoints and _essence(e) == _essence(job)]
        self.task = RolloutTask(
            job=job.id,
            spec=spec,
            checkpoint=checkpoint,
            code=files.code,
            version=files.version,
            digests=self._digest(spec),
        )
        jobs = list(dict.fromkeys([job.id, *job.retry_of, *alike]))
        replaced = count_replaced(library, jobs, checkpoint.number, self.task.digests)
        self._tasks = [
            self.task.model_copy(update={"job": id, "replaced": replaced.get(id, 0)}) for id in jobs
        ]
        self.task = self._tasks[0]

    def list_same_file(self) -> list[str]:
        """The jobs that named this policy's file."""
        named = [each.id for each in self._earlier if _names_file(each, self._files)]
        return [self._job.id, *self._job.retry_of, *named]

    def look_up(
        self, episode_specs: Iterator[EpisodeSpec]
    ) -> Iterator[tuple[EpisodeSpec, Result | None]]:
        while chunk := list(itertools.islice(episode_specs, _IDS_AT_ONCE // len(self._tasks) + 1)):
            ids = [[task.id_of(episode_spec) for task in self._tasks] for episode_spec in chunk]
            found = find_results(self._library, [id for each in ids for id in each])
            for episode_spec, (own, *earlier) in zip(chunk, ids, strict=True):
                whole = (found[id] for id in earlier if id in found and found[id].ended != "error")
                # An extra episode counts in no rate, so a seed that is asked for is played again.
                fitting = (each for each in whole if episode_spec.is_extra or not each.is_extra)
                yield episode_spec, found.get(own) or next(fitting, None)

    def choose(self, episode_specs: Iterator[EpisodeSpec], quota: Quota) -> list[Result]:
        """The episodes that fill the quota: those with a video, then those that can get one."""
        results = (result for _, result in self.look_up(episode_specs) if result)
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
        if files.env_code:
            env = derive_id(policy, _essence(self._job), list(map(str, files.env_code)))
            digests[f"scene:{env}"] = files.env_digest  # a stored name
        return digests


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


def folder_of(spec: JobSpec, start: str) -> CheckpointFolder:
    return CheckpointFolder(
        spec.checkpoints or "", start, has_loader=bool(spec.load), vecnormalize=spec.vecnormalize
    )


def only_checkpoint(spec: JobSpec, start: str) -> Checkpoint:
    """For a job without a folder of them."""
    path = Path(start) / Path(spec.policy).expanduser()
    if not spec.load and (zipped := Path(f"{path}.zip")).is_file():
        path = zipped
    if spec.checkpoint is None and (spec.load or path.suffix == ".zip"):
        return Checkpoint(number=0 if spec.untrained else step_of(path))
    return Checkpoint(number=spec.checkpoint)


class JobRunner:
    """Decides what a job still needs, checkpoint by checkpoint, and has a dispatcher play it."""

    def __init__(
        self, library: Library, job: Job, dispatcher: Dispatcher[Any], is_wanted: Callable[[], bool]
    ) -> None:
        self._library, self._job = library, job
        self._dispatcher, self._is_wanted = dispatcher, is_wanted
        self._spec = JobSpec.parse(job.spec | {"run": job.run})
        self._finished: dict[int | None, object] = {}
        self._total = self._skipped = self._replaced = 0
        self._notes: list[str] = []
        self._broken: dict[str, str] = {}

    def run(self) -> None:
        """Play what is missing of the job, and end it. Raises Stopped if it is called off."""
        try:
            if self._spec.checkpoints:
                self._evaluate_folder()
            else:
                self._total = self._spec.count_episodes()
                self._evaluate(only_checkpoint(self._spec, self._job.site.folder))
        except (JobError, InputError) as fault:
            error = str(fault)
        else:
            self._total = count_done(self._library, self._job)
            error = "\n\n".join(self._broken.values())
            self._broken = {}
            self._report(None)
        end_job(self._library, self._job.id, "failed" if error else "done", error or None)

    def _evaluate_folder(self) -> None:
        for checkpoint in self._follow(folder_of(self._spec, self._job.site.folder)):
            self._broken.pop(checkpoint.name, None)
            try:
                self._evaluate(checkpoint)
            except (JobError, InputError) as error:
                self._total -= self._spec.count_episodes()
                self._broken[checkpoint.name] = f"{checkpoint.name} was not evaluated. {error}"

    def _follow(self, folder: CheckpointFolder) -> Iterator[Checkpoint]:
        """A watched file comes again when it changes: it was caught half-written, or is new."""
        seen: set[Checkpoint] = set()
        self._report(_WAITING)
        while self._is_wanted():
            found = folder.list_settled() if self._spec.watch else folder.list_all()
            if new := [each for each in found if each not in seen]:
                seen.update(new)
                self._total += len(new) * self._spec.count_episodes()
                yield from new
                if not self._spec.watch:
                    return
                self._report(_WAITING)
            time.sleep(_WATCH_SECONDS)
        raise Stopped

    def _evaluate(self, checkpoint: Checkpoint) -> None:
        """A process refuses files that changed after they were read here. They are read again."""
        folder, before = self._job.site.folder, (self._total, self._skipped)
        for tries_left in reversed(range(_READING_TRIES)):
            files = JobFiles(self._spec, checkpoint, folder)
            try:
                return self._evaluate_version(checkpoint, files)
            except (JobError, InputError):
                self._total, self._skipped = before
                has_changed = JobFiles(self._spec, checkpoint, folder).version != files.version
                if not (has_changed and tries_left):
                    raise
        return None

    def _evaluate_version(self, checkpoint: Checkpoint, files: JobFiles) -> None:
        progress = JobProgress(self._library, self._job, self._spec, checkpoint, files)
        task, number = progress.task, checkpoint.number
        reading = self._library, self._job.id, number, task.digests
        note_reading(*reading, progress.list_same_file())
        outdated = count_outdated(*reading)
        version = list(task.digests.values()), task.replaced
        try:
            if self._finished.pop(number, None) == version:  # it was only touched
                self._total -= self._spec.count_episodes()
            else:
                self._play_and_film(progress)
        except JobError as error:
            if count_outdated(*reading):
                raise JobError(f"{error}\nStill counted: {_earlier(outdated)}.") from None
            raise
        self._finished[number] = version
        if outdated:
            note_played(*reading)
            self._replaced += outdated

    def _play_and_film(self, progress: JobProgress) -> None:
        seeds = parse_seeds(self._spec.seeds)
        self._play(progress, seeds)
        if isinstance(quota := self._spec.filming, Quota):
            while (more := self._more_seeds(seeds)) and self._lacks(progress, seeds, quota):
                self._total += len(more) * len(self._spec.list_options())
                self._play(progress, more)
                seeds += more
            self._film(progress, seeds, quota)

    def _more_seeds(self, seeds: list[int]) -> list[int]:
        """In rounds that depend on the spec alone, so that the same job draws the same seeds."""
        count = min(max(len(seeds) // 2, 10), (self._spec.max_seeds or 0) - len(seeds))
        first = max(seeds) + 1
        return list(range(first, min(first + count, limits.MAX_SEED + 1)))

    def _play(self, progress: JobProgress, seeds: list[int]) -> None:
        self._report(f"Playing {progress.task.checkpoint.name}".strip())
        size = self._dispatcher.batch_size
        size *= 1 if self._spec.film == "all" else _UNFILMED_PER_FILMED
        episode_specs = self._own_episodes(progress, seeds)
        batches = iter(lambda: list(itertools.islice(episode_specs, size)), [])
        _dispatch(map(progress.task.only, batches), self._dispatcher, self._is_wanted)

    def _own_episodes(self, progress: JobProgress, seeds: list[int]) -> Iterator[EpisodeSpec]:
        # Those that this job has stored stay in, so that a successor cuts the same batches.
        for episode_spec, result in progress.look_up(_list_episodes(self._spec, seeds)):
            if result is None or result.job == self._job.id:
                yield episode_spec
            else:
                self._total, self._skipped = self._total - 1, self._skipped + 1

    def _film(self, progress: JobProgress, seeds: list[int], quota: Quota) -> None:
        """An episode whose replay fails gives its place to the next."""
        for _ in range(_FILMING_ROUNDS):
            chosen = self._choose(progress, seeds, quota)
            if not (ids := [each.id for each in chosen if each.video != "ready"]):
                break
            self._report(
                f"Filming {len(ids):,} of {progress.task.checkpoint.name or 'the episodes'}"
            )
            size, timeout = self._dispatcher.batch_size, self._spec.step_timeout
            render_tasks = (
                RenderTask(job=self._job.id, episodes=ids[at : at + size], step_timeout=timeout)
                for at in range(0, len(ids), size)
            )
            _dispatch(render_tasks, self._dispatcher, self._is_wanted)
        self._note_filming(progress, seeds, quota)

    def _note_filming(self, progress: JobProgress, seeds: list[int], quota: Quota) -> None:
        filmed = [each for each in self._choose(progress, seeds, quota) if each.video == "ready"]
        name = progress.task.checkpoint.name
        for outcome, missing in quota.shortfall(filmed).items():
            wanted = getattr(quota, outcome)
            cure = "a higher --max-seeds" if self._spec.max_seeds else "--max-seeds"
            self._notes.append(
                f"{name}{': ' if name else ''}{outcome}={wanted} is not met: "
                f"{len(seeds):,} seeds gave {wanted - missing:,} to film. To draw more, use {cure}."
            )
        unreplayable = Query.of(where=[f"job={self._job.id}", "video=none", "ended!=error"])
        note = "The environment cannot be replayed, so the episodes were filmed live."
        if note not in self._notes and count_outcomes(self._library, unreplayable).total:
            self._notes.append(note)

    def _lacks(self, progress: JobProgress, seeds: list[int], quota: Quota) -> bool:
        return bool(quota.shortfall(self._choose(progress, seeds, quota)))

    def _choose(self, progress: JobProgress, seeds: list[int], quota: Quota) -> list[Result]:
        return progress.choose(_list_episodes(self._spec, seeds), quota)

    def _report(self, activity: str | None) -> None:
        skipped = [f"Skipped {self._skipped:,} episodes that were done."] if self._skipped else []
        notes = [*skipped, *self._notes, *self._broken.values()]
        if self._replaced:
            notes.append(f"Replaced {_earlier(self._replaced)}. To list them: `replaced=true`.")
        report_progress(self._library, self._job.id, self._total, activity, notes)


def _earlier(count: int) -> str:
    return f"{counted(count, 'episode')} from an earlier or unknown version of the files"
