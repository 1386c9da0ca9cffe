"""Choosing which of a trainer's episodes are filmed."""

import numbers
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rollreel.episodes.episode import Episode
from rollreel.episodes.quota import Quota
from rollreel.episodes.trace import Trace
from rollreel.episodes.values import check_whole
from rollreel.errors import InputError
from rollreel.recording.ledger import Ledger
from rollreel.recording.replays import ReplayRequest, replays_exactly

FilmOption = str | int | Callable[[int], bool] | Mapping[str, int] | None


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
        self._ledger = Ledger(home, run, quota)
        self._every = None if every is None else check_whole("film's every", every, 1)
        usual = 20 + 4 * sum(quota.counts.values())
        self._attempts = usual if attempts is None else check_whole("film's attempts", attempts)

    def period(self, checkpoint: int | None, steps: int) -> int | None:
        progress = steps if checkpoint is None else checkpoint
        return checkpoint if self._every is None else progress // self._every

    def wants_live(self, episode: Episode, period: int | None) -> bool:
        return not self._replays(episode) and self._ledger.attempt(period, self._attempts)

    def keeps(self, episode: Episode, period: int | None) -> bool:
        return self._ledger.claim(period, episode) is not None

    def consider_unfilmed(
        self, episode: Episode, trace: Trace, period: int | None, *, can_film_live: bool
    ) -> ReplayRequest | None:
        if episode.recipe and can_film_live and self._ledger.quota.admits(episode):
            # Waited for, once a run: the next episodes are filmed live if the answer is no.
            with self._ledger.replay_verdict() as verdict:
                if not verdict[_start_of(episode)]:
                    works = replays_exactly(ReplayRequest(episode, trace.to_bytes()))
                    verdict[_start_of(episode)] = 1 if works else -1
        if not self._replays(episode):
            self._ledger.note_missed(period, episode, self._attempts)
        elif kind := self._ledger.claim(period, episode):
            return ReplayRequest(
                episode, trace.to_bytes(), lambda: self._give_up_replay(episode, period, kind)
            )
        return None

    def _replays(self, episode: Episode) -> bool:
        if episode.recipe is None:
            return False
        with self._ledger.replay_verdict() as verdict:
            return verdict[_start_of(episode)] >= 0

    def _give_up_replay(self, episode: Episode, period: int | None, kind: str) -> None:
        self._ledger.give_back(period, kind)
        with self._ledger.replay_verdict() as verdict:
            verdict[_start_of(episode)] = -1


def _start_of(episode: Episode) -> str:
    # Many environments replay from a seed and not without one.
    return "unseeded" if episode.seed is None else "seeded"


def plan_filming(film: Any, home: Path, run: str) -> Schedule | Quotas:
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
