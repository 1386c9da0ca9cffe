"""The episode loop, for workers and for `rollreel.evaluate` alike."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from rollreel.episodes.episode import Ended, Episode
from rollreel.episodes.trace import Trace
from rollreel.episodes.values import clean_text, from_tensor
from rollreel.errors import user_traceback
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
        cut: Ended | None = None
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
                self._run(take, built, policy, episode.seed, options)
        except KeyboardInterrupt:
            cut = "interrupted"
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
                self.outbox.send(played.episode, [played.trace.to_bytes()])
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
        observation, info = env.reset(
            seed=seed, options=copy.deepcopy(dict(options)) if options else None
        )
        assert built.base.tape and built.taped.tape
        take.start(env, built.base.tape, built.taped.tape, observation, info)
        actor = policy(env)
        take.labels |= getattr(actor, "labels", {})
        for warning in getattr(actor, "warnings", ()):
            take.warn(warning)
        while not take.is_over:
            action = _decide(actor, take)
            if noise:
                take.annotate({"commanded_action": action})
                action = noise(action)
            observation, reward, terminated, truncated, info = self._hold(built, action)
            is_capped = take.length + 1 == built.max_steps or getattr(actor, "is_spent", False)
            truncated = truncated or is_capped or built.is_out_of_time
            take.step(action, (observation, reward, terminated, truncated, info))
        take.shoot(is_last=True)  # A wrapper may have ended the episode between strides.
        if built.is_cap_ours and take.length == built.max_steps:
            take.warn(
                f"Stopped at the default cap of {take.length:,} steps. Set max_steps for more."
            )
        take.judge()

    def _hold(self, built: Set, action: Any) -> Step:
        """The last answer to a repeated action. The tape has the rewards of them all."""
        for _ in range(self.scene.action_repeat):
            self.on_step()
            result = built.env.step(action)
            if result[2] or result[3] or built.is_out_of_time:
                break
        return result


def _decide(actor: Actor, take: Take) -> Any:
    action = actor(take.observation)
    if isinstance(action, Decision):
        take.annotate(action.signals)
        action = action.action
    return from_tensor(action)
