"""What all the wrappers share: a run's options, its open episodes, and a loop's controls."""

import contextlib
import dataclasses
import math
import os
import platform
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from typing_extensions import Self

from rollreel import IS_CLIENT, limits
from rollreel.core.episode import Episode, Phase, Run, new_id, no_replay
from rollreel.core.locks import FileLock
from rollreel.core.outcomes import FinishedEpisode
from rollreel.core.rules import Rule, as_rule
from rollreel.core.trace import Cut, Trace, fit_fields
from rollreel.core.values import (
    as_number,
    check_group,
    check_instruction,
    check_phase,
    check_run_name,
    check_task,
    check_whole,
    clean_text,
)
from rollreel.errors import InputError, describe
from rollreel.recording import safety
from rollreel.recording.buffer import EpisodeBuffer
from rollreel.recording.filming import FILMABLE_MODES, VideoOptions, VideoRecorder
from rollreel.recording.keeping import Keeping
from rollreel.recording.safety import ErrorBoundary, warn
from rollreel.recording.selector import REPLAY_DIFFERS, FilmOption, selector_for
from rollreel.recording.trackers import TrackerWatcher
from rollreel.recording.writer import BackgroundWriter
from rollreel.settings import Settings, check_sqlite_version
from rollreel.video.ffmpeg import find_ffmpeg
from rollreel.video.writer import frame_rate

_PACKAGES = (
    "rollreel gymnasium gym numpy torch jax tensorflow stable_baselines3 sb3_contrib pettingzoo "
    "mujoco ale_py Box2D dm_control mani_skill"
)

T = TypeVar("T", bound=EpisodeBuffer)
OutcomeOption = str | Callable[[FinishedEpisode], Any] | None
ParamsOption = Mapping[str, Any] | Callable[..., Mapping[str, Any]] | None


@dataclasses.dataclass(frozen=True)
class Options:
    """The arguments that every way of recording has, unchecked. RecordEpisodes explains them."""

    run: str
    group: str | None
    film: FilmOption
    outcome: OutcomeOption | Rule
    fps: float | None
    task: str | int | None
    phase: Phase | None
    checkpoint: int | None
    config: Any
    params: ParamsOption
    info_keys: Iterable[str]
    keep_observations: bool | None
    action_names: Iterable[str]
    observation_names: Iterable[str]
    stride: int
    size: int | None
    max_encoders: int

    @classmethod
    def among(cls, arguments: Mapping[str, Any], **instead: Any) -> Self:
        """From the `locals()` of a public function, which spells them all out for editors."""
        given = {**arguments, **instead}
        return cls(**{field.name: given[field.name] for field in dataclasses.fields(cls)})


