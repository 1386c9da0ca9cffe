"""An episode in progress in a Gymnasium environment."""

import dataclasses
from typing import Any

import gymnasium as gym

from rollreel.episodes.episode import Ended, Episode
from rollreel.episodes.trace import Trace
from rollreel.recording.camera import Camera
from rollreel.recording.take import Take
from rollreel.recording.tape import Env, Step, Tape


class EnvTake:
    """Steps and frames are those that the agent sees; rewards are the base environment's.

    `game` is the base environment's tape, and `tape` that of whatever the recipe rebuilds.
    """

    def __init__(
        self,
        env: Env,
        take: Take,
        start: tuple[Any, dict[str, Any]],
        game: Tape,
        tape: Tape,
        camera: Camera | None,
    ) -> None:
        self.take, self.game, self.camera = take, game, camera
        self._env, self._tape = env, tape
        self._arrive(*start, is_last=False)

    def step(self, action: Any, result: Step) -> None:
        observation, _, terminated, truncated, info = result
        take = self.take
        take.act(action, self.game.claim_reward())
        take.terminated, take.truncated = bool(terminated), bool(truncated)
        self._arrive(observation, info, is_last=take.truncated or bool(self.game.ended))

    def judge(self) -> None:
        self.take.judge(observation=self.game.observation, missed_limit=self._missed_limit())

    def finish(self, ended: Ended | None = None) -> tuple[Episode, Trace]:
        if self.take.episode.recipe and self._tape.fault:
            cause = f"It was not filmed, and cannot be replayed: {self._tape.fault}."
            self.take.amend(recipe=None, no_video_cause=cause)
        episode, trace = self.take.finish(ended)
        replay = self._tape.to_replay() if episode.recipe else None
        return episode, dataclasses.replace(trace, replay=replay)

    def _arrive(self, observation: Any, info: dict[str, Any], *, is_last: bool) -> None:
        self.take.see(observation, info)
        self._tape.mark()
        if self.camera:
            self.camera.shoot(self.take.length, self._env.render, is_last=is_last)

    def _missed_limit(self) -> int | None:
        spec = self._env.unwrapped.spec
        registered = gym.registry.get(spec.id) if spec else None
        limit = registered.max_episode_steps if registered else None
        return limit if limit and len(self.game.actions) < limit else None
