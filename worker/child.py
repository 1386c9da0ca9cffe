"""The process in which a worker runs the user's code, with the home folder as its argument.

It answers as rollout/child.py does, and dies when its parent does. The client's only replays.
"""

import functools
import os
import queue
import signal
import sys
import threading
from pathlib import Path
from typing import BinaryIO

from rollreel import IS_CLIENT
from rollreel.core.processes import loading_modules
from rollreel.rollout.child import Child


def main() -> None:
    if IS_CLIENT:
        child = Child()
    else:
        with loading_modules():
            from rollreel.worker.job_child import JobChild

        child = JobChild()
    lines: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_listen, args=(child.tasks, lines), daemon=True).start()
    # Only now, so that none of the user's files stands in for a module that we need.
    sys.path.insert(0, str(Path.cwd()))
    while True:
        child.serve(functools.partial(child.run, lines.get()))


def _listen(tasks: BinaryIO, lines: queue.Queue[bytes]) -> None:
    for line in tasks:
        lines.put(line)
    if hasattr(os, "killpg") and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(1)
