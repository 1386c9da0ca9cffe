"""The spool, where bundles wait until they are stored, and the sync process that empties it.

Each writer works in a locked folder of its own and moves a bundle up into the spool when it is
whole. The lock dies with its process, which is how others know to rescue and clear the folder.
Another host's lock may only seem free, so its bundles are copied and its folder is left for a week.

A trainer starts the sync process (library/sync.py or remote/sync.py), which ends when nobody
records any more. As a process of its own it keeps the imports, locks and connections of a database
or server out of the trainer, and outlives one that is killed.

Trainers with the same settings share one. Of a spool's sync processes only one works at a time, and
it gives way when it fails, so that a revoked token holds up no trainer that has a good one.
"""

import contextlib
import itertools
import random
import shutil
import socket
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from rollreel.core.episode import derive_id, new_id
from rollreel.core.files import atomic_write
from rollreel.core.hosts import host_of, new_tagged_name
from rollreel.core.locks import FileLock
from rollreel.errors import describe
from rollreel.settings import Settings

_BUNDLE = ".bundle"
_DAMAGED = ".damaged"
_REFUSED = ".refused"
_REASON = ".reason"
_LOCK = ".lock"
_COPIED = ".copied"
_START_SECONDS = 3600
_COPY_SECONDS, _KEEP_SECONDS = 5, 7 * 86400
# Other versions of rollreel may share the spool, and know these locks by this name.
_SYNC_LOCK = "keeper"
_POLL_SECONDS = 0.25
_LINGER_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 16


class Spool:
    def __init__(self, home: Path, onward: "Spool | None" = None) -> None:
        self.onward = onward
        self.folder = home / "spool"
        self._locks = home / "locks"
        self._next_copy = 0.0

    def waiting(self) -> list[Path]:
        """The bundles to store, oldest first, with those that dead processes left."""
        # Other hosts only now and then, as their writers may be alive and their bundles growing.
        if takes_all_hosts := time.monotonic() >= self._next_copy:
            self._next_copy = time.monotonic() + _COPY_SECONDS
        for lock_path in self.folder.glob(f"*{_LOCK}"):
            if takes_all_hosts or host_of(lock_path).is_here:
                _clear_if_abandoned(lock_path)
        return self.peek()

    def peek(self) -> list[Path]:
        return sorted(self.folder.glob(f"*{_BUNDLE}"))

    def has_writers(self) -> bool:
        """On this host."""
        locks = self.folder.glob(f"*{_LOCK}")
        return any(host_of(lock).is_here and lock.with_suffix("").is_dir() for lock in locks)

    def lock_path(self, name: str) -> Path:
        """For work that only one of this library's processes may do at a time."""
        self._locks.mkdir(exist_ok=True)
        return self._locks / name

    def host_lock_path(self, name: str) -> Path:
        """For what shares out one machine's cores."""
        return self.lock_path(f"{name}-{derive_id(socket.gethostname())}")

    def report_trouble(self, sync_process: str, message: str | None) -> None:
        """Leave word for a sync process's trainers of why their bundles are not being stored."""
        with contextlib.suppress(OSError):
            if message:
                self.lock_path(f"{sync_process}-trouble").write_text(message, "utf-8", "replace")
            else:
                (self._locks / f"{sync_process}-trouble").unlink()

    def trouble_since(self, sync_process: str, moment: float) -> str | None:
        with contextlib.suppress(OSError):
            if (path := self._locks / f"{sync_process}-trouble").stat().st_mtime >= moment:
                return path.read_text("utf-8", "replace")
        return None

    def damaged(self) -> list[Path]:
        return sorted(self.folder.glob(f"*{_DAMAGED}"))

    def set_aside(self, bundle: Path) -> Path:
        """Keep a bundle that cannot be stored, out of the way of the others."""
        return bundle.replace(bundle.with_suffix(_DAMAGED))

    def retire(self, bundle: Path) -> None:
        """Let go of a bundle that is stored, or pass it to the spool that is to have it next."""
        if self.onward:
            bundle.replace(self.onward.folder / bundle.name)
        else:
            bundle.unlink()
            bundle.with_suffix(_REASON).unlink(missing_ok=True)

    def refuse(self, bundle: Path, reasons: list[str]) -> None:
        """Keep a bundle of which a server did not take everything, with the reasons beside it."""
        bundle.with_suffix(_REASON).write_text("\n".join(reasons) + "\n", "utf-8")
        bundle.replace(bundle.with_suffix(_REFUSED))

    def refusals(self, since: float = 0) -> dict[Path, str]:
        """The first reason for each refused bundle."""
        found = {}
        for bundle in sorted(self.folder.glob(f"*{_REFUSED}")):
            with contextlib.suppress(OSError):
                if (reasons := bundle.with_suffix(_REASON)).stat().st_mtime >= since:
                    found[bundle] = reasons.read_text("utf-8").partition("\n")[0]
        return found

    def offer_refused_again(self) -> None:
        for bundle in self.folder.glob(f"*{_REFUSED}"):
            with contextlib.suppress(FileNotFoundError):
                bundle.replace(bundle.with_suffix(_BUNDLE))

    @contextlib.contextmanager
    def workspace(self) -> Iterator["Workspace"]:
        workspace = Workspace(self)
        try:
            yield workspace
        finally:
            workspace.close()


