"""Evaluating a policy object of the calling process."""

import contextlib
import dataclasses
import functools
import gc
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from rollreel import limits
from rollreel.analysis.rates import Counts, Score
from rollreel.core.episode import Episode
from rollreel.core.parsing import check_seeds
from rollreel.core.quota import parse_film
from rollreel.core.trace import fit_fields
from rollreel.core.values import check_whole
from rollreel.errors import InputError, RollreelError, describe
from rollreel.recording.log_wrapper import Env
from rollreel.recording.recipes import EnvRecipe
from rollreel.recording.recorder import Options, OutcomeOption, Recorder
from rollreel.recording.replays import ReplayProcess
from rollreel.rollout.checkpoints import step_of
from rollreel.rollout.env_process import run_in_env_process
from rollreel.rollout.environments import EnvSetup, build_env, maker_of
from rollreel.rollout.graphics import is_process_drawing, keeping_pygame, quiet_sdl
from rollreel.rollout.policies import (
    Policy,
    as_policy,
    borrowed_globals,
    borrowed_network,
    is_sb3_model,
)
from rollreel.rollout.rounds import Chosen, EnvTraits, Round, Unfilmed
from rollreel.rollout.sb3_files import ModelSource, find_model, load_model
from rollreel.rollout.zoo import read_zoo_config


@dataclass(frozen=True)
class Evaluation:
    """The rate leaves unknown outcomes out, and the means leave out episodes that failed to run."""

    run: str
    checkpoint: int | None
    counts: Counts
    errors: int
    success_rate: float | None
    """None also where so many episodes raised an error that only a range is known."""
    interval: tuple[float, float] | None
    """Wilson's 95% interval, or that range."""
    mean_return: float | None
    std_return: float | None
    mean_length: float | None
    std_length: float | None
    episode_ids: list[str] = dataclasses.field(repr=False)

    def __str__(self) -> str:
        side = self.run if self.checkpoint is None else f"{self.run}@{self.checkpoint}"
        parts = [f"{side}: {len(self.episode_ids):,} played"]
        if self.interval:
            rate = Score(counts=self.counts, errors=self.errors).spell_rate()
            share, bracket, interval = rate.partition(" (")
            parts.append(f"{share} succeeded{bracket}{interval}")
        if self.mean_return is not None:
            parts.append(f"mean return {self.mean_return:g}")
        if self.errors:
            parts.append(f"{self.errors:,} ended in an error")
        return ", ".join(parts)