class Recorder:
    """Only the constructor raises. Callers hold `boundary` around everything else."""

    def __init__(self, options: Options, usual_fps: Any = None) -> None:
        self.settings = Settings.from_env()
        size = options.size
        self.video_options = VideoOptions(
            check_fps(options.fps, usual_fps),
            check_whole("stride", options.stride, 1),
            None if size is None else check_whole("size", size, 2, limits.MAX_FRAME_SIDE),
        )
        self.boundary = ErrorBoundary()
        self.open: dict[Hashable, Any] = {}
        """The buffers in progress: under None, a vector's index, or a raw episode's id."""
        self._unstarted: dict[Hashable, EpisodeBuffer] = {}
        """Those that may not have taken a step, so that a checkpoint need not visit thousands."""
        self.before_cut: Callable[[], None] | None = None
        """Brings the open buffers up to date."""
        self.before_release: Callable[[float], None] | None = None
        """Waits, until a time on the monotonic clock, for footage that another process makes."""
        self.can_film = False
        self._selector = selector_for(options.film, self.settings.home, check_run_name(options.run))
        self.attempts = Attempts(options.run)
        self.checkpoint = options.checkpoint
        self.task = check_task(options.task)
        self.phase = check_phase(options.phase)
        self._tasks: dict[Hashable, Mapping[str, Any]] = {}
        """What `set_task` last said, by the key of `open`."""
        self.by_hand = False
        self._run = Run(options.run, _as_config(options.config), group=check_group(options.group))
        self.rule = as_rule(options.outcome)
        self._params = options.params or {}
        given = {"action": options.action_names, "observation": options.observation_names}
        self.labels = {kind: [*names] for kind in given if (names := _as_names(given[kind]))}
        if (keeps := options.keep_observations) is not None and not isinstance(keeps, bool):
            raise InputError(f"keep_observations must be True or False; got {keeps!r:.80}.")
        own_names = self.labels.get("observation", ())
        self.keeping = Keeping(_as_names(options.info_keys), self.rule, keeps, own_names)
        self._max_encoders = check_whole("max_encoders", options.max_encoders, 1)
        self._begun = 0
        self._losses = Counter[str]()
        """How many episodes could not be stored, by cause."""
        self._is_announced = False
        self._provenance: dict[str, Any] = {}
        self._tracker_watcher = TrackerWatcher()
        self._background_writer: BackgroundWriter | None = None
        self._encoder_locks: dict[str, FileLock] = {}
        if not isinstance(self._params, Mapping) and not callable(self._params):
            raise InputError(f"params must be a mapping or a function; got {self._params!r}.")
        if not (self.settings.server or self.settings.database_url or IS_CLIENT):
            check_sqlite_version()
        if options.film != "none":
            find_ffmpeg()

    @property
    def checkpoint(self) -> int | None:
        return self._checkpoint

    @checkpoint.setter
    def checkpoint(self, value: int | None) -> None:
        self._checkpoint = None if value is None else check_whole("checkpoint", value)
        # An episode belongs to the policy that takes its first step.
        self._unstarted = {key: each for key, each in self._unstarted.items() if not each.length}
        for buffer in self._unstarted.values():
            if not buffer.has_own_checkpoint:
                attempt = self.attempts.at(self._checkpoint, buffer.episode.phase)
                buffer.amend(checkpoint=self._checkpoint, attempt=attempt)

    def check_filmable(self, env: Any, *, can_replay: bool) -> bool:
        """Whether the environment can be filmed live. Raises if it must be and cannot."""
        mode = getattr(env, "render_mode", None)
        if mode not in FILMABLE_MODES and self._selector.needs_render(can_replay=can_replay):
            raise InputError(
                f"The environment's render_mode is {mode!r}, so it cannot be filmed. Make it with "
                "render_mode='rgb_array', or pass film='none' to record episodes without videos."
            )
        self.can_film = mode in FILMABLE_MODES
        return self.can_film

    def new_buffer(
        self,
        kind: type[T],
        render: Callable[[], Any] | None,
        context: tuple[Any, ...] = (),
        **fields: Any,
    ) -> T:
        """`context` is what the user's params function is called with."""
        known: dict[str, Any] = {
            "id": new_id(),
            "run": self._run.name,
            "checkpoint": self._checkpoint,
            "task": self.task,
            "phase": self.phase,
        }
        episode = Episode(origin="loop", created_at=time.time(), **known | fields)
        episode.attempt = self.attempts.at(episode.checkpoint, episode.phase)
        buffer = kind(episode, self.rule, self.keeping, render)
        buffer.labels = self.labels
        if self._params:
            with self.boundary:
                self.set_params(
                    buffer, self._params(*context) if callable(self._params) else self._params
                )
        return buffer

    def set_params(self, buffer: EpisodeBuffer, params: Mapping[str, Any]) -> None:
        buffer.amend(
            params=fit_fields({**buffer.episode.params, **params}, limits.MAX_PARAMS_BYTES)
        )

    def set_task(self, task: str | None, instruction: str | None, key: Hashable = None) -> None:
        self._tasks[key] = facts = {"task": task, "instruction": instruction}
        if buffer := self.open.get(key):
            buffer.change_task(facts)

    def begin(self, buffer: EpisodeBuffer, key: Hashable = None, *, counts: bool = True) -> None:
        """Open an episode, before its first `see`, and start its video if it is filmed live.

        `film` goes by the index of an episode among those that count."""
        self.open[key] = self._unstarted[key] = buffer
        if self._tasks:
            buffer.amend(**self._tasks.get(key, {}))
        index, self._begun = self._begun, self._begun + counts
        with self.boundary:
            self.look_for_trackers()
            self.background_writer()
            buffer.is_speculative = self._selector.is_speculative and not self.by_hand
            if buffer.render and (self.by_hand or self._selector.wants_live(buffer.episode, index)):
                self.start_video(buffer)
        buffer.plan_observations()

    def start_video(self, buffer: EpisodeBuffer) -> None:
        """Film an episode live, unless too many encoders are running on this machine."""
        spool = self.background_writer().spool_writer.spool
        for number in range(self._max_encoders):
            if (lock := FileLock(spool.host_lock_path(f"encoder-{number}"))).acquire():
                self._encoder_locks[buffer.episode.id] = lock
                buffer.video_recorder = self.new_video_recorder()
                return
        self.boundary.warn_once(
            "encoders",
            f"{self._max_encoders} episodes are being filmed at once, so others are stored "
            "without a video. Raise max_encoders to film more.",
        )

    def new_video_recorder(self) -> VideoRecorder:
        return VideoRecorder(self.background_writer().spool_writer.workspace, self.video_options)

    def film_by_hand(self, on: bool) -> None:
        self.by_hand = on
        for buffer in self.open.values():
            if on and buffer.render and not buffer.video_recorder:
                self.start_video(buffer)
                buffer.add_frame()
            elif buffer.video_recorder and not on:
                buffer.add_frame(is_last=True)
                buffer.video_recorder.stop()
            buffer.is_speculative = False

    def end(self, key: Hashable = None, cut: Cut | None = None) -> None:
        """Send an episode off. One that took no step is dropped."""
        buffer: EpisodeBuffer | None = self.open.get(key)
        if buffer is None:
            return
        # It stays open until it is written, so that after Ctrl-C the next `end` writes it.
        try:
            trace = None if buffer.is_empty else self._store(buffer, cut)
        except Exception as error:
            self._losses[describe(error)] += 1
            self._release(key)
            raise
        try:
            if trace:
                self._film(buffer, trace)
        finally:
            self._release(key)

    def cut(self) -> None:
        if self.before_cut:
            with self.boundary:
                self.before_cut()
        for key in list(self.open):
            with self.boundary:
                self.end(key, "close")

    def close(self, patience: float = math.inf) -> None:
        self.cut()
        deadline = time.monotonic() + patience
        if self.before_release:
            with self.boundary:
                self.before_release(deadline)
        writer, self._background_writer = self._background_writer, None
        if writer:
            with self.boundary:
                writer.release(max(deadline - time.monotonic(), 0))
        safety.unwatch(self)
        if lost := self._losses.total():
            [(cause, _)] = self._losses.most_common(1)
            count = "1 episode was" if lost == 1 else f"{lost:,} episodes were"
            warn(f"{count} not stored in the run {self._run.name!r}. {cause}")
            self._losses.clear()

    def look_for_trackers(self) -> None:
        """The next `background_writer` announces the run again if there is a new one."""
        if self._tracker_watcher.finds_new():
            self._is_announced = False

    def background_writer(self) -> BackgroundWriter:
        if self._background_writer is None:
            safety.watch(self)
            self._background_writer = BackgroundWriter.acquire(self.settings)
            self._is_announced = False
        if not self._is_announced:
            self._provenance = self._provenance or _find_provenance()
            if trackers := self._tracker_watcher.trackers:
                self._provenance = self._provenance | {"trackers": trackers}
            self._background_writer.spool_writer.send(
                dataclasses.replace(self._run, provenance=self._provenance)
            )
            self._is_announced = True
        return self._background_writer

    def forget(self) -> None:
        """In a fork or a copy: what is open belongs to the original."""
        vars(self).update(self.__getstate__())
        self.boundary.__init__()  # type: ignore[misc]

    def __getstate__(self) -> dict[str, Any]:
        own = {"_background_writer": None, "_losses": Counter[str]()}
        return vars(self) | own | {"open": {}, "_unstarted": {}, "_encoder_locks": {}}

    def _store(self, buffer: EpisodeBuffer, cut: Cut | None) -> Trace:
        if not cut:  # one that is cut at exit may have been left open since an earlier experiment
            self.look_for_trackers()
        if not (cut := cut if cut and buffer.is_cut_short(cut) else None):
            self._judge(buffer)
        if buffer.episode.recipe and buffer.is_speculative and buffer.video_recorder:
            buffer.amend(**no_replay(REPLAY_DIFFERS))
        episode, trace = buffer.finish(cut)
        self.background_writer().spool_writer.send_episode(episode, trace)
        return trace

    def _film(self, buffer: EpisodeBuffer, trace: Trace) -> None:
        episode, video, selector = buffer.episode, buffer.video_recorder, self._selector
        if not video:
            if replay := selector.claim_replay(episode, trace, can_film_live=bool(buffer.render)):
                self.background_writer().film_by_replay(replay)
        elif (not buffer.is_speculative or selector.keeps_video(episode)) and not video.is_blank:
            buffer.video_recorder = None
            self.background_writer().finish_video(episode, video, self.boundary.warn_once)
        selector.steps += buffer.length

    def _release(self, key: Hashable) -> None:
        buffer: EpisodeBuffer = self.open.pop(key)
        self._unstarted.pop(key, None)
        if lock := self._encoder_locks.pop(buffer.episode.id, None):
            lock.release()
        if buffer.video_recorder:
            buffer.video_recorder.discard()

    def _judge(self, buffer: EpisodeBuffer) -> None:
        try:
            buffer.judge()
        except Exception as error:
            message = f"The outcome is unknown, because its rule failed: {describe(error)}"
            buffer.warn(message)
            self.boundary.warn_once("rule", message)


