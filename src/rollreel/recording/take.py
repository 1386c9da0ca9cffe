"""An episode in progress, from any source of steps."""

import dataclasses
import math
import time
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rollreel.episodes.episode import Ended, Episode
from rollreel.episodes.finished import FinishedEpisode, Outcome, as_result, read_flag
from rollreel.episodes.outcomes import SUCCESS_FLAGS, Rule, decide
from rollreel.episodes.packing import NUMERIC_KINDS
from rollreel.episodes.trace import Trace
from rollreel.episodes.values import as_metrics, clean_text, finite, from_tensor
from rollreel.recording.columns import Column, Signal

MAX_OBSERVATION_SIZE = 512


class Take:
    """Collects steps, then completes `episode`, which starts with what was known at the reset."""

    def __init__(
        self,
        episode: Episode,
        rule: Rule | None = None,
        *,
        info_keys: Iterable[str] = (),
        keep_observations: bool = False,
    ) -> None:
        self.episode = episode
        self.length = 0
        self.return_ = 0.0
        self.terminated = self.truncated = False
        self.observation: Any = None
        self.info: Mapping[str, Any] = {}
        self._rule = rule
        self._info_keys = tuple(info_keys)
        self._flags = {*SUCCESS_FLAGS, rule.flag} if rule and rule.flag else set(SUCCESS_FLAGS)
        self._first_true: dict[str, int | None] = {}
        self._rewards = array("d")
        self._actions = Column()
        self._signals: dict[str, Signal] = defaultdict(Signal)
        self._observations = Column() if keep_observations else None

    def see(self, observation: Any, info: Mapping[str, Any]) -> None:
        """The state after the reset or the latest step."""
        self.observation, self.info = observation, info
        if self._observations is not None:
            if (numbers := small_observation(observation)) is None:
                self._observations = None
            else:
                self._observations.append(numbers)
        if info:
            self._read_info(info)

    def act(self, action: Any, reward: float) -> None:
        self._actions.append(action)
        self._rewards.append(reward)
        self.return_ += reward
        self.length += 1

    def annotate(self, signals: Mapping[str, Any]) -> None:
        for name, value in signals.items():
            self._signals[name].put(self.length, value)

    def warn(self, warning: str) -> None:
        self.amend(warnings=(*self.episode.warnings, clean_text(warning, 2000)))

    def amend(self, **fields: Any) -> None:
        self.episode = dataclasses.replace(self.episode, **fields)

    def judge(self, **facts: Any) -> None:
        """Decide the outcome of an episode that ran to its end. The user's rule may raise."""
        known = {
            "env": self.episode.env,
            "seed": self.episode.seed,
            "return_": self.return_,
            "length": self.length,
            "terminated": self.terminated,
            "truncated": self.truncated,
            "observation": self.observation,
            "info": self.info,
            "rewards": np.array(self._rewards),
            "actions": self._actions.series(),
            "params": self.episode.params,
            "first_true": self._first_true,
        }
        self.rule_on(*decide(FinishedEpisode(**known | facts), self._rule))

    def rule_on(self, outcome: Outcome, rule: str | None) -> None:
        self.amend(
            outcome=as_result(outcome.outcome),
            reason=None if outcome.reason is None else clean_text(outcome.reason),
            rule=rule and clean_text(rule),
            metrics=self.episode.metrics | as_metrics(outcome.metrics),
        )

    def finish(self, ended: Ended | None = None) -> tuple[Episode, Trace]:
        """`ended` is only needed for an episode that was cut."""
        if not math.isfinite(self.return_):
            self.warn(f"The return is {self.return_}, because a reward was not a finite number.")
        facts = {k: v for k, v in self.info.items() if not str(k).startswith(("_", "TimeLimit."))}
        self.amend(
            created_at=time.time(),
            return_=finite(self.return_),
            length=self.length,
            ended=ended or ("terminated" if self.terminated else "truncated"),
            reason=self.episode.reason or ended,
            metrics=as_metrics(facts) | self.episode.metrics,
        )
        return self.episode, self.trace()

    def trace(self) -> Trace:
        states = self.length + 1
        seen = self._observations.series() if self._observations else None
        return Trace(
            rewards=np.array(self._rewards[: self.length]),
            actions=self._actions.series()[: self.length],
            signals={clean_text(name): s.series(states) for name, s in self._signals.items()},
            observations=seen if isinstance(seen, np.ndarray) and len(seen) == states else None,
            last_observation=small_observation(self.observation),
        )

    def _read_info(self, info: Mapping[str, Any]) -> None:
        for key in self._flags:
            if key in info and self._first_true.get(key) is None:
                flag = read_flag(info[key])
                if flag is not None:
                    self._first_true[key] = self.length if flag else None
        for key in self._info_keys:
            if key in info:
                self._signals[key].put(self.length, info[key])


def small_observation(observation: Any) -> np.ndarray | None:
    """An observation as one flat array, leaving out images; None if nothing is left."""
    observation = from_tensor(observation)
    if isinstance(observation, Mapping | tuple):
        parts = observation.values() if isinstance(observation, Mapping) else observation
        small = [numbers for part in parts if (numbers := small_observation(part)) is not None]
        observation = np.concatenate(small) if small else None
    try:
        numbers = np.asarray(observation)
    except (ValueError, TypeError):
        return None
    is_small = numbers.dtype.kind in NUMERIC_KINDS and 0 < numbers.size <= MAX_OBSERVATION_SIZE
    return numbers.flatten() if is_small else None
