"""The episode loop, and playing each seed of an evaluation with it, filmed live or by replay."""

import contextlib
import copy
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym

from rollreel.core.episode import Episode, new_id
from rollreel.core.quota import Quota
from rollreel.core.trace import Cut, Trace, read_end_flag
from rollreel.core.values import clean_text, from_tensor
from rollreel.errors import InputError, user_traceback
from rollreel.recording import writer
from rollreel.recording.buffer import EnvBuffer, EpisodeBuffer
from rollreel.recording.controls import FILMABLE_MODES
from rollreel.recording.filming import VideoRecorder
from rollreel.recording.replay_log import Env, Step, layers_of
from rollreel.recording.writer import SpoolWriter
from rollreel.rollout.actions import Decision, Noise
from rollreel.rollout.env_process import PolicyFor
from rollreel.rollout.env_setup import BuiltEnv, EnvSetup
from rollreel.rollout.graphics import has_own_context, holds_gl_context, uses_gl
from rollreel.rollout.policies import Actor, Policy
from rollreel.rollout.replay import film_replay, replays_exactly
from rollreel.rollout.seeding import derive_seeds, seed_globals
from rollreel.rollout.usercode import blame_user

Unfilmed = dict[int | None, str]
"""Why wanted episodes have no video, by seed."""
Results = tuple[list[Episode], Unfilmed]

_SHARED_GL = "would open a GL context beside another in this process, and spoil that one's pictures"
_SHARED_GL_CURE = "Give a function that makes the environment; it is called in another process."
_PASSIVE_WRAPPERS = ("PassiveEnvChecker", "OrderEnforcing", "RecordVideo")


@dataclass(frozen=True)
class PlayedEpisode:
    """An episode that is not yet sent. Its video, if any, is still encoding."""

    episode: Episode
    trace: Trace
    video_recorder: VideoRecorder | None


