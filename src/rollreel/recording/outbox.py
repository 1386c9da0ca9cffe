"""Writing finished episodes to the spool."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from rollreel.episodes.bundle import BundleWriter, Content
from rollreel.episodes.episode import Episode, Footage, Run
from rollreel.episodes.fitting import fit_trace
from rollreel.episodes.packing import Parts
from rollreel.episodes.redaction import redact_episode, redact_run
from rollreel.episodes.spool import Spool, Workspace
from rollreel.episodes.trace import Trace
from rollreel.errors import disk_errors
from rollreel.settings import Settings


class Outbox:
    """What is sent survives this process at once; others see it after `hand_in`."""

    def __init__(self, home: Path) -> None:
        self._for_upload = bool(Settings.from_env().server)
        self._disk_errors = disk_errors(home)
        self._bundle: BundleWriter | None = None
        self._lock = threading.RLock()
        self.sent = 0
        self.spool = Spool(home)
        with self._disk_errors:
            self.workspace = Workspace(self.spool)

    def send(self, body: Run | Episode | Footage, blobs: Sequence[Content] = ()) -> None:
        if not isinstance(body, Footage):
            body = redact_run(body) if isinstance(body, Run) else redact_episode(body)
        with self._lock, self._disk_errors:
            self._bundle = self._bundle or BundleWriter(self.workspace.new_bundle_path())
            self._bundle.append(body, blobs)
            self.sent += 1

    def send_episode(self, episode: Episode, trace: Trace) -> None:
        parts, left_out = self.fit(trace)
        if left_out:
            warning = f"Its {' and '.join(left_out)} were too large to store."
            episode.warnings = (*episode.warnings, warning)
        if "actions" in left_out:
            episode.recipe, episode.no_video_cause = None, "Its actions were too large to store."
        self.send(episode, [parts])

    def fit(self, trace: Trace) -> tuple[Parts, list[str]]:
        return fit_trace(trace, for_upload=self._for_upload)

    def together(self) -> AbstractContextManager[object]:
        """A block whose records go into the same bundle."""
        return self._lock

    def hand_in(self) -> None:
        with self._lock, self._disk_errors:
            if bundle := self._bundle:
                self._bundle = None
                bundle.close()
                self.workspace.hand_in(bundle.path)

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
            self.hand_in()
        finally:
            self.workspace.close()
