"""Seeing a job through. All that a conductor knows follows from the library, so any worker can
take over from another."""

import itertools
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rollreel import limits
from rollreel.episodes.numerals import counted
from rollreel.episodes.quota import Quota
from rollreel.episodes.seeds import parse_seeds
from rollreel.errors import InputError
from rollreel.library.jobs import Job, count_done, end_job, report_progress
from rollreel.library.library import Library
from rollreel.library.policy_files import count_outdated, note_played, note_reading
from rollreel.library.query import Query
from rollreel.library.results import Result
from rollreel.library.totals import count_outcomes
from rollreel.rollout.checkpoints import Checkpoint, CheckpointFolder, step_of
from rollreel.rollout.job_files import JobFiles
from rollreel.rollout.spec import JobSpec
from rollreel.worker.dispatch import Dispatcher, dispatch
from rollreel.worker.orders import Shoot, Trial
from rollreel.worker.process import JobError, Stopped
from rollreel.worker.trials import Tally, list_trials

_WAITING = "Waiting for checkpoints"
_WATCH_SECONDS = 0.5
_UNFILMED_PER_FILMED = 25
_FILMING_ROUNDS = 3
_READING_TRIES = 3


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


class Conductor:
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

    def conduct(self) -> None:
        """Play what is missing of the job, and end it. Raises Stopped if it is called off."""
        try:
            if self._spec.checkpoints:
                self._evaluate_folder()
            else:
                self._total = self._spec.count_trials()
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
                self._total -= self._spec.count_trials()
                self._broken[checkpoint.name] = f"{checkpoint.name} was not evaluated. {error}"

    def _follow(self, folder: CheckpointFolder) -> Iterator[Checkpoint]:
        """A watched file comes again when it changes: it was caught half-written, or is new."""
        seen: set[Checkpoint] = set()
        self._report(_WAITING)
        while self._is_wanted():
            found = folder.list_settled() if self._spec.watch else folder.list_all()
            if new := [each for each in found if each not in seen]:
                seen.update(new)
                self._total += len(new) * self._spec.count_trials()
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
        tally = Tally(self._library, self._job, self._spec, checkpoint, files)
        order, number = tally.order, checkpoint.number
        reading = self._library, self._job.id, number, order.digests
        note_reading(*reading, tally.list_same_file())
        outdated = count_outdated(*reading)
        version = list(order.digests.values()), order.replaced
        try:
            if self._finished.pop(number, None) == version:  # it was only touched
                self._total -= self._spec.count_trials()
            else:
                self._play_and_film(tally)
        except JobError as error:
            if count_outdated(*reading):
                raise JobError(f"{error}\nStill counted: {_earlier(outdated)}.") from None
            raise
        self._finished[number] = version
        if outdated:
            note_played(*reading)
            self._replaced += outdated

    def _play_and_film(self, tally: Tally) -> None:
        seeds = parse_seeds(self._spec.seeds)
        self._play(tally, seeds)
        if isinstance(quota := self._spec.filming, Quota):
            while (more := self._more_seeds(seeds)) and self._lacks(tally, seeds, quota):
                self._total += len(more) * len(self._spec.list_options())
                self._play(tally, more)
                seeds += more
            self._film(tally, seeds, quota)

    def _more_seeds(self, seeds: list[int]) -> list[int]:
        """In rounds that depend on the spec alone, so that the same job draws the same seeds."""
        count = min(max(len(seeds) // 2, 10), (self._spec.max_seeds or 0) - len(seeds))
        first = max(seeds) + 1
        return list(range(first, min(first + count, limits.MAX_SEED + 1)))

    def _play(self, tally: Tally, seeds: list[int]) -> None:
        self._report(f"Playing {tally.order.checkpoint.name}".strip())
        size = self._dispatcher.batch_size
        size *= 1 if self._spec.film == "all" else _UNFILMED_PER_FILMED
        trials = self._own_trials(tally, seeds)
        batches = iter(lambda: list(itertools.islice(trials, size)), [])
        dispatch(map(tally.order.only, batches), self._dispatcher, self._is_wanted)

    def _own_trials(self, tally: Tally, seeds: list[int]) -> Iterator[Trial]:
        # Those that this job has stored stay in, so that a successor cuts the same batches.
        for trial, result in tally.look_up(list_trials(self._spec, seeds)):
            if result is None or result.job == self._job.id:
                yield trial
            else:
                self._total, self._skipped = self._total - 1, self._skipped + 1

    def _film(self, tally: Tally, seeds: list[int], quota: Quota) -> None:
        """An episode whose replay fails gives its place to the next."""
        for _ in range(_FILMING_ROUNDS):
            chosen = self._choose(tally, seeds, quota)
            if not (ids := [each.id for each in chosen if each.video != "ready"]):
                break
            self._report(f"Filming {len(ids):,} of {tally.order.checkpoint.name or 'the episodes'}")
            size, timeout = self._dispatcher.batch_size, self._spec.step_timeout
            shoots = (
                Shoot(job=self._job.id, episodes=ids[at : at + size], step_timeout=timeout)
                for at in range(0, len(ids), size)
            )
            dispatch(shoots, self._dispatcher, self._is_wanted)
        self._note_filming(tally, seeds, quota)

    def _note_filming(self, tally: Tally, seeds: list[int], quota: Quota) -> None:
        filmed = [each for each in self._choose(tally, seeds, quota) if each.video == "ready"]
        name = tally.order.checkpoint.name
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

    def _lacks(self, tally: Tally, seeds: list[int], quota: Quota) -> bool:
        return bool(quota.shortfall(self._choose(tally, seeds, quota)))

    def _choose(self, tally: Tally, seeds: list[int], quota: Quota) -> list[Result]:
        return tally.choose(list_trials(self._spec, seeds), quota)

    def _report(self, activity: str | None) -> None:
        skipped = [f"Skipped {self._skipped:,} episodes that were done."] if self._skipped else []
        notes = [*skipped, *self._notes, *self._broken.values()]
        if self._replaced:
            notes.append(f"Replaced {_earlier(self._replaced)}. To list them: `replaced=true`.")
        report_progress(self._library, self._job.id, self._total, activity, notes)


def _earlier(count: int) -> str:
    return f"{counted(count, 'episode')} from an earlier or unknown version of the files"
