"""An episode in progress in a Gymnasium environment."""

import dataclasses
from typing import Any

from rollreel.episodes.episode import Ended, Episode
from rollreel.episodes.trace import Trace
from rollreel.recording.recipes import no_replay, own_time_limit
from rollreel.recording.take import Take
from rollreel.recording.tape import Env, Step, Tape


class EnvTake(Take):
    """Steps and frames are those that the agent sees; rewards are the base environment's."""

    _tape: Tape | None = None

    def start(
        self, env: Env, game: Tape, tape: Tape, observation: Any, info: dict[str, Any]
    ) -> None:
        """`game` is the base environment's tape, and `tape` that of whatever the recipe builds."""
        self._env, self.game, self._tape = env, game, tape
        if self.episode.recipe and tape.fault:
            self.amend(recipe=None, **no_replay(tape.fault))
        self._arrive(observation, info)

    def step(self, action: Any, result: Step) -> None:
        observation, _, terminated, truncated, info = result
        self.act(action, self.game.claim_reward())
        self.terminated, self.truncated = bool(terminated), bool(truncated)
        self._arrive(observation, info)

    def judge(self, **facts: Any) -> None:
        limit = own_time_limit(self._env.unwrapped.spec)
        missed = limit if limit and len(self.game.actions) < limit else None
        super().judge(observation=self.game.observation, missed_limit=missed)

    def finish(self, cut: Ended | None = None) -> tuple[Episode, Trace]:
        if self._tape is None:
            self.amend(recipe=None, **no_replay("it never began"))
        episode, trace = super().finish(cut)
        replay = self._tape.to_replay() if self._tape and episode.recipe else None
        return episode, dataclasses.replace(trace, replay=replay)

    def _arrive(self, observation: Any, info: dict[str, Any]) -> None:
        assert self._tape
        self._tape.mark()
        self.see(observation, info)
        if self.camera:
            self.shoot(is_last=self.truncated or bool(self.game.ended))
