"""Evaluating a policy object in the calling process."""

import dataclasses
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from rollreel import limits
from rollreel.analysis.rates import Counts
from rollreel.episodes.episode import Episode
from rollreel.episodes.ids import new_id
from rollreel.episodes.quota import Quota, parse_film
from rollreel.episodes.seeds import check_seeds
from rollreel.episodes.trace import Trace
from rollreel.episodes.values import as_json, check_whole
from rollreel.errors import InputError, RollreelError
from rollreel.recording.controls import choose_lens
from rollreel.recording.recorder import Options, OutcomeOption, Recorder
from rollreel.rollout.headless import quieten_sdl
from rollreel.rollout.loop import Played, Stage
from rollreel.rollout.policies import Policy, as_policy
from rollreel.rollout.replay import film_replay, replays_exactly
from rollreel.rollout.scene import Scene, maker_of
from rollreel.rollout.seeding import borrowed_globals


@dataclass(frozen=True)
class Evaluation:
    """The rate leaves unknown outcomes out, and the means leave out episodes that failed to run."""

    run: str
    checkpoint: int | None
    counts: Counts
    errors: int
    success_rate: float | None
    interval: tuple[float, float] | None
    """Wilson's 95% interval."""
    mean_return: float | None
    std_return: float | None
    mean_length: float | None
    std_length: float | None
    episode_ids: list[str] = dataclasses.field(repr=False)

    def __str__(self) -> str:
        side = self.run if self.checkpoint is None else f"{self.run}@{self.checkpoint}"
        parts = [f"{side}: {len(self.episode_ids):,} played"]
        if self.success_rate is not None and self.interval:
            low, high = self.interval
            parts.append(f"{self.success_rate:.0%} succeeded ({low:.0%} to {high:.0%})")
        if self.mean_return is not None:
            parts.append(f"mean return {self.mean_return:g}")
        if self.errors:
            parts.append(f"{self.errors:,} ended in an error")
        return ", ".join(parts)


class Evaluator:
    """Evaluates again and again on the same seeds, and leaves every generator as it found it."""

    def __init__(
        self,
        env: Any,
        run: str,
        *,
        seeds: int | str | Iterable[int] = 10,
        film: str | Mapping[str, int] = "all",
        outcome: OutcomeOption = None,
        max_steps: int | None = None,
        env_args: Mapping[str, Any] | None = None,
        fps: float | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._seeds, self._film = check_seeds(seeds), parse_film(film)
        lens = choose_lens(fps, options, {})
        self._recorder = recorder = Recorder(run, "none", outcome, lens, options)
        self._run, self._params = run, options.get("params") or {}
        if callable(self._params):
            raise InputError("An evaluation's params must be a mapping, not a function.")
        cap = (
            None if max_steps is None else check_whole("max_steps", max_steps, 1, limits.MAX_STEPS)
        )
        quieten_sdl()
        with borrowed_globals():
            maker = maker_of(env, dict(env_args or {}), is_capped=bool(cap))
            self._scene = Scene(
                maker,
                recorder.rule,
                cap,
                fps,
                lens.stride,
                lens.size,
                recorder.info_keys,
                recorder.labels,
            )
            self._scene.rehearse(film=self._film == "all")

    def evaluate(self, policy: Policy, checkpoint: int | None) -> Evaluation:
        stage = Stage(self._scene, self._recorder.courier().outbox)
        with borrowed_globals():
            if isinstance(self._film, Quota):
                episodes = self._fill_quota(stage, policy, checkpoint, self._film)
            else:
                episodes = []
                for seed in self._seeds:
                    played = self._play(stage, policy, checkpoint, seed, film=self._film == "all")
                    stage.send(played)
                    episodes.append(played.episode)
        self._report_errors(episodes)
        return _summarise(self._run, checkpoint, episodes)

    def close(self) -> None:
        self._recorder.close()

    def _fill_quota(
        self, stage: Stage, policy: Policy, checkpoint: int | None, quota: Quota
    ) -> list[Episode]:
        """Simulate all and replay the chosen; where replay fails, film while there is room."""
        probe = self._play(stage, policy, checkpoint, self._seeds[0], film=False)
        is_live = not probe.episode.error and not replays_exactly(probe.episode.recipe, probe.trace)
        episodes: list[Episode] = []
        chosen: list[Episode] = []
        traces: dict[str, Trace] = {}
        for seed in self._seeds:
            film = is_live and quota.has_room(chosen)
            is_probe = not episodes and not is_live
            played = probe if is_probe else self._play(stage, policy, checkpoint, seed, film=film)
            episodes.append(played.episode)
            traces[played.episode.id] = played.trace
            chosen = quota.choose([*chosen, played.episode])
            traces = {each.id: traces[each.id] for each in chosen}
            stage.send(played, with_footage=played.episode.id in traces)
        for each in [] if is_live else chosen:
            if each.recipe and (
                cause := film_replay(stage.outbox, each.id, each.recipe, traces[each.id])
            ):
                self._recorder.guard.warn_once("film", f"Seed {each.seed} was not filmed. {cause}")
        return episodes

    def _play(
        self, stage: Stage, policy: Policy, checkpoint: int | None, seed: int, *, film: bool
    ) -> Played:
        known = {"seed": seed, "checkpoint": checkpoint, "params": as_json(self._params)}
        blank = Episode(id=new_id(), run=self._run, origin="loop", created_at=time.time(), **known)
        played = stage.play(blank, policy, film=film)
        if played.episode.ended == "interrupted":
            stage.send(played)
            raise KeyboardInterrupt
        return played

    def _report_errors(self, episodes: list[Episode]) -> None:
        if failed := [each for each in episodes if each.error]:
            message = (
                f"{len(failed)} of {len(episodes)} episodes ended in an error. "
                f"Seed {failed[0].seed}:\n{failed[0].error}"
            )
            if len(failed) == len(episodes):
                raise RollreelError(message)
            self._recorder.guard.warn_once("errors", message)


def evaluate(
    env: Any,
    policy: Any,
    run: str,
    *,
    seeds: int | str | Iterable[int] = 10,
    checkpoint: int | None = None,
    film: str | Mapping[str, int] = "all",
    deterministic: bool = True,
    **options: Any,
) -> Evaluation:
    """Play one episode for each seed, store them all, and film those that `film` asks for.

    `env` is a Gymnasium id, a function that makes an environment, or an environment. `seeds` are
    the seeds, a range such as "0-99", or their number. docs/recording.md lists the other options.
    """
    checkpoint = None if checkpoint is None else check_whole("checkpoint", checkpoint)
    actor = as_policy(policy, deterministic=deterministic)
    evaluator = Evaluator(env, run, seeds=seeds, film=film, **options)
    try:
        return evaluator.evaluate(actor, checkpoint)
    finally:
        evaluator.close()


def _summarise(run: str, checkpoint: int | None, episodes: list[Episode]) -> Evaluation:
    counts = Counts(**Counter[str](each.outcome for each in episodes))
    whole = [each for each in episodes if not each.error]
    returns = _mean_and_std([each.return_ for each in whole if each.return_ is not None])
    lengths = _mean_and_std([each.length or 0 for each in whole])
    errors, ids = len(episodes) - len(whole), [each.id for each in episodes]
    return Evaluation(
        run, checkpoint, counts, errors, counts.rate, counts.interval, *returns, *lengths, ids
    )


def _mean_and_std(values: list[float]) -> tuple[float | None, float | None]:
    return (float(np.mean(values)), float(np.std(values))) if values else (None, None)
