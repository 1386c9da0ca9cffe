"""The wrapper for batched environments, which have no sub-environments to wrap."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

from rollreel.core.episode import Phase, no_replay
from rollreel.core.trace import Ending
from rollreel.core.values import (
    INSTRUCTION_KEYS,
    check_instruction,
    check_task,
    clean_text,
    from_tensor,
)
from rollreel.errors import InputError
from rollreel.recording.buffer import NO_LAST_FRAME, EnvBuffer
from rollreel.recording.log_wrapper import Forwarding, LogWrapper, insert_log_wrapper, layers_of
from rollreel.recording.recipes import given_params
from rollreel.recording.recorder import (
    Controls,
    Options,
    OutcomeOption,
    ParamsOption,
    Recorder,
)
from rollreel.recording.replay_log import StepLog, own_time_limit
from rollreel.recording.safety import ErrorBoundary
from rollreel.recording.selector import FilmOption

# Wrappers with a `step` of their own that pass rewards and endings on as they are.
_PASSIVE = (
    "DelayObservation FrameStackObservation HumanRendering LogWrapper Monitor OrderEnforcing "
    "PassiveEnvChecker RecordEpisodeStatistics RecordEpisodes RecordVideo RenderCollection "
    "TimeAwareObservation TimeLimit"
)
# These add rewards up over several steps, so the return holds but the environment's facts do not.
_REPEATING = "AtariPreprocessing MaxAndSkipEnv MaxAndSkipObservation"


class RecordVectorEpisodes(Controls, VectorWrapper):  # type: ignore[type-arg,unused-ignore]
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
        action_names: Names of the actions, for the player to show.
        observation_names: Names of an observation's numbers, for the player to show.
        stride: Film every Nth step and the last, at the same playing speed.
        size: Shrink frames until their longer side has at most this many pixels.
        max_encoders: The most episodes that all trainers on this library film at once. Others are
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
        autoreset_mode: AutoresetMode | str | None = None,
        task: Any = None,
        phase: Phase | None = None,
        checkpoint: int | None = None,
        group: str | None = None,
        config: Any = None,
        params: ParamsOption = None,
        info_keys: Iterable[str] = (),
        action_names: Iterable[str] = (),
        observation_names: Iterable[str] = (),
        stride: int = 1,
        size: int | None = None,
        max_encoders: int = 8,
    ) -> None:
        is_sb3 = hasattr(envs, "step_async") and hasattr(envs, "env_method")
        if is_sb3 or not _count_envs(envs):
            raise InputError(
                f"A {type(envs).__name__} does not follow Gymnasium's vector API. "
                "Wrap each environment with RecordEpisodes instead."
            )
        super().__init__(envs if isinstance(envs, VectorEnv) else VectorEnv())
        self.env = envs
        self._base, above = _find_base(envs)
        self._mode = _read_mode(self._base, envs, autoreset_mode)
        self._kind = EnvBuffer if _check_unreachable_wrappers(self._base) else _RepeatedBuffer
        self._count = _count_envs(self._base) or 0
        usual_fps = getattr(envs, "metadata", {}).get("render_fps")
        self._recorder = recorder = Recorder(Options.among(locals(), task=None), usual_fps)
        if task is not None:
            self._label(task, None)
        self._can_film = recorder.check_filmable(envs, can_replay=False)
        spec = _read_spec(self._base)
        name = spec.id if spec else type(getattr(self._base, "unwrapped", self._base)).__name__
        self._time_limit = own_time_limit(name)
        self._facts = {
            "env": clean_text(name),
            "params": given_params(spec),
            **no_replay("it ran in a batched environment"),
        }
        self._log_wrapper = VectorLogWrapper(
            self._base, recorder.boundary, self._on_reset, self._on_step
        )
        (self if above is None else above).env = self._log_wrapper
        self._env_log_wrappers = _insert_log_wrappers(self._base)
        self._resets_next: set[int] = set()
        self._frames: Any = None

    def annotate(self, **signals: Any) -> None:
        """Signals of the actions about to be taken, each with one entry an environment."""
        with self._recorder.boundary:
            batches = {name: _to_numpy(value) for name, value in signals.items()}
            for index, buffer in self._recorder.open.items():
                buffer.annotate(
                    {name: self._share(value, index) for name, value in batches.items()}
                )

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self._log_wrapper.file(result)
        return result

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        self._log_wrapper.file(actions, result)
        return result

    def close(self, **options: Any) -> None:
        """When this returns, the episodes are in the library."""
        if "_log_wrapper" not in vars(self):
            return  # It was refused, so the environments are still the caller's.
        try:
            self._log_wrapper.file()
            self._recorder.close()
        finally:
            self.env.close(**options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    def _label(self, task: Any, instruction: Any) -> None:
        """Each is one value for all the environments, or has an entry for each."""
        tasks = list(map(check_task, self._for_each("task", task)))
        instructions = list(map(check_instruction, self._for_each("instruction", instruction)))
        with self._recorder.boundary:
            for index in range(self._count):
                self._recorder.set_task(tasks[index], instructions[index], index)

    def _for_each(self, name: str, value: Any) -> list[Any]:
        value = from_tensor(value)
        value = value.tolist() if isinstance(value, np.ndarray) else value
        if not isinstance(value, list | tuple):
            return [value] * self._count
        if len(value) != self._count:
            raise InputError(
                f"{name} has {len(value)} entries for {self._count} environments. "
                "Give one for each, or a single value for all."
            )
        return list(value)

    def _on_reset(self, seed: Any, options: dict[str, Any], own: Any, seen: Any) -> None:
        self._frames = None
        indices: Iterable[Any] = range(self._count)
        if (mask := options.get("reset_mask")) is not None:
            indices = np.flatnonzero(_to_numpy(mask))
        elif (chosen := options.get("env_idx")) is not None:  # ManiSkill's
            indices = np.ravel(_to_numpy(chosen))
        for index in map(int, indices):
            self._restart(index, own[0], seen[1], self._seed_of(index, seed))

    def _on_step(self, actions: Any, own: Any, seen: Any) -> None:
        """`own` is the vector's result, and `seen` what its wrappers made of that."""
        self._frames = None
        actions, info = _to_numpy(actions), seen[-1]
        told = [np.ravel(_to_numpy(flags)).tolist() for flags in seen[2:4]]
        flags = _list_flags(info)
        for index in range(self._count):
            with self._recorder.boundary:
                if index in self._resets_next:
                    self._restart(index, own[0], info)
                elif buffer := self._recorder.open.get(index):
                    ends = bool(told[0][index]), bool(told[1][index])
                    self._advance(index, buffer, _pick(actions, index), own, ends, info, flags)

    def _advance(
        self,
        index: int,
        buffer: EnvBuffer,
        action: Any,
        own: Any,
        told: tuple[bool, bool],
        info: Any,
        flags: set[str],
    ) -> None:
        reward, terminated, truncated = (
            float(own[1][index]),
            bool(own[2][index]),
            bool(own[3][index]),
        )
        is_done = terminated or truncated
        is_last, has_reset = is_done or any(told), is_done and self._mode is AutoresetMode.SAME_STEP
        if has_reset:
            observation = _pick_final(own[4], index, self._count)[0]
            own_info = _pick_final(info, index, self._count)[1]
        else:
            observation = _pick(own[0], index) if is_last or buffer.video_recorder else None
            keys = None if is_last else buffer.watched_keys | flags
            own_info = _pick_info(info, index, self._count, keys)
        if not self._env_log_wrappers:
            buffer.step_log.add_answer((observation, reward, terminated, truncated, {}))
            buffer.step_log.is_replaced = has_reset
        if not any(told):  # The vector goes by its own flags, even if a wrapper hides them.
            told = terminated, truncated
        buffer.step(action, (observation, reward, *told, own_info), has_reset=has_reset)
        if buffer.video_recorder and buffer.step_log.is_replaced:
            self._recorder.boundary.warn_once("last frame", NO_LAST_FRAME)
        if is_done and self._mode is AutoresetMode.NEXT_STEP:
            self._resets_next.add(index)
        if has_reset:
            self._restart(index, own[0], info)
        elif is_done and buffer.is_final:
            self._recorder.end(index)

    def _restart(self, index: int, observations: Any, info: Any, seed: int | None = None) -> None:
        self._resets_next.discard(index)
        replay_log = self._env_log_wrappers[index].replay_log if self._env_log_wrappers else None
        if (buffer := self._recorder.open.get(index)) and buffer.step_log is replay_log:
            return buffer.resume(None)  # type: ignore[no-any-return]
        with self._recorder.boundary:
            self._recorder.end(index, "reset")
        render = functools.partial(self._render, index) if self._can_film else None
        own = _pick_info(info, index, self._count)
        facts = self._facts | {
            "seed": replay_log.seed if replay_log else seed,
            "metrics": {"env_index": float(index)},
        }
        buffer = self._recorder.new_buffer(self._kind, render, (self.env, own), **facts)
        self._recorder.begin(buffer, index)
        for batch in observations, info:
            if isinstance(batch, Mapping) and (keys := [k for k in INSTRUCTION_KEYS if k in batch]):
                buffer.note_instruction({key: self._share(batch[key], index) for key in keys})
        first = _pick(observations, index) if buffer.video_recorder else None
        return buffer.start(replay_log or StepLog(self._time_limit), None, (first, own))

    def _render(self, index: int) -> Any:
        if isinstance(self._base, SyncVectorEnv):
            return self._base.envs[index].render()
        if self._frames is None:
            self._frames = self.env.render()
        is_one_picture = getattr(self._frames, "ndim", 4) < 4
        if self._count == 1 and is_one_picture:
            return self._frames
        if is_one_picture or not _is_batch(self._frames, self._count):
            raise InputError("render() must give one frame for each environment, not a tiled one.")
        return self._frames[index]

    def _share(self, value: Any, index: Any) -> Any:
        return value[index] if _is_batch(value, self._count) else value

    def _seed_of(self, index: int, seed: Any) -> int | None:
        if isinstance(seed, list | tuple | np.ndarray):
            return None if len(seed) != self._count or seed[index] is None else int(seed[index])
        # Gymnasium's vectors count up from one seed; a truly batched one has none for an episode.
        return int(seed) + index if seed is not None and hasattr(self._base, "env_fns") else None


