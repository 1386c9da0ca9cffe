"""The Gymnasium wrapper."""

import functools
import inspect
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import gymnasium as gym
from numpy import float64, integer, ndarray

from rollreel.core.episode import Phase, no_replay
from rollreel.core.trace import read_end_flag
from rollreel.core.values import clean_text
from rollreel.errors import InputError
from rollreel.recording.buffer import BYPASSED, EnvBuffer
from rollreel.recording.log_wrapper import insert_log_wrapper
from rollreel.recording.recipes import describe_replay, given_params, known_labels, natural_fps
from rollreel.recording.recorder import (
    Controls,
    Options,
    OutcomeOption,
    ParamsOption,
    Recorder,
)
from rollreel.recording.replay_log import ReplayLog, Step
from rollreel.recording.selector import FilmOption
from rollreel.recording.vector_stack import is_batched

_UNBEGUN = (
    "Steps are not recorded from the end of an episode until the next reset(). If the environment "
    "resets itself, use RecordVectorEpisodes or rollreel.open_run."
)
_FLOATS = float64, float
_BACKLOG_ENTRIES, _BACKLOG_OBSERVATION_BYTES = 3 * 256, 4096


class RecordEpisodes(Controls, gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Stores every episode of an environment, and films some of them.

    It can sit anywhere among your wrappers. When `close` returns, all is in the library.

    Args:
        env: A Gymnasium environment, a PettingZoo one of either API, or a batched simulator such as
            Isaac Lab's or ManiSkill's.
        run: The run's name. Processes and restarts may share one.
        film: "all", "none", N for every Nth episode, a function of the episode's index, or quotas
            such as `{"success": 5, "failure": 20}`. By default it is episodes 0, 1, 8, 27, ... and
            then every 1,000th.
        outcome: A rule such as "return>=200", an info key, or a function of a `FinishedEpisode`. By
            default the built-in rules decide. In a PettingZoo environment, "winner" goes by the
            highest return.
        fps: Steps a second in the video. By default it is the environment's `render_fps`, else 30.
        task: A label to group and pair episodes by. By default it is the environment.
        phase: "train" or "eval", to tell training episodes from evaluations.
        checkpoint: The training progress to start with, in your unit. Assign `checkpoint` as it
            grows.
        group: A name that runs of one setting share, to compare them with other groups.
        config: A mapping, dataclass or namespace, stored with the run, the versions of its packages
            and its git commit.
        params: Parameters to store with each episode: a mapping, or a function of `(env, info)`
            that is called after each reset.
        info_keys: The keys of `info` to keep as signals.
        keep_observations: Whether to store every small observation, for searching. By default
            evaluations do, and training episodes store the first and the last. One that is filmed,
            or whose rule names an observation, always stores all.
        action_names: Names of the actions, for the player to show.
        observation_names: Names of an observation's numbers, for the player to show.
        stride: Film every Nth step and the last, at the same playing speed.
        size: Shrink frames until their longer side has at most this many pixels.
        max_encoders: The most episodes that this host's trainers film at once. Others are
            stored without a video.
        agent: In a PettingZoo environment, the agent whose return and info are the episode's. By
            default the return is the sum of all.

    Raises:
        RollreelError: An argument is wrong. Later troubles with recording are only warnings.
    """

    _is_idle: bool
    """Whether the buffer can be spared the steps that end nothing and have no info."""
    _usual_action: type | None = None
    _routine_action: type | None
    """The type of the actions whose steps may wait in the replay log's backlog."""
    _logged_env: gym.Env[Any, Any]
    """What lies under the LogWrapper, whose own attributes are slow to read."""

    def __init__(
        self,
        env: Any,
        run: str,
        film: FilmOption = None,
        outcome: OutcomeOption = None,
        fps: float | None = None,
        *,
        task: str | int | None = None,
        phase: Phase | None = None,
        checkpoint: int | None = None,
        group: str | None = None,
        config: Any = None,
        params: ParamsOption = None,
        info_keys: Iterable[str] = (),
        keep_observations: bool | None = None,
        action_names: Iterable[str] = (),
        observation_names: Iterable[str] = (),
        stride: int = 1,
        size: int | None = None,
        max_encoders: int = 8,
        agent: Any = None,
    ) -> None:
        _check_kind(env)
        _check_no_agent(agent)
        options = Options.among(locals())
        gym.utils.RecordConstructorArgs.__init__(self, _disable_deepcopy=True, **vars(options))
        self._recorder = Recorder(options, natural_fps(env))
        self._recorder.labels = known_labels(env) | self._recorder.labels
        spec = env.unwrapped.spec
        self._facts = {
            "env": clean_text(spec.id if spec else type(env.unwrapped).__name__),
            "params": given_params(spec),
            **describe_replay(spec, self._recorder.video_options),
        }
        can_replay = bool(self._facts["recipe"])
        self._can_film = self._recorder.check_filmable(env, can_replay=can_replay)
        env, self._log_wrapper = insert_log_wrapper(env)
        if can_replay:
            self._log_wrapper.enable_fingerprints()
        gym.Wrapper.__init__(self, env)
        self._replay_log: ReplayLog | None = self._log_wrapper.replay_log
        self._leave_fast_path()

    # Hidden from editors, and signed as `__init__` is, so that both they and `help` show that one.
    if not TYPE_CHECKING:

        @functools.wraps(__init__, assigned=())
        def __new__(cls, env=None, *arguments, **options):
            zoo = sys.modules.get("pettingzoo")
            has_agents = zoo and isinstance(env, zoo.AECEnv | zoo.ParallelEnv)
            if not (has_agents or is_batched(env)):
                return super().__new__(cls)
            given = inspect.signature(RecordEpisodes.__init__).bind(
                None, env, *arguments, **options
            )
            given.apply_defaults()
            agent, options = given.arguments["agent"], Options.among(given.arguments)
            if has_agents:
                from rollreel.recording.agents import record_agents

                return record_agents(env, agent, options)
            from rollreel.recording.vector import record_batch

            _check_no_agent(agent)
            return record_batch(env, options)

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
        self._leave_fast_path()
        super().start_filming()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        result = self.env.reset(seed=seed, options=options)
        with self._recorder.boundary:
            buffer: EnvBuffer | None = self._recorder.open.get(None)
            if buffer and buffer.is_bypassed:
                self._recorder.boundary.warn_once("bypassed", BYPASSED)
            is_same_log = self._log_wrapper.replay_log is self._replay_log
            if is_same_log and (buffer is None or buffer.is_bypassed):
                self._log_wrapper.note_bypassed_reset(result[0])
            if self._log_wrapper.replay_log is not self._replay_log:
                self._begin(*result)
            elif buffer:
                buffer.resume(result[0])
        return result

    def step(self, action: Any) -> Any:
        result: Any = None
        try:
            replay_log = self._replay_log
            if type(action) is self._routine_action and replay_log and not replay_log.is_replaced:
                # Skipping the LogWrapper saves 3% of the time of a LunarLander step.
                try:
                    result = self._logged_env.step(action)
                    observation, reward, terminated, truncated, info = result
                    if (
                        not (terminated or truncated or info)
                        and type(reward) in _FLOATS
                        and type(observation) is ndarray
                        and len(replay_log.backlog) < _BACKLOG_ENTRIES
                    ):
                        replay_log.backlog += action, reward, observation.tobytes()
                        replay_log.observation = observation
                        return result
                except Exception:
                    if result is None:  # otherwise it has another form, which is handled below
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

    def _leave_fast_path(self) -> None:
        self._is_idle = False
        self._routine_action = None

    def _enter_fast_path(self, buffer: EnvBuffer, observation: Any) -> None:
        """A step suits the backlog if its action cannot change, and little is held."""
        self._is_idle = buffer.is_idle
        self._logged_env = self._log_wrapper.env
        is_plain = type(observation) is ndarray and not observation.dtype.hasobject
        is_small = is_plain and observation.nbytes <= _BACKLOG_OBSERVATION_BYTES
        self._routine_action = self._usual_action if self._is_idle and is_small else None

    def _record(self, action: Any, result: Step) -> None:
        buffer: EnvBuffer | None = self._recorder.open.get(None)
        if self._log_wrapper.replay_log is not self._replay_log:  # an inner wrapper has reset
            if buffer and (own := buffer.step_log.last) and buffer.has_unseen_steps:
                flags = result[2:4] if _is_last(result) and not _is_last(own) else own[2:4]
                info = result[4].get("final_info", own[4])
                buffer.step(action, (None, result[1], *flags, info))
            self._begin(result[0], result[4])
        elif buffer is None:
            self._recorder.boundary.warn_once("unbegun", _UNBEGUN)
        else:
            buffer.step(action, result)
            self._usual_action = type(action) if isinstance(action, int | integer) else None
            if buffer.is_final:
                self._leave_fast_path()
                self._recorder.end()
            else:
                self._enter_fast_path(buffer, result[0])

    def _catch_up(self, action: Any, result: Any) -> None:
        """Ctrl-C came during a step. If that was an episode's last, the episode is still whole."""
        buffer: EnvBuffer | None = self._recorder.open.get(None)
        replay_log = self._log_wrapper.replay_log
        may_have_bypassed = self._routine_action and _is_last(result)
        if replay_log and may_have_bypassed and replay_log.ended_at != len(replay_log.rewards):
            _add_step(replay_log, action, result)
        self._leave_fast_path()
        if buffer and buffer.step_log is replay_log:
            buffer.catch_up(action, result if _is_last(result) else None)

    def _begin(self, observation: Any, info: dict[str, Any]) -> None:
        self._leave_fast_path()
        with self._recorder.boundary:
            self._recorder.end(cut="reset")
        self._replay_log = log = self._log_wrapper.replay_log
        assert log
        render = self.env.render if self._can_film else None
        facts = self._facts | (no_replay(log.fault) if log.fault else {})
        recorder = self._recorder
        buffer = recorder.new_buffer(EnvBuffer, render, (self.env, info), seed=log.seed, **facts)
        recorder.begin(buffer)
        buffer.start(log, log, (observation, info), is_shared=self.env is self._log_wrapper)
        self._enter_fast_path(buffer, observation)


def _add_step(replay_log: ReplayLog, action: Any, result: Step) -> None:
    """One that has bypassed the LogWrapper."""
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


def _check_kind(env: object) -> None:
    if not isinstance(env, gym.Env):
        raise InputError(
            f"A {type(env).__name__} is not a Gymnasium environment. For an old gym environment or "
            "any other source of frames, use rollreel.open_run."
        )


def _check_no_agent(agent: Any) -> None:
    if agent is not None:
        raise InputError("agent is for PettingZoo environments. Leave it out.")