def evaluate(
    env: Any,
    policy: Any,
    run: str,
    *,
    seeds: int | str | Iterable[int] = 10,
    checkpoint: int | None = None,
    film: str | Mapping[str, int] = "all",
    deterministic: bool = True,
    algorithm: str | None = None,
    vecnormalize: str | os.PathLike[str] | None = None,
    outcome: OutcomeOption = None,
    max_steps: int | None = None,
    env_args: Mapping[str, Any] | None = None,
    task: str | int | None = None,
    group: str | None = None,
    config: Any = None,
    params: Mapping[str, Any] | None = None,
    info_keys: Iterable[str] = (),
    keep_observations: bool | None = None,
    action_names: Iterable[str] = (),
    observation_names: Iterable[str] = (),
    fps: float | None = None,
    stride: int = 1,
    size: int | None = None,
    phase: Literal["eval"] | None = None,
    max_encoders: int = 8,
) -> Evaluation:
    """Play one episode for each seed, store them all, and film those that `film` asks for.

    The random generators, a network's modes and the environment's wrappers are put back afterwards.

    Args:
        env: A Gymnasium id, a function that makes an environment, or an environment.
        policy: A function from an observation to an action, a model with `predict`, a class of
            either, which is made anew for each episode, the path of a Stable-Baselines3 zip, or
            "random".
        run: The name of the run that gets the episodes.
        seeds: The seeds, a range such as "0-99", or their number.
        checkpoint: The policy's training progress, in your unit. By default a zip's own step.
        film: "all", "none", or quotas such as {"failure": 2, "best": 1}.
        deterministic: Whether a model takes its likeliest action instead of sampling one.
        algorithm: The Stable-Baselines3 class of a zip. By default it is read from the zip.
        vecnormalize: The file of a Stable-Baselines3 model's VecNormalize statistics, or "none".
            By default they are found beside a zip, or are those of a model's environment.
        outcome: A rule such as "return>=200", an info key, or a function of the finished episode.
            By default the built-in rules decide.
        max_steps: The most steps in an episode. It replaces the time limit of an id.
        env_args: Keyword arguments for `gym.make`, or for the function that makes the environment.
        task: A label to group and pair episodes by. By default it is the environment.
        group: A name that runs of one setting share, to compare them with other groups.
        config: A mapping, dataclass or namespace, stored with the run.
        params: Parameters that are stored with every episode.
        info_keys: The keys of `info` to keep as signals.
        keep_observations: False stores only the first and the last observation of an episode that
            is not filmed, unless the rule names one.
        action_names: Names of the actions, for the player to show.
        observation_names: Names of an observation's numbers, for the player to show.
        fps: Steps a second in the video. By default it is the environment's `render_fps`, else 30.
        stride: Film every Nth step and the last, at the same playing speed.
        size: Shrink frames until their longer side has at most this many pixels.
        phase: Always "eval". It is accepted so that a wrapper's options can be passed on.
        max_encoders: Accepted for the same reason. An evaluation films one episode at a time.

    Returns:
        The counts of outcomes, the success rate with its interval, and the episodes' ids.

    Raises:
        RollreelError: An argument is wrong, or every episode ended in an error.
    """
    checkpoint = None if checkpoint is None else check_whole("checkpoint", checkpoint)
    path = _find_zip(policy)
    zoo = read_zoo_config(path)
    if path:
        checkpoint = step_of(path) if checkpoint is None else checkpoint
        with borrowed_globals():
            policy = load_model(path, algorithm)
    elif algorithm:
        raise InputError("algorithm is for the path of a Stable-Baselines3 zip.")
    if vecnormalize and not is_sb3_model(policy):
        raise InputError("vecnormalize is for Stable-Baselines3 models.")
    statistics = os.fspath(vecnormalize) if vecnormalize else None
    source = ModelSource(str(path or "This model"), path, statistics, zoo)
    is_users_setup = not isinstance(env, str)
    if zoo.changes_env and not is_users_setup:
        recipe = zoo.complete(EnvRecipe(env, args=dict(env_args or {}), is_capped=bool(max_steps)))
        env, env_args = functools.partial(_build, recipe), None
    evaluator = Evaluator(env, Options.among(locals()), seeds, max_steps, env_args)
    try:
        if zoo.changes_env and is_users_setup:
            evaluator.check(functools.partial(zoo.check_env, chosen_args=list(env_args or ())))
        return evaluator.evaluate(policy, checkpoint, deterministic=deterministic, source=source)
    finally:
        evaluator.close()


def _find_zip(policy: Any) -> Path | None:
    if not isinstance(policy, str | os.PathLike) or policy == "random":
        return None
    if path := find_model(os.fspath(policy)):
        return path
    raise InputError(
        f"Cannot find the policy {str(policy)!r} from {Path.cwd()}. Give a function, a model, "
        'the path of a Stable-Baselines3 zip, or "random".'
    )


def _build(recipe: EnvRecipe, render_mode: str | None) -> Env:
    return build_env(recipe, for_filming=bool(render_mode))


