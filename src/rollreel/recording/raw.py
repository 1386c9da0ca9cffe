"""Recording any source of frames: simulators, robots, learned models, old gym environments."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from types import TracebackType
from typing import Any, Self, Unpack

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
from rollreel.recording.controls import CheckpointControls, choose_video_options
from rollreel.recording.recorder import Options, OutcomeOption, Recorder
from rollreel.recording.replay_log import own_time_limit, reward_as_float
from rollreel.recording.safety import SharedErrorBoundary
from rollreel.recording.selector import FilmOption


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
            super().judge(return_=self._return())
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

    def _return(self) -> float:
        if self.total is not None:
            return self.total
        return self.return_ if self.is_rewarded else math.nan


class EpisodeRecorder:
    """One episode. Any thread may call its methods, and none of them raises but `finish`."""

    def __init__(self, recorder: Recorder, buffer: _RawBuffer) -> None:
        self.id = buffer.episode.id
        self._recorder, self._take = recorder, buffer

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
            self._take.annotate(signals)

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
        """The action just taken, and the state that it led to, with that state's signals."""
        with self._recorder.boundary:
            if self._is_open():
                self._take.is_rewarded |= reward is not None
                self._take.act(action, 0.0 if reward is None else reward_as_float(reward))
                self._take.annotate(signals)
                self._show(frame, observation, info or {})
                self._take.tell(terminated, truncated)

    def attach_video(self, path: str | Path, view: str = MAIN_VIEW) -> None:
        """Use a video that the simulator has finished writing. It is copied, and left as it is."""
        with self._recorder.boundary:
            if self._is_open():
                self._take.is_declared = True
                self._take.video_recorder = (
                    self._take.video_recorder or self._recorder.new_video_recorder()
                )
                self._take.video_recorder.attach(view, Path(path))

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
        """Without an outcome, the run's rule or an info flag decides. A wrong one is an error."""
        verdict = None if outcome is None else Outcome(outcome, reason)  # type: ignore[arg-type]
        with self._recorder.boundary:
            buffer = self._take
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
                self._take.amend(error=clean_text(user_traceback(error), 20_000))
                self._recorder.end(self.id, "error")
            else:
                self._recorder.end(self.id, "close")

    def _is_open(self) -> bool:
        if self.id not in self._recorder.open:
            self._recorder.boundary.warn_once(
                "closed", "An episode got more after it had finished."
            )
        return self.id in self._recorder.open

    def _show(self, frame: Any, observation: Any, info: Mapping[str, Any]) -> None:
        buffer = self._take
        if buffer.length <= 1:  # `start` is optional
            buffer.note_instruction(observation, info)
        buffer.see(observation, info)
        if buffer.video_recorder and (frame is not None or buffer.video_recorder.is_rolling):
            buffer.video_recorder.offer(buffer.length, lambda: frame)

    def _end(self) -> None:
        self._take.is_finished = True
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
        """Several episodes may be open at once."""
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
        rate = choose_video_options(fps, {}, recorder.video_options.fps).fps
        buffer = recorder.new_buffer(_RawBuffer, lambda: None, **known)
        buffer.has_own_checkpoint = checkpoint is not None
        buffer.time_limit = own_time_limit(self._env)
        with recorder.boundary:
            recorder.set_params(buffer, params or {})
            recorder.begin(buffer, buffer.episode.id)
            buffer.keep_observations()
            if buffer.video_recorder:
                buffer.video_recorder.video_options = dataclasses.replace(
                    recorder.video_options, fps=rate
                )
        return EpisodeRecorder(recorder, buffer)

    def close(self) -> None:
        self._recorder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_run(
    run: str,
    *,
    env: str | None = None,
    film: FilmOption = "all",
    outcome: OutcomeOption = None,
    fps: float | None = None,
    **options: Unpack[Options],
) -> RunRecorder:
    """Record episodes whose frames and steps you supply. `env` is a name to show and filter by."""
    # Frames that are handed over cannot be had again, so no cap may turn them away.
    options = {"max_encoders": 1024, **options}
    return RunRecorder(
        Recorder(run, film, outcome, choose_video_options(fps, options), options), env
    )
