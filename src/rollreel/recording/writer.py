"""Getting a trainer's episodes into the spool and on to the library, off its thread.

`SpoolWriter` appends records to a bundle. `BackgroundWriter` commits those bundles, finishes
videos, has episodes filmed by replay (replays.py), and keeps the sync process running.
"""

import contextlib
import os
import queue
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from rollreel import IS_CLIENT
from rollreel.core.bundle import Body, BundleWriter, Content
from rollreel.core.episode import Episode, Run
from rollreel.core.locks import FileLock
from rollreel.core.processes import python_running
from rollreel.core.redaction import redact_episode, redact_run
from rollreel.core.spool import Spool, Workspace, name_sync_process
from rollreel.core.trace import Trace, fit_trace
from rollreel.errors import disk_errors
from rollreel.recording.filming import VideoRecorder
from rollreel.recording.replays import Replay, film_in_child
from rollreel.recording.safety import ErrorBoundary, SharedErrorBoundary
from rollreel.settings import Settings

_COMMIT_SECONDS, _BUSY_COMMIT_SECONDS = 1.0, 4.0
_UNREAD_COMMIT_SECONDS, _UNREAD_BUNDLES = 60.0, 100
_BUSY_RECORDS_A_SECOND = 2
_STALL_SECONDS = 20
_WAITING_VIDEOS = 4
# Or the collector would walk all of SQLAlchemy, during its import and for each batch of episodes.
_START_SYNC = "import gc; gc.disable(); from {} import main; gc.freeze(); gc.enable(); main()"

Warn = Callable[[str, str], None]


class SpoolWriter:
    """What is sent survives this process at once; others see it after `commit`."""

    def __init__(self, home: Path) -> None:
        self._for_upload = bool(Settings.from_env().server)
        self._disk_errors = disk_errors(home)
        self._bundle: BundleWriter | None = None
        self._lock = threading.RLock()
        self.sent = 0
        self.spool = Spool(home)
        with self._disk_errors:
            self.workspace = Workspace(self.spool)

    def send(self, body: Body, blobs: Sequence[Content] = ()) -> None:
        if isinstance(body, Run | Episode):
            body = redact_run(body) if isinstance(body, Run) else redact_episode(body)
        with self._lock, self._disk_errors:
            self._bundle = self._bundle or BundleWriter(self.workspace.new_bundle_path())
            self._bundle.append(body, blobs)
            self.sent += 1

    def send_episode(
        self, episode: Episode, trace: Trace, video: VideoRecorder | None = None
    ) -> None:
        """A video is waited for and goes first, in the same bundle. So a job whose process dies
        between the two plays the seed again. A trainer cannot wait, and sends its video later."""
        parts, left_out = fit_trace(trace, for_upload=self._for_upload)
        if left_out:
            warning = f"Its {' and '.join(left_out)} were too large to store."
            episode.warnings = (*episode.warnings, warning)
        if "actions" in left_out:
            episode.recipe, episode.no_video_cause = None, "Its actions were too large to store."
        with self._lock:
            if video and not video.is_blank:
                self.send_video(episode.id, video)
            self.send(episode, [parts])

    def send_video(self, episode_id: str, video: VideoRecorder, trace: Trace | None = None) -> None:
        """Or why there is none, unless that is a full disk. A trace replaces the episode's."""
        footage, files = video.finish(episode_id)
        if footage.failure:
            self.check_space()
        elif trace:
            files.append(fit_trace(trace, for_upload=self._for_upload)[0])
        self.send(footage, files)

    def commit(self) -> None:
        with self._lock, self._disk_errors:
            if bundle := self._bundle:
                self._bundle = None
                bundle.close()
                self.workspace.commit(bundle.path)

    def check_space(self) -> None:
        """Raise a StorageError if the disk takes no more."""
        probe = self.workspace.new_path(".probe")
        with self._disk_errors:
            try:
                probe.write_bytes(bytes(1 << 20))
            finally:
                probe.unlink(missing_ok=True)

    def close(self) -> None:
        try:
            self.commit()
        finally:
            self.workspace.close()


