"""The spool: the folder where bundles wait until they are stored.

Each writer works in a locked folder of its own and moves a bundle up into the spool when it is
whole. The lock dies with its process, which is how others know to rescue and clear the folder.
"""

import contextlib
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from rollreel.episodes.ids import new_id
from rollreel.episodes.locks import FileLock

_BUNDLE = ".bundle"
_DAMAGED = ".damaged"
_REFUSED = ".refused"
_REASON = ".reason"
_LOCK = ".lock"


class Spool:
    def __init__(self, home: Path, onward: "Spool | None" = None) -> None:
        self.onward = onward
        self.folder = home / "spool"
        self._locks = home / "locks"

    def waiting(self) -> list[Path]:
        """The bundles to store, oldest first, with those that dead processes left."""
        for lock_path in self.folder.glob(f"*{_LOCK}"):
            _clear_if_abandoned(lock_path)
        return self.peek()

    def peek(self) -> list[Path]:
        return sorted(self.folder.glob(f"*{_BUNDLE}"))

    def has_writers(self) -> bool:
        return any(self.folder.glob(f"*{_LOCK}"))

    def lock_path(self, name: str) -> Path:
        """For work that only one of this library's processes may do at a time."""
        self._locks.mkdir(exist_ok=True)
        return self._locks / name

    def report_trouble(self, message: str | None) -> None:
        """Leave word for the writers of why their bundles are not being stored."""
        with contextlib.suppress(OSError):
            if message:
                self.lock_path("trouble").write_text(message)
            else:
                (self._locks / "trouble").unlink()

    def trouble_since(self, moment: float) -> str | None:
        with contextlib.suppress(OSError):
            if (path := self._locks / "trouble").stat().st_mtime >= moment:
                return path.read_text()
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
        self.folder = spool.folder / new_id()
        self._lock = FileLock(self.folder.with_suffix(_LOCK))
        # For a moment, a new lock may be in the hands of a process that takes it for abandoned.
        if not self._lock.acquire(seconds=30):
            raise TimeoutError("its files cannot be locked")
        self.folder.mkdir()

    def new_path(self, suffix: str) -> Path:
        return self.folder / f"{new_id()}{suffix}"

    def new_bundle_path(self) -> Path:
        # Named by time, so that an episode is stored before the footage that follows it.
        return self.folder / f"{time.time_ns():020}-{new_id()}{_BUNDLE}"

    def hand_in(self, bundle: Path) -> None:
        bundle.replace(self.folder.parent / bundle.name)

    def close(self) -> None:
        with self._lock:
            _clear(self._lock.path)


def _clear_if_abandoned(lock_path: Path) -> None:
    with contextlib.suppress(OSError), FileLock(lock_path) as lock:
        if lock.acquire():
            _clear(lock_path)


def _clear(lock_path: Path) -> None:
    folder = lock_path.with_suffix("")
    # Deeper ones are those of a scratch library; see remote/scratch.py.
    for bundle in sorted(folder.rglob(f"*{_BUNDLE}"), key=lambda bundle: bundle.name):
        bundle.replace(folder.parent / bundle.name)
    shutil.rmtree(folder, ignore_errors=True)
    # The lock goes last: while anything is left, a later visit tries again.
    if not folder.exists():
        with contextlib.suppress(OSError):
            lock_path.unlink()