class VectorLogWrapper(Forwarding, VectorWrapper):  # type: ignore[type-arg,unused-ignore]
    """Sits under the user's wrappers, and holds the latest step or reset until it is filed."""

    def __init__(
        self,
        envs: Any,
        boundary: ErrorBoundary,
        on_reset: Callable[..., None],
        on_step: Callable[..., None],
    ) -> None:
        # Simulators such as Isaac Lab are batched without being a VectorEnv.
        super().__init__(envs if isinstance(envs, VectorEnv) else VectorEnv())
        self.env = envs
        self._error_boundary, self._on_reset, self._on_step = boundary, on_reset, on_step
        self._unfiled: list[Callable[..., None]] = []
        self._is_forwarding = True

    @property
    def num_envs(self) -> int:  # type: ignore[override,unused-ignore]
        return _count_envs(self.env) or 0

    def file(self, *above: Any) -> None:
        """`above` is how it looked to the agent. What the agent never saw is filed without."""
        with self._error_boundary:
            if self._unfiled:
                self._unfiled.pop()(*above)

    def reset(self, *arguments: Any, **given: Any) -> Any:
        self.file()
        options = dict(given.get("options") or {})  # Gymnasium removes the mask from them
        result = self.env.reset(*arguments, **given)
        seed = given.get("seed")
        self._unfiled.append(lambda seen=result: self._on_reset(seed, options, result, seen))
        return result

    def step(self, actions: Any) -> Any:
        self.file()
        result = self.env.step(actions)
        with self._error_boundary:
            # Copied, as wrappers change these in place.
            own = (
                result[0],
                *(np.ravel(_to_numpy(each)).tolist() for each in result[1:4]),
                result[4],
            )
            self._unfiled.append(lambda given=actions, seen=result: self._on_step(given, own, seen))
        return result