class CheckpointControls:
    _recorder: Recorder

    @property
    def checkpoint(self) -> int | None:
        """The policy's training progress. An episode has the one in force at its first step."""
        return self._recorder.checkpoint

    @checkpoint.setter
    def checkpoint(self, value: int | None) -> None:
        self.set_checkpoint(value)

    def set_checkpoint(self, value: int | None) -> None:
        """The same as assigning `checkpoint`, for a vector's `call` or `env_method`."""
        with self._recorder.boundary:
            self._recorder.checkpoint = value


class Controls(CheckpointControls):
    def set_task(self, task: Any, instruction: Any = None) -> None:
        """Label the episode that takes the next step, and those after it.

        Args:
            task: A label to group and pair episodes by. A value that is no label goes to the
                environment's own `set_task`, if it has one, since this method hides that one.
            instruction: What the agent is told to do, in words.
        """
        try:
            self._label(task, instruction)
        except InputError as error:
            if instruction is None and (own := _find_set_task(getattr(self, "env", None))):
                own(task)
            else:
                self._recorder.boundary.warn_once("task", f"set_task was ignored: {error}")

    def _label(self, task: Any, instruction: Any) -> None:
        facts = check_task(task), check_instruction(instruction)
        with self._recorder.boundary:
            self._recorder.set_task(*facts)

    def start_filming(self) -> None:
        """Film from the current step on, whatever `film` says."""
        with self._recorder.boundary:
            if not self._recorder.can_film:
                raise InputError(
                    "To film by hand, make the environment with render_mode='rgb_array'."
                )
            self._recorder.film_by_hand(True)

    def stop_filming(self) -> None:
        """End the video at the current step. From the next episode on, `film` decides again."""
        with self._recorder.boundary:
            self._recorder.film_by_hand(False)


