"""Recording any source of frames: simulators, robots, learned models, old gym environments."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from types import TracebackType
from typing import Any, Self, Unpack

from rollreel import limits
from rollreel.episodes.episode import MAIN_VIEW, Ended, Episode
from rollreel.episodes.finished import Outcome
from rollreel.episodes.trace import Trace
from rollreel.episodes.values import as_metrics, as_number, check_whole, clean_text, finite
from rollreel.errors import user_traceback
from rollreel.recording import shutdown
from rollreel.recording.controls import choose_lens
from rollreel.recording.film_plans import FilmOption
from rollreel.recording.guard import SharedGuard
from rollreel.recording.recorder import Options, OutcomeOption, Recorder
from rollreel.recording.take import Take
from rollreel.recording.tape import reward_as_float


class _RawTake(Take):
    """Invents nothing: without a reward there is no return, and without a step no length."""

    is_rewarded = is_declared = False
    verdict: Outcome | None = None
    reason: str | None = None
    total: float | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.length or self.is_declared)

    def judge(self, **facts: Any) -> None:
        if self.verdict:
            return self.rule_on(self.verdict, "given to finish()")
        super().judge(return_=self._return(math.nan))
        if self.reason or not self.episode.rule:
            self.amend(reason=self.reason and clean_text(self.reason))
        return None

    def finish(self, cut: Ended | None = None) -> tuple[Episode, Trace]:
        episode, trace = super().finish(cut)
        known = {"return_": finite(self._return(math.nan)), "length": self.length or None}
        return dataclasses.replace(episode, **known), trace  # type: ignore[arg-type]

    def _return(self, otherwise: float) -> float:
        return (
            self.total
            if self.total is not None
            else self.return_
            if self.is_rewarded
            else otherwise
        )


class EpisodeRecorder:
    """One episode. Any thread may call its methods, and none of them raises but `finish`."""

    def __init__(self, recorder: Recorder, take: _RawTake) -> None:
        self.id = take.episode.id
        self._recorder, self._take = recorder, take

    def start(
        self, frame: Any = None, *, observation: Any = None, info: Mapping[str, Any] | None = None
    ) -> None:
        """The state before the first step. A frame may be a mapping of views' names to frames."""
        with self._recorder.guard:
            if self._is_open():
                self._show(frame, observation, info or {})

    def annotate(self, **signals: Any) -> None:
        """Signals of the action about to be taken."""
        with self._recorder.guard:
            self._take.annotate(signals)

    def step(
        self,
        frame: Any = None,
        *,
        action: Any = None,
        reward: float | None = None,
        observation: Any = None,
        info: Mapping[str, Any] | None = None,
        **signals: Any,
    ) -> None:
        """The action just taken, and the state that it led to, with that state's signals."""
        with self._recorder.guard:
            if self._is_open():
                self._take.is_rewarded |= reward is not None
                self._take.act(action, 0.0 if reward is None else reward_as_float(reward))
                self._take.annotate(signals)
                self._show(frame, observation, info or {})

    def attach_video(self, path: str | Path, view: str = MAIN_VIEW) -> None:
        """Use a video that the simulator has finished writing. It is copied, and left as it is."""
        with self._recorder.guard:
            if self._is_open():
                self._take.is_declared = True
                self._take.camera = self._take.camera or self._recorder.new_camera()
                self._take.camera.attach(view, Path(path))

    def finish(
        self,
        outcome: str | bool | None = None,
        reason: str | None = None,
        metrics: Mapping[str, float] | None = None,
        *,
        truncated: bool = False,
        return_: float | None = None,
    ) -> None:
        """Without an outcome, the run's rule or an info flag decides. A wrong one is an error."""
        verdict = None if outcome is None else Outcome(outcome, reason)  # type: ignore[arg-type]
        with self._recorder.guard:
            take = self._take
            take.verdict, take.reason, take.total = verdict, reason, as_number(return_)
            take.is_declared = True
            take.amend(metrics=as_metrics(metrics or {}))
            self._end(truncated)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._recorder.guard:
            if error is None:
                self._end(truncated=False)
            elif isinstance(error, Exception):
                self._take.amend(error=clean_text(user_traceback(error), 20_000))
                self._recorder.end(self.id, "error")
            else:
                self._recorder.end(self.id, "interrupted")

    def _is_open(self) -> bool:
        if self.id not in self._recorder.open:
            self._recorder.guard.warn_once("closed", "An episode got more after it had finished.")
        return self.id in self._recorder.open

    def _show(self, frame: Any, observation: Any, info: Mapping[str, Any]) -> None:
        take = self._take
        take.see(observation, info)
        if take.camera and (frame is not None or take.camera.is_rolling):
            take.camera.offer(take.length, frame)

    def _end(self, truncated: bool) -> None:
        take = self._take
        take.truncated = truncated or bool(take.info.get("TimeLimit.truncated"))
        take.terminated = not take.truncated
        self._recorder.end(self.id)


class RunRecorder:
    """When it is closed, or its `with` block ends, the episodes are in the library."""

    def __init__(self, recorder: Recorder, env: str | None) -> None:
        self._recorder, self._env = recorder, env and clean_text(env)
        recorder.guard = SharedGuard()
        shutdown.catch_sigterm()  # now, as the episodes may come from another thread

    def episode(
        self,
        *,
        seed: int | None = None,
        checkpoint: int | None = None,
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
            "no_video_cause": "It was recorded without frames.",
        }
        rate = choose_lens(fps, {}, {"render_fps": recorder.lens.fps}).fps
        take = recorder.new_take(_RawTake, lambda: None, **known)
        with recorder.guard:
            recorder.set_params(take, params or {})
            recorder.begin(take, take.episode.id)
            take.keep_observations()
            if take.camera:
                take.camera.lens = dataclasses.replace(recorder.lens, fps=rate)
        return EpisodeRecorder(recorder, take)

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
    return RunRecorder(Recorder(run, film, outcome, choose_lens(fps, options, {}), options), env)
