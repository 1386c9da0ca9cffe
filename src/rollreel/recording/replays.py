"""Having another process replay episodes. rollout/child.py answers, and gives the protocol."""

import base64
import contextlib
import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from typing_extensions import Self

from rollreel.core.episode import Episode, StoredRecipe
from rollreel.core.locks import FileLock
from rollreel.core.processes import OWN_GROUP, python_main
from rollreel.core.spool import Spool
from rollreel.core.trace import Trace

PROTOCOL = 2
"""It rises when a child of the version before would misplay a job. 0.1.0 names none."""

_CHECK_SECONDS = 30
_FILM_SECONDS = 1800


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
    return not _run_child(
        [], [Replay(episode.id, episode.recipe, trace.to_bytes())], _CHECK_SECONDS
    )


def film_in_child(home: Path, replays: list[Replay]) -> dict[str, str]:
    """Returns why episodes were not filmed, by their ids."""
    # One at a time on a machine, however many trainers ask.
    with FileLock(Spool(home).host_lock_path("replay")) as turn:
        turn.acquire(seconds=_FILM_SECONDS)
        failures = _run_child([str(home)], replays, _FILM_SECONDS)
    for replay in replays:
        if replay.episode in failures:
            replay.on_failure()
    return failures


def _run_child(arguments: list[str], replays: list[Replay], seconds: float) -> dict[str, str]:
    """It gets all its tasks at once, so that it finishes them even if the trainer exits."""
    failures = {each.episode: "The process that replays it did not finish." for each in replays}
    try:
        done = subprocess.run(
            [*python_main("rollreel.rollout.child"), *arguments],
            input="".join(f"{each.to_json()}\n" for each in replays).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=seconds,
            **OWN_GROUP,
        )
    except (OSError, subprocess.TimeoutExpired):
        return failures
    playing = ""
    for message in filter(None, map(read_message, done.stdout.splitlines())):
        if "playing" in message:
            playing = message["playing"]
        else:
            failures[playing] = message.get("refused") or message.get("failure") or ""
    return {episode_id: cause for episode_id, cause in failures.items() if cause}


def read_message(line: bytes) -> dict[str, Any] | None:
    """None for what a start-up hook of the user's interpreter printed before the child began."""
    with contextlib.suppress(ValueError):
        if isinstance(message := json.loads(line), dict):
            return message
    return None
