"""The wrappers for batched environments: one that is a vector, and one that is a `gym.Env`."""

import dataclasses
from collections.abc import Iterable
from enum import Enum
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from rollreel.core.episode import Phase
from rollreel.core.values import check_instruction, check_task
from rollreel.errors import InputError
from rollreel.recording.batch_recorder import BatchRecorder
from rollreel.recording.batches import fetch, pick, spread
from rollreel.recording.log_wrapper import Forwarding
from rollreel.recording.recorder import Controls, Options, OutcomeOption, ParamsOption, Recorder
from rollreel.recording.selector import FilmOption
from rollreel.recording.vector_stack import VectorStack, VectorWrapper, is_vector


class _InHalves:
    """Before Gymnasium 1.0, a vector's wrappers called these for `reset` and `step`."""

    reset: Any
    step: Any

    def reset_async(self, **given: Any) -> None:
        vars(self)["_given"] = given

    def reset_wait(self, **_: Any) -> Any:
        return self.reset(**vars(self).pop("_given"))

    def step_async(self, actions: Any) -> None:
        vars(self)["_given"] = actions

    def step_wait(self, **_: Any) -> Any:
        return self.step(vars(self).pop("_given"))

    def __del__(self) -> None:
        """Those wrappers call this too. Environments close themselves."""


class BatchLogWrapper(_InHalves, Forwarding):
    """Sits under the user's wrappers, where rewards and flags are still the environments' own."""

    def __init__(self, envs: Any, batch_recorder: BatchRecorder) -> None:
        self.env, self._batch_recorder = envs, batch_recorder
        self._is_forwarding = True

    def reset(self, **given: Any) -> Any:
        return self._batch_recorder.reset(given)

    def step(self, actions: Any) -> Any:
        return self._batch_recorder.step(actions)

    def __repr__(self) -> str:
        return repr(self.env)


class _RecordBatch(Controls):
    env: Any

    def _start(self, stack: VectorStack, options: Options) -> None:
        self._count = stack.count
        self._recorder = Recorder(dataclasses.replace(options, task=None), stack.fps)
        self._recorder.labels = stack.labels | self._recorder.labels
        self._recorder.check_filmable(stack, can_replay=False)
        if options.task is not None:
            self._label(options.task, None)
        self._batch_recorder = BatchRecorder(stack, self._recorder, films=options.film != "none")
        self._logged = stack.insert(BatchLogWrapper(stack.base, self._batch_recorder))

    def annotate(self, **signals: Any) -> None:
        """Signals of the actions about to be taken, each with one entry an environment."""
        with self._recorder.boundary:
            self._batch_recorder.annotate(signals)

    def set_params(self, **params: Any) -> None:
        """Parameters of the current episodes, each with one entry an environment."""
        with self._recorder.boundary:
            batches = spread(self._batch_recorder.catch_up(params), self._count)
            for index, buffer in self._recorder.open.items():
                self._recorder.set_params(buffer, pick(batches, index))

    def start_filming(self) -> None:
        with self._recorder.boundary:
            self._batch_recorder.start_filming(super().start_filming)

    def reset(self, *, seed: Any = None, options: Any = None, **more: Any) -> Any:
        """Isaac Lab's also takes `env_ids`."""
        usual = {"seed": seed, "options": options}
        result = self._logged.reset(**{k: v for k, v in usual.items() if v is not None}, **more)
        self._batch_recorder.file(result)
        return result

    def step(self, actions: Any) -> Any:
        self._batch_recorder.note_actions(actions)
        result = self._logged.step(actions)
        self._batch_recorder.file(result)
        return result

    def close(self, **options: Any) -> None:
        """When this returns, the episodes are in the library."""
        if "_logged" not in vars(self):
            return  # It was refused, so the environments are still the caller's.
        try:
            self._recorder.close()
        finally:
            self.env.close(**options)

    def _label(self, task: Any, instruction: Any) -> None:
        """Each is one value for all the environments, or has an entry for each."""
        tasks = list(map(check_task, self._for_each("task", task)))
        instructions = list(map(check_instruction, self._for_each("instruction", instruction)))
        with self._recorder.boundary:
            for index in range(self._count):
                self._recorder.set_task(tasks[index], instructions[index], index)

    def _for_each(self, name: str, value: Any) -> list[Any]:
        value = value if isinstance(value, list | tuple) else fetch(value)
        value = value.tolist() if isinstance(value, np.ndarray) else value
        if not isinstance(value, list | tuple):
            return [value] * self._count
        if len(value) != self._count:
            raise InputError(
                f"{name} has {len(value)} entries for {self._count} environments. "
                "Give one for each, or a single value for all."
            )
        return list(value)


