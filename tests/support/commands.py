"""Running rollreel as its user does."""

import contextlib
import io
import json
import logging
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from unittest import mock

import psutil
import pytest

from rollreel import cli

PAINTED = "tests.support.painted:Painted-v0"
COMMAND = [sys.executable, "-P", "-m", "rollreel"]


def rollreel(*arguments, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == status, done.stderr
    return done


def call(*arguments, status=0, input=""):
    """Like `rollreel`, without a second to start Python. Not for a command that plays or serves."""
    command = ["rollreel", *map(str, arguments)]
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.multiple(sys, argv=command, stdin=io.StringIO(input), stdout=out, stderr=err),
        pytest.raises(SystemExit) as ended,
    ):
        cli.main()
    logging.setLogRecordFactory(logging.LogRecord)  # the command's own would outlive it
    assert (ended.value.code or 0) == status, err.getvalue()
    return subprocess.CompletedProcess(command, status, out.getvalue(), err.getvalue())


def stored(*arguments):
    """The episodes as JSON, by seed."""
    return json.loads(call("episodes", "--format", "json", "--sort", "seed", *arguments).stdout)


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


def left_by_killed_writers(library):
    """In the spool. A kill between a writer's lock and its folder leaves the lock, for an hour."""
    return [path for path in library.spool.folder.iterdir() if path.suffix != ".lock"]


def processes_naming(folder):
    """Live processes with this folder on their command line, as our children and ffmpeg have."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if str(folder) in " ".join(process.info["cmdline"] or [])
    ]
