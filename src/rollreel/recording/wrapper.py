"""The Gymnasium wrapper."""

import sys
from typing import Any, Unpack

import gymnasium as gym
from numpy import integer, ndarray

from rollreel.core.trace import read_end_flag
from rollreel.core.values import as_number, clean_text
from rollreel.errors import InputError
from rollreel.recording.buffer import BYPASSED, EnvBuffer
from rollreel.recording.controls import Controls, check_filmable, choose_video_options
from rollreel.recording.recipes import (
    describe_replay,
    given_params,
    known_labels,
    natural_fps,
    no_replay,
)
from rollreel.recording.recorder import Options, OutcomeOption, Recorder
from rollreel.recording.replay_log import Env, ReplayLog, Step, insert_log_wrapper
from rollreel.recording.selector import FilmOption

_UNBEGUN = (
    "Steps are not recorded from the end of an episode until the next reset(). If the environment "
    "resets itself, use RecordVectorEpisodes or rollreel.open_run."
)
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
        video_options = choose_video_options(fps, options, natural_fps(env))
        self._recorder = Recorder(run, film, outcome, video_options, options)
        self._recorder.labels = known_labels(env) | self._recorder.labels
        spec = env.unwrapped.spec
        self._facts = {
            "env": clean_text(spec.id if spec else type(env.unwrapped).__name__),
            "params": given_params(spec),
            **describe_replay(spec, video_options),
        }
        self._can_film = check_filmable(env, self._recorder, can_replay="recipe" in self._facts)
        env, self._log_wrapper = insert_log_wrapper(env)
        if "recipe" in self._facts:
            self._log_wrapper.enable_fingerprints()
        gym.Wrapper.__init__(self, env)
        self._step_log: ReplayLog | None = self._log_wrapper.replay_log
        self._wake()

    def annotate(self, **signals: Any) -> None:
        """Signals of the action about to be taken, such as `value=v, probs=p`."""
        with self._recorder.boundary:
            if buffer := self._recorder.open.get(None):
                buffer.annotate(signals)

    def set_params(self, **params: Any) -> None:
        """Parameters of the current episode, such as its goal."""
        with self._recorder.boundary:
            if buffer := self._recorder.open.get(None):
                self._recorder.set_params(buffer, params)

    def start_filming(self) -> None:
        self._wake()
        super().start_filming()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        result = self.env.reset(seed=seed, options=options)
        with self._recorder.boundary:
            buffer: EnvBuffer | None = self._recorder.open.get(None)
            if buffer and buffer.is_bypassed:
                self._recorder.boundary.warn_once("bypassed", BYPASSED)
            if self._log_wrapper.replay_log is self._step_log and (
                buffer is None or buffer.is_bypassed
            ):
                self._log_wrapper.note_unheard_reset(result[0])
            if self._log_wrapper.replay_log is not self._step_log:
                self._begin(*result)
            elif buffer:
                buffer.resume(result[0])
        return result

    def step(self, action: Any) -> Any:
        result: Any = None
        try:
            if type(action) is self._routine_action and (
                replay_log := self._log_wrapper.replay_log
            ):
                # In a fast environment every call here costs about 1%, so this bypasses the tap.
                try:
                    result = self._log_wrapper.env.step(action)
                    observation, reward, terminated, truncated, info = result
                    if (
                        not (terminated or truncated or info)
                        and isinstance(reward, float)
                        and type(observation) is ndarray
                        and not observation.dtype.hasobject
                        and len(replay_log.backlog) < _BACKLOG_STEPS
                    ):
                        replay_log.backlog.append((action, reward, observation.tobytes()))
                        replay_log.observation = observation
                        return result
                except Exception:
                    if result is None:  # otherwise it has another form, which the guard takes
                        raise
                with self._recorder.boundary:
                    _add_step(replay_log, action, result)
            else:
                result = self.env.step(action)
                if self._is_idle and _is_uneventful(result):
                    return result
            with self._recorder.boundary:
                self._record(action, result)
        except (KeyboardInterrupt, SystemExit):
            with self._recorder.boundary:
                self._catch_up(action, result)
            raise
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

    def _record(self, action: Any, result: Step) -> None:
        buffer: EnvBuffer | None = self._recorder.open.get(None)
        if (
            self._log_wrapper.replay_log is not self._step_log
        ):  # an inner wrapper has reset by itself
            if buffer and (own := buffer.step_log.last) and buffer.has_unseen_steps:
                flags = result[2:4] if _is_last(result) and not _is_last(own) else own[2:4]
                info = result[4].get("final_info", own[4])
                buffer.step(action, (buffer.step_log.observation, result[1], *flags, info))
            self._begin(result[0], result[4])
        elif buffer is None:
            self._recorder.boundary.warn_once("unbegun", _UNBEGUN)
        else:
            buffer.step(action, result)
            if buffer.is_final:
                self._wake()
                self._recorder.end()
            else:
                self._is_idle = buffer.is_idle
                is_routine = self._is_idle and _can_wait(action, result[0])
                self._routine_action = type(action) if is_routine else None

    def _catch_up(self, action: Any, result: Any) -> None:
        """Ctrl-C came during a step. If that was an episode's last, the episode is still whole."""
        buffer: EnvBuffer | None = self._recorder.open.get(None)
        replay_log, may_have_bypassed = (
            self._log_wrapper.replay_log,
            self._routine_action and _is_last(result),
        )
        if replay_log and may_have_bypassed and replay_log.ended_at != len(replay_log.rewards):
            _add_step(replay_log, action, result)
        self._wake()
        if buffer and buffer.step_log is replay_log:
            buffer.catch_up(action, result if _is_last(result) else None)

    def _begin(self, observation: Any, info: dict[str, Any]) -> None:
        self._wake()
        with self._recorder.boundary:
            self._recorder.end(cut="reset")
        self._step_log = step_log = self._log_wrapper.replay_log
        assert step_log
        render = self.env.render if self._can_film else None
        facts = self._facts | (
            {"recipe": None, **no_replay(step_log.fault)} if step_log.fault else {}
        )
        buffer = self._recorder.new_buffer(
            EnvBuffer, render, (self.env, info), seed=step_log.seed, **facts
        )
        self._recorder.begin(buffer)
        buffer.start(
            step_log, step_log, (observation, info), is_shared=self.env is self._log_wrapper
        )


