"""The wrappers for PettingZoo's two APIs."""

import dataclasses
from typing import Any

from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper

from rollreel.core.episode import no_replay
from rollreel.core.outcomes import FinishedEpisode, Outcome
from rollreel.core.rules import Rule
from rollreel.core.trace import Trace
from rollreel.core.values import clean_text
from rollreel.errors import InputError, suggest
from rollreel.recording.buffer import ByAgent, EpisodeBuffer
from rollreel.recording.observation_log import copy_observation
from rollreel.recording.recorder import (
    Controls,
    Options,
    Recorder,
)
from rollreel.recording.replay_log import reward_as_float


class _AgentsBuffer(EpisodeBuffer):
    counted: Any = None
    """The agent whose return, observation and info are the episode's, if not the team's."""

    def play(self, actions: ByAgent, rewards: ByAgent) -> None:
        paid = rewards.values() if self.counted is None else [rewards.get(self.counted, 0.0)]
        self.act(actions, sum(map(reward_as_float, paid)))
        self.share_out(actions, rewards)

    def look(self, observations: ByAgent, infos: ByAgent) -> None:
        team = self.show_agents(observations, infos)
        self.see(observations, team if self.counted is None else infos.get(self.counted, {}))

    def trace(self, *, is_last: bool = False) -> Trace:
        trace = super().trace(is_last=is_last)
        if self.counted is not None and (own := trace.agents.get(clean_text(self.counted))):
            trace.observations, trace.labels = own.observations, own.labels
            trace.first_observation = own.first_observation
            trace.last_observation = own.last_observation
        return trace


@dataclasses.dataclass(frozen=True)
class _Winner:
    """The agent with the highest return wins. Success needs an agent to root for."""

    agent: Any

    def __call__(self, episode: FinishedEpisode) -> Outcome:
        best = max(episode.agents.values())
        winners = [name for name, total in episode.agents.items() if total == best]
        won = None if self.agent is None else winners == [self.agent]
        return Outcome(won, f"{winners[0]}_win" if len(winners) == 1 else "draw")


class _RecordAgents(Controls):
    env: Any

    def __init__(self, env: Any, agent: Any, options: Options) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        _check_rewards_are_raw(env)
        if agent is not None and agent not in env.possible_agents:
            known = map(str, env.possible_agents)
            raise InputError(f"There is no agent {agent!r}. {suggest(str(agent), known)}")
        if options.outcome == "winner":
            rule = Rule("the highest return wins", _Winner(agent))
            options = dataclasses.replace(options, outcome=rule)
        self._agent = agent
        self._recorder = Recorder(options, env.metadata.get("render_fps"))
        self._can_film = self._recorder.check_filmable(env, can_replay=False)

    def annotate(self, agent: Any = None, **signals: Any) -> None:
        """Signals of an agent's next action: by default of the one whose turn it is, if any."""
        with self._recorder.boundary:
            agent = getattr(self.env, "agent_selection", None) if agent is None else agent
            if buffer := self._recorder.open.get(None):
                (buffer if agent is None else buffer.agent(agent, buffer.length)).annotate(signals)

    def set_params(self, **params: Any) -> None:
        with self._recorder.boundary:
            if buffer := self._recorder.open.get(None):
                self._recorder.set_params(buffer, params)

    def close(self) -> None:
        try:
            self._recorder.close()
        finally:
            self.env.close()

    def _begin(self, seed: int | None, observations: ByAgent, infos: ByAgent) -> None:
        self._recorder.end(cut="reset")
        buffer = self._recorder.new_buffer(
            _AgentsBuffer,
            self.env.render if self._can_film else None,
            (self.env, infos),
            env=clean_text(self.env.metadata.get("name") or type(self.env.unwrapped).__name__),
            seed=None if seed is None else int(seed),
            **no_replay("it has several agents"),
        )
        buffer.counted = self._agent
        for name in self.env.agents:
            buffer.agent(name, 0)
        self._recorder.begin(buffer)
        buffer.note_instruction(*observations.values(), *infos.values())
        buffer.look(observations, infos)
        buffer.add_frame()

    def _advance(
        self,
        actions: ByAgent,
        observations: ByAgent,
        rewards: ByAgent,
        terminations: ByAgent,
        truncations: ByAgent,
        infos: ByAgent,
    ) -> None:
        if buffer := self._recorder.open.get(None):
            buffer.play(actions, rewards)
            buffer.look(observations, infos)
            if all(terminations.get(name) or truncations.get(name) for name in self.env.agents):
                buffer.truncated = any(truncations.values())
                buffer.terminated = all(terminations.values()) or not buffer.truncated
            buffer.add_frame(is_last=buffer.is_over)
            if buffer.is_over:
                self._recorder.end()


class RecordParallelEpisodes(_RecordAgents, BaseParallelWrapper):  # type: ignore[misc]
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        with self._recorder.boundary:
            self._begin(seed, *result)
        return result

    def step(self, actions: ByAgent) -> Any:
        result = self.env.step(actions)
        with self._recorder.boundary:
            self._advance(actions, *result)
        return result


class RecordTurns(_RecordAgents, BaseWrapper):  # type: ignore[misc]
    """A step is one agent's move. The empty moves of agents that are out do not count."""

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self.env.reset(seed=seed, options=options)
        with self._recorder.boundary:
            self._begin(seed, {}, self.env.infos)

    def observe(self, agent: Any) -> Any:
        """Only what the loop asks for is kept, as observing may change the environment."""
        observation = self.env.observe(agent)
        with self._recorder.boundary:
            if buffer := self._recorder.open.get(None):
                seen = {agent: copy_observation(observation)}
                buffer.observation_log.put_agents(buffer.length, seen)
        return observation

    def step(self, action: Any) -> None:
        env, mover = self.env, getattr(self.env, "agent_selection", None)
        is_out = mover is None or env.terminations.get(mover) or env.truncations.get(mover)
        env.step(action)
        if not is_out:
            with self._recorder.boundary:
                self._advance(
                    {mover: action}, {}, env.rewards, env.terminations, env.truncations, env.infos
                )


def _check_rewards_are_raw(env: Any) -> None:
    while (inner := vars(env).get("env") or vars(env).get("aec_env")) is not None:
        if "reward" in (name := type(env).__name__).lower():
            raise InputError(
                f"{name} changes the rewards, so the returns would not be the task's own. "
                "Apply RecordEpisodes first, and that wrapper around it."
            )
        env = inner


def record_agents(env: Any, agent: Any, options: Options) -> _RecordAgents:
    wrapper = RecordParallelEpisodes if isinstance(env, ParallelEnv) else RecordTurns
    return wrapper(env, agent, options)
