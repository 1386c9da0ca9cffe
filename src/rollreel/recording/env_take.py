"""An episode in progress in a Gymnasium environment."""

from array import array
from typing import Any

from rollreel.episodes.episode import Ended, Episode
from rollreel.episodes.trace import Trace
from rollreel.recording.recipes import no_replay, own_time_limit
from rollreel.recording.take import Take
from rollreel.recording.tape import Env, Step, Tape


class EnvTake(Take):
    """Steps and frames are those that the agent sees; rewards are the base environment's."""

    _shared: Tape | None = None

    def share(self, tape: Tape) -> None:
        """With no wrapper above the tap, its tape already holds the agent's actions and rewards."""
        self._shared, self._actions, self._rewards = tape, tape.actions, tape.rewards

    @property
    def length(self) -> int:
        # Asking the tape makes it file its backlog.
        return len(self._shared.rewards if self._shared else self._rewards)

    def start(
        self, env: Env, game: Tape, tape: Tape, observation: Any, info: dict[str, Any]
    ) -> None:
        """`game` is the base environment's tape, and `tape` that of whatever the recipe builds."""
        self._env, self.game, self._tape = env, game, tape
        if self.episode.recipe and tape.fault:
            self.amend(recipe=None, **no_replay(tape.fault))
        self._marks = array("q", [len(tape.rewards)])
        self._claimed = 0
        self.see(observation, info)
        self.shoot()

    @property
    def is_idle(self) -> bool:
        """Whether it can be spared the steps that end nothing and have no info."""
        return self._shared is not None and not (self.camera or self.info)

    def step(self, action: Any, result: Step) -> None:
        observation, _, terminated, truncated, info = result
        if not self._shared:
            # The base environment's reward, over however many steps the wrappers took.
            paid, claimed = self.game.rewards, self._claimed
            self._claimed = count = len(paid)
            self.act(action, paid[-1] if count == claimed + 1 else sum(paid[claimed:], 0.0))
            self._marks.append(len(self._tape.rewards))
        self.see(observation, info)
        if terminated or truncated:
            self.terminated, self.truncated = bool(terminated), bool(truncated)
        if self.camera:
            self.shoot(is_last=self.truncated or bool(self.game.ended))

    def judge(self, **facts: Any) -> None:
        limit = own_time_limit(self._env.unwrapped.spec)
        missed = limit if limit and len(self.game.rewards) < limit else None
        last = self.game.rewards[-1] if self.game.rewards else None
        super().judge(
            observation=self.game.observation, missed_limit=missed, last_frame_reward=last
        )

    def finish(self, cut: Ended | None = None) -> tuple[Episode, Trace]:
        if not hasattr(self, "game"):
            self.amend(recipe=None, **no_replay("it never began"))
        elif self._shared:
            self.observation = self.game.observation
        return super().finish(cut)

    def trace(self, **more: Any) -> Trace:
        if self.episode.recipe:
            changes = {} if self._shared else self._tape.list_changes(self._marks, self.actions())
            more["replay"] = self._tape.to_replay() | changes
        return super().trace(**more)
