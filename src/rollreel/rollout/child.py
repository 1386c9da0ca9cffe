"""A process that replays episodes, with an optional HOME as its argument.

It reads one task a line, as JSON, and answers with lines of JSON: `playing` before each episode,
then `done` with any `failure`, or `refused`. Videos go to the spool of HOME. Without one, it only
checks that each episode replays. A worker also sends replays without frames, several in a task, and
replays for a poster, which is the `answer`. Its child (worker/child.py) takes other tasks too.
"""

import base64
import contextlib
import faulthandler
import functools
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from rollreel.core.episode import Observations
from rollreel.core.trace import Trace
from rollreel.errors import RollreelError
from rollreel.recording.replays import PROTOCOL, Replay
from rollreel.recording.writer import SpoolWriter
from rollreel.rollout.graphics import prepare_rendering
from rollreel.rollout.replay import film_replay, replay, replay_poster, send_observations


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
    """Make it before any of the user's code runs."""

    def __init__(self) -> None:
        self.tasks, self._replies = reserve_standard_streams()
        self.home = Path(sys.argv.pop()) if sys.argv[1:] else None
        self.watchdog = Watchdog()
        self.answer: object = None
        """What the latest task found out, if that fits in no bundle."""
        faulthandler.enable(all_threads=False)
        prepare_rendering()

    @functools.cached_property
    def spool_writer(self) -> SpoolWriter:
        assert self.home
        return SpoolWriter(self.home)

    def serve(self, work: Callable[[], str | None]) -> None:
        """`work` returns why an episode was not filmed, if that is so."""
        self.answer = None
        try:
            failure = work()
            if self.home:
                self.spool_writer.commit()
        except RollreelError as error:
            self._say(refused=str(error))
        else:
            self._say(done=True, failure=failure, answer=self.answer, protocol=PROTOCOL)
        self.watchdog.rest()

    def begin(self, episode_id: str, step_timeout: float) -> None:
        self._say(playing=episode_id)
        self.watchdog.allow(step_timeout)

    def run(self, line: bytes) -> str | None:
        if "replays" in (fields := json.loads(line)):
            self._observe(fields["job"], list(map(Replay.from_json, fields["replays"])))
            return None
        task = Replay.from_json(line)
        self.begin(task.episode, task.step_timeout)
        trace, on_step = Trace.from_bytes(task.trace), self.watchdog.feed
        if task.is_for_poster:
            with contextlib.suppress(Exception, SystemExit):
                poster = replay_poster(task.recipe, trace, on_step)
                self.answer = poster and base64.b64encode(poster).decode()
            return None
        if self.home:
            return film_replay(self.spool_writer, task.episode, task.recipe, trace, on_step)
        replay(task.recipe, trace, on_step=on_step)
        return None

    def _observe(self, job: str, replays: list[Replay]) -> None:
        lower_priority()
        for each in replays:
            self.begin(each.episode, each.step_timeout)
            result, trace = (
                Observations(episode=each.episode, job=job),
                Trace.from_bytes(each.trace),
            )
            send_observations(self.spool_writer, result, each.recipe, trace, self.watchdog.feed)

    def _say(self, **message: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # a trainer need not wait
            self._replies.write(f"{json.dumps(message)}\n".encode())
            self._replies.flush()


def reserve_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Keep them for the parent: the user's prints go to stderr, and reads find nothing."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


@functools.cache
def lower_priority() -> None:
    """To training, and to a replay that somebody waits for. Only once."""
    if hasattr(os, "nice"):
        os.nice(10)


def main(*, is_awaited: bool = False) -> None:
    child = Child()
    if child.home and not is_awaited:
        lower_priority()
    for line in child.tasks.readlines():
        child.serve(functools.partial(child.run, line))
    if child.home:
        child.spool_writer.close()
