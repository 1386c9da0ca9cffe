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
from rollreel.rollout.loading import policy_of, scene_of
from rollreel.rollout.policies import Policy
from rollreel.rollout.replay import film_replay, replays_exactly
from rollreel.rollout.runner import EpisodeRunner, PlayedEpisode
from rollreel.rollout.seeding import seed_globals
from rollreel.worker.tasks import TASK, EpisodeSpec, Replay, RolloutTask, Task

LOADING_SECONDS = 600


class TaskRunner:
    """Plays one checkpoint. Quotas are left to replay, unless a first try at that fails."""

    def __init__(self, home: Path, folder: str, stage: EpisodeRunner, order: RolloutTask) -> None:
        self._home, self._stage, self._loaded = home, stage, order
        self._replays: bool | None = None
        self._extremes: list[Episode] = []
        seed_globals(0)
        self._policy: Policy = policy_of(order.spec, order.checkpoint, stage.scene)
        if JobFiles(order.spec, order.checkpoint, folder).version != order.version:
            raise InputError("The job's files changed while they were being loaded. Try again.")

    def can_play(self, order: RolloutTask) -> bool:
        return (order.checkpoint, order.version) == (self._loaded.checkpoint, self._loaded.version)

    def perform(self, order: RolloutTask, trial: EpisodeSpec) -> None:
        filming = order.spec.filming
        if not isinstance(filming, Quota):
            return self._stage.send(self._play(order, trial, film=filming == "all"))
        if self._replays is not False:
            played = self._play(order, trial, film=False)
            if self._replays is None and not played.episode.error:
                self._replays = replays_exactly(
                    played.episode.recipe, played.trace, self._stage.on_step
                )
            if self._replays is not False:
                return self._stage.send(played)
        return self._film_live(order, trial, filming)

    def _film_live(self, order: RolloutTask, trial: EpisodeSpec, quota: Quota) -> None:
        """While there is room. The job's processes share the count, but not the extremes."""
        counter = QuotaCounter(self._home, order.job, quota)
        period = order.checkpoint.number, order.digests, order.replaced
        is_filmed = bool(quota.best or quota.worst) or counter.attempt(period)
        played = self._play(order, trial, film=is_filmed)
        episode = played.episode
        vars(episode).update(recipe=None, **no_replay("the same seed and actions play differently"))
        self._extremes = quota.extremes([*self._extremes, episode])
        is_kept = is_filmed and bool(counter.claim(period, episode) or episode in self._extremes)
        self._stage.send(played, with_footage=is_kept)

    def _play(self, order: RolloutTask, trial: EpisodeSpec, *, film: bool) -> PlayedEpisode:
        blank = order.blank_episode(trial)
        return self._stage.play(blank, self._policy, film=film, options=trial.options)


class Watchdog:
    """Prints the stack and ends the process when it hangs, even inside native code."""

    def __init__(self) -> None:
        self._seconds = self._next_winding = 0.0

    def allow(self, seconds: float) -> None:
        self._seconds, self._next_winding = seconds, 0.0
        self.feed()

    def feed(self) -> None:
        # Winding starts a thread, so it is done now and then, with that much time added.
        if (now := time.monotonic()) >= self._next_winding:
            self._next_winding = now + self._seconds / 10
            faulthandler.dump_traceback_later(self._seconds * 1.1, exit=True, file=2)

    def rest(self) -> None:
        faulthandler.cancel_dump_traceback_later()


class Child:
    """Plays the trials of one job and one version of its code, so its imports stay valid."""

    def __init__(self, home: Path, replies: TextIO) -> None:
        self._home, self._replies = home, replies
        self._folder = str(Path.cwd())  # before the user's code can change it
        self._watchdog = Watchdog()
        self._stage: EpisodeRunner | None = None
        self._performer: TaskRunner | None = None

    def serve(self, task: Task) -> None:
        try:
            self._watchdog.allow(max(LOADING_SECONDS, task.step_timeout))
            if isinstance(task, Replay):
                self._film(task)
            else:
                self._fill(task)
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

    def _fill(self, order: RolloutTask) -> None:
        stage = self._stage = self._stage or self._set_stage(order)
        if order.spec.checkpoints and not order.trials:
            return
        if self._performer is None or not self._performer.can_play(order):
            self._performer = TaskRunner(self._home, self._folder, stage, order)
        for trial in order.trials:
            self._begin(order.id_of(trial), order)
            self._performer.perform(order, trial)

    def _set_stage(self, order: RolloutTask) -> EpisodeRunner:
        if hasattr(os, "nice"):
            os.nice(10)  # so that a replay which somebody waits for goes first
        seed_globals(0)
        scene = scene_of(order.spec)
        scene.rehearse(film=order.spec.film != "none")
        return EpisodeRunner(scene, self._spool_writer, self._watchdog.feed)

    def _begin(self, episode_id: str, task: Task) -> None:
        self._say(playing=episode_id)
        self._watchdog.allow(task.step_timeout)

    def _say(self, **message: object) -> None:
        print(json.dumps(message), file=self._replies, flush=True)


def main() -> None:
    requests, replies = _take_standard_streams()
    faulthandler.enable(all_threads=False)
    orders: queue.Queue[str] = queue.Queue()
    threading.Thread(target=_listen, args=(requests, orders), daemon=True).start()
    prepare_rendering()
    child = Child(Path(sys.argv[1]), replies)
    # Only now, so that none of the user's files stands in for a module that we need.
    sys.path.insert(0, str(Path.cwd()))
    del sys.argv[1:]
    while True:
        child.serve(TASK.validate_json(orders.get()))


def _take_standard_streams() -> tuple[TextIO, TextIO]:
    """Keep them for the parent: the user's prints go to stderr, and reads find nothing."""
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def _listen(requests: TextIO, orders: queue.Queue[str]) -> None:
    for line in requests:
        orders.put(line)
    if hasattr(os, "killpg") and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


if __name__ == "__main__":
    main()