class _RepeatedBuffer(EnvBuffer):
    """Under a wrapper that repeats actions out of reach, the environment's own facts are unseen."""

    def ending(self) -> Ending:
        seen = super().ending()
        return Ending(
            terminated=seen.terminated, truncated=seen.truncated, first_true=seen.first_true
        )


# What lies under a vector's wrappers.


def _count_envs(envs: Any) -> int | None:
    """Gymnasium's wrappers for one environment do not pass `num_envs` on."""
    return getattr(envs.unwrapped if isinstance(envs, gym.Wrapper) else envs, "num_envs", None)


def _find_base(envs: Any) -> tuple[Any, Any]:
    """The vector itself, and the wrapper right above it, if any."""
    above = None
    while isinstance(envs, VectorWrapper):
        above, envs = envs, envs.env
    return envs, above


def _read_mode(base: Any, envs: Any, given: AutoresetMode | str | None) -> AutoresetMode:
    # In Gymnasium 1.1, vectors of one class of environment overwrite each other's metadata.
    own = base.autoreset_mode if isinstance(base, SyncVectorEnv | AsyncVectorEnv) else None
    mode = own or given or getattr(envs, "metadata", {}).get("autoreset_mode")
    # Isaac Lab's and ManiSkill's convention. EnvPool's are gym.Envs too, and do not share it.
    if mode is None and isinstance(base, gym.Env) and not hasattr(base, "async_reset"):
        return AutoresetMode.SAME_STEP
    if mode is None:
        raise InputError(
            f"{type(base).__name__} does not say when it resets a finished environment. Pass "
            "autoreset_mode='SameStep' if the step that ends an episode already shows the next "
            "one, as SuperSuit's does, or 'NextStep' if the following step does, as EnvPool's."
        )
    try:
        return AutoresetMode(mode)
    except ValueError:
        names = ", ".join(repr(each.value) for each in AutoresetMode)
        raise InputError(f"autoreset_mode is {mode!r}. Choose from: {names}.") from None


