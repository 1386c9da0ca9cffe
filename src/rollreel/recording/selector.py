"""Choosing which episodes are filmed, and whether live or by replay.

Trainers, `evaluate` and jobs all ask a selector before and after each episode. Where replay works,
nothing is filmed live: a trainer claims each replay as its episode ends, and the others pick theirs
with `Quota.choose` once they have seen every episode.
"""

import contextlib
import json
import numbers
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rollreel.core.episode import Episode, derive_id
from rollreel.core.files import atomic_write
from rollreel.core.locks import FileLock
from rollreel.core.quota import Quota, quota_folder
from rollreel.core.trace import Trace
from rollreel.core.values import check_whole
from rollreel.errors import InputError, disk_errors
from rollreel.recording.replays import Replay, replays_in_child

FilmOption = str | int | Callable[[int], bool] | Mapping[str, int] | None

REPLAY_DIFFERS = "the same seed and actions play differently"


class Counters:
    """A counter for each key, in this process."""

    def __init__(self) -> None:
        self._counters = defaultdict[object, Counter[str]](Counter)

    @contextlib.contextmanager
    def locked(self, key: object, seconds: float = 5) -> Iterator[Counter[str]]:
        yield self._counters[key]


class SharedCounters(Counters):
    """The same in files, for all of a machine's processes that record one run or job."""

    def __init__(self, home: Path, name: str) -> None:
        self._home, self._folder = home, quota_folder(home, name)

    @contextlib.contextmanager
    def locked(self, key: object, seconds: float = 5) -> Iterator[Counter[str]]:
        path = self._folder / derive_id(key)
        # The lock is a file of its own, as Windows lets nobody else read a locked one.
        with disk_errors(self._home), FileLock(path.with_suffix(".lock")) as lock:
            self._folder.mkdir(parents=True, exist_ok=True)
            lock.acquire(seconds)
            before = path.read_text("utf-8") if path.exists() else ""
            counts = Counter[str](json.loads(before or "{}"))
            yield counts
            if (after := json.dumps(counts)) != (before or "{}"):
                with atomic_write(path) as draft:  # the lock may not reach other hosts
                    draft.write_text(after, "utf-8")


class ReplayProbe:
    """Finds out from one episode whether an environment replays. Until then it is trusted."""

    def __init__(
        self, replays_exactly: Callable[[Episode, Trace], bool], counters: Counters | None = None
    ) -> None:
        self._replays_exactly, self._counters = replays_exactly, counters or Counters()

    def trusts(self, episode: Episode) -> bool:
        with self._verdicts() as verdicts:
            return verdicts[_start_of(episode)] >= 0

    def test(self, episode: Episode, trace: Trace) -> None:
        """Only the first call replays anything. Other processes wait for its verdict."""
        with self._verdicts() as verdicts:
            if not verdicts[_start_of(episode)]:
                works = episode.recipe and self._replays_exactly(episode, trace)
                verdicts[_start_of(episode)] = 1 if works else -1

    def distrust(self, episode: Episode) -> None:
        with self._verdicts() as verdicts:
            verdicts[_start_of(episode)] = -1

    def _verdicts(self) -> contextlib.AbstractContextManager[Counter[str]]:
        return self._counters.locked("replay", seconds=60)


def _start_of(episode: Episode) -> str:
    # Many environments replay from a seed and not without one.
    return "unseeded" if episode.seed is None else "seeded"


class Selector:
    """Decides before an episode, by its index."""

    is_speculative = False
    """Whether a live video may turn out to be unwanted."""
    probe: ReplayProbe | None = None
    steps = 0
    """Of the episodes that have ended."""

    def __init__(self, film: str | int | Callable[[int], bool] | None) -> None:
        self._film = film

    def needs_render(self, *, can_replay: bool) -> bool:
        return self._film != "none"

    def probes(self, episode: Episode) -> bool:
        """Whether this one, once played, may show the probe that replay fails."""
        return episode.ended not in ("error", "interrupted")

    def films_live(self, episode: Episode) -> bool:
        """Whether it is left to live filming, if it is filmed at all."""
        return self._film != "none"

    def wants_live(self, episode: Episode, index: int = 0) -> bool:
        film = self._film
        if film is None:
            return round(index ** (1 / 3)) ** 3 == index if index < 1000 else index % 1000 == 0
        if isinstance(film, str):
            return film == "all"
        return bool(film(index)) if callable(film) else index % film == 0

    def keeps_video(self, episode: Episode) -> bool:
        """Of an episode that was filmed live."""
        return True

    def claim_replay(self, episode: Episode, trace: Trace, *, can_film_live: bool) -> Replay | None:
        """For an episode that was not."""
        return None


