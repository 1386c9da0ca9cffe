"""The wrapper for batched environments, which have no sub-environments to wrap."""

import functools
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

from rollreel.episodes.values import clean_text
from rollreel.errors import InputError
from rollreel.recording.batches import is_batch, pick, pick_info, to_numpy
from rollreel.recording.controls import Controls, check_filmable, choose_lens, label_return
from rollreel.recording.film_plans import FilmOption
from rollreel.recording.recipes import given_params, list_reward_changers, no_replay, own_time_limit
from rollreel.recording.recorder import Options, OutcomeOption, Recorder
from rollreel.recording.take import Take

_NO_LAST_FRAME = "The video lacks the last frame: the environment had already reset itself."


class _RawResults(VectorWrapper):  # type: ignore[type-arg,unused-ignore]
    """Sits under the user's wrappers, and remembers the last step as it was there."""

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        self.last = result[0], np.array(to_numpy(result[1]))  # wrappers scale rewards in place
        return result


class _LaneTake(Take):
    time_limit: int | None = None

    def judge(self, **facts: Any) -> None:
        limit = self.time_limit
        super().judge(missed_limit=limit if limit and self.length < limit else None)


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
        if (hasattr(envs, "step_async") and hasattr(envs, "env_method")) or not hasattr(
            envs, "num_envs"
        ):
            raise InputError(
                f"A {type(envs).__name__} does not follow Gymnasium's vector API. "
                "Wrap each environment with RecordEpisodes instead."
            )
        # Simulators such as Isaac Lab are batched without being a VectorEnv.
        super().__init__(envs if isinstance(envs, VectorEnv) else VectorEnv())
        self.env = envs
        self._mode = _read_mode(envs, autoreset_mode)
        lens = choose_lens(fps, options, getattr(envs, "metadata", {}))
        self._recorder = Recorder(run, film, outcome, lens, options)
        self._can_film = check_filmable(envs, self._recorder, can_replay=False)
        self._base, self._raw = _tap_base(envs)
        spec, wrappers = _describe_lanes(self._base)
        self._time_limit = own_time_limit(spec)
        self._facts = {
            "env": clean_text(spec.id if spec else type(self._base).__name__),
            "params": given_params(spec),
            "warnings": label_return(self._recorder, list_reward_changers(wrappers)),
            **no_replay("it ran in a batched environment"),
        }
        self._resets_next: set[int] = set()
        self._frames: Any = None

    def annotate(self, **signals: Any) -> None:
        """Signals of the actions about to be taken, each with one entry an environment."""
        with self._recorder.guard:
            batches = {name: to_numpy(value) for name, value in signals.items()}
            for lane, take in self._recorder.open.items():
                take.annotate({name: self._share(value, lane) for name, value in batches.items()})

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        mask = (options or {}).get("reset_mask")  # Gymnasium removes it from the options
        observations, info = result = self.env.reset(seed=seed, options=options)
        with self._recorder.guard:
            self._frames = None
            lanes = range(self.num_envs) if mask is None else np.flatnonzero(to_numpy(mask))
            for lane in map(int, lanes):
                self._begin(lane, observations, info, self._seed_of(lane, seed))
        return result

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        with self._recorder.guard:
            self._frames = None
            observations, rewards = self._raw.last if self._raw else result[:2]
            rewards, terminations, truncations = (
                np.ravel(to_numpy(each)).tolist() for each in (rewards, *result[2:4])
            )
            actions = to_numpy(actions)
            for lane in range(self.num_envs):
                with self._recorder.guard:
                    if lane in self._resets_next:
                        self._begin(lane, observations, result[4])
                    elif take := self._recorder.open.get(lane):
                        take.act(pick(actions, lane), float(rewards[lane]))
                        take.terminated, take.truncated = (
                            bool(terminations[lane]),
                            bool(truncations[lane]),
                        )
                        self._arrive(lane, take, observations, result[4])
        return result

    def close(self, **options: Any) -> None:
        """When this returns, the episodes are in the library."""
        try:
            if "_recorder" in vars(self):
                self._recorder.close()
        finally:
            self.env.close(**options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    def _begin(self, lane: int, observations: Any, info: Any, seed: int | None = None) -> None:
        self._resets_next.discard(lane)
        self._recorder.end(lane, "interrupted")
        render = functools.partial(self._render, lane) if self._can_film else None
        own = pick_info(info, lane, self.num_envs)
        facts = self._facts | {"seed": seed, "metrics": {"env_index": float(lane)}}
        take = self._recorder.new_take(_LaneTake, render, (self.env, own), **facts)
        take.time_limit = self._time_limit
        self._recorder.begin(take, lane)
        take.see(pick(observations, lane) if take.camera else None, own)
        take.shoot()

    def _arrive(self, lane: int, take: Take, observations: Any, info: Any) -> None:
        if take.is_over and self._mode is AutoresetMode.SAME_STEP:
            take.see(*self._final_state(lane, info))
            if take.camera:
                take.warn(_NO_LAST_FRAME)
                self._recorder.guard.warn_once("last frame", _NO_LAST_FRAME)
            self._recorder.end(lane)
            return self._begin(lane, observations, info)
        own = pick_info(info, lane, self.num_envs, None if take.is_over else take.watched_keys)
        take.see(pick(observations, lane) if take.camera or take.is_over else None, own)
        take.shoot(is_last=take.is_over)
        if take.is_over:
            if self._mode is AutoresetMode.NEXT_STEP:
                self._resets_next.add(lane)
            self._recorder.end(lane)
        return None

    def _final_state(self, lane: int, info: Any) -> tuple[Any, dict[str, Any]]:
        """The observation and info that an episode ended with, where the step shows the next's."""
        if not isinstance(info, Mapping):
            return info[lane].get("final_obs"), dict(info[lane].get("final_info") or {})
        observations = info.get("final_obs", info.get("final_observation"))
        return pick(observations, lane), pick_info(
            info.get("final_info", info), lane, self.num_envs
        )

    def _render(self, lane: int) -> Any:
        if isinstance(self._base, SyncVectorEnv):
            return self._base.envs[lane].render()
        if self._frames is None:
            self._frames = self.env.render()
        is_one_picture = getattr(self._frames, "ndim", 4) < 4
        if self.num_envs == 1 and is_one_picture:
            return self._frames
        if is_one_picture or not is_batch(self._frames, self.num_envs):
            raise InputError("render() must give one frame for each environment, not a tiled one.")
        return self._frames[lane]

    def _share(self, value: Any, lane: Any) -> Any:
        return value[lane] if is_batch(value, self.num_envs) else value

    def _seed_of(self, lane: int, seed: Any) -> int | None:
        if isinstance(seed, list | tuple | np.ndarray):
            return None if seed[lane] is None else int(seed[lane])
        # Gymnasium's vectors count up from one seed; a truly batched one has none for an episode.
        return int(seed) + lane if seed is not None and hasattr(self._base, "env_fns") else None


def _read_mode(envs: Any, given: AutoresetMode | str | None) -> AutoresetMode:
    usual = AutoresetMode.NEXT_STEP if isinstance(envs, VectorEnv) else AutoresetMode.SAME_STEP
    mode = given or getattr(envs, "metadata", {}).get("autoreset_mode") or usual
    try:
        return AutoresetMode(mode)
    except ValueError:
        names = ", ".join(repr(each.value) for each in AutoresetMode)
        raise InputError(f"autoreset_mode is {mode!r}. Choose from: {names}.") from None


def _tap_base(envs: Any) -> tuple[Any, _RawResults | None]:
    above = None
    while isinstance(envs, VectorWrapper):
        above, envs = envs, envs.env
    if above is None:
        return envs, None
    above.env = raw = _RawResults(envs)
    return envs, raw


def _describe_lanes(base: Any) -> tuple[Any, list[str]]:
    """The spec of the environments, and the names of any wrappers around each."""
    if hasattr(base, "env_fns") and (spec := base.get_attr("spec")[0]):
        return spec, [wrapper.name for wrapper in spec.additional_wrappers]
    return getattr(base, "spec", None), []