class RecordSimulatorEpisodes(
    _RecordBatch, gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs
):
    """What `RecordEpisodes` gives for a `gym.Env` with `num_envs`, so that it stays one."""

    def __init__(self, env: Any, **options: Any) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, _disable_deepcopy=True, **options)
        gym.Wrapper.__init__(self, env)
        self._start(VectorStack(env, None), Options(**options))
        self.num_envs = self._count


class RecordVectorEpisodes(_InHalves, _RecordBatch, VectorWrapper):  # type: ignore[misc]
    """`RecordEpisodes` for a batched environment, with NumPy or torch values.

    Its episodes cannot be replayed. Where there are sub-environments, wrap each of those instead.

    Args:
        envs: A Gymnasium vector, or a batched simulator such as Isaac Lab's, ManiSkill's or
            EnvPool's.
        run: The run's name. Processes and restarts may share one.
        film: "all", "none", N for every Nth episode, a function of the episode's index, or quotas
            such as `{"success": 5, "failure": 20}`. By default it is episodes 0, 1, 8, 27, ... and
            then every 1,000th.
        outcome: A rule such as "return>=200", an info key, or a function of a `FinishedEpisode`. By
            default the built-in rules decide.
        fps: Steps a second in the video. By default it is the environment's `render_fps`, else 30.
        autoreset_mode: "SameStep", "NextStep" or "Disabled". It is only needed where the
            environment's metadata does not give it.
        task: A label to group and pair episodes by: one for all, or one for each environment.
        phase: "train" or "eval", to tell training episodes from evaluations.
        checkpoint: The training progress to start with, in your unit. Assign `checkpoint` as it
            grows.
        group: A name that runs of one setting share, to compare them with other groups.
        config: A mapping, dataclass or namespace, stored with the run, the versions of its packages
            and its git commit.
        params: Parameters to store with each episode: a mapping, or a function of `(envs, info)`
            that is called with one environment's info after its reset.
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

    Raises:
        RollreelError: An argument is wrong. Later troubles with recording are only warnings.
    """

    def __init__(
        self,
        envs: Any,
        run: str,
        film: FilmOption = None,
        outcome: OutcomeOption = None,
        fps: float | None = None,
        *,
        autoreset_mode: Enum | str | None = None,
        task: Any = None,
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
    ) -> None:
        options, stack = Options.among(locals()), VectorStack(envs, autoreset_mode)
        # Simulators such as Isaac Lab are batched without being a VectorEnv.
        super().__init__(envs if isinstance(envs, VectorEnv) else VectorEnv.__new__(VectorEnv))
        self.env = envs
        for name in "metadata", "render_mode", "spec":  # Gymnasium 0.29 does not pass these on.
            if not isinstance(getattr(VectorWrapper, name, None), property):
                setattr(self, name, getattr(envs, name, None))
        self._start(stack, options)

    @property
    def num_envs(self) -> int:
        return self._count

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)


def record_batch(envs: Any, options: Options) -> Any:
    """A wrapper of the same kind as what it wraps."""
    if not is_vector(envs):
        return RecordSimulatorEpisodes(envs, **vars(options))
    if hasattr(getattr(envs, "unwrapped", None), "env_fns"):
        raise InputError(
            f"A {type(envs).__name__} has environments of its own. "
            "Wrap each of those, or use RecordVectorEpisodes."
        )
    return RecordVectorEpisodes(envs, **vars(options))
