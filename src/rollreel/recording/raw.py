"""Recording any source of frames: simulators, robots, learned models, old gym environments."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import TracebackType
from typing import Any

import numpy as np
from typing_extensions import Self

from rollreel import limits
from rollreel.core.episode import MAIN_VIEW, Episode, Phase
from rollreel.core.outcomes import Outcome
from rollreel.core.trace import Cut, Ending, Trace, read_end_flag, read_flag
from rollreel.core.values import (
    as_metrics,
    as_number,
    check_instruction,
    check_phase,
    check_task,
    check_whole,
    clean_text,
    finite,
)
from rollreel.errors import user_traceback
from rollreel.recording import safety
from rollreel.recording.buffer import EpisodeBuffer
from rollreel.recording.recorder import (
    CheckpointControls,
    Options,
    OutcomeOption,
    ParamsOption,
    Recorder,
    check_fps,
)
from rollreel.recording.replay_log import own_time_limit, reward_as_float
from rollreel.recording.safety import SharedErrorBoundary
from rollreel.recording.selector import FilmOption


def open_run(
    run: str,
    *,
    env: str | None = None,
    film: FilmOption = "all",
    outcome: OutcomeOption = None,
    fps: float | None = None,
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
    max_encoders: int = 1024,
) -> "RunRecorder":
    """Record episodes whose frames and steps you supply.

    Args:
        run: The run's name. Processes and restarts may share one.
        env: A name to show and filter by.
        film: "all", "none", N for every Nth episode, a function of the episode's index, or quotas
            such as `{"success": 5, "failure": 20}`.
        outcome: For episodes that `finish` gives none: a rule such as "return>=200", an info key,
            or a function of a `FinishedEpisode`.
        fps: Steps a second in the video, by default 30.
        task: A label to group and pair episodes by. By default it is the environment.
        phase: "train" or "eval", to tell training episodes from evaluations.
        checkpoint: The training progress to start with, in your unit. Assign `checkpoint` as it
            grows.
        group: A name that runs of one setting share, to compare them with other groups.
        config: A mapping, dataclass or namespace, stored with the run, the versions of its packages
            and its git commit.
        params: Parameters to store with each episode: a mapping, or a function without arguments
            that is called as each begins.
        info_keys: The keys of `info` to keep as signals.
        keep_observations: Whether to store every small observation, or only the first and the last.
            By default all are, unless the phase is "train". An episode that is filmed, or whose
            rule names an observation, always stores all.
        action_names: Names of the actions, for the player to show.
        observation_names: Names of an observation's numbers, for the player to show.
        stride: Film every Nth step and the last, at the same playing speed.
        size: Shrink frames until their longer side has at most this many pixels.
        max_encoders: The most episodes that this host's trainers film at once. Others are
            stored without a video. It is high, since frames that are handed over cannot be had
            again.

    Returns:
        The run, whose `episode` begins one. Close it, or use it in a `with` block.

    Raises:
        RollreelError: An argument is wrong.
    """
    return RunRecorder(Recorder(Options.among(locals())), env)


class _RawBuffer(EpisodeBuffer):
    """Invents nothing: without a reward there is no return, and without a flag no ending."""

    is_rewarded = is_declared = is_finished = False
    reason: str | None = None
    total: float | None = None
    time_limit: int | None = None

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.terminated = self.truncated = None

    @property
    def is_empty(self) -> bool:
        return not (self.length or self.is_declared)

    def tell(self, terminated: Any, truncated: Any) -> None:
        """The flags that the caller gave, if any."""
        if terminated is not None:
            self.terminated = read_end_flag(terminated)
        if truncated is not None:
            self.truncated = read_end_flag(truncated)

    def is_cut_short(self, cut: Cut) -> bool:
        return not (self.is_finished or (self.is_over and cut != "error"))

    def judge(self, **facts: Any) -> None:
        if not self.verdict:
            super().judge(return_=self._return(), rewards=self._given_rewards())
            assert self.verdict
            outcome, rule = self.verdict
            self.verdict = dataclasses.replace(outcome, reason=self.reason or outcome.reason), rule

    def ending(self) -> Ending:
        ending = super().ending()
        if read_flag(self.info.get("TimeLimit.truncated")):  # how old gym says it
            ending.terminated, ending.truncated = False, True
        elif self.terminated or self.truncated:
            ending.terminated, ending.truncated = bool(self.terminated), bool(self.truncated)
        ending.env_terminated, ending.env_truncated = ending.terminated, ending.truncated
        ending.by = "environment" if ending.terminated or ending.truncated else None
        if ending.terminated is False and not ending.truncated and self.is_finished:
            ending.by, ending.truncated = "caller", True
        ending.env_steps, ending.time_limit = self.length or None, self.time_limit
        ending.env_reward = ending.env_reward if self.is_rewarded else None
        return ending

    def finish(self, cut: Cut | None = None) -> tuple[Episode, Trace]:
        episode, trace = super().finish(cut)
        episode.return_, episode.length = finite(self._return()), self.length or None
        return episode, trace

    def plan_observations(self) -> None:
        """What is handed over cannot be had again."""
        super().plan_observations()
        if self._keeping.observations is None and self.episode.phase != "train":
            self.observation_log.keeps_all = True

    def _gather_steps(self) -> Trace:
        return dataclasses.replace(super()._gather_steps(), rewards=self._given_rewards())

    def _given_rewards(self) -> np.ndarray:
        return np.frombuffer(self.rewards()) if self.is_rewarded else np.full(self.length, np.nan)

    def _return(self) -> float:
        if self.total is not None:
            return self.total
        return self.return_ if self.is_rewarded else math.nan


class EpisodeRecorder:
    """One episode. Any thread may call its methods, and none of them raises but `finish`."""

    def __init__(self, recorder: Recorder, buffer: _RawBuffer) -> None:
        self.id = buffer.episode.id
        self._recorder, self._buffer = recorder, buffer

    def start(
        self, frame: Any = None, *, observation: Any = None, info: Mapping[str, Any] | None = None
    ) -> None:
        """The state before the first step. A frame may be a mapping of views' names to frames."""
        with self._recorder.boundary:
            if self._is_open():
                self._show(frame, observation, info or {})

    def annotate(self, **signals: Any) -> None:
        """Signals of the action about to be taken."""
        with self._recorder.boundary:
            self._buffer.annotate(signals)

    def step(
        self,
        frame: Any = None,
        *,
        action: Any = None,
        reward: float | None = None,
        observation: Any = None,
        info: Mapping[str, Any] | None = None,
        terminated: bool | None = None,
        truncated: bool | None = None,
        **signals: Any,
    ) -> None:
        """The action just taken, and the state that it led to. What is left out stays unknown.

        Args:
            frame: A picture, or a mapping of views' names to pictures.
            action: What the agent did.
            reward: What it was paid for that.
            observation: What it sees now. Small ones are stored, and images are not.
            info: Its flags may decide the outcome. The last one's numbers become metrics.
            terminated: Whether the task has ended, as in Gymnasium.
            truncated: Whether it was stopped short, as by a time limit.
            signals: Further values of this state, for the player to chart.
        """
        with self._recorder.boundary:
            if self._is_open():
                self._buffer.is_rewarded |= reward is not None
                self._buffer.act(action, 0.0 if reward is None else reward_as_float(reward))
                self._buffer.annotate(signals)
                self._show(frame, observation, info or {})
                self._buffer.tell(terminated, truncated)

    def attach_video(self, path: str | Path, view: str = MAIN_VIEW) -> None:
        """Use a video that the simulator has finished writing. It is copied, and left as it is."""
        with self._recorder.boundary:
            if self._is_open():
                buffer = self._buffer
                buffer.is_declared = True
                buffer.video_recorder = buffer.video_recorder or self._recorder.new_video_recorder()
                buffer.video_recorder.attach(view, Path(path))

    def finish(
        self,
        outcome: str | bool | None = None,
        reason: str | None = None,
        metrics: Mapping[str, float] | None = None,
        *,
        terminated: bool | None = None,
        truncated: bool | None = None,
        return_: float | None = None,
    ) -> None:
        """End the episode.

        Args:
            outcome: "success", "failure", "unknown", True or False. Any other is an error. Without
                one, the run's rule or an info flag decides.
            reason: A few words on why, to group and filter by.
            metrics: Numbers to store with the episode.
            terminated: As in `step`, if that was not told.
            truncated: The same.
            return_: The return. By default it is the sum of the rewards.
        """
        verdict = None if outcome is None else Outcome(outcome, reason)  # type: ignore[arg-type]
        with self._recorder.boundary:
            buffer = self._buffer
            buffer.verdict = (verdict, "given to finish()") if verdict else None
            buffer.reason, buffer.total = reason, as_number(return_)
            buffer.is_declared = True
            buffer.amend(metrics=as_metrics(metrics or {}))
            buffer.tell(terminated, truncated)
            self._end()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._recorder.boundary:
            if error is None:
                self._end()
            elif isinstance(error, Exception):
                self._buffer.amend(error=clean_text(user_traceback(error), 20_000))
                self._recorder.end(self.id, "error")
            else:
                self._recorder.end(self.id, "close")

    def _is_open(self) -> bool:
        recorder = self._recorder
        if self.id not in recorder.open:
            recorder.boundary.warn_once("closed", "An episode got more after it had finished.")
        return self.id in recorder.open

    def _show(self, frame: Any, observation: Any, info: Mapping[str, Any]) -> None:
        buffer = self._buffer
        if buffer.length <= 1:  # `start` is optional
            buffer.note_instruction(observation, info)
        buffer.see(observation, info)
        if buffer.video_recorder and (frame is not None or buffer.video_recorder.has_frames):
            buffer.video_recorder.offer(buffer.length, lambda: frame)

    def _end(self) -> None:
        self._buffer.is_finished = True
        self._recorder.end(self.id)