def _add_step(replay_log: ReplayLog, action: Any, result: Step) -> None:
    """One that has bypassed the tap."""
    replay_log.actions.truncate(len(replay_log.rewards))
    replay_log.actions.append(action)
    replay_log.add_answer(result)


def _is_uneventful(result: Any) -> bool:
    try:
        return not (result[2] or result[3] or result[4])
    except Exception:  # flags for several agents, or a result of another form
        return False


def _is_last(result: Step | None) -> bool:
    return result is not None and (read_end_flag(result[2]) or read_end_flag(result[3]))


def _can_wait(action: Any, observation: Any) -> bool:
    """Whether steps like this suit a backlog: the action cannot change, and little is held."""
    is_small = type(observation) is ndarray and observation.nbytes <= _BACKLOG_OBSERVATION_BYTES
    return is_small and isinstance(action, int | integer)


def _check_kind(env: object) -> None:
    if isinstance(env, gym.Env):
        if (as_number(getattr(env.unwrapped, "num_envs", 1)) or 1) > 1:
            raise InputError(
                f"{type(env.unwrapped).__name__} runs several environments at once. "
                "Use RecordVectorEpisodes."
            )
        return
    if isinstance(env, gym.vector.VectorEnv) or hasattr(env, "num_envs"):
        cure = "Wrap each sub-environment, or use RecordVectorEpisodes."
    else:
        cure = "For an old gym environment or any other source of frames, use rollreel.open_run."
    raise InputError(f"A {type(env).__name__} is not a Gymnasium environment. {cure}")