class BackgroundWriter:
    """One for each library that a process records into, for as long as a recorder uses it."""

    _all: dict[tuple[int, Settings], "BackgroundWriter"] = {}

    @classmethod
    def acquire(cls, settings: Settings) -> "BackgroundWriter":
        key = os.getpid(), settings
        writer = cls._all.get(key) or cls._all.setdefault(key, cls(settings))
        writer._users += 1
        return writer

    def __init__(self, settings: Settings) -> None:
        settings.make_home()
        self.spool_writer = SpoolWriter(settings.recording_home)
        self._settings = settings
        self._users = 0
        self._damaged_before = set(self.spool_writer.spool.damaged())
        self._boundary = SharedErrorBoundary()
        # The client has no library, so in a folder its bundles wait for the full rollreel.
        self._syncs = bool(settings.server) or not IS_CLIENT
        self._waiting = 0
        self._sync_process = SyncProcess(settings, self.spool_writer.spool)
        self._videos = queue.Queue[tuple[Episode, VideoRecorder, Warn]](_WAITING_VIDEOS)
        self._replays: queue.Queue[Replay] = queue.Queue()
        self._released = threading.Event()
        for work in self._finish_videos, self._film_replays:
            threading.Thread(target=work, name="rollreel-writer", daemon=True).start()

    def finish_video(self, episode: Episode, video_recorder: VideoRecorder, warn: Warn) -> None:
        """Waits while the encoders are several episodes behind."""
        self._videos.put((episode, video_recorder, warn))

    def film_by_replay(self, replay: Replay) -> None:
        self._replays.put(replay)

    def release(self, patience: float) -> None:
        """Wait until all is in the library, or else leave it in the spool with a warning."""
        deadline = time.monotonic() + patience
        try:
            while self._videos.unfinished_tasks + self._replays.unfinished_tasks:
                if time.monotonic() > deadline:
                    break
                time.sleep(0.01)
            self._commit()
            if self._syncs:
                self._wait_until_stored(deadline)
            spool = self.spool_writer.spool
            if damaged := sorted(set(spool.damaged()) - self._damaged_before):
                self._boundary.warn_once("damaged", f"Episodes in {damaged[0]} cannot be read.")
            if refusal := self._sync_process.refusal():
                kept = f"It is kept in {spool.folder}; `rollreel sync` tries again."
                message = f"The server refused a record. {refusal} {kept}"
                self._boundary.warn_once("refused", message)
        finally:
            self._users -= 1
            if not self._users:
                self._all.pop((os.getpid(), self._settings), None)
                self._released.set()
                with self._boundary:
                    self._sync_process.close()
                    self.spool_writer.close()

    def _finish_videos(self) -> None:
        pause = _COMMIT_SECONDS
        while not self._released.is_set():
            before = self.spool_writer.sent
            self._finish_videos_until(time.monotonic() + pause)
            self._commit()
            pause = _choose_pause((self.spool_writer.sent - before) / pause)
            if not self._syncs and self._waiting > _UNREAD_BUNDLES:  # or millions of files pile up
                pause = _UNREAD_COMMIT_SECONDS

    def _finish_videos_until(self, end: float) -> None:
        with contextlib.suppress(queue.Empty):
            while (left := end - time.monotonic()) > 0:
                self._finish_video(*self._videos.get(timeout=left))
                self._videos.task_done()

    def _finish_video(self, episode: Episode, video_recorder: VideoRecorder, warn: Warn) -> None:
        footage, files = video_recorder.finish(episode.id, episode.length)
        if footage.failure:
            warn("film", f"Episodes are stored, but filming failed: {footage.failure}")
        for warning in footage.warnings[:1]:
            warn("frames", warning)
        with self._boundary:
            self.spool_writer.send(footage, files)
        video_recorder.discard()

    def _film_replays(self) -> None:
        while not self._released.is_set():
            try:
                replays = [self._replays.get(timeout=1)]
            except queue.Empty:
                continue
            while not self._replays.empty():
                replays.append(self._replays.get())
            self._commit()  # An episode must reach the library before its footage.
            with ErrorBoundary():
                for cause in film_in_child(self._settings.recording_home, replays).values():
                    self._boundary.warn_once("replay", f"An episode was not filmed. {cause}")
            for _ in replays:
                self._replays.task_done()

    def _commit(self) -> None:
        with self._boundary:
            if self._released.is_set():
                return
            self.spool_writer.commit()
            self._waiting = len(self.spool_writer.spool.peek())
            if self._waiting and self._syncs:
                self._sync_process.ensure_running()
            if trouble := self._sync_process.trouble():
                self._warn_unstored(trouble)

    def _wait_until_stored(self, deadline: float) -> None:
        waiting: list[Path] = self.spool_writer.spool.peek()
        stall = time.monotonic() + _STALL_SECONDS
        while still := [bundle for bundle in waiting if bundle.exists()]:
            if len(still) < len(waiting):
                waiting, stall = still, time.monotonic() + _STALL_SECONDS
            self._commit()
            if self._sync_process.trouble() or time.monotonic() > deadline:
                return
            if time.monotonic() > stall:
                self._warn_unstored(f"{self._settings.server or 'The database'} is slow to answer.")
                return
            time.sleep(0.02)

    def _warn_unstored(self, cause: str) -> None:
        cure = f"Episodes wait in {self.spool_writer.spool.folder}; `rollreel sync` stores them."
        self._boundary.warn_once("unstored", f"{cause} {cure}")


def _choose_pause(records_a_second: float) -> float:
    """A bundle costs as much as storing 50 episodes, and nobody follows a stream one by one."""
    return _BUSY_COMMIT_SECONDS if records_a_second > _BUSY_RECORDS_A_SECOND else _COMMIT_SECONDS


class SyncProcess:
    """Starts the one that a machine's trainers share, and hears its troubles; see core/spool.py."""

    def __init__(self, settings: Settings, spool: Spool) -> None:
        self._settings, self._spool = settings, spool
        self._name = name_sync_process(settings)
        self._since = time.time()
        self._process: subprocess.Popen[bytes] | None = None
        # Held while our sync process runs, so that 64 trainers do not all start one at once.
        self._starting = FileLock(spool.lock_path(f"{self._name}-start"))

    def ensure_running(self) -> None:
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
                python_running(_START_SYNC.format(f"rollreel.{package}.sync")),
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
