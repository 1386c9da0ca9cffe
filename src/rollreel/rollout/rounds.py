"""Playing each seed of an evaluation once, and filming live or by replay."""

import contextlib
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym

from rollreel.episodes.episode import Episode
from rollreel.episodes.ids import new_id
from rollreel.episodes.quota import Quota
from rollreel.episodes.trace import Trace
from rollreel.errors import InputError
from rollreel.recording import replays
from rollreel.recording.controls import FILMABLE_MODES
from rollreel.recording.outbox import Outbox
from rollreel.recording.tap import layers_of
from rollreel.recording.tape import Env
from rollreel.rollout.env_process import PolicyFor
from rollreel.rollout.graphics import has_own_context, holds_gl_context, uses_gl
from rollreel.rollout.loop import Played, Stage
from rollreel.rollout.policies import Policy
from rollreel.rollout.replay import film_replay, replays_exactly
from rollreel.rollout.scene import Scene
from rollreel.rollout.usercode import blame_user

Unfilmed = dict[int | None, str]
"""Why wanted episodes have no video, by seed."""
Results = tuple[list[Episode], Unfilmed]

_SHARED_GL = "would open a GL context beside another in this process, and spoil that one's pictures"
_SHARED_GL_CURE = "Give a function that makes the environment; it is called in another process."
_PASSIVE_WRAPPERS = ("PassiveEnvChecker", "OrderEnforcing", "RecordVideo")


@dataclass(frozen=True)
class Survey:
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


@dataclass(frozen=True)
class Round:
    scene: Scene
    run: str
    params: dict[str, Any]
    seeds: Sequence[int]
    film: Quota | Literal["all", "none"]
    home: Path
    task: str | None
    attempt: str | None = None

    def play_alone(self, checkpoint: int | None, policy_for: PolicyFor) -> Results:
        """In a process of its own."""
        with contextlib.closing(Outbox(self.home)) as outbox:

            def hand_in_and_start(seed: int) -> Policy:
                outbox.hand_in()
                return policy_for(seed)

            survey = self.survey(is_alone=True)
            return self.play(checkpoint, hand_in_and_start, outbox, survey)

    def survey(self, *, is_alone: bool = False) -> Survey:
        """Draws nothing. Raises if the environment cannot even be played without harm."""
        is_beside = not is_alone and holds_gl_context()
        with contextlib.ExitStack() as stack, blame_user("Making the environment"):
            try:
                env = stack.enter_context(self.scene.make(self.film != "none"))
            except InputError as error:
                return Survey(why_not_live=str(error))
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
            return Survey(weakref.ref(base), is_stock, shares_gl, _is_redrawn(env), why_not_live)

    def play(
        self, checkpoint: int | None, policy_for: PolicyFor, outbox: Outbox, survey: Survey
    ) -> Results:
        stage = Stage(self.scene, outbox)

        def play(seed: int, film: bool) -> Played:
            known: dict[str, Any] = {"seed": seed, "checkpoint": checkpoint, "params": self.params}
            known |= {"task": self.task, "phase": "eval", "attempt": self.attempt}
            blank = Episode(
                id=new_id(), run=self.run, origin="loop", created_at=time.time(), **known
            )
            played = stage.play(blank, policy_for(seed), film=film)
            if played.episode.ended == "interrupted":
                stage.send(played)
                raise KeyboardInterrupt
            return played

        if isinstance(self.film, Quota) or (self.film == "all" and survey.why_not_live):
            return self._fill_quota(stage, play, survey)
        episodes: list[Episode] = []
        unfilmed: Unfilmed = {}
        for seed in self.seeds:
            stage.send(played := play(seed, self.film == "all"))
            episodes.append(played.episode)
            unfilmed |= _film_failure(played)
        return episodes, unfilmed

    def _fill_quota(
        self, stage: Stage, play: Callable[[int, bool], Played], survey: Survey
    ) -> Results:
        """Simulate all and replay the chosen; where replay fails, film while there is room."""
        quota = self.film if isinstance(self.film, Quota) else Quota(any=len(self.seeds))
        probe = play(self.seeds[0], False)
        is_live = not (survey.why_not_live or probe.episode.error) and (
            survey.is_redrawn or not _replays(probe, survey)
        )
        episodes: list[Episode] = []
        chosen: list[Episode] = []
        traces: dict[str, Trace] = {}
        unfilmed: Unfilmed = {}
        for seed in self.seeds:
            is_probe = not episodes and not is_live
            played = probe if is_probe else play(seed, is_live and quota.has_room(chosen))
            episodes.append(played.episode)
            traces[played.episode.id] = played.trace
            chosen = quota.choose([*chosen, played.episode])
            traces = {each.id: traces[each.id] for each in chosen}
            stage.send(played, with_footage=played.episode.id in traces)
            unfilmed |= _film_failure(played)
        if is_live:
            return episodes, unfilmed
        causes = self._film_by_replay(stage.outbox, chosen, traces, survey)
        cure = f" {survey.why_not_live}" if survey.why_not_live else ""
        return episodes, {e.seed: f"{cause}{cure}" for e in chosen if (cause := causes.get(e.id))}

    def _film_by_replay(
        self, outbox: Outbox, chosen: list[Episode], traces: dict[str, Trace], survey: Survey
    ) -> dict[str, str | None]:
        causes = {each.id: each.no_video_cause for each in chosen if not each.recipe}
        if not survey.shares_gl:
            return causes | {
                each.id: film_replay(outbox, each.id, each.recipe, traces[each.id])
                for each in chosen
                if each.recipe
            }
        outbox.hand_in()  # An episode must reach the library before its footage.
        requests = [replays.ReplayRequest(e, traces[e.id].to_bytes()) for e in chosen if e.recipe]
        return {**causes, **(replays.film_by_replay(self.home, requests) if requests else {})}


def _film_failure(played: Played) -> Unfilmed:
    failure = played.camera.failure if played.camera else None
    return {played.episode.seed: failure} if failure else {}


def _replays(played: Played, survey: Survey) -> bool:
    """In the kind of process that is to film it."""
    if survey.shares_gl and played.episode.recipe:
        request = replays.ReplayRequest(played.episode, played.trace.to_bytes())
        return replays.replays_exactly(request)
    return replays_exactly(played.episode.recipe, played.trace)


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
