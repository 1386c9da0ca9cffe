"""An episode in progress, from any source of steps."""

import functools
import math
import operator
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rollreel.episodes.episode import Ended, Episode
from rollreel.episodes.finished import FinishedEpisode, Outcome, as_result, read_flag
from rollreel.episodes.outcomes import SUCCESS_FLAGS, Rule, decide
from rollreel.episodes.trace import Series, Trace
from rollreel.episodes.values import as_metrics, clean_text, finite
from rollreel.recording.camera import Camera
from rollreel.recording.columns import Column, Signal, small_observation


class Take:
    """Collects steps, and completes `episode`, which starts as what was known at the reset."""

    def __init__(
        self,
        episode: Episode,
        rule: Rule | None = None,
        info_keys: tuple[str, ...] = (),
        render: Callable[[], Any] | None = None,
    ) -> None:
        self.episode = episode
        self.render = render
        self.camera: Camera | None = None
        self.labels: dict[str, Any] = {}
        self.terminated = self.truncated = False
        self.observation: Any = None
        self.info: Mapping[str, Any] = {}
        self._rule = rule
        self._info_keys = info_keys
        self._flags = {*SUCCESS_FLAGS, rule.flag} if rule and rule.flag else set(SUCCESS_FLAGS)
        self._first_true: dict[str, int | None] = {}
        self._rewards = array("d")
        self._actions = Column()
        self._signals: dict[str, Signal] = defaultdict(Signal)
        self._observations: Column | None = None

    @property
    def length(self) -> int:
        return len(self._rewards)

    @property
    def return_(self) -> float:
        # Added in order, as a training loop does; `sum` rounds otherwise from Python 3.12 on.
        return functools.reduce(operator.add, self.rewards(), 0.0)

    @property
    def is_over(self) -> bool:
        return self.terminated or self.truncated

    @property
    def is_empty(self) -> bool:
        return not self.length

    @property
    def watched_keys(self) -> set[str]:
        """The keys of an info that matter before the last step."""
        return {*self._flags, *self._info_keys}

    def keep_observations(self) -> None:
        """Before the first `see`. Otherwise only the last is kept; replay brings back the rest."""
        self._observations = Column()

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

    def shoot(self, *, is_last: bool = False) -> None:
        if self.camera and self.render:
            self.camera.shoot(self.length, self.render, is_last=is_last)

    def act(self, action: Any, reward: float) -> None:
        self._actions.append(action)
        self._rewards.append(reward)

    def annotate(self, signals: Mapping[str, Any]) -> None:
        for name, value in signals.items():
            self._signals[name].put(self.length, value)

    def warn(self, warning: str) -> None:
        self.amend(warnings=(*self.episode.warnings, clean_text(warning, 2000)))

    def amend(self, **fields: Any) -> None:
        vars(self.episode).update(fields)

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
            "rewards": np.frombuffer(self.rewards()),
            "actions": self.actions(),
            "params": self.episode.params,
            "first_true": self._first_true,
        }
        self.rule_on(*decide(FinishedEpisode(**known | facts), self._rule))

    def rule_on(self, outcome: Outcome, rule: str | None) -> None:
        episode = self.episode
        episode.outcome, episode.rule = as_result(outcome.outcome), rule and clean_text(rule)
        episode.reason = None if outcome.reason is None else clean_text(outcome.reason)
        if outcome.metrics:
            episode.metrics = episode.metrics | as_metrics(outcome.metrics)

    def finish(self, cut: Ended | None = None) -> tuple[Episode, Trace]:
        """`cut` says how an episode ended that did not run to its end."""
        if not math.isfinite(total := self.return_):
            self.warn(f"The return is {total}, because a reward was not a finite number.")
        episode = self.episode
        episode.created_at, episode.length, episode.return_ = (
            time.time(),
            self.length,
            finite(total),
        )
        episode.ended = cut or ("terminated" if self.terminated else "truncated")
        episode.reason = episode.reason or cut
        if self.info:
            facts = {
                k: v for k, v in self.info.items() if not str(k).startswith(("_", "TimeLimit."))
            }
            episode.metrics = as_metrics(facts) | episode.metrics
        return episode, self.trace()

    def rewards(self) -> "array[float]":
        length = self.length  # first, as it brings a shared tape up to date
        return self._rewards[:length]

    def actions(self) -> Series:
        length = self.length
        return self._actions.series()[:length]

    def trace(self, **more: Any) -> Trace:
        # Ctrl-C may land between two appends, so everything is cut to the length.
        states = self.length + 1
        seen = self._observations.series() if self._observations else None
        return Trace(
            rewards=np.frombuffer(self.rewards()),
            actions=self.actions(),
            signals={clean_text(name): s.series(states) for name, s in self._signals.items()},
            observations=seen if isinstance(seen, np.ndarray) and len(seen) == states else None,
            last_observation=small_observation(self.observation),
            labels=self.labels,
            **more,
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
