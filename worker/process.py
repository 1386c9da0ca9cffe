"""The parent's hold on one child process."""

import contextlib
import os
import queue
import signal
import sys
import threading
from collections import deque
from pathlib import Path
from typing import IO, Any

from rollreel.errors import RollreelError
from rollreel.library.jobs import Runtime
from rollreel.recording.replays import PROTOCOL, read_message
from rollreel.worker.launching import launch_child
from rollreel.worker.tasks import RolloutTask, Task

_HANG_MARK = "Timeout ("
_STOPPING_SECONDS = 5  # a server first ends its requests


class JobError(RollreelError):
    """A job cannot go on."""


class TaskRefusedError(JobError):
    """The child said why it cannot do a task, and is fit for the next."""


class ChildDied(JobError):
    def __init__(self, message: str, playing: str | None, status: int) -> None:
        super().__init__(message)
        self.playing = playing
        self.was_killed = status in (-9, -15)  # from outside, by SIGKILL or SIGTERM


class Stopped(Exception):
    """The work was called off."""


def this_runtime() -> Runtime:
    return Runtime(sys.executable, str(Path.cwd()))


def can_reach(runtime: Runtime) -> bool:
    return os.access(runtime.python, os.X_OK) and Path(runtime.folder).is_dir()


class ChildProcess:
    def __init__(self, runtime: Runtime, home: Path, index: int) -> None:
        self._messages: queue.Queue[dict[str, Any]] = queue.Queue()
        self._last_output: deque[str] = deque(maxlen=60)
        self._python = runtime.python
        self._protocol = PROTOCOL if runtime.python == sys.executable else None
        try:
            self._process = launch_child(runtime.python, runtime.folder, home, index)
        except OSError as error:
            raise JobError(
                f"Cannot start {runtime.python} in {runtime.folder}: {error.strerror}."
            ) from error
        self._relay = threading.Thread(
            target=self._relay_output, args=[self._process.stderr], daemon=True
        )
        self._relay.start()
        threading.Thread(
            target=self._read_messages, args=[self._process.stdout], daemon=True
        ).start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, task: Task, stop: threading.Event) -> Any:
        """Returns the child's answer."""
        if isinstance(task, RolloutTask):
            self._check_protocol(task, stop)
        return self._exchange(task, stop).get("answer")

    def _check_protocol(self, task: RolloutTask, stop: threading.Event) -> None:
        """Another rollreel would store episodes under ids that the job never finds."""
        if self._protocol is None:
            self._protocol = self._exchange(task.only([]), stop).get("protocol", 1)
        if self._protocol != PROTOCOL:
            raise TaskRefusedError(
                f"The job's Python, {self._python}, has another version of rollreel than the "
                "worker. Install the same one there, and retry the job."
            )

    def _exchange(self, task: Task, stop: threading.Event) -> dict[str, Any]:
        """Returns the child's last message."""
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.write(task.to_json().encode() + b"\n")
            self._process.stdin.flush()
        playing = None
        while "done" not in (message := self._receive(stop)):
            if "refused" in message:
                raise TaskRefusedError(message["refused"])
            if "died" in message:
                # Slurm and systemd signal all of a job's processes. The episode is not at fault.
                was_terminated = self._process.returncode == -signal.SIGTERM
                if playing and was_terminated and stop.wait(_STOPPING_SECONDS):
                    raise Stopped
                raise ChildDied(
                    self._explain_death(task, playing), playing, self._process.returncode
                )
            playing = message["playing"]
        return message

    def kill(self) -> None:
        """End it, with any process that the user's code started."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if hasattr(os, "killpg"):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
        self._process.wait()
        with contextlib.suppress(OSError):
            assert self._process.stdin
            self._process.stdin.close()

    def _receive(self, stop: threading.Event) -> dict[str, Any]:
        while not stop.is_set():
            # The pipe alone cannot tell: a process that the child forked may hold it open.
            has_died = self._process.poll() is not None
            with contextlib.suppress(queue.Empty):
                return self._messages.get(timeout=0.1)
            if has_died:
                return {"died": True}
        raise Stopped

    def _explain_death(self, task: Task, playing: str | None) -> str:
        self.kill()
        self._relay.join(timeout=2)
        status, output = self._process.returncode, "".join(self._last_output).rstrip()
        if _HANG_MARK in output and playing:
            cause = f"hung: no step finished in {task.step_timeout:g} s (see --step-timeout)"
        elif status < 0:
            cause = f"was ended by {signal.Signals(-status).name}"
        else:
            cause = f"exited with status {status}"
        doing = "playing this episode" if playing else "loading the job"
        return f"The process {doing} {cause}." + (
            f" Its last output:\n\n{output}" if output else ""
        )

    def _read_messages(self, pipe: IO[bytes]) -> None:
        with pipe:
            for message in filter(None, map(read_message, pipe)):
                self._messages.put(message)

    def _relay_output(self, pipe: IO[bytes]) -> None:
        is_crash_report = False
        with pipe:
            while line := pipe.readline(2000).decode(errors="replace"):
                # The crash report is shown with the episode, so it need not be shown twice.
                is_crash_report |= line.startswith((_HANG_MARK, "Fatal Python error"))
                self._last_output.append(line)
                if not is_crash_report:
                    with contextlib.suppress(OSError, ValueError):
                        sys.stderr.write(line)