class EpisodeRunner:
    def __init__(
        self, setup: EnvSetup, spool_writer: SpoolWriter, on_step: Callable[[], None] = lambda: None
    ) -> None:
        self.setup, self.spool_writer, self.on_step = setup, spool_writer, on_step

    def play(
        self,
        episode: Episode,
        policy: Policy,
        *,
        film: bool,
        options: Mapping[str, Any] | None = None,
    ) -> PlayedEpisode:
        """An error in the user's code costs only this episode. Ctrl-C interrupts it."""
        buffer = EnvBuffer(episode, self.setup.rule, self.setup.info_keys)
        cut: Cut | None = None
        assert episode.seed is not None
        try:
            seed_globals(episode.seed)
            with self.setup.build(for_filming=film) as built:
                if film:
                    workspace = self.spool_writer.workspace
                    buffer.video_recorder = VideoRecorder(workspace, built.video_options)
                    buffer.render = built.env.render
                    buffer.keep_observations()
                try:
                    self._run(buffer, built, policy, episode.seed, options)
                finally:
                    if replay_log := built.logged.replay_log:
                        replay_log.preserve()
        except KeyboardInterrupt:
            cut = "close"
        except (Exception, SystemExit) as error:
            cut = "error"
            buffer.amend(error=clean_text(user_traceback(error), 20_000))
        return PlayedEpisode(*buffer.finish(cut), buffer.video_recorder)

    def send(self, played: PlayedEpisode, *, with_footage: bool = True) -> None:
        video_recorder = played.video_recorder
        try:
            # Footage goes first: if the process dies between the two, the seed is played again.
            with self.spool_writer.together():
                if video_recorder and with_footage and not video_recorder.is_blank:
                    footage, files = video_recorder.finish(played.episode.id)
                    if footage.failure:
                        self.spool_writer.check_space()
                    self.spool_writer.send(footage, files)
                self.spool_writer.send_episode(played.episode, played.trace)
        except KeyboardInterrupt:
            self.spool_writer.send_episode(played.episode, played.trace)  # twice is stored as once
            raise
        finally:
            if video_recorder:
                video_recorder.discard()

    def _run(
        self,
        buffer: EnvBuffer,
        built: BuiltEnv,
        policy: Policy,
        seed: int,
        options: Mapping[str, Any] | None,
    ) -> None:
        env = built.env
        buffer.amend(**built.facts | {"params": built.facts["params"] | buffer.episode.params})
        buffer.labels = dict(built.labels)
        seeds, level = derive_seeds(seed), self.setup.action_noise
        noise = Noise(env.action_space, level, seeds["noise"]) if level else None
        env.action_space.seed(seeds["actions"])
        built.logged.enable_fingerprints()
        earlier = built.base.replay_log
        first = env.reset(seed=seed, options=copy.deepcopy(dict(options)) if options else None)
        if (step_log := built.base.replay_log) is None or step_log is earlier:
            raise InputError(
                "reset() did not reach the environment. Under a life-loss wrapper, give a function "
                "that makes the environment. Any other wrapper must call self.env.reset."
            )
        buffer.start(step_log, built.logged.replay_log, first)
        actor = policy(env)
        buffer.labels |= getattr(actor, "labels", {})
        for warning in getattr(actor, "warnings", ()):
            buffer.warn(warning)
        while not buffer.is_over:
            action = _decide(actor, buffer)
            if noise:
                buffer.annotate({"commanded_action": action})
                action = noise(action)
            observation, reward, terminated, truncated, info = self._hold(buffer, built, action)
            is_capped = buffer.length + 1 == built.max_steps or getattr(actor, "is_spent", False)
            is_capped = is_capped or built.is_out_of_time
            buffer.is_capped = is_capped and not (
                read_end_flag(terminated) or read_end_flag(truncated)
            )
            buffer.step(action, (observation, reward, terminated, is_capped or truncated, info))
            if buffer.terminated and not (
                buffer.truncated or buffer.is_final or buffer.is_bypassed
            ):
                _play_on_after_lost_life(buffer, built)
        if built.is_cap_ours and buffer.length == built.max_steps:
            buffer.warn(
                f"Stopped at the default cap of {buffer.length:,} steps. Set max_steps for more."
            )
        buffer.judge()

    def _hold(self, buffer: EnvBuffer, built: BuiltEnv, action: Any) -> Step:
        """The last answer to a repeated action. The replay log has the rewards of them all."""
        for left in reversed(range(self.setup.action_repeat)):
            self.on_step()
            result = built.env.step(action)
            if not left or read_end_flag(result[2]) or read_end_flag(result[3]):
                break
            if built.is_out_of_time:
                break
            buffer.note_flags(result[4], buffer.length + 1)
        return result


def _play_on_after_lost_life(buffer: EnvBuffer, built: BuiltEnv) -> None:
    """Only a wrapper has ended the episode. If its reset keeps the game going, so do we."""
    replay_log = built.logged.replay_log
    assert replay_log
    replay_log.preserve()
    # A LogWrapper above the wrappers is bypassed, so that its log goes on too.
    is_logged_above = built.logged is not built.base
    observation, _ = (built.logged.env if is_logged_above else built.env).reset()
    if built.base.replay_log is buffer.step_log:
        buffer.resume(observation)
        replay_log.resets += [len(replay_log.rewards)] if is_logged_above else []


def _decide(actor: Actor, buffer: EpisodeBuffer) -> Any:
    action = actor(buffer.observation)
    if isinstance(action, Decision):
        buffer.annotate(action.signals)
        action = action.action
    return from_tensor(action)


