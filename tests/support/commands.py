"""Running rollreel as its user does."""

import contextlib
import json
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

PAINTED = "tests.support.painted:Painted-v0"
COMMAND = [sys.executable, "-P", "-m", "rollreel"]


def rollreel(*arguments, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == status, done.stderr
    return done


def stored(*arguments):
    """The episodes as JSON, by seed."""
    return json.loads(rollreel("episodes", "--format", "json", "--sort", "seed", *arguments).stdout)


@contextlib.contextmanager
def started(*arguments, command=COMMAND, **options):
    process = subprocess.Popen([*command, *map(str, arguments)], text=True, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()


def wait_for(condition, seconds=120):
    """Poll until the condition gives something. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return found


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return path


def processes_naming(folder):
    """Live processes with this folder on their command line, as our children and ffmpeg have."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if str(folder) in " ".join(process.info["cmdline"] or [])
    ]
