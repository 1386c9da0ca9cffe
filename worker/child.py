"""The process in which users' code runs: `python -P -m rollreel.worker.child HOME`.

It reads one task a line and answers with lines of JSON: `playing` before each episode, then
`done` or `refused`. Episodes go to the spool. It dies when its parent does.
"""

import faulthandler
import functools
import json
import os
import queue
import signal
import sys
import threading
import time
from pathlib import Path
from typing import TextIO

from rollreel.core.episode import Episode
from rollreel.core.quota import Quota
from rollreel.core.trace import Trace
from rollreel.errors import InputError, RollreelError
from rollreel.recording.recipes import no_replay
from rollreel.recording.selector import QuotaCounter
from rollreel.recording.writer import SpoolWriter
from rollreel.rollout.graphics import prepare_rendering
from rollreel.rollout.jobs import JobFiles
from rollreel.rollout.loading import policy_of, setup_of
from rollreel.rollout.policies import Policy
from rollreel.rollout.replay import film_replay, replays_exactly
from rollreel.rollout.runner import EpisodeRunner, PlayedEpisode
from rollreel.rollout.seeding import seed_globals
from rollreel.worker.tasks import TASK, EpisodeSpec, Replay, RolloutTask, Task

LOADING_SECONDS = 600


class TaskRunner:
    """Plays one checkpoint. Quotas are left to replay, unless a first try at that fails."""

    def __init__(self, home: Path, folder: str, runner: EpisodeRunner, task: RolloutTask) -> None:
        self._home, self._runner, self._loaded = home, runner, task
        self._replays: bool | None = None
        self._extremes: list[Episode] = []
        seed_globals(0)
        self._policy: Policy = policy_of(task.spec, task.checkpoint, runner.setup)
        if JobFiles(task.spec, task.checkpoint, folder).version != task.version:
            raise InputError("The job's files changed while they were being loaded. Try again.")

    def can_play(self, task: RolloutTask) -> bool:
        return (task.checkpoint, task.version) == (self._loaded.checkpoint, self._loaded.version)

    def play(self, task: RolloutTask, episode_spec: EpisodeSpec) -> None:
        filming = task.spec.filming
        if not isinstance(filming, Quota):
            return self._runner.send(self._play_once(task, episode_spec, film=filming == "all"))
        if self._replays is not False:
            played = self._play_once(task, episode_spec, film=False)
            if self._replays is None and not played.episode.error:
                self._replays = replays_exactly(
                    played.episode.recipe, played.trace, self._runner.on_step
                )
            if self._replays is not False:
                return self._runner.send(played)
        return self._film_live(task, episode_spec, filming)

    def _film_live(self, task: RolloutTask, episode_spec: EpisodeSpec, quota: Quota) -> None:
        """While there is room. The job's processes share the count, but not the extremes."""
        counter = QuotaCounter(self._home, task.job, quota)
        period = task.checkpoint.number, task.digests, task.replaced
        is_filmed = bool(quota.best or quota.worst) or counter.attempt(period)
        played = self._play_once(task, episode_spec, film=is_filmed)
        episode = played.episode
        vars(episode).update(recipe=None, **no_replay("the same seed and actions play differently"))
        self._extremes = quota.extremes([*self._extremes, episode])
        is_kept = is_filmed and bool(counter.claim(period, episode) or episode in self._extremes)
        self._runner.send(played, with_footage=is_kept)

    def _play_once(
        self, task: RolloutTask, episode_spec: EpisodeSpec, *, film: bool
    ) -> PlayedEpisode:
        blank = task.blank_episode(episode_spec)
        return self._runner.play(blank, self._policy, film=film, options=episode_spec.options)


class Watchdog:
    """Prints the stack and ends the process when it hangs, even inside native code."""

    def __init__(self) -> None:
        self._seconds = self._next_restart = 0.0

    def allow(self, seconds: float) -> None:
        self._seconds, self._next_restart = seconds, 0.0
        self.feed()

    def feed(self) -> None:
        # A restart takes a new thread, so it is done now and then, with that much time added.
        if (now := time.monotonic()) >= self._next_restart:
            self._next_restart = now + self._seconds / 10
            faulthandler.dump_traceback_later(self._seconds * 1.1, exit=True, file=2)

    def rest(self) -> None:
        faulthandler.cancel_dump_traceback_later()


class Child:
    """Plays the episodes of one job and one version of its code, so its imports stay valid."""

    def __init__(self, home: Path, replies: TextIO) -> None:
        self._home, self._replies = home, replies
        self._folder = str(Path.cwd())  # before the user's code can change it
        self._watchdog = Watchdog()
        self._runner: EpisodeRunner | None = None
        self._task_runner: TaskRunner | None = None

    def serve(self, task: Task) -> None:
        try:
            self._watchdog.allow(max(LOADING_SECONDS, task.step_timeout))
            if isinstance(task, Replay):
                self._film(task)
            else:
                self._play(task)
            self._spool_writer.hand_in()
        except RollreelError as error:
            self._say(refused=str(error))
        else:
            self._say(done=True)
        self._watchdog.rest()

    @functools.cached_property
    def _spool_writer(self) -> SpoolWriter:
        return SpoolWriter(self._home)

    def _film(self, task: Replay) -> None:
        self._begin(task.episode, task)
        trace = Trace.from_bytes(task.trace)
        film_replay(self._spool_writer, task.episode, task.recipe, trace, self._watchdog.feed)

    def _play(self, task: RolloutTask) -> None:
        runner = self._runner = self._runner or self._make_runner(task)
        if task.spec.checkpoints and not task.episode_specs:
            return
        if self._task_runner is None or not self._task_runner.can_play(task):
            self._task_runner = TaskRunner(self._home, self._folder, runner, task)
        for episode_spec in task.episode_specs:
            self._begin(task.id_of(episode_spec), task)
            self._task_runner.play(task, episode_spec)

    def _make_runner(self, task: RolloutTask) -> EpisodeRunner:
        if hasattr(os, "nice"):
            os.nice(10)  # so that a replay which somebody waits for goes first
        seed_globals(0)
        setup = setup_of(task.spec)
        setup.check(film=task.spec.film != "none")
        return EpisodeRunner(setup, self._spool_writer, self._watchdog.feed)

    def _begin(self, episode_id: str, task: Task) -> None:
        self._say(playing=episode_id)
        self._watchdog.allow(task.step_timeout)

    def _say(self, **message: object) -> None:
        print(json.dumps(message), file=self._replies, flush=True)


def main() -> None:
    requests, replies = _reserve_standard_streams()
    faulthandler.enable(all_threads=False)
    tasks: queue.Queue[str] = queue.Queue()
    threading.Thread(target=_listen, args=(requests, tasks), daemon=True).start()
    prepare_rendering()
    child = Child(Path(sys.argv[1]), replies)
    # Only now, so that none of the user's files stands in for a module that we need.
    sys.path.insert(0, str(Path.cwd()))
    del sys.argv[1:]
    while True:
        child.serve(TASK.validate_json(tasks.get()))


def _reserve_standard_streams() -> tuple[TextIO, TextIO]:
    """Keep them for the parent: the user's prints go to stderr, and reads find nothing."""
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def _listen(requests: TextIO, tasks: queue.Queue[str]) -> None:
    for line in requests:
        tasks.put(line)
    if hasattr(os, "killpg") and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


if __name__ == "__main__":
    main()
