"""A job that records episodes: what it still needs, checkpoint by checkpoint.

All of that follows from the library, so any worker can take such a job over.
"""

import itertools
import socket
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rollreel import limits
from rollreel.core.episode import derive_id
from rollreel.core.parsing import parse_seeds
from rollreel.core.quota import Quota
from rollreel.core.units import counted
from rollreel.errors import InputError
from rollreel.library.jobs import (
    Job,
    Result,
    count_done,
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
from rollreel.rollout.job_files import JobFiles, absolute
from rollreel.rollout.spec import JobSpec
from rollreel.settings import Settings
from rollreel.worker.pool import BatchExecutor, IsWanted
from rollreel.worker.process import JobError, Stopped
from rollreel.worker.tasks import EpisodeSpec, RenderTask, RolloutTask

_IDS_AT_ONCE = 2000
# Jobs that differ only in these give the same episode for the same files and seed.
_INCIDENTAL = "run seeds max_seeds sweep policy checkpoints watch step_timeout film fps stride size"

_WAITING = "Waiting for checkpoints"
_WATCH_SECONDS = 0.5
_UNFILMED_PER_FILMED = 25
_FILMING_ROUNDS = 3
_READING_TRIES = 3
_FILMABLE = ("renderable", "rendering")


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


def _list_cases(spec: JobSpec) -> Iterator[EpisodeSpec]:
    """Two tasks may share a seed and parameters, so the repeat tells their ids apart."""
    repeats: Counter[int] = Counter()
    for case in spec.cases:
        for seed in parse_seeds(case.seeds):
            yield EpisodeSpec(
                seed=seed,
                repeat=repeats[seed],
                options=case.reset_options,
                params=case.params,
                task=case.task,
                env_args=spec.env_args | case.env_args,
            )
            repeats[seed] += 1


class JobProgress:
    """An episode is done if this job stored it, or an earlier job of the same work ran it through.

    Ids follow from the digests of the files, so another version's episodes are never found.
    """

    def __init__(
        self, library: Library, job: Job, spec: JobSpec, checkpoint: Checkpoint, files: JobFiles
    ) -> None:
        self._library, self._job, self._spec, self._files = library, job, spec, files
        self._earlier = list_earlier(library, job)
        alike = [
            e.id
            for e in self._earlier
            if spec.checkpoints and _identifying_fields(e) == _identifying_fields(job)
        ]
        digests = self._digest(spec)
        work = derive_id(_identifying_fields(job), *digests.values())
        self.task = RolloutTask(
            job=job.id,
            spec=spec.without_cases(),
            checkpoint=checkpoint,
            code=files.code,
            version=files.version,
            digests=digests,
            work=work if spec.checkpoints else None,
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

    def look_up(self, seeds: list[int]) -> Iterator[tuple[EpisodeSpec, Result | None]]:
        spec = self._spec
        episode_specs = _list_cases(spec) if spec.cases else _list_episodes(spec, seeds)
        while chunk := list(itertools.islice(episode_specs, _IDS_AT_ONCE // len(self._tasks) + 1)):
            ids = [[task.id_of(episode_spec) for task in self._tasks] for episode_spec in chunk]
            found = find_results(self._library, [id for each in ids for id in each])
            for episode_spec, (own, *earlier) in zip(chunk, ids, strict=True):
                whole = (found[id] for id in earlier if id in found and found[id].ended != "error")
                # An extra episode counts in no rate, so a seed that is asked for is played again.
                fitting = (each for each in whole if episode_spec.is_extra or not each.is_extra)
                yield episode_spec, found.get(own) or next(fitting, None)

    def choose(self, seeds: list[int], quota: Quota) -> list[Result]:
        """The episodes that fill the quota: those with a video, then those that can get one."""
        results = (result for _, result in self.look_up(seeds) if result)
        filmed: list[Result] = []
        others: list[Result] = []
        while chunk := list(itertools.islice(results, _IDS_AT_ONCE)):
            filmed = quota.choose(filmed + [r for r in chunk if r.video == "ready"])
            others = quota.choose(others + [r for r in chunk if r.video in _FILMABLE])
        return quota.choose(filmed + others)

    def lacks(self, seeds: list[int], quota: Quota) -> bool:
        return bool(quota.shortfall(self.choose(seeds, quota)))

    def _digest(self, spec: JobSpec) -> dict[str, str]:
        """A new digest replaces the episodes of its name, so a name says what stayed the same."""
        files, digests = self._files, {}
        # A server hears from many machines, on which one path is many files.
        is_upload = self._library.spool.onward and Settings.from_env().server
        host = socket.gethostname() if is_upload else None
        policy = derive_id(host, str(files.policy or spec.policy), files.attribute, spec.untrained)
        if files.policy:
            digests[POLICY_PREFIX + policy] = files.digest_policy()
            loading = derive_id(policy, spec.load, spec.vecnormalize)
            digests[f"loading:{loading}"] = files.digest_loading()
        if files.env_code:
            env = derive_id(policy, _identifying_fields(self._job), list(map(str, files.env_code)))
            digests[f"scene:{env}"] = files.env_digest  # a stored name
        return digests


def _identifying_fields(job: Job) -> dict[str, Any]:
    return {key: value for key, value in job.spec.items() if key not in _INCIDENTAL.split()}


def _names_file(job: Job, files: JobFiles) -> bool:
    """Whether a job would play that policy, as far as its spec tells."""
    if files.policy is None:
        return False
    if checkpoints := job.spec.get("checkpoints"):
        where = absolute(job.runtime.folder, checkpoints)
        return where in (files.policy, files.policy.parent) or files.policy.match(str(where))
    name = job.spec.get("policy", "random")
    if files.attribute:
        module, _, attribute = name.rpartition(":")
        stem = module.removesuffix(".py") if module.endswith(".py") else module.replace(".", "/")
        paths = [f"{stem}.py", f"{stem}/__init__.py"] if attribute == files.attribute else []
    else:
        paths = [name, f"{name}.zip"]
    return files.policy in (absolute(job.runtime.folder, path) for path in paths)


def _folder_of(spec: JobSpec, start: str) -> CheckpointFolder:
    return CheckpointFolder(
        spec.checkpoints or "", start, has_loader=bool(spec.load), vecnormalize=spec.vecnormalize
    )


def _only_checkpoint(spec: JobSpec, start: str) -> Checkpoint:
    """For a job without a folder of them."""
    path = Path(start) / Path(spec.policy).expanduser()
    if not spec.load and (zipped := Path(f"{path}.zip")).is_file():
        path = zipped
    if spec.checkpoint is None and (spec.load or path.suffix == ".zip"):
        return Checkpoint(number=0 if spec.untrained else step_of(path))
    return Checkpoint(number=spec.checkpoint)


def find_checkpoint(spec: JobSpec, number: int | None, start: str) -> Checkpoint:
    """The one that a job of this spec would play under that number."""
    if not spec.checkpoints:
        return _only_checkpoint(spec, start)
    for checkpoint in _folder_of(spec, start).list_all():
        if checkpoint.number == number:
            return checkpoint
    raise InputError(f"The file of checkpoint {number} is no longer in {spec.checkpoints}.")


def check_spec(spec: JobSpec, job_id: str, folder: str) -> RolloutTask:
    """Raises for a folder without checkpoints. Returns a task that loads the rest."""
    if spec.checkpoints and not spec.watch:
        _folder_of(spec, folder).list_all()
    checkpoint = Checkpoint() if spec.checkpoints else _only_checkpoint(spec, folder)
    files, spec = JobFiles(spec, checkpoint, folder), spec.without_cases()
    return RolloutTask(
        job=job_id, spec=spec, checkpoint=checkpoint, code=files.code, version=files.version
    )


def run_record(library: Library, job: Job, executor: BatchExecutor, is_wanted: IsWanted) -> None:
    _RecordJob(library, job, executor, is_wanted).run()


class _RecordJob:
    def __init__(
        self, library: Library, job: Job, executor: BatchExecutor, is_wanted: IsWanted
    ) -> None:
        self._library, self._job = library, job
        self._executor, self._is_wanted = executor, is_wanted
        self._spec = JobSpec.parse(job.spec | {"run": job.run})
        self._finished: dict[int | None, object] = {}
        self._total = self._skipped = self._replaced = 0
        self._notes: list[str] = []
        self._broken: dict[str, str] = {}

    def run(self) -> None:
        if self._spec.checkpoints:
            self._evaluate_folder()
        else:
            self._total = self._spec.count_episodes()
            self._evaluate(_only_checkpoint(self._spec, self._job.runtime.folder))
        self._total = count_done(self._library, self._job)
        errors, self._broken = self._broken.values(), {}
        self._report(None)
        if errors:
            raise JobError("\n\n".join(errors))

    def _evaluate_folder(self) -> None:
        for checkpoint in self._follow(_folder_of(self._spec, self._job.runtime.folder)):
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
        folder, before = self._job.runtime.folder, (self._total, self._skipped)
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
        seeds = self._spec.list_seeds()
        self._play(progress, seeds)
        if isinstance(quota := self._spec.filming, Quota):
            while (more := self._more_seeds(seeds)) and progress.lacks(seeds, quota):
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
        size = self._executor.batch_size
        size *= 1 if self._spec.film == "all" else _UNFILMED_PER_FILMED
        episode_specs = self._own_episodes(progress, seeds)
        batches = iter(lambda: list(itertools.islice(episode_specs, size)), [])
        self._executor.play(self._job, map(progress.task.only, batches), self._is_wanted)

    def _own_episodes(self, progress: JobProgress, seeds: list[int]) -> Iterator[EpisodeSpec]:
        # Those that this job has stored stay in, so that a successor cuts the same batches.
        for episode_spec, result in progress.look_up(seeds):
            if result is None or result.job == self._job.id:
                yield episode_spec
            else:
                self._total, self._skipped = self._total - 1, self._skipped + 1

    def _film(self, progress: JobProgress, seeds: list[int], quota: Quota) -> None:
        """An episode whose replay fails gives its place to the next."""
        for _ in range(_FILMING_ROUNDS):
            chosen = progress.choose(seeds, quota)
            if not (ids := [each.id for each in chosen if each.video != "ready"]):
                break
            self._report(
                f"Filming {len(ids):,} of {progress.task.checkpoint.name or 'the episodes'}"
            )
            size, timeout = self._executor.batch_size, self._spec.step_timeout
            render_tasks = (
                RenderTask(job=self._job.id, episodes=ids[at : at + size], step_timeout=timeout)
                for at in range(0, len(ids), size)
            )
            self._executor.play(self._job, render_tasks, self._is_wanted)
        self._note_filming(progress, seeds, quota)

    def _note_filming(self, progress: JobProgress, seeds: list[int], quota: Quota) -> None:
        filmed = [each for each in progress.choose(seeds, quota) if each.video == "ready"]
        name = progress.task.checkpoint.name
        for outcome, missing in quota.shortfall(filmed).items():
            wanted = getattr(quota, outcome)
            cure = "a higher --max-seeds" if self._spec.max_seeds else "--max-seeds"
            cure = "" if self._spec.cases else f" To draw more, use {cure}."
            self._notes.append(
                f"{name}{': ' if name else ''}{outcome}={wanted} is not met: "
                f"{len(seeds):,} seeds gave {wanted - missing:,} to film.{cure}"
            )
        unreplayable = Query.of(where=[f"job={self._job.id}", "video=none", "ended!=error"])
        note = "The environment cannot be replayed, so the episodes were filmed live."
        if note not in self._notes and count_outcomes(self._library, unreplayable).total:
            self._notes.append(note)

    def _report(self, activity: str | None) -> None:
        skipped = [f"Skipped {self._skipped:,} episodes that were done."] if self._skipped else []
        notes = [*skipped, *self._notes, *self._broken.values()]
        if self._replaced:
            notes.append(f"Replaced {_earlier(self._replaced)}. To list them: `replaced=true`.")
        report_progress(self._library, self._job.id, self._total, activity, notes)


def _earlier(count: int) -> str:
    return f"{counted(count, 'episode')} from an earlier or unknown version of the files"
