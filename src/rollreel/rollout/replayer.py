"""The process that replays a trainer's episodes: `python -P -m rollreel.rollout.replayer [HOME]`.

It reads them from stdin and prints the id of each that came out the same. With a home, it films
them into that spool.
"""

import contextlib
import os
import sys
from pathlib import Path

from rollreel.episodes.packing import unpack
from rollreel.episodes.trace import Trace
from rollreel.recording.outbox import Outbox
from rollreel.rollout.headless import prepare_rendering
from rollreel.rollout.replay import film_replay, replay


def main() -> None:
    requests = unpack(sys.stdin.buffer.read())
    answers = os.dup(1)
    os.dup2(2, 1)
    prepare_rendering()
    if len(sys.argv) == 1:
        for episode_id, recipe, trace in requests:
            replay(recipe, Trace.from_bytes(trace))
            os.write(answers, f"{episode_id}\n".encode())
        return
    if hasattr(os, "nice"):
        os.nice(10)
    with contextlib.closing(Outbox(Path(sys.argv[1]))) as outbox:
        for episode_id, recipe, trace in requests:
            failure = film_replay(outbox, episode_id, recipe, Trace.from_bytes(trace))
            outbox.hand_in()
            with contextlib.suppress(BrokenPipeError):  # the trainer need not wait
                os.write(answers, b"" if failure else f"{episode_id}\n".encode())


if __name__ == "__main__":
    main()
