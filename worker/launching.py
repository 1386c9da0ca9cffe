"""Starting a worker's child. This loads at once, so a command can start its children first."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from rollreel.core.processes import OWN_GROUP, python_main

# Each child has one core, and a seed's episode must not depend on how many there are.
_SETTINGS = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    # The most that glibc would raise these to. Until then it maps memory afresh for each frame.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}

_early: dict[tuple[str, str, Path, int], subprocess.Popen[bytes]] = {}


def launch_child(python: str, folder: str, home: Path, index: int) -> subprocess.Popen[bytes]:
    """Or hand over the very same one, if it has a head start."""
    own = {"ROLLREEL_PROCESS_INDEX": str(index), "PYTHONIOENCODING": "utf-8:backslashreplace"}
    return _early.pop((python, folder, home, index), None) or subprocess.Popen(
        [*python_main("rollreel.worker.child", python), str(home)],
        cwd=folder,
        env=_SETTINGS | os.environ | own,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        **OWN_GROUP,
    )


@contextlib.contextmanager
def head_start(home: Path, processes: int) -> Iterator[None]:
    """The children of a pool in this Python and folder load while the block opens its library."""
    try:
        with contextlib.suppress(OSError):  # the pool will try again, and say what is wrong
            for index in range(processes):
                key = sys.executable, str(Path.cwd()), home, index
                _early[key] = launch_child(*key)
        yield
    finally:
        while _early:
            with _early.popitem()[1] as unused:
                unused.kill()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
