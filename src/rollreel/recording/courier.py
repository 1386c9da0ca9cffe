"""Getting a trainer's episodes into the library, off its thread."""

import contextlib
import os
import queue
import threading
import time
from collections.abc import Callable
from pathlib import Path

from rollreel.episodes.episode import Episode
from rollreel.recording.camera import Camera
from rollreel.recording.guard import Guard, SharedGuard
from rollreel.recording.keeper_link import KeeperLink
from rollreel.recording.outbox import Outbox
from rollreel.recording.replays import ReplayRequest, film_by_replay
from rollreel.settings import Settings

_HAND_IN_SECONDS, _BUSY_HAND_IN_SECONDS = 1.0, 4.0
_BUSY_RECORDS_A_SECOND = 20
_STALL_SECONDS = 20
_WAITING_CAMERAS = 4

Warn = Callable[[str, str], None]


def _choose_pause(records_a_second: float) -> float:
    """Each bundle costs a transaction, and nobody follows a flood of episodes one by one."""
    return _BUSY_HAND_IN_SECONDS if records_a_second > _BUSY_RECORDS_A_SECOND else _HAND_IN_SECONDS


class Courier:
    """One for each library that a process records into, for as long as a recorder uses it."""

    _all: dict[tuple[int, Settings], "Courier"] = {}

    @classmethod
    def hire(cls, settings: Settings) -> "Courier":
        key = os.getpid(), settings
        courier = cls._all.get(key) or cls._all.setdefault(key, cls(settings))
        courier._users += 1
        return courier

    def __init__(self, settings: Settings) -> None:
        settings.make_home()
        self.outbox = Outbox(settings.recording_home)
        self._settings = settings
        self._users = 0
        self._damaged_before = set(self.outbox.spool.damaged())
        self._guard = SharedGuard()
        self._keeper = KeeperLink(settings, self.outbox.spool)
        self._cameras: queue.Queue[tuple[Episode, Camera, Warn]] = queue.Queue(_WAITING_CAMERAS)
        self._replays: queue.Queue[ReplayRequest] = queue.Queue()
        self._dismissed = threading.Event()
        for work in self._finish_films, self._film_replays:
            threading.Thread(target=work, name="rollreel-courier", daemon=True).start()

    def finish_film(self, episode: Episode, camera: Camera, warn: Warn) -> None:
        """Waits while the encoders are several episodes behind."""
        self._cameras.put((episode, camera, warn))

    def film_by_replay(self, request: ReplayRequest) -> None:
        self._replays.put(request)

    def dismiss(self, patience: float) -> None:
        """Wait until all is in the library, or else leave it in the spool with a warning."""
        deadline = time.monotonic() + patience
        try:
            while self._cameras.unfinished_tasks + self._replays.unfinished_tasks:
                if time.monotonic() > deadline:
                    break
                time.sleep(0.01)
            self._hand_in()
            self._wait_until_stored(deadline)
            if damaged := sorted(set(self.outbox.spool.damaged()) - self._damaged_before):
                self._guard.warn_once("damaged", f"Episodes in {damaged[0]} cannot be read.")
            if refusal := self._keeper.refusal():
                kept = f"It is kept in {self.outbox.spool.folder}; `rollreel sync` tries again."
                self._guard.warn_once("refused", f"The server refused a record. {refusal} {kept}")
        finally:
            self._users -= 1
            if not self._users:
                self._all.pop((os.getpid(), self._settings), None)
                self._dismissed.set()
                with self._guard:
                    self._keeper.close()
                    self.outbox.close()

    def _finish_films(self) -> None:
        pause = _HAND_IN_SECONDS
        while not self._dismissed.is_set():
            before = self.outbox.sent
            self._finish_films_until(time.monotonic() + pause)
            self._hand_in()
            pause = _choose_pause((self.outbox.sent - before) / pause)

    def _finish_films_until(self, end: float) -> None:
        with contextlib.suppress(queue.Empty):
            while (left := end - time.monotonic()) > 0:
                self._finish_film(*self._cameras.get(timeout=left))
                self._cameras.task_done()

    def _finish_film(self, episode: Episode, camera: Camera, warn: Warn) -> None:
        footage, files = camera.finish(episode.id, episode.length)
        if footage.failure:
            warn("film", f"Episodes are stored, but filming failed: {footage.failure}")
        for warning in footage.warnings[:1]:
            warn("frames", warning)
        with self._guard:
            self.outbox.send(footage, files)
        camera.discard()

    def _film_replays(self) -> None:
        while not self._dismissed.is_set():
            try:
                requests = [self._replays.get(timeout=1)]
            except queue.Empty:
                continue
            while not self._replays.empty():
                requests.append(self._replays.get())
            self._hand_in()  # An episode must reach the library before its footage.
            with Guard():
                causes = film_by_replay(self._settings.recording_home, requests).values()
                for cause in filter(None, causes):
                    self._guard.warn_once("replay", f"An episode was not filmed. {cause}")
            for _ in requests:
                self._replays.task_done()

    def _hand_in(self) -> None:
        with self._guard:
            if self._dismissed.is_set():
                return
            self.outbox.hand_in()
            if self.outbox.spool.peek():
                self._keeper.summon()
            if trouble := self._keeper.trouble():
                self._warn_unstored(trouble)

    def _wait_until_stored(self, deadline: float) -> None:
        waiting: list[Path] = self.outbox.spool.peek()
        stall = time.monotonic() + _STALL_SECONDS
        while still := [bundle for bundle in waiting if bundle.exists()]:
            if len(still) < len(waiting):
                waiting, stall = still, time.monotonic() + _STALL_SECONDS
            self._hand_in()
            if self._keeper.trouble() or time.monotonic() > deadline:
                return
            if time.monotonic() > stall:
                self._warn_unstored(f"{self._settings.server or 'The database'} is slow to answer.")
                return
            time.sleep(0.02)

    def _warn_unstored(self, cause: str) -> None:
        cure = f"Episodes wait in {self.outbox.spool.folder}; `rollreel sync` stores them."
        self._guard.warn_once("unstored", f"{cause} {cure}")
