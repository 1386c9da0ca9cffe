"""Starting the keeper (episodes/keeping.py), of which a machine's trainers share one."""

import os
import subprocess
import sys
import time

from rollreel.episodes.keeping import name_keeper
from rollreel.episodes.locks import FileLock
from rollreel.episodes.spool import Spool
from rollreel.settings import Settings


class KeeperLink:
    def __init__(self, settings: Settings, spool: Spool) -> None:
        self._settings, self._spool = settings, spool
        self._name = name_keeper(settings)
        self._since = time.time()
        self._process: subprocess.Popen[bytes] | None = None
        # Held while our keeper runs, so that 64 trainers do not all start one at once.
        self._starting = FileLock(spool.lock_path(f"{self._name}-start"))

    def summon(self) -> None:
        if self._process and self._process.poll() is None:
            return
        self._starting.release()
        if self._process and self._process.returncode:  # it crashed, so let another trainer try
            return
        with FileLock(self._spool.lock_path(self._name)) as running:
            is_needed = running.acquire() and self._starting.acquire()
        if is_needed:
            package = "remote" if self._settings.server else "library"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"rollreel.{package}.keeper"],
                env=os.environ | self._settings.as_env() | {"OPENBLAS_NUM_THREADS": "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def trouble(self) -> str | None:
        if self._process and (status := self._process.poll()):
            return f"The process that stores episodes ended with status {status}."
        return self._spool.trouble_since(self._name, self._since)

    def refusal(self) -> str | None:
        return next(iter(self._spool.refusals(self._since).values()), None)

    def close(self) -> None:
        self._starting.release()
        _left_running[:] = [each for each in _left_running if each.poll() is None]
        _left_running.extend([self._process] if self._process else [])


# Kept until they end, or Python would warn of a child that nobody waits for.
_left_running: list[subprocess.Popen[bytes]] = []