def _read_spec(base: Any) -> EnvSpec | None:
    spec: EnvSpec | None = base.get_attr("spec")[0] if hasattr(base, "env_fns") else None
    return spec or getattr(base, "spec", None)


def _insert_log_wrappers(base: Any) -> list[LogWrapper]:
    """One for each sub-environment, where those are in this process."""
    log_wrappers = []
    for index, env in enumerate(base.envs if isinstance(base, SyncVectorEnv) else []):
        base.envs[index], log_wrapper = insert_log_wrapper(env)
        log_wrappers.append(log_wrapper)
    return log_wrappers


def _check_unreachable_wrappers(base: Any) -> bool:
    """Raises if any might change the return. Returns whether the steps are the environment's."""
    if isinstance(base, AsyncVectorEnv):
        found = {name for text in base.call("__str__") for name in _name_wrappers(text)}
        names = found - {*_PASSIVE.split(), *_list_stepless(gym.Wrapper)}
        # Their functions would have to be pickled to read the spec, which ends the worker.
        names |= {name for name in found if name.startswith("Transform")}
        cure = "Wrap each sub-environment with RecordEpisodes instead."
    else:
        wrappers = layers_of(base)[:-1]
        names = {type(each).__name__ for each in wrappers if isinstance(each, gym.RewardWrapper)}
        names |= {name for each in wrappers if "Reward" in (name := type(each).__name__)}
        cure = "Apply RecordVectorEpisodes first, and that wrapper around it."
    if unknown := sorted(names - set(_REPEATING.split())):
        raise InputError(
            f"{', '.join(unknown)} may hide the environment's own rewards, endings or arguments, "
            f"which cannot be reached from here. {cure}"
        )
    return not names


def _name_wrappers(text: str) -> list[str]:
    """From `<Wrapper<Wrapper<Env<Id>>>>`, or `<Wrapper<Env instance>>` for one without an id."""
    names = re.findall(r"<(\w+)(?=<|,)", text)
    return names if " instance>" in text else names[:-1]


def _list_stepless(kind: type) -> set[str]:
    """The names of the wrappers that change only observations, actions or resets."""
    plain = gym.Wrapper.step, gym.ObservationWrapper.step, gym.ActionWrapper.step
    own = {kind.__name__} if kind.step in plain else set()  # type: ignore[attr-defined]
    return own.union(*map(_list_stepless, kind.__subclasses__()))


# One environment's share of a vector's batched values.


def _to_numpy(batch: Any) -> Any:
    """Tensors move to the CPU once a batch, and not once an environment."""
    if isinstance(batch, Mapping):
        return {key: _to_numpy(value) for key, value in batch.items()}
    if isinstance(batch, tuple):
        return tuple(map(_to_numpy, batch))
    batch = from_tensor(batch)
    return np.asarray(batch) if hasattr(batch, "__array__") else batch


def _pick(batch: Any, index: int) -> Any:
    """From observations or actions, where a dict or a tuple holds a batch for each part."""
    if isinstance(batch, Mapping):
        return {key: _pick(value, index) for key, value in batch.items()}
    if isinstance(batch, tuple):
        return tuple(_pick(value, index) for value in batch)
    return None if batch is None else from_tensor(batch[index])


def _pick_info(
    info: Any, index: int, count: int, keys: Iterable[str] | None = None
) -> dict[str, Any]:
    """A key's `_key` mask says which environments have it."""
    if not isinstance(info, Mapping):
        return dict(info[index] or {})
    picked = {}
    for key in info.keys() if keys is None else info.keys() & keys:
        value, mask = info[key], info.get(f"_{key}")
        if str(key).startswith(("_", "final_")) or (mask is not None and not mask[index]):
            continue
        if isinstance(value, Mapping):
            picked[key] = _pick_info(value, index, count)
        elif _is_batch(value, count):
            picked[key] = from_tensor(value[index])
    return picked


def _pick_final(info: Any, index: int, count: int) -> tuple[Any, dict[str, Any]]:
    """The observation and info that an episode ended with, where the step shows the next's."""
    names = ("final_obs", "final_observation", "terminal_observation")
    if isinstance(info, Mapping):
        observations = next((info[name] for name in names if name in info), None)
        return _pick(observations, index), _pick_info(info.get("final_info", info), index, count)
    own = info[index] or {}
    rest = {key: value for key, value in own.items() if key not in names}
    return next((own[name] for name in names if name in own), None), own.get("final_info", rest)


def _list_flags(info: Any) -> set[str]:
    """The keys of the batches of booleans."""
    items = info.items() if isinstance(info, Mapping) else ()
    return {key for key, value in items if "bool" in str(getattr(value, "dtype", ""))}


def _is_batch(value: Any, count: int) -> bool:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return tuple(shape[:1]) == (count,)
