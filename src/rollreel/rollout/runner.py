"""The episode loop of jobs and evaluations."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rollreel.core.episode import Episode, no_replay
from rollreel.core.trace import Cut, Series, Trace, read_end_flag
from rollreel.core.values import clean_text, from_tensor
from rollreel.errors import InputError, user_traceback
from rollreel.recording.buffer import EnvBuffer, EpisodeBuffer
from rollreel.recording.filming import VideoRecorder
from rollreel.recording.replay_log import Step
from rollreel.recording.selector import REPLAY_DIFFERS, Selector
from rollreel.recording.writer import SpoolWriter
from rollreel.rollout.environments import BuiltEnv, EnvSetup
from rollreel.rollout.policies import (
    Actor,
    Decision,
    Noise,
    Policy,
    derive_seeds,
    seed_globals,
    start_new_life,
)
from rollreel.rollout.replay import replays_exactly, reset_as

COMMANDED = "commanded_action"
CONDITIONS = ("max_steps", "max_seconds", "action_repeat", "action_noise")
"""What a trace keeps of its EnvSetup, for a branch to go on under."""


@dataclass(frozen=True)
class PlayedEpisode:
    episode: Episode
    trace: Trace
    video_recorder: VideoRecorder | None


@dataclass(frozen=True)
class Prefix:
    """The beginning of another episode, which is played in place of the policy's first actions.

    The policy and the noise still have their turn at each of those steps. So memories fill, and
    generators stand where they would have stood.
    """

    start: dict[str, Any]
    actions: Sequence[Any]
    commanded: Series | None
    states: list[tuple[int, int]] = field(default_factory=list)
    """Filled with `ReplayLog.state` at each of its states."""


class EpisodeRunner:
    def __init__(
        self, setup: EnvSetup, spool_writer: SpoolWriter, on_step: Callable[[], None] = lambda: None
    ) -> None:
        self.setup, self.spool_writer, self.on_step = setup, spool_writer, on_step

    def record(
        self,
        blank: Episode,
        policy: Policy,
        selector: Selector,
        options: Mapping[str, Any] | None = None,
    ) -> PlayedEpisode:
        """Play an episode and send it. One that shows that replay fails is played again, live."""

        def play() -> PlayedEpisode:
            film = selector.wants_live(blank)
            return self.play(copy.copy(blank), policy, film=film, options=options)

        probe, played = selector.probe, play()
        if probe and probe.trusts(blank) and selector.probes(played.episode):
            probe.test(played.episode, played.trace)
            played = played if probe.trusts(blank) else play()
        episode, video = played.episode, played.video_recorder
        if probe and episode.recipe and not probe.trusts(blank):
            vars(episode).update(no_replay(REPLAY_DIFFERS))
        try:
            is_kept = video and (episode.ended == "interrupted" or selector.keeps_video(episode))
            self.spool_writer.send_episode(episode, played.trace, video if is_kept else None)
        except KeyboardInterrupt:
            self.spool_writer.send_episode(episode, played.trace)  # twice is stored as once
            raise
        finally:
            if video:
                video.discard()
        return played

    def replays_exactly(self, episode: Episode, trace: Trace) -> bool:
        return replays_exactly(episode.recipe, trace, self.on_step)

    def play(
        self,
        episode: Episode,
        policy: Policy,
        *,
        film: bool,
        options: Mapping[str, Any] | None = None,
        prefix: Prefix | None = None,
    ) -> PlayedEpisode:
        """An error in the user's code costs only this episode. Ctrl-C interrupts it."""
        buffer = EnvBuffer(episode, self.setup.rule, self.setup.keeping)
        cut: Cut | None = None
        seed = episode.seed or 0  # only a branch can lack one
        try:
            seed_globals(seed)
            with self.setup.build(for_filming=film) as built:
                if film:
                    workspace = self.spool_writer.workspace
                    buffer.video_recorder = VideoRecorder(workspace, built.video_options)
                    buffer.render = built.env.render
                try:
                    self._run(buffer, built, policy, seed, options, prefix)
                finally:
                    if replay_log := built.logged.replay_log:
                        replay_log.preserve()
        except KeyboardInterrupt:
            cut = "close"
        except (Exception, SystemExit) as error:
            cut = "error"
            buffer.amend(error=clean_text(user_traceback(error), 20_000))
        episode, trace = buffer.finish(cut)
        if trace.replay:
            trace.replay["conditions"] = {name: getattr(self.setup, name) for name in CONDITIONS}
        return PlayedEpisode(episode, trace, buffer.video_recorder)

    def _run(
        self,
        buffer: EnvBuffer,
        built: BuiltEnv,
        policy: Policy,
        seed: int,
        options: Mapping[str, Any] | None,
        prefix: Prefix | None,
    ) -> None:
        env = built.env
        buffer.amend(**built.facts | {"params": built.facts["params"] | buffer.episode.params})
        buffer.labels = dict(built.labels)
        buffer.plan_observations()
        seeds, level = derive_seeds(seed), self.setup.action_noise
        noise = Noise(env.action_space, level, seeds["noise"]) if level else None
        env.action_space.seed(seeds["actions"])
        built.logged.enable_fingerprints()
        earlier = built.base.replay_log
        start = {"seed": seed, "random_state": None, "options": dict(options) if options else None}
        first = reset_as(env, prefix.start if prefix else start)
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
        if prefix:
            prefix.states.append(step_log.state)
        while not buffer.is_over:
            commanded = _decide(actor, buffer)
            action = noise(commanded) if noise else commanded
            given = prefix if prefix and buffer.length < len(prefix.actions) else None
            if given:
                action = copy.deepcopy(given.actions[buffer.length])
                commanded = None if given.commanded is None else given.commanded[buffer.length]
            if noise:
                buffer.annotate({COMMANDED: commanded})
            observation, reward, terminated, truncated, info = self._hold(buffer, built, action)
            is_capped = buffer.length + 1 == built.max_steps or getattr(actor, "is_spent", False)
            is_capped = is_capped or built.is_out_of_time
            buffer.is_capped = is_capped and not (
                read_end_flag(terminated) or read_end_flag(truncated)
            )
            buffer.step(action, (observation, reward, terminated, is_capped or truncated, info))
            if given:
                given.states.append(step_log.state)
            if buffer.terminated and not (
                buffer.truncated or buffer.is_final or buffer.is_bypassed
            ):
                _play_on_after_lost_life(buffer, built)
                start_new_life(actor)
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
