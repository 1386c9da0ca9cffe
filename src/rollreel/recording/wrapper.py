"""The Gymnasium wrapper."""

import sys
from typing import Any, Unpack

import gymnasium as gym
from numpy import integer, ndarray

from rollreel.episodes.values import clean_text
from rollreel.errors import InputError
from rollreel.recording.controls import Controls, check_filmable, choose_lens, label_return
from rollreel.recording.env_take import EnvTake
from rollreel.recording.film_plans import FilmOption
from rollreel.recording.known_names import known_labels
from rollreel.recording.recipes import (
    describe_replay,
    given_params,
    list_reward_changers,
    no_replay,
)
from rollreel.recording.recorder import Options, OutcomeOption, Recorder
from rollreel.recording.tape import Env, Step, layers_of, tap_base

_BACKLOG_STEPS, _BACKLOG_OBSERVATION_BYTES = 256, 4096


class RecordEpisodes(Controls, gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Stores every episode of an environment, and films some of them.

    `film` is "all", "none", N for every Nth episode, a function of the episode's index, or quotas
    such as `{"success": 5, "failure": 20}`. By default it is episodes 0, 1, 8, 27, ... and then
    every 1,000th. `outcome` is a rule such as `"return>=200"`, or a function of a
    `FinishedEpisode`. PettingZoo environments of either API can be wrapped too.
    """

    _is_idle: bool
    _routine_action: type | None
    """The type of the actions whose steps may wait in the tape's backlog."""

    def __new__(cls, env: Any = None, *arguments: Any, **options: Any) -> Any:
        if (zoo := sys.modules.get("pettingzoo")) and isinstance(env, zoo.AECEnv | zoo.ParallelEnv):
            from rollreel.recording.agents import record_agents

            return record_agents(env, *arguments, **options)
        return super().__new__(cls)

    def __init__(
        self,
        env: Env,
        run: str,
        film: FilmOption = None,
        outcome: OutcomeOption = None,
        fps: float | None = None,
        **options: Unpack[Options],
    ) -> None:
        _check_kind(env)
        given = {"run": run, "film": film, "outcome": outcome, "fps": fps, **options}
        gym.utils.RecordConstructorArgs.__init__(self, _disable_deepcopy=True, **given)
        self._recorder = Recorder(
            run, film, outcome, choose_lens(fps, options, env.metadata), options
        )
        self._recorder.labels = known_labels(env) | self._recorder.labels
        spec = env.unwrapped.spec
        self._replay = describe_replay(spec, self._recorder.lens)
        self._can_film = check_filmable(env, self._recorder, can_replay="recipe" in self._replay)
        env, self._tap = tap_base(env)
        gym.Wrapper.__init__(self, env)
        self._facts = {
            "env": clean_text(spec.id if spec else type(env.unwrapped).__name__),
            "params": given_params(spec),
            "warnings": label_return(self._recorder, list_reward_changers(layers_of(self._tap))),
        }
        self._last_game = self._tap.tape
        self._wake()

    def annotate(self, **signals: Any) -> None:
        """Signals of the action about to be taken, such as `value=v, probs=p`."""
        with self._recorder.guard:
            if take := self._recorder.open.get(None):
                take.annotate(signals)

    def set_params(self, **params: Any) -> None:
        """Parameters of the current episode, such as its goal."""
        with self._recorder.guard:
            if take := self._recorder.open.get(None):
                self._recorder.set_params(take, params)

    def start_filming(self) -> None:
        self._wake()
        super().start_filming()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        with self._recorder.guard:
            if self._tap.tape is not self._last_game:
                self._begin(observation, info)
            elif take := self._recorder.open.get(None):
                # A life-loss wrapper kept the game going, so this is still the same episode.
                take.terminated = False
        return observation, info

    def step(self, action: Any) -> Step:
        if type(action) is self._routine_action and (tape := self._tap.tape):
            # In a fast environment every call here costs about 1%, so this one bypasses the tap.
            observation, reward, terminated, truncated, info = result = self._tap.env.step(action)
            if (
                not (terminated or truncated or info)
                and isinstance(reward, float)
                and type(observation) is ndarray
                and not observation.dtype.hasobject
                and len(tape.backlog) < _BACKLOG_STEPS
            ):
                tape.backlog.append((action, reward, observation.tobytes()))
                tape.observation = observation
                return result
            tape.actions.append(action)
            tape.add_answer(result)
        else:
            result = self.env.step(action)
        if self._is_idle and not (result[2] or result[3] or result[4]):
            return result
        with self._recorder.guard:
            take: EnvTake | None = self._recorder.open.get(None)
            if self._tap.tape is not self._last_game:
                self._begin(result[0], result[4])  # an inner wrapper has reset by itself
            elif take:
                take.step(action, result)
                self._is_idle = take.is_idle
                is_routine = self._is_idle and _can_wait(action, result[0])
                self._routine_action = type(action) if is_routine else None
                if take.truncated or (take.terminated and take.game.ended):
                    self._recorder.end()
        return result

    def close(self) -> None:
        """When this returns, the episodes are in the library."""
        try:
            self._recorder.close()
        finally:
            super().close()

    def _wake(self) -> None:
        self._is_idle = False
        self._routine_action = None

    def _begin(self, observation: Any, info: dict[str, Any]) -> None:
        self._last_game = game = self._tap.tape
        self._wake()
        assert game
        with self._recorder.guard:
            self._recorder.end(cut="interrupted")
        render = self.env.render if self._can_film else None
        facts = self._facts | (no_replay(game.fault) if game.fault else self._replay)
        take = self._recorder.new_take(EnvTake, render, (self.env, info), seed=game.seed, **facts)
        if self.env is self._tap:
            take.share(game)
        self._recorder.begin(take)
        take.start(self.env, game, game, observation, info)


def _can_wait(action: Any, observation: Any) -> bool:
    """Whether steps like this suit a backlog: the action cannot change, and little is held."""
    is_small = type(observation) is ndarray and observation.nbytes <= _BACKLOG_OBSERVATION_BYTES
    return is_small and isinstance(action, int | integer)


def _check_kind(env: object) -> None:
    if isinstance(env, gym.Env):
        return
    if isinstance(env, gym.vector.VectorEnv) or hasattr(env, "num_envs"):
        cure = "Wrap each sub-environment, or use RecordVectorEpisodes."
    else:
        cure = "For an old gym environment or any other source of frames, use rollreel.open_run."
    raise InputError(f"A {type(env).__name__} is not a Gymnasium environment. {cure}")