class ReplayingSelector(Selector):
    """Has every episode filmed, even one that raised: by replay while its probe trusts that."""

    probe: ReplayProbe

    def __init__(self, probe: ReplayProbe) -> None:
        super().__init__("all")
        self.probe = probe

    def probes(self, episode: Episode) -> bool:
        # Without a step it shows nothing, and playing it again could hide its error.
        return episode.ended != "interrupted" and bool(episode.length)

    def films_live(self, episode: Episode) -> bool:
        return not self.probe.trusts(episode)

    def wants_live(self, episode: Episode, index: int = 0) -> bool:
        return self.films_live(episode)


class QuotaSelector(Selector):
    """Decides after an episode, by its outcome. Where replay fails, or there is no probe, it has
    episodes filmed live while the quota has room. Each period has the whole quota."""

    is_speculative = True
    _attempts: int | None = None
    """How many episodes of a period may be filmed live."""

    def __init__(
        self, quota: Quota, probe: ReplayProbe | None, counters: Counters, period: object = None
    ) -> None:
        self.probe = probe
        self._quota, self._counters, self._period = quota, counters, period
        self._extremes: list[Episode] = []

    def needs_render(self, *, can_replay: bool) -> bool:
        return not can_replay

    def films_live(self, episode: Episode) -> bool:
        return bool(episode.no_video_cause) or not (self.probe and self.probe.trusts(episode))

    def wants_live(self, episode: Episode, index: int = 0) -> bool:
        if not self.films_live(episode):
            return False
        if self._quota.best or self._quota.worst:
            return True
        with self._counters.locked(self._period_of(episode)) as counts:
            has_room = any(counts[kind] < count for kind, count in self._quota.counts.items())
            if may := has_room and (self._attempts is None or counts["attempts"] < self._attempts):
                counts["attempts"] += 1
            return may

    def keeps_video(self, episode: Episode) -> bool:
        # Processes share the counts, but not the extremes.
        self._extremes = self._quota.extremes([*self._extremes, episode])
        return bool(self._claim(self._period_of(episode), episode) or episode in self._extremes)

    def _period_of(self, episode: Episode) -> object:
        return self._period

    def _claim(self, period: object, episode: Episode) -> str | None:
        """The quota that this episode now fills a place of, if any has room."""
        with self._counters.locked(period) as counts:
            if kind := self._find_room(counts, episode):
                counts[kind] += 1
            return kind

    def _find_room(self, counts: Counter[str], episode: Episode) -> str | None:
        kinds = (episode.outcome, "any") if self._quota.admits(episode) else ()
        return next((kind for kind in kinds if counts[kind] < getattr(self._quota, kind)), None)


class TrainingSelector(QuotaSelector):
    """Quotas for episodes that never stop coming. A period is a checkpoint, or `every` steps."""

    probe: ReplayProbe
    _attempts: int

    def __init__(self, film: Mapping[str, int], counters: Counters) -> None:
        counts = dict(film)
        every, attempts = counts.pop("every", None), counts.pop("attempts", None)
        quota = Quota.parse(counts)
        if quota.best or quota.worst:
            raise InputError("The best and worst are known only afterwards. Use rollreel.evaluate.")
        super().__init__(quota, ReplayProbe(replays_in_child, counters), counters)
        self._every = None if every is None else check_whole("film's every", every, 1)
        usual = 20 + 4 * sum(quota.counts.values())
        self._attempts = usual if attempts is None else check_whole("film's attempts", attempts)

    def claim_replay(self, episode: Episode, trace: Trace, *, can_film_live: bool) -> Replay | None:
        period = self._period_of(episode)
        if episode.recipe and can_film_live and self._quota.admits(episode):
            # Waited for, once a run: the next episodes are filmed live if the answer is no.
            self.probe.test(episode, trace)
        if not episode.recipe or self.films_live(episode):
            with self._counters.locked(period) as counts:
                # Wanted episodes have begun to come, so the one that went by earns an attempt.
                if self._find_room(counts, episode):
                    counts["attempts"] = min(counts["attempts"], self._attempts - 1)
        elif kind := self._claim(period, episode):

            def give_back() -> None:
                with self._counters.locked(period) as counts:
                    counts[kind] -= 1
                self.probe.distrust(episode)

            return Replay(episode.id, episode.recipe, trace.to_bytes(), on_failure=give_back)
        return None

    def _period_of(self, episode: Episode) -> object:
        progress = self.steps if episode.checkpoint is None else episode.checkpoint
        return episode.checkpoint if self._every is None else progress // self._every


def selector_for(film: Any, home: Path, run: str) -> Selector:
    """From a wrapper's `film` argument."""
    if isinstance(film, Mapping):
        return TrainingSelector(film, SharedCounters(home, run))
    if film is None or callable(film) or film in ("all", "none"):
        return Selector(film)
    if isinstance(film, numbers.Real) and not isinstance(film, bool):
        return Selector(check_whole("film", film, 1))
    raise InputError(
        f"film is {film!r}. Give 'all', 'none', a number N for every Nth episode, a function of "
        "the episode's index, or quotas such as {'success': 5, 'failure': 20}."
    )
