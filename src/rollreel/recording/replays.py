"""Having another process replay episodes. rollout/child.py answers, and gives the protocol."""

import base64
import contextlib
import json
import math
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from typing_extensions import Self

from rollreel.core.episode import Episode, StoredRecipe
from rollreel.core.locks import FileLock
from rollreel.core.processes import OWN_GROUP, python_running
from rollreel.core.spool import Spool
from rollreel.core.trace import Trace

PROTOCOL = 2
"""It rises when a child of the version before would misplay a job. 0.1.0 names none."""

_CHECK_SECONDS = 30
_FILM_SECONDS = 1800
_UNFINISHED = "The process that replays it did not finish."


@dataclass(frozen=True)
class Replay:
    """An episode with all that a child needs to film it, as that never opens the library."""

    episode: str
    recipe: StoredRecipe
    trace: bytes
    step_timeout: float = _FILM_SECONDS
    on_failure: Callable[[], None] = lambda: None
    """It stays with the sender."""
    is_for_poster: bool = False

    def to_json(self) -> str:
        trace = base64.urlsafe_b64encode(self.trace).decode()
        fields = {"episode": self.episode, "recipe": self.recipe, "trace": trace}
        # Left out where it can be, as a child of 0.1.0 does not know it.
        poster = {"is_for_poster": True} if self.is_for_poster else {}
        return json.dumps(fields | {"step_timeout": self.step_timeout} | poster)

    @classmethod
    def from_json(cls, line: bytes | str) -> Self:
        fields = json.loads(line)
        return cls(**fields | {"trace": base64.urlsafe_b64decode(fields["trace"])})


@dataclass(frozen=True)
class BlindReplays:
    """Episodes to replay without frames, for a job. Each takes so little that they go together."""

    job: str
    replays: list[Replay]

    @property
    def step_timeout(self) -> float:
        return self.replays[0].step_timeout

    def to_json(self) -> str:
        return json.dumps({"job": self.job, "replays": [each.to_json() for each in self.replays]})


def replays_in_child(episode: Episode, trace: Trace) -> bool:
    """Whether it replays exactly. Without drawing, so it takes about as long as starting Python."""
    assert episode.recipe
    replay = Replay(episode.id, episode.recipe, trace.to_bytes())
    return not ReplayProcess([replay]).wait(_CHECK_SECONDS)


def film_in_child(home: Path, replays: list[Replay]) -> dict[str, str]:
    """Returns why episodes were not filmed, by their ids."""
    # One at a time on a machine, however many trainers ask.
    with FileLock(Spool(home).host_lock_path("replay")) as turn:
        turn.acquire(seconds=_FILM_SECONDS)
        failures = ReplayProcess(replays, home).wait(_FILM_SECONDS)
    for replay in replays:
        if replay.episode in failures:
            replay.on_failure()
    return failures


class ReplayProcess:
    """Films into the spool of `home`, or without one only checks that the episodes replay.

    Its tasks and answers are files, so it needs no thread, and finishes even if the trainer exits.
    It gives way to training, unless it `is_awaited`: the trainer would only wait the longer."""

    def __init__(
        self, replays: list[Replay], home: Path | None = None, *, is_awaited: bool = False
    ) -> None:
        self._failures = {each.episode: _UNFINISHED for each in replays}
        self._process: subprocess.Popen[bytes] | None = None
        code = f"from rollreel.rollout.child import main; main(is_awaited={is_awaited})"
        with contextlib.suppress(OSError), tempfile.TemporaryFile() as tasks:
            tasks.writelines(f"{each.to_json()}\n".encode() for each in replays)
            tasks.seek(0)
            self._answers = tempfile.TemporaryFile()  # noqa: SIM115
            self._process = subprocess.Popen(
                [*python_running(code), *([str(home)] if home else [])],
                stdin=tasks,
                stdout=self._answers,
                stderr=subprocess.DEVNULL,
                **OWN_GROUP,
            )

    def ends_by(self, deadline: float) -> bool:
        """On the monotonic clock."""
        while self._process and self._process.poll() is None:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.005)
        return True

    def wait(self, seconds: float = math.inf) -> dict[str, str]:
        """Returns why episodes failed, by their ids. It is killed if it takes longer."""
        if process := self._process:
            if not self.ends_by(time.monotonic() + seconds):
                process.kill()
                process.wait()
            self._read_answers()
            self._process = None
            self._answers.close()
        return {episode_id: cause for episode_id, cause in self._failures.items() if cause}

    def _read_answers(self) -> None:
        playing = ""
        self._answers.seek(0)
        for message in filter(None, map(read_message, self._answers)):
            if "playing" in message:
                playing = message["playing"]
            else:
                self._failures[playing] = message.get("refused") or message.get("failure") or ""


def read_message(line: bytes) -> dict[str, Any] | None:
    """None for what a start-up hook of the user's interpreter printed before the child began."""
    with contextlib.suppress(ValueError):
        if isinstance(message := json.loads(line), dict):
            return message
    return None