class RunRecorder(CheckpointControls):
    """When it is closed, or its `with` block ends, the episodes are in the library."""

    def __init__(self, recorder: Recorder, env: str | None) -> None:
        self._recorder, self._env = recorder, env and clean_text(env)
        recorder.boundary = SharedErrorBoundary()
        safety.catch_sigterm()  # now, as the episodes may come from another thread

    def episode(
        self,
        *,
        seed: int | None = None,
        checkpoint: int | None = None,
        task: str | int | None = None,
        instruction: str | None = None,
        phase: Phase | None = None,
        fps: float | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> EpisodeRecorder:
        """Begin an episode. Several may be open at once.

        Args:
            seed: The seed that it was played with, by which comparisons pair episodes.
            checkpoint: The training progress. By default it is the run's.
            task: A label to group and pair episodes by. By default it is the run's.
            instruction: What the agent was told to do, in words.
            phase: "train" or "eval". By default it is the run's.
            fps: Steps a second in the video. By default it is the run's.
            params: Parameters of this episode, on top of the run's.

        Returns:
            The episode. Give it each `step`, then `finish` it or let its `with` block end.
        """
        recorder = self._recorder
        known: dict[str, Any] = {
            "env": self._env,
            "seed": None if seed is None else check_whole("seed", seed, 0, limits.MAX_SEED),
            "checkpoint": recorder.checkpoint
            if checkpoint is None
            else check_whole("checkpoint", checkpoint),
            "task": check_task(task) or recorder.task,
            "instruction": check_instruction(instruction),
            "phase": check_phase(phase) or recorder.phase,
            "no_video_cause": "It was recorded without frames.",
        }
        rate = check_fps(fps, recorder.video_options.fps)
        buffer = recorder.new_buffer(_RawBuffer, lambda: None, **known)
        buffer.has_own_checkpoint = checkpoint is not None
        buffer.time_limit = own_time_limit(self._env)
        with recorder.boundary:
            recorder.set_params(buffer, params or {})
            recorder.begin(buffer, buffer.episode.id)
            if video := buffer.video_recorder:
                video.video_options = dataclasses.replace(recorder.video_options, fps=rate)
        return EpisodeRecorder(recorder, buffer)

    def close(self) -> None:
        self._recorder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
