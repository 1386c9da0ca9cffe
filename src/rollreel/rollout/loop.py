"""The episode loop, for workers and for `rollreel.evaluate` alike."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from rollreel.episodes.ending import Cut, read_end_flag
from rollreel.episodes.episode import Episode
from rollreel.episodes.trace import Trace
from rollreel.episodes.values import clean_text, from_tensor
from rollreel.errors import InputError, user_traceback
from rollreel.recording.camera import Camera
from rollreel.recording.env_take import EnvTake
from rollreel.recording.outbox import Outbox
from rollreel.recording.take import Take
from rollreel.recording.tape import Step
from rollreel.rollout.actions import Noise
from rollreel.rollout.decision import Decision
from rollreel.rollout.policies import Actor, Policy
from rollreel.rollout.scene import Scene, Set
from rollreel.rollout.seeding import derive_seeds, seed_globals


@dataclass(frozen=True)
class Played:
    """An episode that is not yet sent. Its camera, if any, is still encoding."""

    episode: Episode
    trace: Trace
    camera: Camera | None


class Stage:
    def __init__(
        self, scene: Scene, outbox: Outbox, on_step: Callable[[], None] = lambda: None
    ) -> None:
        self.scene, self.outbox, self.on_step = scene, outbox, on_step

    def play(
        self,
        episode: Episode,
        policy: Policy,
        *,
        film: bool,
        options: Mapping[str, Any] | None = None,
    ) -> Played:
        """An error in the user's code costs only this episode. Ctrl-C interrupts it."""
        take = EnvTake(episode, self.scene.rule, self.scene.info_keys)
        cut: Cut | None = None
        assert episode.seed is not None
        try:
            seed_globals(episode.seed)
            with self.scene.build(for_filming=film) as built:
                if film:
                    take.camera, take.render = (
                        Camera(self.outbox.workspace, built.lens),
                        built.env.render,
                    )
                    take.keep_observations()
                try:
                    self._run(take, built, policy, episode.seed, options)
                finally:
                    if tape := built.taped.tape:
                        tape.preserve()
        except KeyboardInterrupt:
            cut = "close"
        except (Exception, SystemExit) as error:
            cut = "error"
            take.amend(error=clean_text(user_traceback(error), 20_000))
        return Played(*take.finish(cut), take.camera)

    def send(self, played: Played, *, with_footage: bool = True) -> None:
        camera = played.camera
        try:
            # Footage goes first: if the process dies between the two, the seed is played again.
            with self.outbox.together():
                if camera and with_footage and not camera.is_blank:
                    footage, files = camera.finish(played.episode.id)
                    if footage.failure:
                        self.outbox.check_space()
                    self.outbox.send(footage, files)
                self.outbox.send_episode(played.episode, played.trace)
        except KeyboardInterrupt:
            self.outbox.send_episode(played.episode, played.trace)  # twice is stored as once
            raise
        finally:
            if camera:
                camera.discard()

    def _run(
        self,
        take: EnvTake,
        built: Set,
        policy: Policy,
        seed: int,
        options: Mapping[str, Any] | None,
    ) -> None:
        env = built.env
        take.amend(**built.facts | {"params": built.facts["params"] | take.episode.params})
        take.labels = dict(built.labels)
        seeds, level = derive_seeds(seed), self.scene.action_noise
        noise = Noise(env.action_space, level, seeds["noise"]) if level else None
        env.action_space.seed(seeds["actions"])
        built.taped.take_fingerprints()
        earlier = built.base.tape
        first = env.reset(seed=seed, options=copy.deepcopy(dict(options)) if options else None)
        if (game := built.base.tape) is None or game is earlier:
            raise InputError(
                "reset() did not reach the environment. Under a life-loss wrapper, give a function "
                "that makes the environment. Any other wrapper must call self.env.reset."
            )
        take.start(game, built.taped.tape, first)
        actor = policy(env)
        take.labels |= getattr(actor, "labels", {})
        for warning in getattr(actor, "warnings", ()):
            take.warn(warning)
        while not take.is_over:
            action = _decide(actor, take)
            if noise:
                take.annotate({"commanded_action": action})
                action = noise(action)
            observation, reward, terminated, truncated, info = self._hold(take, built, action)
            is_capped = take.length + 1 == built.max_steps or getattr(actor, "is_spent", False)
            is_capped = is_capped or built.is_out_of_time
            take.is_capped = is_capped and not (
                read_end_flag(terminated) or read_end_flag(truncated)
            )
            take.step(action, (observation, reward, terminated, is_capped or truncated, info))
            if take.terminated and not (take.truncated or take.is_final or take.is_bypassed):
                _play_on_after_lost_life(take, built)
        if built.is_cap_ours and take.length == built.max_steps:
            take.warn(
                f"Stopped at the default cap of {take.length:,} steps. Set max_steps for more."
            )
        take.judge()

    def _hold(self, take: EnvTake, built: Set, action: Any) -> Step:
        """The last answer to a repeated action. The tape has the rewards of them all."""
        for left in reversed(range(self.scene.action_repeat)):
            self.on_step()
            result = built.env.step(action)
            if not left or read_end_flag(result[2]) or read_end_flag(result[3]):
                break
            if built.is_out_of_time:
                break
            take.note_flags(result[4], take.length + 1)
        return result


def _play_on_after_lost_life(take: EnvTake, built: Set) -> None:
    """Only a wrapper has ended the episode. If its reset keeps the game going, so do we."""
    tape = built.taped.tape
    assert tape
    tape.preserve()
    # A tap above the wrappers is bypassed, so that its tape goes on too.
    is_taped_above = built.taped is not built.base
    observation, _ = (built.taped.env if is_taped_above else built.env).reset()
    if built.base.tape is take.game:
        take.resume(observation)
        tape.resets += [len(tape.rewards)] if is_taped_above else []


def _decide(actor: Actor, take: Take) -> Any:
    action = actor(take.observation)
    if isinstance(action, Decision):
        take.annotate(action.signals)
        action = action.action
    return from_tensor(action)
