"""One round of an evaluation: playing each seed, and filming live or by replay."""

import contextlib
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import gymnasium as gym

from rollreel.core.episode import Episode, new_id
from rollreel.core.quota import Quota
from rollreel.core.trace import Trace
from rollreel.errors import InputError
from rollreel.recording.filming import FILMABLE_MODES
from rollreel.recording.log_wrapper import Env, layers_of
from rollreel.recording.replays import Replay, film_in_child, replays_in_child
from rollreel.recording.selector import (
    Counters,
    QuotaSelector,
    ReplayingSelector,
    ReplayProbe,
    Selector,
)
from rollreel.recording.writer import SpoolWriter
from rollreel.rollout.env_process import PolicyFor
from rollreel.rollout.environments import EnvSetup
from rollreel.rollout.graphics import has_own_context, holds_gl_context, uses_gl
from rollreel.rollout.policies import Policy
from rollreel.rollout.replay import film_replay, replays_exactly
from rollreel.rollout.runner import EpisodeRunner
from rollreel.rollout.usercode import blame_user

Unfilmed = dict[int | None, str]
"""Why wanted episodes have no video, by seed."""

_SHARED_GL = "would open a GL context beside another in this process, and spoil that one's pictures"
_SHARED_GL_CURE = "Give a function that makes the environment; it is called in another process."
_PASSIVE_WRAPPERS = ("PassiveEnvChecker", "OrderEnforcing", "RecordVideo")


@dataclass(frozen=True)
class EnvTraits:
    """What decides how an environment is filmed."""

    base: Callable[[], Env | None] = lambda: None
    """A weak reference to the environment that was seen, without its wrappers."""
    is_stock: bool = False
    """Its class is none of the user's."""
    shares_gl: bool = False
    """It draws with GL, in a process that is not ours alone."""
    is_redrawn: bool = False
    """Wrappers change its picture, and a replay has no wrappers."""
    why_not_live: str | None = None


class Chosen(NamedTuple):
    """An episode that is to be filmed by replay."""

    seed: int | None
    replay: Replay


class Results(NamedTuple):
    episodes: list[Episode]
    unfilmed: Unfilmed
    deferred: list[Chosen]
    """What is left for the caller to film."""


