"""What a worker's child does besides replays: it plays the episodes of a job, and takeovers."""

import json
from pathlib import Path

from rollreel.core.quota import Quota
from rollreel.core.trace import Trace
from rollreel.errors import InputError
from rollreel.recording.replays import Replay
from rollreel.recording.selector import QuotaSelector, ReplayProbe, Selector, SharedCounters
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.child import Child, lower_priority
from rollreel.rollout.job_files import JobFiles
from rollreel.rollout.loading import policy_of, setup_of
from rollreel.rollout.policies import Policy, seed_globals
from rollreel.rollout.runner import EpisodeRunner
from rollreel.rollout.spec import JobSpec
from rollreel.rollout.takeover import Successor, Takeover, derive_branch_id
from rollreel.rollout.usercode import blame_user
from rollreel.worker.tasks import RolloutTask, TakeoverTask

LOADING_SECONDS = 600


class JobChild(Child):
    """Plays the episodes of one job and one version of its code, so its imports stay valid."""

    def __init__(self) -> None:
        super().__init__()
        self._folder = str(Path.cwd())  # before the user's code can change it
        self._runner: EpisodeRunner | None = None
        self._loaded: tuple[object, Policy, Selector] | None = None

    def run(self, line: bytes) -> str | None:
        if "parent" in (fields := json.loads(line)):
            self._take_over(TakeoverTask.model_validate_json(line))
        elif "spec" in fields:
            self._play(RolloutTask.model_validate_json(line))
        else:
            return super().run(line)
        return None

    def _take_over(self, task: TakeoverTask) -> None:
        self.watchdog.allow(max(LOADING_SECONDS, task.step_timeout))
        replay = Replay.from_json(task.replay)
        with blame_user("The replay"):
            takeover = Takeover(
                task.parent,
                replay.recipe,
                Trace.from_bytes(replay.trace),
                Successor(task.name, task.policy, task.checkpoint, task.inherits),
                self.spool_writer,
                self.watchdog.feed,
            )
        self._check_version(task.policy, task.checkpoint, task.version)
        self.begin(replay.episode, task.step_timeout)
        if task.step is None:
            tried, branches = takeover.rescue()
        else:
            tried, branches = None, {task.step: takeover.branch(task.step)}
        for played in branches.values():
            played.episode.id, played.episode.job = derive_branch_id(played), task.job
            self.spool_writer.send_episode(played.episode, played.trace)
        ids = [played.episode.id for played in branches.values()]
        self.answer = {"tried": tried and vars(tried), "branches": ids}

    def _play(self, task: RolloutTask) -> None:
        self.watchdog.allow(max(LOADING_SECONDS, task.step_timeout))
        runner = self._runner = self._runner or self._make_runner(task)
        if task.spec.checkpoints and not task.episode_specs:
            return
        version = task.checkpoint, task.version, task.replaced
        if self._loaded is None or self._loaded[0] != version:
            self._loaded = version, self._load(task, runner), self._make_selector(task, runner)
        _, policy, selector = self._loaded
        for each in task.episode_specs:
            self.begin(task.id_of(each), task.step_timeout)
            own = runner
            if each.env_args not in (None, task.spec.env_args):
                spec = task.spec.model_copy(update={"env_args": each.env_args})
                own = EpisodeRunner(
                    setup_of(spec, task.checkpoint), self.spool_writer, self.watchdog.feed
                )
            own.record(task.blank_episode(each), policy, selector, each.options)

    def _make_runner(self, task: RolloutTask) -> EpisodeRunner:
        lower_priority()
        seed_globals(0)
        setup = setup_of(task.spec, task.checkpoint)
        setup.check(film=task.spec.film != "none")
        return EpisodeRunner(setup, self.spool_writer, self.watchdog.feed)

    def _load(self, task: RolloutTask, runner: EpisodeRunner) -> Policy:
        seed_globals(0)
        policy = policy_of(task.spec, task.checkpoint, runner.setup)
        self._check_version(task.spec, task.checkpoint, task.version)
        return policy

    def _check_version(self, spec: JobSpec, checkpoint: Checkpoint, version: str) -> None:
        if JobFiles(spec, checkpoint, self._folder).version != version:
            raise InputError("The job's files changed while they were being loaded. Try again.")

    def _make_selector(self, task: RolloutTask, runner: EpisodeRunner) -> Selector:
        if not isinstance(film := task.spec.filming, Quota):
            return Selector(film)
        assert self.home
        counters = SharedCounters(self.home, task.job)
        period = task.checkpoint.number, task.digests, task.replaced
        return QuotaSelector(film, ReplayProbe(runner.replays_exactly), counters, period)