@dataclass(frozen=True)
class ReplayProbe:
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
    """One episode for each seed, as `evaluate` plays them for a checkpoint."""

    setup: EnvSetup
    run: str
    params: dict[str, Any]
    seeds: Sequence[int]
    film: Quota | Literal["all", "none"]
    home: Path
    task: str | None
    attempt: str | None = None

    def play_alone(self, checkpoint: int | None, policy_for: PolicyFor) -> Results:
        """In a process of its own."""
        with contextlib.closing(SpoolWriter(self.home)) as spool_writer:

            def hand_in_and_start(seed: int) -> Policy:
                spool_writer.hand_in()
                return policy_for(seed)

            probe = self.probe(is_alone=True)
            return self.play(checkpoint, hand_in_and_start, spool_writer, probe)

    def probe(self, *, is_alone: bool = False) -> ReplayProbe:
        """Draws nothing. Raises if the environment cannot even be played without harm."""
        is_beside = not is_alone and holds_gl_context()
        with contextlib.ExitStack() as stack, blame_user("Making the environment"):
            try:
                env = stack.enter_context(self.setup.make(self.film != "none"))
            except InputError as error:
                return ReplayProbe(why_not_live=str(error))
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
            return ReplayProbe(
                weakref.ref(base), is_stock, shares_gl, _is_redrawn(env), why_not_live
            )

    def play(
        self,
        checkpoint: int | None,
        policy_for: PolicyFor,
        spool_writer: SpoolWriter,
        probe: ReplayProbe,
    ) -> Results:
        runner = EpisodeRunner(self.setup, spool_writer)

        def play(seed: int, film: bool) -> PlayedEpisode:
            known: dict[str, Any] = {"seed": seed, "checkpoint": checkpoint, "params": self.params}
            known |= {"task": self.task, "phase": "eval", "attempt": self.attempt}
            blank = Episode(
                id=new_id(), run=self.run, origin="loop", created_at=time.time(), **known
            )
            played = runner.play(blank, policy_for(seed), film=film)
            if played.episode.ended == "interrupted":
                runner.send(played)
                raise KeyboardInterrupt
            return played

        if isinstance(self.film, Quota) or (self.film == "all" and probe.why_not_live):
            return self._fill_quota(runner, play, probe)
        episodes: list[Episode] = []
        unfilmed: Unfilmed = {}
        for seed in self.seeds:
            runner.send(played := play(seed, self.film == "all"))
            episodes.append(played.episode)
            unfilmed |= _film_failure(played)
        return episodes, unfilmed

    def _fill_quota(
        self, runner: EpisodeRunner, play: Callable[[int, bool], PlayedEpisode], probe: ReplayProbe
    ) -> Results:
        """Simulate all and replay the chosen; where replay fails, film while there is room."""
        quota = self.film if isinstance(self.film, Quota) else Quota(any=len(self.seeds))
        first = play(self.seeds[0], False)
        is_live = not (probe.why_not_live or first.episode.error) and (
            probe.is_redrawn or not _replays(first, probe)
        )
        episodes: list[Episode] = []
        chosen: list[Episode] = []
        traces: dict[str, Trace] = {}
        unfilmed: Unfilmed = {}
        for seed in self.seeds:
            is_first = not episodes and not is_live
            played = first if is_first else play(seed, is_live and quota.has_room(chosen))
            episodes.append(played.episode)
            traces[played.episode.id] = played.trace
            chosen = quota.choose([*chosen, played.episode])
            traces = {each.id: traces[each.id] for each in chosen}
            runner.send(played, with_footage=played.episode.id in traces)
            unfilmed |= _film_failure(played)
        if is_live:
            return episodes, unfilmed
        causes = self._film_by_replay(runner.spool_writer, chosen, traces, probe)
        cure = f" {probe.why_not_live}" if probe.why_not_live else ""
        return episodes, {e.seed: f"{cause}{cure}" for e in chosen if (cause := causes.get(e.id))}

    def _film_by_replay(
        self,
        spool_writer: SpoolWriter,
        chosen: list[Episode],
        traces: dict[str, Trace],
        probe: ReplayProbe,
    ) -> dict[str, str | None]:
        causes = {each.id: each.no_video_cause for each in chosen if not each.recipe}
        if not probe.shares_gl:
            return causes | {
                each.id: film_replay(spool_writer, each.id, each.recipe, traces[each.id])
                for each in chosen
                if each.recipe
            }
        spool_writer.hand_in()  # An episode must reach the library before its footage.
        requests = [writer.ReplayRequest(e, traces[e.id].to_bytes()) for e in chosen if e.recipe]
        return {**causes, **(writer.film_by_replay(self.home, requests) if requests else {})}


def _film_failure(played: PlayedEpisode) -> Unfilmed:
    failure = played.video_recorder.failure if played.video_recorder else None
    return {played.episode.seed: failure} if failure else {}


def _replays(played: PlayedEpisode, probe: ReplayProbe) -> bool:
    """In the kind of process that is to film it."""
    if probe.shares_gl and played.episode.recipe:
        request = writer.ReplayRequest(played.episode, played.trace.to_bytes())
        return writer.replays_exactly(request)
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
