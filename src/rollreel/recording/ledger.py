"""The count of filmed episodes against a quota, shared by the processes that record one run."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rollreel.episodes.ids import derive_id
from rollreel.episodes.locks import FileLock
from rollreel.episodes.quota import Played, Quota, ledger_folder
from rollreel.errors import disk_errors


class Ledger:
    """A period is a checkpoint or a stretch of training; each has the whole quota."""

    def __init__(self, home: Path, name: str, quota: Quota) -> None:
        self.quota = quota
        self._home = home
        self._folder = ledger_folder(home, name)

    def attempt(self, period: object, most: int | None = None) -> bool:
        """Whether to film an episode live, before its outcome is known."""
        with self._page(period) as page:
            has_room = any(page[kind] < count for kind, count in self.quota.counts.items())
            if may := has_room and (most is None or page["attempts"] < most):
                page["attempts"] += 1
            return may

    def claim(self, period: object, episode: Played) -> str | None:
        """The quota that this episode now fills a place of, if any has room."""
        with self._page(period) as page:
            if kind := self._room_for(page, episode):
                page[kind] += 1
            return kind

    def give_back(self, period: object, kind: str) -> None:
        with self._page(period) as page:
            page[kind] -= 1

    def note_missed(self, period: object, episode: Played, most: int) -> None:
        """A wanted episode went by unfilmed. They have begun to come, so it earns one attempt."""
        with self._page(period) as page:
            if self._room_for(page, episode):
                page["attempts"] = min(page["attempts"], most - 1)

    @contextlib.contextmanager
    def replay_verdict(self) -> Iterator[Counter[str]]:
        """Whether replay works: 1, -1, or 0 before anybody has tried. Others wait meanwhile."""
        with self._page("replay", seconds=60) as page:
            yield page

    def _room_for(self, page: Counter[str], episode: Played) -> str | None:
        kinds = (episode.outcome, "any") if self.quota.admits(episode) else ()
        return next((kind for kind in kinds if page[kind] < self.quota.counts.get(kind, 0)), None)

    @contextlib.contextmanager
    def _page(self, period: object, seconds: float = 5) -> Iterator[Counter[str]]:
        path = self._folder / derive_id(period)
        # The lock is a file of its own, as Windows lets nobody else read a locked one.
        with disk_errors(self._home), FileLock(path.with_suffix(".lock")) as lock:
            self._folder.mkdir(parents=True, exist_ok=True)
            lock.acquire(seconds)
            before = path.read_text("utf-8") if path.exists() else ""
            page = Counter[str](json.loads(before or "{}"))
            yield page
            if (after := json.dumps(page)) != (before or "{}"):
                path.write_text(after, "utf-8")
