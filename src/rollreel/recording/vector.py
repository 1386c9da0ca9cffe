"""The wrapper for batched environments, which have no sub-environments to wrap."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

from rollreel.episodes.ending import Ending
from rollreel.episodes.tasks import INSTRUCTION_KEYS, check_instruction, check_task
from rollreel.episodes.values import clean_text, from_tensor
from rollreel.errors import InputError
from rollreel.recording import vector_base
from rollreel.recording.batches import is_batch, list_flags, pick, pick_final, pick_info, to_numpy
from rollreel.recording.controls import Controls, check_filmable, choose_lens
from rollreel.recording.env_take import NO_LAST_FRAME, EnvTake
from rollreel.recording.film_plans import FilmOption
from rollreel.recording.recipes import given_params, no_replay
from rollreel.recording.recorder import Options, OutcomeOption, Recorder
from rollreel.recording.tap import own_time_limit
from rollreel.recording.tape import Game


class _RepeatedTake(EnvTake):
    """Under a wrapper that repeats actions out of reach, the environment's own facts are unseen."""

    def ending(self) -> Ending:
        seen = super().ending()
        return Ending(
            terminated=seen.terminated, truncated=seen.truncated, first_true=seen.first_true
        )


class RecordVectorEpisodes(Controls, VectorWrapper):  # type: ignore[type-arg,unused-ignore]
    """`RecordEpisodes` for a batched environment, with NumPy or torch values.

    `autoreset_mode` is only needed where the environment's metadata does not give it.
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
        **options: Unpack[Options],
    ) -> None:
        is_sb3 = hasattr(envs, "step_async") and hasattr(envs, "env_method")
        if is_sb3 or not vector_base.count_lanes(envs):
            raise InputError(
                f"A {type(envs).__name__} does not follow Gymnasium's vector API. "
                "Wrap each environment with RecordEpisodes instead."
            )
        super().__init__(envs if isinstance(envs, VectorEnv) else VectorEnv())
        self.env = envs
        self._base, above = vector_base.find_base(envs)
        self._mode = vector_base.read_mode(self._base, envs, autoreset_mode)
        self._kind = (
            EnvTake if vector_base.check_unreachable_wrappers(self._base) else _RepeatedTake
        )
        lens = choose_lens(fps, options, getattr(envs, "metadata", {}).get("render_fps"))
        self._count = vector_base.count_lanes(self._base) or 0
        task = options.pop("task", None)
        self._recorder = recorder = Recorder(run, film, outcome, lens, options)
        if task is not None:
            self._label(task, None)
        self._can_film = check_filmable(envs, recorder, can_replay=False)
        spec = vector_base.read_spec(self._base)
        name = spec.id if spec else type(getattr(self._base, "unwrapped", self._base)).__name__
        self._time_limit = own_time_limit(name)
        self._facts = {
            "env": clean_text(name),
            "params": given_params(spec),
            **no_replay("it ran in a batched environment"),
        }
        self._tap = vector_base.VectorTap(self._base, recorder.guard, self._on_reset, self._on_step)
        (self if above is None else above).env = self._tap
        self._lane_taps = vector_base.tap_lanes(self._base)
        self._resets_next: set[int] = set()
        self._frames: Any = None

    def annotate(self, **signals: Any) -> None:
        """Signals of the actions about to be taken, each with one entry an environment."""
        with self._recorder.guard:
            batches = {name: to_numpy(value) for name, value in signals.items()}
            for lane, take in self._recorder.open.items():
                take.annotate({name: self._share(value, lane) for name, value in batches.items()})

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self._tap.file(result)
        return result

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        self._tap.file(actions, result)
        return result

    def close(self, **options: Any) -> None:
        """When this returns, the episodes are in the library."""
        if "_tap" not in vars(self):
            return  # It was refused, so the environments are still the caller's.
        try:
            self._tap.file()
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
        with self._recorder.guard:
            for lane in range(self._count):
                self._recorder.set_task(tasks[lane], instructions[lane], lane)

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
        lanes: Iterable[Any] = range(self._count)
        if (mask := options.get("reset_mask")) is not None:
            lanes = np.flatnonzero(to_numpy(mask))
        elif (chosen := options.get("env_idx")) is not None:  # ManiSkill's
            lanes = np.ravel(to_numpy(chosen))
        for lane in map(int, lanes):
            self._restart(lane, own[0], seen[1], self._seed_of(lane, seed))

    def _on_step(self, actions: Any, own: Any, seen: Any) -> None:
        """`own` is the vector's result, and `seen` what its wrappers made of that."""
        self._frames = None
        actions, info = to_numpy(actions), seen[-1]
        told = [np.ravel(to_numpy(flags)).tolist() for flags in seen[2:4]]
        flags = list_flags(info)
        for lane in range(self._count):
            with self._recorder.guard:
                if lane in self._resets_next:
                    self._restart(lane, own[0], info)
                elif take := self._recorder.open.get(lane):
                    ends = bool(told[0][lane]), bool(told[1][lane])
                    self._advance(lane, take, pick(actions, lane), own, ends, info, flags)

    def _advance(
        self,
        lane: int,
        take: EnvTake,
        action: Any,
        own: Any,
        told: tuple[bool, bool],
        info: Any,
        flags: set[str],
    ) -> None:
        reward, terminated, truncated = float(own[1][lane]), bool(own[2][lane]), bool(own[3][lane])
        is_done = terminated or truncated
        is_last, has_reset = is_done or any(told), is_done and self._mode is AutoresetMode.SAME_STEP
        if has_reset:
            observation = pick_final(own[4], lane, self._count)[0]
            own_info = pick_final(info, lane, self._count)[1]
        else:
            observation = pick(own[0], lane) if is_last or take.camera else None
            keys = None if is_last else take.watched_keys | flags
            own_info = pick_info(info, lane, self._count, keys)
        if not self._lane_taps:
            take.game.add_answer((observation, reward, terminated, truncated, {}))
            take.game.is_replaced = has_reset
        if not any(told):  # The vector goes by its own flags, even if a wrapper hides them.
            told = terminated, truncated
        take.step(action, (observation, reward, *told, own_info), has_reset=has_reset)
        if take.camera and take.game.is_replaced:
            self._recorder.guard.warn_once("last frame", NO_LAST_FRAME)
        if is_done and self._mode is AutoresetMode.NEXT_STEP:
            self._resets_next.add(lane)
        if has_reset:
            self._restart(lane, own[0], info)
        elif is_done and take.is_final:
            self._recorder.end(lane)

    def _restart(self, lane: int, observations: Any, info: Any, seed: int | None = None) -> None:
        self._resets_next.discard(lane)
        tape = self._lane_taps[lane].tape if self._lane_taps else None
        if (take := self._recorder.open.get(lane)) and take.game is tape:
            return take.resume(None)  # type: ignore[no-any-return]
        with self._recorder.guard:
            self._recorder.end(lane, "reset")
        render = functools.partial(self._render, lane) if self._can_film else None
        own = pick_info(info, lane, self._count)
        facts = self._facts | {
            "seed": tape.seed if tape else seed,
            "metrics": {"env_index": float(lane)},
        }
        take = self._recorder.new_take(self._kind, render, (self.env, own), **facts)
        self._recorder.begin(take, lane)
        for batch in observations, info:
            if isinstance(batch, Mapping) and (keys := [k for k in INSTRUCTION_KEYS if k in batch]):
                take.note_instruction({key: self._share(batch[key], lane) for key in keys})
        first = pick(observations, lane) if take.camera else None
        return take.start(tape or Game(self._time_limit), None, (first, own))

    def _render(self, lane: int) -> Any:
        if isinstance(self._base, SyncVectorEnv):
            return self._base.envs[lane].render()
        if self._frames is None:
            self._frames = self.env.render()
        is_one_picture = getattr(self._frames, "ndim", 4) < 4
        if self._count == 1 and is_one_picture:
            return self._frames
        if is_one_picture or not is_batch(self._frames, self._count):
            raise InputError("render() must give one frame for each environment, not a tiled one.")
        return self._frames[lane]

    def _share(self, value: Any, lane: Any) -> Any:
        return value[lane] if is_batch(value, self._count) else value

    def _seed_of(self, lane: int, seed: Any) -> int | None:
        if isinstance(seed, list | tuple | np.ndarray):
            return None if len(seed) != self._count or seed[lane] is None else int(seed[lane])
        # Gymnasium's vectors count up from one seed; a truly batched one has none for an episode.
        return int(seed) + lane if seed is not None and hasattr(self._base, "env_fns") else None