def _find_set_task(env: Any) -> Any:
    with contextlib.suppress(AttributeError):
        return env.get_wrapper_attr("set_task")
    return getattr(env, "set_task", None)


def check_fps(fps: float | None, usual: Any) -> float:
    if fps is not None and not 0 < (as_number(fps) or 0) <= limits.MAX_FPS:
        raise InputError(f"fps must be a number above 0 and up to {limits.MAX_FPS}; got {fps!r}.")
    return frame_rate(fps, usual)


class _Position(NamedTuple):
    attempt: str
    checkpoint: int
    process: int

    def leads_to(self, checkpoint: int) -> bool:
        return self.checkpoint <= checkpoint and self.process == os.getpid()


_latest: dict[tuple[str, str | None], _Position] = {}
"""By run and phase, so that a loop of `evaluate` calls is one attempt."""


class Attempts:
    """Names the attempt of each episode, by which library/attempts.py finds resumptions.

    Each recorder has its own, so another in the process may lag behind without starting one."""

    def __init__(self, run: str) -> None:
        self._run = run
        self._own: dict[str | None, _Position] = {}

    def at(self, checkpoint: int | None, phase: str | None) -> str | None:
        if checkpoint is None:
            return None
        known = self._own.get(phase), _latest.get((self._run, phase))
        going = (each.attempt for each in known if each and each.leads_to(checkpoint))
        position = _Position(next(going, None) or new_id(), checkpoint, os.getpid())
        self._own[phase] = _latest[self._run, phase] = position
        return position.attempt


def _as_names(given: Iterable[str]) -> tuple[str, ...]:
    given = given or ()
    return tuple(map(clean_text, [given] if isinstance(given, str) else given))


def _as_config(config: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(config) and not isinstance(config, type):
        config = {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}
    elif hasattr(config, "model_dump"):
        config = config.model_dump()
    elif not isinstance(config, Mapping) and hasattr(config, "__dict__"):
        config = vars(config)
    if not isinstance(config, Mapping | None):
        raise InputError(f"config must be a mapping, a dataclass or a namespace; got {config!r}.")
    return fit_fields(config or {}, limits.MAX_CONFIG_BYTES)


def _find_provenance() -> dict[str, Any]:
    """The versions of the packages in use, and the commit of the script's repository."""
    loaded = {name: sys.modules.get(name) for name in _PACKAGES.split()}
    versions = {name: getattr(module, "__version__", None) for name, module in loaded.items()}
    packages = {name: str(version) for name, version in versions.items() if version}
    return {"python": platform.python_version(), "packages": packages} | _git()


def _git() -> dict[str, Any]:
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    for folder in [Path(script).parent, Path()] if script else [Path()]:
        command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"]
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            done = subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=3)
            lines = done.stdout.decode(errors="replace").splitlines()
            changed = any(not line.startswith("#") for line in lines)
            return {"git_commit": lines[0].split()[-1], "git_changed": changed}
    return {}
