"""The process that replays a trainer's episodes: `python -P -m rollreel.rollout.replayer [HOME]`.

It reads them from stdin and prints a line of JSON for each: its id, and why it failed or null. With
a home, it films them into that spool.
"""

import contextlib
import json
import os
import sys
from pathlib import Path

from rollreel.core.packing import unpack
from rollreel.core.trace import Trace
from rollreel.recording.writer import SpoolWriter
from rollreel.rollout.graphics import prepare_rendering
from rollreel.rollout.replay import film_replay, replay


def main() -> None:
    requests = unpack(sys.stdin.buffer.read())
    answers = os.dup(1)
    os.dup2(2, 1)
    prepare_rendering()
    if len(sys.argv) == 1:
        for episode_id, recipe, trace in requests:
            replay(recipe, Trace.from_bytes(trace))
            _answer(answers, episode_id, None)
        return
    if hasattr(os, "nice"):
        os.nice(10)
    with contextlib.closing(SpoolWriter(Path(sys.argv[1]))) as spool_writer:
        for episode_id, recipe, trace in requests:
            failure = film_replay(spool_writer, episode_id, recipe, Trace.from_bytes(trace))
            spool_writer.hand_in()
            _answer(answers, episode_id, failure)


def _answer(pipe: int, episode_id: str, failure: str | None) -> None:
    with contextlib.suppress(BrokenPipeError):  # the trainer need not wait
        os.write(pipe, f"{json.dumps([episode_id, failure])}\n".encode())


if __name__ == "__main__":
    main()
