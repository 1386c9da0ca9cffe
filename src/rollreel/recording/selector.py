"""Choosing which of a trainer's episodes are filmed."""

import contextlib
import json
import numbers
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rollreel.core.episode import Episode, derive_id
from rollreel.core.locks import FileLock
from rollreel.core.quota import Candidate, Quota, quota_folder
from rollreel.core.trace import Trace
from rollreel.core.values import check_whole
from rollreel.errors import InputError, disk_errors
from rollreel.recording.writer import ReplayRequest, replays_exactly

FilmOption = str | int | Callable[[int], bool] | Mapping[str, int] | None


def plan_filming(film: Any, home: Path, run: str) -> "Schedule | Quotas":
    if isinstance(film, Mapping):
        return Quotas(film, home, run)
    if film is None or callable(film) or film in ("all", "none"):
        return Schedule(film)
    if isinstance(film, numbers.Real) and not isinstance(film, bool):
        return Schedule(check_whole("film", film, 1))
    raise InputError(
        f"film is {film!r}. Give 'all', 'none', a number N for every Nth episode, a function of "
        "the episode's index, or quotas such as {'success': 5, 'failure': 20}."
    )


class Schedule:
    """Decides before an episode, by its index."""

    def __init__(self, film: str | int | Callable[[int], bool] | None) -> None:
        self._film = film

    @property
    def films_live(self) -> bool:
        return self._film != "none"

    def wants(self, index: int) -> bool:
        film = self._film
        if film is None:
            return round(index ** (1 / 3)) ** 3 == index if index < 1000 else index % 1000 == 0
        if isinstance(film, str):
            return film == "all"
        return bool(film(index)) if callable(film) else index % film == 0


class Quotas:
    """Decides after an episode, by its outcome: filmed by replay, or else live on speculation."""

    def __init__(self, film: Mapping[str, int], home: Path, run: str) -> None:
        counts = dict(film)
        every, attempts = counts.pop("every", None), counts.pop("attempts", None)
        quota = Quota.parse(counts)
        if quota.best or quota.worst:
            raise InputError("The best and worst are known only afterwards. Use rollreel.evaluate.")
        self._counter = QuotaCounter(home, run, quota)
        self._every = None if every is None else check_whole("film's every", every, 1)
        usual = 20 + 4 * sum(quota.counts.values())
        self._attempts = usual if attempts is None else check_whole("film's attempts", attempts)

    def period(self, checkpoint: int | None, steps: int) -> int | None:
        progress = steps if checkpoint is None else checkpoint
        return checkpoint if self._every is None else progress // self._every

    def wants_live(self, episode: Episode, period: int | None) -> bool:
        return not self._replays(episode) and self._counter.attempt(period, self._attempts)

    def keeps(self, episode: Episode, period: int | None) -> bool:
        return self._counter.claim(period, episode) is not None

    def consider_unfilmed(
        self, episode: Episode, trace: Trace, period: int | None, *, can_film_live: bool
    ) -> ReplayRequest | None:
        if episode.recipe and can_film_live and self._counter.quota.admits(episode):
            # Waited for, once a run: the next episodes are filmed live if the answer is no.
            with self._counter.replay_verdict() as verdict:
                if not verdict[_start_of(episode)]:
                    works = replays_exactly(ReplayRequest(episode, trace.to_bytes()))
                    verdict[_start_of(episode)] = 1 if works else -1
        if not self._replays(episode):
            self._counter.note_missed(period, episode, self._attempts)
        elif kind := self._counter.claim(period, episode):
            return ReplayRequest(
                episode, trace.to_bytes(), lambda: self._give_up_replay(episode, period, kind)
            )
        return None

    def _replays(self, episode: Episode) -> bool:
        if episode.recipe is None:
            return False
        with self._counter.replay_verdict() as verdict:
            return verdict[_start_of(episode)] >= 0

    def _give_up_replay(self, episode: Episode, period: int | None, kind: str) -> None:
        self._counter.give_back(period, kind)
        with self._counter.replay_verdict() as verdict:
            verdict[_start_of(episode)] = -1


class QuotaCounter:
    """Counts filmed episodes, in files that the processes which record one run share.

    A period is a checkpoint or a span of training, and each has the whole quota."""

    def __init__(self, home: Path, name: str, quota: Quota) -> None:
        self.quota = quota
        self._home = home
        self._folder = quota_folder(home, name)

    def attempt(self, period: object, most: int | None = None) -> bool:
        """Whether to film an episode live, before its outcome is known."""
        with self._locked_counts(period) as counts:
            has_room = any(counts[kind] < count for kind, count in self.quota.counts.items())
            if may := has_room and (most is None or counts["attempts"] < most):
                counts["attempts"] += 1
            return may

    def claim(self, period: object, episode: Candidate) -> str | None:
        """The quota that this episode now fills a place of, if any has room."""
        with self._locked_counts(period) as counts:
            if kind := self._room_for(counts, episode):
                counts[kind] += 1
            return kind

    def give_back(self, period: object, kind: str) -> None:
        with self._locked_counts(period) as counts:
            counts[kind] -= 1

    def note_missed(self, period: object, episode: Candidate, most: int) -> None:
        """A wanted episode went by unfilmed. They have begun to come, so it earns one attempt."""
        with self._locked_counts(period) as counts:
            if self._room_for(counts, episode):
                counts["attempts"] = min(counts["attempts"], most - 1)

    @contextlib.contextmanager
    def replay_verdict(self) -> Iterator[Counter[str]]:
        """Whether replay works: 1, -1, or 0 before anybody has tried. Others wait meanwhile."""
        with self._locked_counts("replay", seconds=60) as counts:
            yield counts

    def _room_for(self, counts: Counter[str], episode: Candidate) -> str | None:
        kinds = (episode.outcome, "any") if self.quota.admits(episode) else ()
        return next((kind for kind in kinds if counts[kind] < self.quota.counts.get(kind, 0)), None)

    @contextlib.contextmanager
    def _locked_counts(self, period: object, seconds: float = 5) -> Iterator[Counter[str]]:
        path = self._folder / derive_id(period)
        # The lock is a file of its own, as Windows lets nobody else read a locked one.
        with disk_errors(self._home), FileLock(path.with_suffix(".lock")) as lock:
            self._folder.mkdir(parents=True, exist_ok=True)
            lock.acquire(seconds)
            before = path.read_text("utf-8") if path.exists() else ""
            counts = Counter[str](json.loads(before or "{}"))
            yield counts
            if (after := json.dumps(counts)) != (before or "{}"):
                path.write_text(after, "utf-8")


def _start_of(episode: Episode) -> str:
    # Many environments replay from a seed and not without one.
    return "unseeded" if episode.seed is None else "seeded"
