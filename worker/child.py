"""The process in which users' code runs: `python -P -m rollreel.worker.child HOME`.

It reads one order a line and answers with lines of JSON: `playing` before each trial, then
`done` or `refused`. Episodes go to the spool. It dies when its parent does.
"""

import faulthandler
import json
import os
import queue
import signal
import sys
import threading
import time
from pathlib import Path
from typing import TextIO

from rollreel.errors import RollreelError
from rollreel.recording.outbox import Outbox
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.headless import prepare_rendering
from rollreel.rollout.loading import policy_of, scene_of
from rollreel.rollout.loop import Stage
from rollreel.rollout.policies import Policy
from rollreel.rollout.seeding import seed_globals
from rollreel.worker.orders import Order

LOADING_SECONDS = 600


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
    """Serves one job, so what it has loaded stays valid."""

    def __init__(self, home: Path, replies: TextIO) -> None:
        self._home, self._replies = home, replies
        self._watchdog = Watchdog()
        self._stage: Stage | None = None
        self._policy: tuple[Checkpoint, Policy] | None = None

    def serve(self, order: Order) -> None:
        try:
            self._fill(order)
        except RollreelError as error:
            self._say(refused=str(error))
        else:
            self._say(done=True)
        self._watchdog.rest()

    def _fill(self, order: Order) -> None:
        self._watchdog.allow(max(LOADING_SECONDS, order.spec.step_timeout))
        stage = self._stage = self._stage or self._set_stage(order)
        if order.trials or order.spec.checkpoints is None:
            policy = self._load_policy(order, stage)
            for trial in order.trials:
                self._say(playing=trial.id)
                self._watchdog.allow(order.spec.step_timeout)
                stage.send(stage.play(order.blank_episode(trial), policy, film=order.films))
        stage.outbox.hand_in()

    def _set_stage(self, order: Order) -> Stage:
        seed_globals(0)
        scene = scene_of(order.spec)
        scene.rehearse(film=order.films)
        return Stage(scene, Outbox(self._home), self._watchdog.feed)

    def _load_policy(self, order: Order, stage: Stage) -> Policy:
        if self._policy is None or self._policy[0] != order.checkpoint:
            seed_globals(0)
            self._policy = order.checkpoint, policy_of(order.spec, order.checkpoint, stage.scene)
        return self._policy[1]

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
        child.serve(Order.model_validate_json(orders.get()))


def _take_standard_streams() -> tuple[TextIO, TextIO]:
    """Keep them for the parent: the user's prints go to stderr, and reads find nothing."""
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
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
