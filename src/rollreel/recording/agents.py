"""The wrappers for PettingZoo's two APIs."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Unpack

from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper

from rollreel.episodes.episode import Ended, Episode
from rollreel.episodes.finished import FinishedEpisode, Outcome
from rollreel.episodes.outcomes import Rule
from rollreel.episodes.trace import Trace
from rollreel.episodes.values import clean_text, finite
from rollreel.errors import InputError, suggest
from rollreel.recording.controls import Controls, check_filmable, choose_lens
from rollreel.recording.film_plans import FilmOption
from rollreel.recording.recipes import no_replay
from rollreel.recording.recorder import Options, OutcomeOption, Recorder
from rollreel.recording.take import Take
from rollreel.recording.tape import reward_as_float

ByAgent = Mapping[Any, Any]


class AgentsTake(Take):
    """Every agent has an entry at every step: no action and no reward where it did nothing."""

    def cast(self, counted: Any) -> None:
        """`counted` is the agent whose return is the episode's; by default it is their sum."""
        self._counted = counted
        self._agents: dict[Any, Take] = {}

    def agent(self, name: Any) -> Take:
        if name not in self._agents:
            self._agents[name] = Take(self.episode, info_keys=self._info_keys)
            self._agents[name].labels = self.labels
            for _ in range(self.length):
                self._agents[name].act(None, 0.0)
        return self._agents[name]

    def play(self, actions: ByAgent, rewards: ByAgent) -> None:
        paid = {name: reward_as_float(reward) for name, reward in rewards.items()}
        for name in dict.fromkeys([*self._agents, *paid, *actions]):
            self.agent(name).act(actions.get(name), paid.get(name, 0.0))
        total = sum(paid.values()) if self._counted is None else paid.get(self._counted, 0.0)
        self.act(actions, total)

    def look(self, observations: ByAgent, infos: ByAgent) -> None:
        infos = {name: info for name, info in infos.items() if isinstance(info, Mapping)}
        for name in infos.keys() & self._agents.keys():
            self._agents[name].see(observations.get(name), infos[name])
        self.see(
            observations, _merge(infos) if self._counted is None else infos.get(self._counted, {})
        )
        self.shoot(is_last=self.is_over)

    def judge(self, **facts: Any) -> None:
        super().judge(agents={name: take.return_ for name, take in self._agents.items()})

    def finish(self, cut: Ended | None = None) -> tuple[Episode, Trace]:
        self.amend(
            agents={clean_text(name): finite(take.return_) for name, take in self._agents.items()}
        )
        return super().finish(cut)

    def trace(self, **more: Any) -> Trace:
        return super().trace(
            agents={clean_text(name): take.trace() for name, take in self._agents.items()}
        )


def _merge(infos: ByAgent) -> dict[str, Any]:
    """One info for the team: a tuple for each key, or the one value where all agree on it."""
    merged: dict[str, list[Any]] = {}
    for info in infos.values():
        for key, value in info.items():
            merged.setdefault(key, []).append(value)
    return {
        key: values[0] if _all_same(values) else tuple(values) for key, values in merged.items()
    }


def _all_same(values: list[Any]) -> bool:
    return all(isinstance(each, str | int | float) and each == values[0] for each in values)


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

    def __init__(
        self,
        env: Any,
        run: str,
        film: FilmOption = None,
        outcome: OutcomeOption | Rule = None,
        fps: float | None = None,
        *,
        agent: Any = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        if agent is not None and agent not in env.possible_agents:
            known = map(str, env.possible_agents)
            raise InputError(f"There is no agent {agent!r}. {suggest(str(agent), known)}")
        if outcome == "winner":
            outcome = Rule("the highest return wins", _Winner(agent))
        self._agent = agent
        self._recorder = Recorder(
            run, film, outcome, choose_lens(fps, options, env.metadata), options
        )
        self._can_film = check_filmable(env, self._recorder, can_replay=False)

    def annotate(self, agent: Any = None, **signals: Any) -> None:
        """Signals of an agent's next action: by default of the one whose turn it is, if any."""
        with self._recorder.guard:
            agent = getattr(self.env, "agent_selection", None) if agent is None else agent
            if take := self._recorder.open.get(None):
                (take if agent is None else take.agent(agent)).annotate(signals)

    def set_params(self, **params: Any) -> None:
        with self._recorder.guard:
            if take := self._recorder.open.get(None):
                self._recorder.set_params(take, params)

    def close(self) -> None:
        try:
            self._recorder.close()
        finally:
            self.env.close()

    def _begin(self, seed: int | None, observations: ByAgent, infos: ByAgent) -> None:
        self._recorder.end(cut="interrupted")
        take = self._recorder.new_take(
            AgentsTake,
            self.env.render if self._can_film else None,
            (self.env, infos),
            env=clean_text(self.env.metadata.get("name") or type(self.env.unwrapped).__name__),
            seed=None if seed is None else int(seed),
            **no_replay("it has several agents"),
        )
        take.cast(self._agent)
        for name in self.env.agents:
            take.agent(name)
        self._recorder.begin(take)
        take.look(observations, infos)

    def _advance(
        self,
        actions: ByAgent,
        observations: ByAgent,
        rewards: ByAgent,
        terminations: ByAgent,
        truncations: ByAgent,
        infos: ByAgent,
    ) -> None:
        if take := self._recorder.open.get(None):
            take.play(actions, rewards)
            if all(terminations.get(name) or truncations.get(name) for name in self.env.agents):
                take.truncated = any(truncations.values())
                take.terminated = all(terminations.values()) or not take.truncated
            take.look(observations, infos)
            if take.is_over:
                self._recorder.end()


class RecordParallelEpisodes(_RecordAgents, BaseParallelWrapper):  # type: ignore[misc]
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        with self._recorder.guard:
            self._begin(seed, *result)
        return result

    def step(self, actions: ByAgent) -> Any:
        result = self.env.step(actions)
        with self._recorder.guard:
            self._advance(actions, *result)
        return result


class RecordTurns(_RecordAgents, BaseWrapper):  # type: ignore[misc]
    """A step is one agent's move. The empty moves of agents that are out do not count."""

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self.env.reset(seed=seed, options=options)
        with self._recorder.guard:
            self._begin(seed, {}, self.env.infos)

    def step(self, action: Any) -> None:
        env, mover = self.env, getattr(self.env, "agent_selection", None)
        is_out = mover is None or env.terminations.get(mover) or env.truncations.get(mover)
        env.step(action)
        if not is_out:
            with self._recorder.guard:
                self._advance(
                    {mover: action}, {}, env.rewards, env.terminations, env.truncations, env.infos
                )


def record_agents(env: Any, *arguments: Any, **options: Any) -> _RecordAgents:
    wrapper = RecordParallelEpisodes if isinstance(env, ParallelEnv) else RecordTurns
    return wrapper(env, *arguments, **options)
