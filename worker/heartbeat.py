"""Telling the library that this process is alive."""

import contextlib
import threading
import time

from rollreel.episodes.ids import new_id
from rollreel.errors import StorageError
from rollreel.library import workers
from rollreel.library.library import Library

_BEAT_SECONDS = 2


class Heartbeat:
    def __init__(self, library: Library, slots: int, *, takes_jobs: bool) -> None:
        self.worker_id = new_id()
        self._library, self._slots, self._takes_jobs = library, slots, takes_jobs
        self._stop = threading.Event()
        self._last_outage = -float("inf")
        self._beat()
        self._thread = threading.Thread(target=self._keep_beating, daemon=True)
        self._thread.start()

    @property
    def is_steady(self) -> bool:
        """False just after an outage, when other workers have not had time to beat again."""
        return time.monotonic() - self._last_outage > workers.EXPIRY_SECONDS

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        with contextlib.suppress(StorageError):
            workers.sign_off(self._library, self.worker_id)

    def _beat(self) -> None:
        workers.beat(self._library, self.worker_id, self._slots, takes_jobs=self._takes_jobs)

    def _keep_beating(self) -> None:
        while not self._stop.wait(_BEAT_SECONDS):
            try:
                self._beat()
            except StorageError:
                self._last_outage = time.monotonic()