@dataclass(frozen=True)
class Round:
    """One episode for each seed, as `evaluate` plays them for a checkpoint."""

    setup: EnvSetup
    run: str
    params: dict[str, Any]
    seeds: Sequence[int]
    film: Quota | Literal["all", "none"]
    home: Path
    task: str | None
    attempt: str | None = None
    defers: bool = False
    """Whether replays are left to the caller."""
    is_by_id: bool = False
    """If so, a replay builds just what would be filmed live."""

    def play_alone(self, checkpoint: int | None, policy_for: PolicyFor) -> Results:
        """In a process of its own."""
        with contextlib.closing(SpoolWriter(self.home)) as spool_writer:

            def commit_and_start(seed: int) -> Policy:
                spool_writer.commit()
                return policy_for(seed)

            traits = self.inspect(is_alone=True)
            return self.play(checkpoint, commit_and_start, spool_writer, traits)

    def film_alone(self, chosen: list[Chosen], _: object) -> Unfilmed:
        """In a process of its own."""
        with contextlib.closing(SpoolWriter(self.home)) as spool_writer:
            return self.film_by_replay(chosen, spool_writer, self.inspect(is_alone=True))

    def inspect(self, *, is_alone: bool = False) -> EnvTraits:
        """Draws nothing. Raises if the environment cannot even be played without harm."""
        is_beside = not is_alone and holds_gl_context()
        with contextlib.ExitStack() as stack, blame_user("Making the environment"):
            try:
                env = stack.enter_context(self.setup.make(self.film != "none"))
            except InputError as error:
                return EnvTraits(why_not_live=str(error))
            shares_gl = not is_alone and uses_gl(env)
            why_not_live = None
            if shares_gl and is_beside and not has_own_context(env):
                if _has_pictures(env.observation_space):
                    raise InputError(f"Drawing the observations {_SHARED_GL}. {_SHARED_GL_CURE}")
                why_not_live = f"Filming it live {_SHARED_GL}. {_SHARED_GL_CURE}"
            elif env.render_mode not in FILMABLE_MODES:
                why_not_live = "To film it live, make it with render_mode='rgb_array'."
            base = env.unwrapped
            is_stock = type(base).__module__.startswith(("gymnasium.", "shimmy."))
            return EnvTraits(weakref.ref(base), is_stock, shares_gl, _is_redrawn(env), why_not_live)

    def play(
        self,
        checkpoint: int | None,
        policy_for: PolicyFor,
        spool_writer: SpoolWriter,
        traits: EnvTraits,
    ) -> Results:
        """With a quota, all are simulated and the chosen replayed, unless replay fails."""
        runner = EpisodeRunner(self.setup, spool_writer)
        replays_all = self.film == "all" and self.defers and self.is_by_id
        is_as_quota = self.film == "all" and (replays_all or traits.why_not_live)
        quota = Quota(any=len(self.seeds)) if is_as_quota else self.film
        selector = _make_selector(quota, traits, replays_all)
        episodes: list[Episode] = []
        unfilmed: Unfilmed = {}
        wanted: list[Episode] = []
        traces: dict[str, Trace] = {}
        try:
            for seed in self.seeds:
                blank = self._blank(seed, checkpoint)
                if replays_all and not selector.films_live(blank):
                    # No other episode can stand in for it, so each has to pass a new probe.
                    selector = _make_selector(quota, traits, replays_all)
                played = runner.record(blank, policy_for(seed), selector)
                episodes.append(played.episode)
                if played.video_recorder and played.video_recorder.failure:
                    unfilmed[seed] = played.video_recorder.failure
                if isinstance(quota, Quota) and not selector.films_live(blank):
                    traces[played.episode.id] = played.trace
                    wanted = [*wanted, played.episode]
                    wanted = wanted if replays_all else quota.choose(wanted)
                    traces = {each.id: traces[each.id] for each in wanted}
                if played.episode.ended == "interrupted":
                    raise KeyboardInterrupt
        except KeyboardInterrupt:
            if replays_all:  # filmed live, they would have their videos by now
                self.film_by_replay(_list_replays(wanted, traces), spool_writer, traits)
            raise
        lacking = {each.seed: each.no_video_cause for each in wanted if not each.recipe}
        unfilmed |= _explain(lacking, traits)
        chosen = _list_replays(wanted, traces)
        if self.defers:
            return Results(episodes, unfilmed, chosen)
        return Results(episodes, unfilmed | self.film_by_replay(chosen, spool_writer, traits), [])

    def film_by_replay(
        self, chosen: list[Chosen], spool_writer: SpoolWriter, traits: EnvTraits
    ) -> Unfilmed:
        causes: dict[int | None, str | None] = {}
        if chosen and traits.shares_gl:
            spool_writer.commit()  # An episode must reach the library before its footage.
            failures = film_in_child(self.home, [each.replay for each in chosen])
            causes = {seed: failures.get(replay.episode) for seed, replay in chosen}
        else:
            for seed, replay in chosen:
                trace = Trace.from_bytes(replay.trace)
                causes[seed] = film_replay(spool_writer, replay.episode, replay.recipe, trace)
        return _explain(causes, traits)

    def _blank(self, seed: int, checkpoint: int | None) -> Episode:
        known: dict[str, Any] = {"seed": seed, "checkpoint": checkpoint, "params": self.params}
        known |= {"task": self.task, "phase": "eval", "attempt": self.attempt}
        return Episode(id=new_id(), run=self.run, origin="loop", created_at=time.time(), **known)


def _list_replays(episodes: list[Episode], traces: dict[str, Trace]) -> list[Chosen]:
    return [
        Chosen(each.seed, Replay(each.id, each.recipe, traces[each.id].to_bytes()))
        for each in episodes
        if each.recipe
    ]


def _explain(causes: dict[int | None, str | None], traits: EnvTraits) -> Unfilmed:
    cure = f" {traits.why_not_live}" if traits.why_not_live else ""
    return {seed: f"{cause}{cure}" for seed, cause in causes.items() if cause}


def _make_selector(film: Quota | str, traits: EnvTraits, replays_all: bool) -> Selector:
    def replays_here(episode: Episode, trace: Trace) -> bool:
        # The user's drawing may take random numbers, which filming live would have survived.
        return replays_exactly(episode.recipe, trace, draws=replays_all and not traits.is_stock)

    if traits.why_not_live:
        return Selector("none")
    if not isinstance(film, Quota):
        return Selector(film)
    # It is tried in the kind of process that is to film it.
    probe = ReplayProbe(replays_in_child if traits.shares_gl else replays_here)
    if replays_all:
        return Selector("all") if traits.is_redrawn else ReplayingSelector(probe)
    return QuotaSelector(film, None if traits.is_redrawn else probe, Counters())


def _is_redrawn(env: Env) -> bool:
    return any(
        type(layer).render is not gym.Wrapper.render
        and type(layer).__name__ not in _PASSIVE_WRAPPERS
        for layer in layers_of(env)[:-1]
    )


def _has_pictures(space: gym.Space[Any]) -> bool:
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        parts = space.values() if isinstance(space, gym.spaces.Dict) else space.spaces
        return any(map(_has_pictures, parts))
    return len(space.shape or ()) >= 3
