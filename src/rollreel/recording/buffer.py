"""An episode in progress: from any source of steps, and in a Gymnasium environment."""

import contextlib
import copy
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
from rollreel.core.episode import Ended, Episode, no_replay
from rollreel.core.expressions import name_series
from rollreel.core.outcomes import FinishedEpisode, Outcome, as_result
from rollreel.core.rules import SUCCESS_FLAGS, Rule, decide
from rollreel.core.trace import (
    Cut,
    EndedBy,
    Ending,
    Series,
    Trace,
    fit_fields,
    read_end_flag,
    read_flag,
)
from rollreel.core.values import as_metrics, clean_text, find_instruction, finite
from rollreel.recording.columns import Column, Signal
from rollreel.recording.filming import VideoRecorder
from rollreel.recording.keeping import Keeping
from rollreel.recording.observation_log import ObservationLog, find_form, needs_wrapped
from rollreel.recording.replay_log import ReplayLog, Step, StepLog, is_by_agent, reward_as_float

ByAgent = Mapping[Any, Any]

NO_LAST_FRAME = "The video lacks the last frame: the environment had already reset itself."
BYPASSED = (
    "The return is unknown, because a wrapper steps the environment directly and its own rewards "
    "cannot be heard. Have that wrapper call self.env.step."
)
_BOOLEANS = (bool, np.bool_)


class EpisodeBuffer:
    """Collects steps, and completes `episode`, which starts as what was known at the reset."""

    has_own_checkpoint = False
    is_speculative = False
    """Its video is kept only if its outcome turns out to be wanted."""

    def __init__(
        self,
        episode: Episode,
        rule: Rule | None = None,
        keeping: Keeping | None = None,
        render: Callable[[], Any] | None = None,
    ) -> None:
        self.episode = episode
        self.render = render
        self._keeping = keeping or Keeping()
        self.video_recorder: VideoRecorder | None = None
        self.labels: dict[str, Any] = {}
        self.terminated: bool | None = False
        self.truncated: bool | None = False
        self.observation: Any = None
        """The latest that the agent got."""
        self.observation_log = ObservationLog(self._keeping)
        self.info: Mapping[str, Any] = {}
        self.agents: dict[Any, EpisodeBuffer] = {}
        """Every agent has an entry at every step: no action and no reward where it did nothing."""
        self.verdict: tuple[Outcome, str | None] | None = None
        """The outcome, and the name of the rule that decided it."""
        self._rule = rule
        self._own_instruction: str | None = None
        self._task_changes: dict[int, Mapping[str, Any]] = {}
        self._flags = list_flags(rule)
        self._first_true: dict[str, int | None] = {}
        self._rewards = array("d")
        self._actions = Column()
        self._signals: dict[str, Signal] = defaultdict(Signal)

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
    def _judged_observation(self) -> Any:
        return self.observation

    def plan_observations(self) -> None:
        """Before the first `see`. It keeps all, or only the first and the last."""
        is_filmed = self.video_recorder is not None
        self.observation_log.keeps_all = is_filmed or self._keeping.keeps_all(
            self.episode, self.labels
        )

    def see(self, observation: Any, info: Mapping[str, Any]) -> None:
        """The state after the reset or the latest step."""
        if type(info) is not dict and not isinstance(info, Mapping):
            info = {}
        self.observation, self.info = observation, info
        if self.observation_log.wants_next:
            self._put_observation()
        if info:
            self.note_flags(info, self.length)
            for key in self._keeping.list_signals(info):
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

    def add_frame(self, *, is_last: bool = False) -> None:
        if self.video_recorder and self.render:
            self.video_recorder.add_frame(self.length, self.render, is_last=is_last)

    def act(self, action: Any, reward: float) -> None:
        self._actions.append(action)
        self._rewards.append(reward)

    def agent(self, name: Any, steps: int) -> "EpisodeBuffer":
        """Its own part of the episode, with at least that many steps."""
        if name not in self.agents:
            self.agents[name] = EpisodeBuffer(self.episode, keeping=self._keeping)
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
        self.observation_log.put_agents(self.length, observations)
        merged: dict[str, list[Any]] = {}
        for name, info in infos.items():
            if isinstance(info, Mapping):
                if name in self.agents:
                    self.agents[name].see(None, info)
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
            "observation": self._judged_observation,
            "info": self.info,
            "rewards": np.frombuffer(self.rewards()),
            "actions": self.actions(),
            "ending": self.ending(),
            "params": self.episode.params,
            "metrics": self.episode.metrics,
            "agents": {name: own.return_ for name, own in self.agents.items()},
            "read_trace": self.trace,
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
        trace = self.trace(is_last=True)
        trace.ending = ending
        trace.last_form = find_form(self._judged_observation, trace, self._keeping)
        return episode, trace

    def rewards(self) -> "array[float]":
        return self._rewards[:]

    def actions(self) -> Series:
        length = self.length  # first, as it brings a shared log up to date
        return self._actions.series()[:length]

    def trace(self, *, is_last: bool = False) -> Trace:
        """The steps so far. Nothing may be added after the last call."""
        trace = self._gather_steps()
        self._put_observation()
        self.observation_log.fill(trace, is_last=is_last)
        self._drop_shadows(trace)
        return trace

    def _put_observation(self) -> None:
        if not self.agents:
            self.observation_log.put(self.length, self.observation)

    def _drop_shadows(self, trace: Trace) -> None:
        """A key of the infos that is kept only for the rule must not hide an observation."""
        if named := self._keeping.named_keys:
            for own in trace, *trace.agents.values():
                taken = {
                    name_series(e).partition("[")[0] for e in own.labels.get("observation", ())
                }
                for key in (key for key in named if name_series(key) in taken):
                    own.signals.pop(key, None)

    def _gather_steps(self) -> Trace:
        # Ctrl-C may land between two appends, so everything is cut to the length.
        states = self.length + 1
        return Trace(
            rewards=np.frombuffer(self.rewards()),
            actions=self.actions(),
            signals={clean_text(name): s.series(states) for name, s in self._signals.items()},
            agents={clean_text(n): self.agent(n, states - 1)._gather_steps() for n in self.agents},
            labels=self.labels,
        )

    def _apply(self, outcome: Outcome, rule: str | None) -> None:
        episode = self.episode
        episode.outcome, episode.rule = as_result(outcome.outcome), rule and clean_text(rule)
        episode.reason = None if outcome.reason is None else clean_text(outcome.reason)
        if outcome.metrics:
            episode.metrics = episode.metrics | as_metrics(outcome.metrics)