class Workspace:
    """One process's folder for unfinished files."""

    def __init__(self, spool: Spool) -> None:
        spool.folder.mkdir(parents=True, exist_ok=True)
        self.folder = spool.folder / new_tagged_name()
        self._lock = FileLock(self.folder.with_suffix(_LOCK))
        if not self._lock.acquire():
            raise TimeoutError("its files cannot be locked")
        self.folder.mkdir()

    def new_path(self, suffix: str) -> Path:
        return self.folder / f"{new_id()}{suffix}"

    def new_bundle_path(self) -> Path:
        self.folder.mkdir(exist_ok=True)  # another host may have cleared it, after an idle week
        # Named by time, so that an episode is stored before the footage that follows it.
        return self.folder / f"{time.time_ns():020}-{new_id()}{_BUNDLE}"

    def commit(self, bundle: Path) -> None:
        bundle.replace(self.folder.parent / bundle.name)
        bundle.with_suffix(_COPIED).unlink(missing_ok=True)

    def close(self) -> None:
        _clear(self._lock)


def _clear_if_abandoned(lock_path: Path) -> None:
    with contextlib.suppress(OSError):
        # A writer makes its folder once it holds the lock, so until then the lock is left alone.
        is_starting = _age(lock_path) < _START_SECONDS and not lock_path.with_suffix("").is_dir()
        if is_starting or not (lock := FileLock(lock_path)).acquire():
            return
        with lock:
            if host_of(lock_path).is_here or _copy_bundles(lock_path.with_suffix("")):
                _clear(lock)


def _copy_bundles(folder: Path) -> bool:
    """Those that have grown since their last copy. Returns whether to give the folder up."""
    for bundle in sorted(folder.rglob(f"*{_BUNDLE}"), key=lambda bundle: bundle.name):
        mark, size = bundle.with_suffix(_COPIED), str(bundle.stat().st_size)
        if not mark.exists() or mark.read_text("ascii") != size:
            # Under another name, or storing the copy could delete the whole that has replaced it.
            with atomic_write(folder.parent / f"{bundle.stem}-{size}{_BUNDLE}") as draft:
                shutil.copyfile(bundle, draft)
            mark.write_text(size, "ascii")
    contents = itertools.chain([folder], folder.rglob("*"))  # a scratch library's lie deeper
    if folder.is_dir() and any(_age(each) < _KEEP_SECONDS for each in contents):
        return False
    shutil.rmtree(folder, ignore_errors=True)
    return True


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _clear(held: FileLock) -> None:
    folder = held.path.with_suffix("")
    with held:
        # Deeper ones are those of a scratch library; see backend/remote.py.
        for bundle in sorted(folder.rglob(f"*{_BUNDLE}"), key=lambda bundle: bundle.name):
            bundle.replace(folder.parent / bundle.name)
        shutil.rmtree(folder, ignore_errors=True)
    # The lock goes last, so that a later visit clears what is left. Windows deletes no held one.
    if not folder.exists():
        with contextlib.suppress(OSError):
            held.path.unlink()


def name_sync_process(settings: Settings) -> str:
    return f"{_SYNC_LOCK}-{derive_id(settings.as_env() | {'ROLLREEL_HOME': ''})}"


def run_sync_process(settings: Settings, empty: Callable[[], object]) -> None:
    """Returns at once if these settings have a sync process."""
    spool, name = Spool(settings.recording_home), name_sync_process(settings)
    with FileLock(spool.lock_path(name)) as running, FileLock(spool.lock_path(_SYNC_LOCK)) as turn:
        if running.acquire(seconds=1):
            _empty_while_needed(spool, name, turn, empty)


def _empty_while_needed(
    spool: Spool, name: str, turn: FileLock, empty: Callable[[], object]
) -> None:
    last_needed, pause, has_turn = time.monotonic(), 0.0, False
    while time.monotonic() - last_needed < _LINGER_SECONDS and spool.folder.is_dir():
        try:
            if has_turn := has_turn or turn.acquire():
                empty()
        except Exception as error:
            turn.release()
            has_turn = False
            spool.report_trouble(name, describe(error))
            pause = min(2 * pause or 1, _LONGEST_PAUSE_SECONDS)
        else:
            spool.report_trouble(name, None)
            pause = 0
        # Uneven, so that a cluster's machines do not all try again at the same moment.
        next_try = time.monotonic() + pause * random.uniform(0.5, 1)
        time.sleep(_POLL_SECONDS)
        while spool.has_writers():
            if (last_needed := time.monotonic()) >= next_try:
                break
            time.sleep(_POLL_SECONDS)
