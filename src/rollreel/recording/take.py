"""An episode in progress, from any source of steps."""

import functools
import itertools
import math
import operator
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rollreel import limits
from rollreel.episodes.ending import Cut, Ending, read_flag
from rollreel.episodes.episode import Ended, Episode
from rollreel.episodes.finished import FinishedEpisode, Outcome, as_result
from rollreel.episodes.fitting import fit_fields
from rollreel.episodes.outcomes import SUCCESS_FLAGS, Rule, decide
from rollreel.episodes.tasks import find_instruction
from rollreel.episodes.trace import Series, Trace
from rollreel.episodes.values import as_metrics, clean_text, finite
from rollreel.recording.camera import Camera
from rollreel.recording.columns import Column, Signal, small_observation
from rollreel.recording.tape import reward_as_float

ByAgent = Mapping[Any, Any]
_BOOLEANS = (bool, np.bool_)


class Take:
    """Collects steps, and completes `episode`, which starts as what was known at the reset."""

    has_own_checkpoint = False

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
        self.terminated: bool | None = False
        self.truncated: bool | None = False
        self.observation: Any = None
        self.info: Mapping[str, Any] = {}
        self.agents: dict[Any, Take] = {}
        """Every agent has an entry at every step: no action and no reward where it did nothing."""
        self.verdict: tuple[Outcome, str | None] | None = None
        """The outcome, and the name of the rule that decided it."""
        self._rule = rule
        self._own_instruction: str | None = None
        self._task_changes: dict[int, Mapping[str, Any]] = {}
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
        return add_up(self.rewards())

    @property
    def is_over(self) -> bool:
        return bool(self.terminated or self.truncated)

    @property
    def is_empty(self) -> bool:
        return not self.length

    @property
    def watched_keys(self) -> set[str]:
        """The keys of an info that matter before the last step, besides those of booleans."""
        return {*self._flags, *self._info_keys}

    def keep_observations(self) -> None:
        """Before the first `see`. Otherwise only the last is kept; replay brings back the rest."""
        self._observations = Column()

    def see(self, observation: Any, info: Mapping[str, Any]) -> None:
        """The state after the reset or the latest step."""
        if type(info) is not dict and not isinstance(info, Mapping):
            info = {}
        self.observation, self.info = observation, info
        if self._observations is not None:
            if (numbers := small_observation(observation)) is None:
                self._observations = None
            else:
                self._observations.append(numbers)
        if info:
            self.note_flags(info, self.length)
            for key in self._info_keys:
                if key in info:
                    self._signals[key].put(self.length, info[key])

    def note_instruction(self, *sources: Any) -> None:
        """From the first observations and infos. One that the user gives goes before it."""
        self._own_instruction = self._own_instruction or find_instruction(*sources)

    def change_task(self, facts: Mapping[str, Any]) -> None:
        """It holds only if another step follows: a call before a reset means the next episode."""
        self._task_changes[self.length] = facts

    def note_flags(self, info: Mapping[str, Any], step: int) -> None:
        """What is true at the reset is not the agent's doing, and often left from before."""
        for key, value in info.items():
            is_flag = type(value) in _BOOLEANS or key in self._flags
            if is_flag and not self._first_true.get(key) and (flag := read_flag(value)) is not None:
                self._first_true[key] = step if flag and step else None

    def shoot(self, *, is_last: bool = False) -> None:
        if self.camera and self.render:
            self.camera.shoot(self.length, self.render, is_last=is_last)

    def act(self, action: Any, reward: float) -> None:
        self._actions.append(action)
        self._rewards.append(reward)

    def agent(self, name: Any, steps: int) -> "Take":
        """Its own part of the episode, with at least that many steps."""
        if name not in self.agents:
            self.agents[name] = Take(self.episode, info_keys=self._info_keys)
            self.agents[name].labels = self.labels
        while self.agents[name].length < steps:
            self.agents[name].act(None, 0.0)
        return self.agents[name]

    def share_out(self, actions: ByAgent, rewards: ByAgent) -> None:
        """Give each agent its part of the step that the team has just taken."""
        for name in dict.fromkeys([*self.agents, *rewards, *actions]):
            if (own := self.agent(name, self.length - 1)).length < self.length:
                own.act(actions.get(name), reward_as_float(rewards.get(name, 0.0)))

    def show_agents(self, observations: ByAgent, infos: ByAgent) -> dict[str, Any]:
        """Returns one info for the team: a tuple for each key, or the value that all agree on."""
        merged: dict[str, list[Any]] = {}
        for name, info in infos.items():
            if isinstance(info, Mapping):
                if name in self.agents:
                    self.agents[name].see(observations.get(name), info)
                for key, value in info.items():
                    merged.setdefault(key, []).append(value)
        return {key: each[0] if _all_same(each) else tuple(each) for key, each in merged.items()}

    def annotate(self, signals: Mapping[str, Any]) -> None:
        for name, value in signals.items():
            self._signals[name].put(self.length, value)

    def warn(self, warning: str) -> None:
        if (warning := clean_text(warning, 2000)) not in self.episode.warnings:
            self.amend(warnings=(*self.episode.warnings, warning))

    def amend(self, **fields: Any) -> None:
        vars(self.episode).update(fields)

    def is_cut_short(self, cut: Cut) -> bool:
        return not self.is_over

    def judge(self, **facts: Any) -> None:
        """Decide the outcome of an episode that ran to its end. The user's rule may raise."""
        known = {
            "env": self.episode.env,
            "seed": self.episode.seed,
            "return_": self.return_,
            "length": self.length,
            "observation": self.observation,
            "info": self.info,
            "rewards": np.frombuffer(self.rewards()),
            "actions": self.actions(),
            "ending": self.ending(),
            "params": self.episode.params,
            "agents": {name: own.return_ for name, own in self.agents.items()},
        }
        self.verdict = decide(FinishedEpisode(**known | facts), self._rule)

    def ending(self) -> Ending:
        """What this level can tell. Those that see the environment itself add its own facts."""
        return Ending(
            terminated=self.terminated,
            truncated=self.truncated,
            env_reward=self._rewards[-1] if self._rewards else None,
            first_true=self._first_true,
        )

    def finish(self, cut: Cut | None = None) -> tuple[Episode, Trace]:
        if not math.isfinite(total := self.return_) and not self.episode.warnings:
            self.warn(f"The return is {total}, because a reward was not a finite number.")
        episode, ending = self.episode, self.ending()
        episode.created_at, episode.ended = time.time(), _name_end(ending, cut)
        episode.length, episode.return_ = self.length, finite(total)
        for step, facts in self._task_changes.items():
            if step < episode.length:
                self.amend(**facts)
        episode.instruction = episode.instruction or self._own_instruction
        episode.agents = {
            clean_text(name): finite(own.return_) for name, own in self.agents.items()
        }
        if cut:
            ending.by, episode.reason = cut, episode.ended
        elif self.verdict:
            self._apply(*self.verdict)
        ending.env_reward = finite(ending.env_reward)
        flags = itertools.islice(_drop_private(ending.first_true).items(), limits.MAX_METRICS)
        ending.first_true = {clean_text(key): step for key, step in flags}
        if self.info:
            info = _drop_private(self.info)
            episode.metrics = as_metrics(info) | episode.metrics
            ending.info = fit_fields(info, limits.MAX_INFO_BYTES)
        return episode, self.trace(ending=ending)

    def rewards(self) -> "array[float]":
        return self._rewards[:]

    def actions(self) -> Series:
        length = self.length  # first, as it brings a shared tape up to date
        return self._actions.series()[:length]

    def trace(self, **more: Any) -> Trace:
        # Ctrl-C may land between two appends, so everything is cut to the length.
        states = self.length + 1
        seen = self._observations.series(is_last=True) if self._observations else None
        return Trace(
            rewards=np.frombuffer(self.rewards()),
            actions=self.actions(),
            signals={clean_text(name): s.series(states) for name, s in self._signals.items()},
            observations=seen if isinstance(seen, np.ndarray) and len(seen) == states else None,
            last_observation=small_observation(self.observation),
            agents={clean_text(name): self.agent(name, states - 1).trace() for name in self.agents},
            labels=self.labels,
            **more,
        )

    def _apply(self, outcome: Outcome, rule: str | None) -> None:
        episode = self.episode
        episode.outcome, episode.rule = as_result(outcome.outcome), rule and clean_text(rule)
        episode.reason = None if outcome.reason is None else clean_text(outcome.reason)
        if outcome.metrics:
            episode.metrics = episode.metrics | as_metrics(outcome.metrics)


def add_up(rewards: "array[float]") -> float:
    """In order, as a training loop does; `sum` rounds otherwise from Python 3.12 on."""
    return functools.reduce(operator.add, rewards, 0.0)


def _name_end(ending: Ending, cut: Cut | None) -> Ended | None:
    if cut:
        return "error" if cut == "error" else "interrupted"
    return "terminated" if ending.terminated else "truncated" if ending.truncated else None


def _drop_private(info: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in info.items() if not str(k).startswith(("_", "TimeLimit."))}


def _all_same(values: list[Any]) -> bool:
    return all(isinstance(each, str | int | float) and each == values[0] for each in values)