class Evaluator:
    """Evaluates again and again on the same seeds, and leaves a trainer's process as it was.

    A GL context is never opened beside another: where this process holds one, the environment is
    made in a process of its own. One that is already made stays, and is filmed by replay.

    With `films_beside`, another process films the replays while the caller goes on. What that one
    cannot film, as where the environment needs something of this process, is filmed here after all.
    """

    def __init__(
        self,
        env: Any,
        options: Options,
        seeds: int | str | Iterable[int],
        max_steps: int | None,
        env_args: Mapping[str, Any] | None,
        *,
        films_beside: bool = False,
    ) -> None:
        seeds, film = check_seeds(seeds), parse_film(options.film)
        self._recorder = recorder = Recorder(dataclasses.replace(options, film="none"))
        if recorder.phase == "train":
            raise InputError("An evaluation's phase is always 'eval'. Leave phase out.")
        params = options.params or {}
        if callable(params):
            raise InputError("An evaluation's params must be a mapping, not a function.")
        cap = (
            None if max_steps is None else check_whole("max_steps", max_steps, 1, limits.MAX_STEPS)
        )
        self._is_made = isinstance(env, gym.Env)
        self._is_named = isinstance(env, str) and not callable(options.outcome)
        self._base: Callable[[], Env | None] = lambda: None
        self._filming: list[tuple[ReplayProcess, list[Chosen]]] = []
        self._has_filmed_beside = False
        with _preserving_globals():
            setup = EnvSetup(
                maker_of(env, dict(env_args or {}), is_capped=bool(cap)),
                recorder.rule,
                cap,
                options.fps,
                recorder.video_options.stride,
                recorder.video_options.size,
                recorder.keeping,
                recorder.labels,
            )
            home = recorder.settings.recording_home
            params = fit_fields(params, limits.MAX_PARAMS_BYTES)
            ways = {"defers": films_beside, "is_by_id": isinstance(env, str)}
            self._round = Round(
                setup, options.run, params, seeds, film, home, recorder.task, None, **ways
            )
            self._check_env()

    def plays_in(self, env: Env) -> bool:
        """Whether evaluating resets and steps this very environment, under any wrappers."""
        return self._base() is env.unwrapped

    def check(self, check_env: Callable[[Env], None]) -> None:
        """Show it an environment, in the kind of process that plays them."""
        make = self._round.setup.make

        def work(_: object = None) -> None:
            with make(False) as env:
                check_env(env)

        with _preserving_globals():
            if self._needs_env_process():
                run_in_env_process(work)
                return
            with _collecting_contexts(self._traits):
                work()

    def evaluate(
        self,
        policy: Any,
        checkpoint: int | None,
        *,
        deterministic: bool,
        source: ModelSource | None = None,
    ) -> Evaluation:
        with _preserving_globals(), borrowed_network(policy):
            start = self._as_policy(policy, deterministic, source or ModelSource())
        self._recorder.look_for_trackers()
        spool_writer = self._recorder.background_writer().spool_writer
        attempt = self._recorder.attempts.at(checkpoint, "eval")
        self._round = dataclasses.replace(self._round, attempt=attempt)
        with _preserving_globals(), borrowed_network(policy):
            if self._needs_env_process():
                spool_writer.commit()  # the run goes before its episodes
                work = functools.partial(self._round.play_alone, checkpoint)
                results = run_in_env_process(work, start)
            else:
                with _collecting_contexts(traits := self._find_traits()):
                    results = self._round.play(checkpoint, lambda _: start, spool_writer, traits)
        self._report_unfilmed(results.unfilmed)
        if results.deferred:
            self._film_beside(results.deferred)
        self._report_errors(results.episodes)
        return _summarise(self._round.run, checkpoint, results.episodes)

    def close(self) -> None:
        # Not in a `finally`: after Ctrl-C the recorder stays open, and waits at the exit.
        while self._filming:
            self._finish_filming()
        self._recorder.close()

    def _film_beside(self, chosen: list[Chosen]) -> None:
        """Waits for the round before, so that slow filming never piles up."""
        # An episode must reach the library before its footage.
        self._recorder.background_writer().spool_writer.commit()
        self._recorder.before_release = self._wait_for_filming
        replays = [each.replay for each in chosen]
        self._filming.append((ReplayProcess(replays, self._round.home, is_awaited=True), chosen))
        # Nothing can be filmed here once the trainer exits, so the user's code is tried first.
        is_trusted = self._has_filmed_beside or replays[0].recipe["portable"]
        while len(self._filming) > (1 if is_trusted else 0):
            self._finish_filming()

    def _finish_filming(self) -> None:
        """That of the oldest round."""
        process, chosen = self._filming[0]
        failures = process.wait()
        del self._filming[0]
        failed = [each for each in chosen if each.replay.episode in failures]
        self._has_filmed_beside |= len(failed) < len(chosen)
        try:
            unfilmed = self._film_here(failed) if failed else {}
        except Exception as error:
            unfilmed = {each.seed: describe(error) for each in failed}
        if not self._has_filmed_beside and any(each.seed not in unfilmed for each in failed):
            self._round = dataclasses.replace(self._round, defers=False)
        self._report_unfilmed(unfilmed)

    def _film_here(self, chosen: list[Chosen]) -> Unfilmed:
        with _preserving_globals():
            if self._needs_env_process():
                return run_in_env_process(functools.partial(self._round.film_alone, chosen))
            spool_writer = self._recorder.background_writer().spool_writer
            with _collecting_contexts(traits := self._find_traits()):
                return self._round.film_by_replay(chosen, spool_writer, traits)

    def _wait_for_filming(self, deadline: float) -> None:
        """At the exit. A process that takes longer goes on by itself."""
        for process, chosen in self._filming:
            if process.ends_by(deadline):
                failures = process.wait()
                failed = (each for each in chosen if each.replay.episode in failures)
                self._report_unfilmed({seed: failures[replay.episode] for seed, replay in failed})

    def _report_unfilmed(self, unfilmed: Unfilmed) -> None:
        for seed, cause in unfilmed.items():
            self._recorder.boundary.warn_once("film", f"Seed {seed} was not filmed. {cause}")

    def _find_traits(self) -> EnvTraits:
        # The trainer may have opened a context since the last time.
        return self._round.inspect() if self._is_made else self._traits

    def _as_policy(self, policy: Any, deterministic: bool, source: ModelSource) -> Policy:
        if not is_sb3_model(policy):
            return as_policy(policy, deterministic=deterministic)
        from rollreel.rollout.sb3 import Sb3Policy

        open_env = None if self._needs_env_process() else self._open
        start = Sb3Policy(policy, source, open_env, deterministic=deterministic)
        if start.warnings:
            self._recorder.boundary.warn_once("policy", " ".join(start.warnings))
        return start

    @contextlib.contextmanager
    def _open(self) -> Iterator[Env]:
        with _collecting_contexts(self._traits), self._round.setup.make(False) as env:
            yield env

    def _needs_env_process(self) -> bool:
        if self._is_made:
            return False
        if is_process_drawing():
            return True
        # Only the user's code could do otherwise in another process, so without any it is safe
        # to keep GL out of this one altogether.
        traits = self._traits
        return (
            self._is_named and traits.is_stock and traits.shares_gl and self._round.film != "none"
        )

    @functools.cached_property
    def _traits(self) -> EnvTraits:
        return self._round.inspect()

    def _check_env(self) -> None:
        setup, film = self._round.setup, self._round.film == "all"
        if self._needs_env_process():
            run_in_env_process(lambda _: setup.check(film=film))
            return
        self._base = self._traits.base
        with _collecting_contexts(self._traits):
            # One that is made is not reset, as it may turn out to be the trainer's.
            setup.check(film=film, reset=not self._is_made)

    def _report_errors(self, episodes: list[Episode]) -> None:
        if failed := [each for each in episodes if each.error]:
            message = (
                f"{len(failed)} of {len(episodes)} episodes ended in an error. "
                f"Seed {failed[0].seed}:\n{failed[0].error}"
            )
            if len(failed) == len(episodes):
                raise RollreelError(message)
            self._recorder.boundary.warn_once("errors", message)


@contextlib.contextmanager
def _preserving_globals() -> Iterator[None]:
    with borrowed_globals(), quiet_sdl(), keeping_pygame():
        yield


@contextlib.contextmanager
def _collecting_contexts(traits: EnvTraits) -> Iterator[None]:
    """Frees what closed environments left behind now, and not while a trainer's is current."""
    try:
        yield
    finally:
        if traits.shares_gl:
            gc.collect()


def _summarise(run: str, checkpoint: int | None, episodes: list[Episode]) -> Evaluation:
    counts = Counts(**Counter[str](each.outcome for each in episodes))
    whole = [each for each in episodes if not each.error]
    returns = _mean_and_std([each.return_ for each in whole if each.return_ is not None])
    lengths = _mean_and_std([each.length or 0 for each in whole])
    errors, ids = len(episodes) - len(whole), [each.id for each in episodes]
    score = Score(counts=counts, errors=errors)
    return Evaluation(
        run, checkpoint, counts, errors, score.rate, score.interval, *returns, *lengths, ids
    )


def _mean_and_std(values: list[float]) -> tuple[float | None, float | None]:
    return (float(np.mean(values)), float(np.std(values))) if values else (None, None)
