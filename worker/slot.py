"""A place for one child process at a time."""

import dataclasses
import threading

from rollreel.episodes.episode import Episode, Footage
from rollreel.episodes.values import clean_text
from rollreel.errors import InputError
from rollreel.library.jobs import Site
from rollreel.library.library import Library
from rollreel.library.replays import get_replay
from rollreel.recording.outbox import Outbox
from rollreel.worker.allowed import allowed_recipe, read_allowed
from rollreel.worker.orders import Batch, Order, Replay, Shoot, Task
from rollreel.worker.process import ChildDied, ChildProcess

_LOADING_TRIES = 3


@dataclasses.dataclass(frozen=True)
class Role:
    """A child serves one role. Each job is a new one, and so reads the user's files afresh."""

    site: Site
    job: str | None = None
    """None for work that needs none of the user's code."""


class Slot:
    def __init__(self, library: Library, index: int) -> None:
        self._library, self._index = library, index
        self._child: ChildProcess | None = None
        self._role: Role | None = None
        self._code: str | None = None

    def fill(self, role: Role, batch: Batch, stop: threading.Event) -> None:
        """A crash costs only the episode in which it came."""
        if isinstance(batch, Shoot):
            for episode_id in batch.episodes:
                self._film(role, episode_id, batch.step_timeout, stop)
        else:
            if self._code not in (None, batch.code):  # the child has imported another version
                self.dismiss()
            self._code = batch.code
            while rest := self._play(role, batch, stop):
                batch = rest

    def cast(self, role: Role) -> ChildProcess:
        if self._role != role or not (self._child and self._child.is_alive):
            self.dismiss()
        home = self._library.settings.home
        self._child, self._role = self._child or ChildProcess(role.site, home, self._index), role
        return self._child

    def dismiss(self) -> None:
        if self._child:
            self._child.kill()
            self._child = None

    def _play(self, role: Role, order: Order, stop: threading.Event) -> Order | None:
        """Returns what a crash left of the order."""
        try:
            self._hand_over(role, order, stop)
        except ChildDied as death:
            if death.playing is None:
                raise
            at = [order.id_of(trial) for trial in order.trials].index(death.playing)
            fate = {"error": clean_text(death, 20_000), "no_video_cause": "Its process died."}
            episode = order.blank_episode(order.trials[at])
            vars(episode).update(ended="error", reason="error", **fate)
            self._send(episode)
            return order.only(rest) if (rest := order.trials[at + 1 :]) else None
        return None

    def _film(self, role: Role, episode_id: str, timeout: float, stop: threading.Event) -> None:
        if not (found := get_replay(self._library, episode_id)):
            return
        recipe, trace, is_upload = found
        try:
            if is_upload:
                recipe = allowed_recipe(read_allowed(self._library.settings.recipes), recipe, trace)
            task = Replay(episode=episode_id, recipe=recipe, trace=trace, step_timeout=timeout)
            self._hand_over(role, task, stop)
        except (ChildDied, InputError) as fault:
            self._send(Footage(episode=episode_id, failure=clean_text(fault, 5000)))

    def _hand_over(self, role: Role, task: Task, stop: threading.Event) -> None:
        """A child that was killed before it began an episode is replaced, and costs nothing."""
        for tries_left in reversed(range(_LOADING_TRIES)):
            try:
                return self.cast(role).fill(task, stop)
            except ChildDied as death:
                if death.playing or not death.was_killed or not tries_left:
                    raise
        return None

    def _send(self, record: Episode | Footage) -> None:
        outbox = Outbox(self._library.settings.home)
        try:
            outbox.send(record)
        finally:
            outbox.close()