class EnvBuffer(EpisodeBuffer):
    """An episode of the environment itself: in Atari a whole game, whatever becomes of its lives.

    Steps and frames are those that the agent sees. Rewards and observations are the environment's
    own, as a replay has them. Where only a wrapper says that it is over, the next reset shows
    whether that is so. An early stop resets the environment, and a lost life does not."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.step_log = StepLog()
        self.is_capped = False
        """Whether our own loop stopped it."""
        self._replay_log: ReplayLog | None = None
        self._is_shared = False
        self._marks = self._replay_marks = array("q", [0])
        """How many steps the step log, and the replay log, held at each state the agent saw."""
        self._judged_at = 0
        self._first: Any = None
        self._saw_other = False
        """Whether a wrapper that the recipe lacks has changed what the agent saw."""

    @property
    def length(self) -> int:
        return len(self.step_log.rewards) if self._is_shared else len(self._marks) - 1

    @property
    def return_(self) -> float:
        return math.nan if self.is_bypassed else add_up(self.step_log.rewards)

    @property
    def is_bypassed(self) -> bool:
        """Whether the agent's steps never reached the LogWrapper."""
        return bool(self.length) and not self.step_log.rewards

    @property
    def has_unseen_steps(self) -> bool:
        """Whether the environment has gone on since the agent's last step."""
        return not self._is_shared and self._marks[-1] < len(self.step_log.rewards)

    @property
    def is_final(self) -> bool:
        return self.is_over and bool(self.step_log.ended_at)

    @property
    def is_idle(self) -> bool:
        """Whether it can be spared the steps that end nothing and have no info."""
        is_busy = self.video_recorder or self.info or self.agents or self.observation_log.wants_next
        return self._is_shared and not is_busy

    @property
    def _judged_observation(self) -> Any:
        return self.step_log.observation

    def start(
        self,
        step_log: StepLog,
        replay_log: ReplayLog | None,
        first: tuple[Any, Any],
        *,
        is_shared: bool = False,
    ) -> None:
        """`replay_log` is that of whatever the recipe builds, and `first` the reset's result.

        With no wrapper above ours, the log is shared: it holds the agent's actions too."""
        self.step_log, self._replay_log = step_log, replay_log
        self._marks = self._replay_marks = array("q", [len(step_log.rewards)])
        if replay_log and replay_log is not step_log:
            self._replay_marks = array("q", [len(replay_log.rewards)])
        if replay_log and is_shared:
            self._is_shared, self._actions = True, replay_log.actions
        else:
            step_log.watched |= self._flags
        self.note_instruction(*first, step_log.observation)
        log = self.observation_log
        if not self._is_shared:
            log.is_wrapped |= needs_wrapped(step_log.observation, first[0], self._keeping)
        self._first = first[0] if log.is_wrapped else step_log.observation
        self.see(*first)
        self._compare_observations()
        step_log.copies_each |= log.keeps_all and bool(log) and not self._is_shared
        self.add_frame()

    def step(self, action: Any, result: Step) -> None:
        if not self._is_shared:
            self._count(action)
        self._arrive(action, result)

    def catch_up(self, action: Any, result: Step | None) -> None:
        """Complete a step that Ctrl-C has cut short. Its result may not have come."""
        if self._is_shared:
            result = self.step_log.last if self.step_log.ended_at else None
        elif self.has_unseen_steps:
            self._actions.truncate(self.length)
            self._count(action)
        if result:
            self._arrive(action, result)

    def resume(self, observation: Any) -> None:
        """After a reset that kept the game going."""
        self.step_log.has_lives |= self.is_over
        self.observation, self.verdict = observation, None
        self.terminated = self.truncated = False

    def is_cut_short(self, cut: Cut) -> bool:
        if cut == "close" and self.step_log.has_lives and not self.step_log.ended_at:
            return not self.truncated
        return not self.is_over

    def judge(self, **facts: Any) -> None:
        if self._judged_at != len(self.step_log.rewards) or not self.verdict:
            self.verdict, self._judged_at = None, len(self.step_log.rewards)
            self._see_unseen_end()
            super().judge()

    def ending(self) -> Ending:
        ending, step_log = super().ending(), self.step_log
        if self.is_bypassed:
            return ending
        ending.by = self._name_ender()
        ending.env_terminated = bool(step_log.terminated_at)
        ending.env_truncated = bool(step_log.truncated_at)
        ending.env_steps, ending.time_limit = len(step_log.rewards), step_log.time_limit
        if step_log.rewards:
            ending.env_reward = step_log.rewards[(step_log.terminated_at or 0) - 1]
        return ending

    def finish(self, cut: Cut | None = None) -> tuple[Episode, Trace]:
        fault = self._replay_log.fault if self._replay_log else "it never began"
        if self.is_bypassed:
            fault = "a wrapper steps it directly"
            self.warn(BYPASSED)
        if self.episode.recipe and fault:
            self.amend(**no_replay(fault))
        episode, trace = super().finish(cut)
        if episode.recipe and (replay_log := self._replay_log):
            marks = self._replay_marks[: self.length + 1]
            changes = {} if self._is_shared else replay_log.list_changes(marks, trace.actions)
            changes |= {"saw_other": True} if self._saw_other else {}
            trace.replay = replay_log.to_replay() | changes | {"named": bool(self._keeping.names)}
        return episode, trace

    def rewards(self) -> "array[float]":
        """What the environment paid during a wrapper's reset goes to the step beside it."""
        paid = self.step_log.rewards
        if self.is_bypassed:
            return array("d", [math.nan]) * self.length
        if self._is_shared or self._marks == array("q", range(len(paid) + 1)):
            return paid[:]
        bounds = [0, *self._marks[1:-1], len(paid)] if self.length else []
        return array("d", (add_up(paid[a:b]) for a, b in itertools.pairwise(bounds)))

    def _put_observation(self) -> None:
        if not (self.agents or self.has_unseen_steps):
            self.observation_log.put(self.length, self._choose_observation(self.observation))

    def _choose_observation(self, wrapped: Any) -> Any:
        return wrapped if self.observation_log.is_wrapped else self.step_log.observation

    def _count(self, action: Any) -> None:
        self._actions.append(action)
        if self._replay_log and self._replay_marks is not self._marks:
            self._replay_marks.append(len(self._replay_log.rewards))
        self._marks.append(paid := len(self.step_log.rewards))
        if not paid and not (log := self.observation_log).is_wrapped:  # it is bypassed
            self.observation_log = ObservationLog(self._keeping, keeps_all=log.keeps_all)
            self.observation_log.is_wrapped = True

    def _arrive(self, action: Any, result: Step, has_reset: bool = False) -> None:
        observation, reward, terminated, truncated, info = result
        if type(terminated) is not bool or type(truncated) is not bool:
            if is_by_agent(result):
                if not self.agents and isinstance(self._first, Mapping):
                    self.observation_log.put_agents(0, self._first)
                self.share_out(action, reward)
                info = self.show_agents(self._choose_observation(observation), info)
            terminated, truncated = read_end_flag(terminated), read_end_flag(truncated)
        self.see(observation, info)
        if self.step_log.raised:
            self._note_skipped_flags(is_comparable=not has_reset)
        self.terminated, self.truncated = terminated, truncated
        if terminated or truncated:
            self._compare_observations()
        if self.video_recorder and self.step_log.is_replaced:
            self.warn(NO_LAST_FRAME)
        elif self.video_recorder:
            self.add_frame(is_last=self.is_final)
        if (terminated or truncated) and not self.step_log.ended_at:
            self._prepare_for_reset()

    def _compare_observations(self) -> None:
        """Only the first and the last, so that an ordinary step costs nothing."""
        log = self._replay_log
        if log and not (self._is_shared or self._saw_other or log.is_replaced or log.fault):
            self._saw_other = log.differs_from(self.observation)

    def _note_skipped_flags(self, *, is_comparable: bool) -> None:
        """Those that were true only between two of the agent's steps, as under action repeat."""
        raised, self.step_log.raised = self.step_log.raised, set()
        last = self.step_log.last
        if is_comparable and last and isinstance(own := last[4], Mapping):
            # A flag that a wrapper changes is the wrapper's to give.
            changed = {k for k in raised if read_flag(own.get(k)) != read_flag(self.info.get(k))}
            self.step_log.watched -= changed
            raised -= changed
        self.note_flags(dict.fromkeys(raised, True), self.length)

    def _see_unseen_end(self) -> None:
        """A life-loss wrapper's reset takes a step of its own, which may be the game's last."""
        if self.step_log.last and self.has_unseen_steps:
            self.info = {**self.info, **self.step_log.last[4]}
            self._note_skipped_flags(is_comparable=False)

    def _prepare_for_reset(self) -> None:
        """This may turn out to be the end, and by then the environment will have moved on."""
        self.observation, self.info = copy.copy(self.observation), dict(self.info)
        self.step_log.preserve()
        self._put_observation()
        if self.video_recorder and self.render and not self.step_log.is_replaced:
            self.video_recorder.offer(self.length, self.render)
        if not self.step_log.has_lives:
            with contextlib.suppress(Exception):  # If this is the end, the rule is asked again.
                self.judge()

    def _name_ender(self) -> EndedBy:
        log = self.step_log
        if not log.ended_at or (not self._is_shared and log.ended_at <= self._marks[-2:][0]):
            return "step cap" if self.is_capped else "wrapper"
        return "time limit" if log.is_timed_out and not log.terminated_at else "environment"


def list_flags(rule: Rule | None) -> set[str]:
    """The keys of an info that are flags, even if they hold numbers."""
    return {*SUCCESS_FLAGS, rule.flag} if rule and rule.flag else set(SUCCESS_FLAGS)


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
