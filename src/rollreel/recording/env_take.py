"""An episode in progress in a Gymnasium environment."""

import contextlib
import copy
import itertools
import math
from array import array
from collections.abc import Mapping
from typing import Any

from rollreel.episodes.ending import Cut, EndedBy, Ending, read_end_flag, read_flag
from rollreel.episodes.episode import Episode
from rollreel.episodes.trace import Trace
from rollreel.recording.recipes import no_replay
from rollreel.recording.take import Take, add_up
from rollreel.recording.tape import Game, Step, Tape, is_by_agent

NO_LAST_FRAME = "The video lacks the last frame: the environment had already reset itself."
BYPASSED = (
    "The return is unknown, because a wrapper steps the environment directly and its own rewards "
    "cannot be heard. Have that wrapper call self.env.step."
)


class EnvTake(Take):
    """One game. Steps and frames are those that the agent sees; rewards are the game's own.

    Where only a wrapper says that it is over, the next reset shows whether that is so. An early
    stop resets the environment, and a lost life does not."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.game = Game()
        self.is_capped = False
        """Whether our own loop stopped it."""
        self._tape: Tape | None = None
        self._is_shared = False
        self._marks = self._tape_marks = array("q", [0])
        """How many steps the game, and the tape, had taken at each state that the agent saw."""
        self._judged_at = 0

    @property
    def length(self) -> int:
        return len(self.game.rewards) if self._is_shared else len(self._marks) - 1

    @property
    def return_(self) -> float:
        return math.nan if self.is_bypassed else add_up(self.game.rewards)

    @property
    def is_bypassed(self) -> bool:
        """Whether the agent's steps never reached the tap."""
        return bool(self.length) and not self.game.rewards

    @property
    def has_unseen_steps(self) -> bool:
        """Whether the game has gone on since the agent's last step."""
        return not self._is_shared and self._marks[-1] < len(self.game.rewards)

    @property
    def is_final(self) -> bool:
        return self.is_over and bool(self.game.ended_at)

    @property
    def is_idle(self) -> bool:
        """Whether it can be spared the steps that end nothing and have no info."""
        return self._is_shared and not (self.camera or self.info or self.agents)

    def start(
        self, game: Game, tape: Tape | None, first: tuple[Any, Any], *, is_shared: bool = False
    ) -> None:
        """`tape` is that of whatever the recipe builds, and `first` the reset's result.

        With no wrapper above the tap, its tape is shared: it holds the agent's actions too."""
        self.game, self._tape = game, tape
        self._marks = self._tape_marks = array("q", [len(game.rewards)])
        if tape and tape is not game:
            self._tape_marks = array("q", [len(tape.rewards)])
        if tape and is_shared:
            self._is_shared, self._actions = True, tape.actions
        else:
            game.watched |= self._flags
        self.note_instruction(*first, game.observation)
        self.see(*first)
        self.shoot()

    def step(self, action: Any, result: Step, *, has_reset: bool = False) -> None:
        """With `has_reset`, a vector has reset it since, which may have taken further steps."""
        if not self._is_shared:
            self._count(action)
        self._arrive(action, result, has_reset)

    def catch_up(self, action: Any, result: Step | None) -> None:
        """Complete a step that Ctrl-C has cut short. Its result may not have come."""
        if self._is_shared:
            result = self.game.last if self.game.ended_at else None
        elif self.has_unseen_steps:
            self._actions.truncate(self.length)
            self._count(action)
        if result:
            self._arrive(action, result)

    def resume(self, observation: Any) -> None:
        """After a reset that kept the game going."""
        self.game.has_lives |= self.is_over
        self.observation, self.verdict = observation, None
        self.terminated = self.truncated = False

    def is_cut_short(self, cut: Cut) -> bool:
        if cut == "close" and self.game.has_lives and not self.game.ended_at:
            return not self.truncated
        return not self.is_over

    def judge(self, **facts: Any) -> None:
        if self._judged_at != len(self.game.rewards) or not self.verdict:
            self.verdict, self._judged_at = None, len(self.game.rewards)
            self._see_unseen_end()
            super().judge(observation=self.game.observation)

    def ending(self) -> Ending:
        ending, game = super().ending(), self.game
        if self.is_bypassed:
            return ending
        ending.by = self._name_ender()
        ending.env_terminated, ending.env_truncated = (
            bool(game.terminated_at),
            bool(game.truncated_at),
        )
        ending.env_steps, ending.time_limit = len(game.rewards), game.time_limit
        if game.rewards:
            ending.env_reward = game.rewards[(game.terminated_at or 0) - 1]
        return ending

    def finish(self, cut: Cut | None = None) -> tuple[Episode, Trace]:
        fault = self._tape.fault if self._tape else "it never began"
        if self.is_bypassed:
            fault = "a wrapper steps it directly"
            self.warn(BYPASSED)
        if self.episode.recipe and fault:
            self.amend(recipe=None, **no_replay(fault))
        if self._is_shared:
            self.observation = self.game.observation
        return super().finish(cut)

    def rewards(self) -> "array[float]":
        """What the game paid during a wrapper's reset goes to the step beside it."""
        paid = self.game.rewards
        if self.is_bypassed:
            return array("d", [math.nan]) * self.length
        if self._is_shared or self._marks == array("q", range(len(paid) + 1)):
            return paid[:]
        bounds = [0, *self._marks[1:-1], len(paid)] if self.length else []
        return array("d", (add_up(paid[a:b]) for a, b in itertools.pairwise(bounds)))

    def trace(self, **more: Any) -> Trace:
        if self.episode.recipe and (tape := self._tape):
            marks = self._tape_marks[: self.length + 1]
            changes = {} if self._is_shared else tape.list_changes(marks, self.actions())
            more["replay"] = tape.to_replay() | changes
        return super().trace(**more)

    def _count(self, action: Any) -> None:
        self._actions.append(action)
        if self._tape and self._tape_marks is not self._marks:
            self._tape_marks.append(len(self._tape.rewards))
        self._marks.append(len(self.game.rewards))

    def _arrive(self, action: Any, result: Step, has_reset: bool = False) -> None:
        observation, reward, terminated, truncated, info = result
        if type(terminated) is not bool or type(truncated) is not bool:
            if is_by_agent(result):
                self.share_out(action, reward)
                info = self.show_agents(observation, info)
            terminated, truncated = read_end_flag(terminated), read_end_flag(truncated)
        self.see(observation, info)
        if self.game.raised:
            self._note_skipped_flags(is_comparable=not has_reset)
        self.terminated, self.truncated = terminated, truncated
        if self.camera and self.game.is_replaced:
            self.warn(NO_LAST_FRAME)
        elif self.camera:
            self.shoot(is_last=self.is_final)
        if (terminated or truncated) and not self.game.ended_at:
            self._prepare_for_reset()

    def _note_skipped_flags(self, *, is_comparable: bool) -> None:
        """Those that were true only between two of the agent's steps, as under action repeat."""
        raised, self.game.raised = self.game.raised, set()
        if is_comparable and self.game.last and isinstance(own := self.game.last[4], Mapping):
            # A flag that a wrapper changes is the wrapper's to give.
            changed = {k for k in raised if read_flag(own.get(k)) != read_flag(self.info.get(k))}
            self.game.watched -= changed
            raised -= changed
        self.note_flags(dict.fromkeys(raised, True), self.length)

    def _see_unseen_end(self) -> None:
        """A life-loss wrapper's reset takes a step of its own, which may be the game's last."""
        if self.game.last and self.has_unseen_steps:
            self.info = {**self.info, **self.game.last[4]}
            self._note_skipped_flags(is_comparable=False)

    def _prepare_for_reset(self) -> None:
        """This may turn out to be the end, and by then the environment will have moved on."""
        self.observation, self.info = copy.copy(self.observation), dict(self.info)
        self.game.preserve()
        if self.camera and self.render and not self.game.is_replaced:
            self.camera.offer(self.length, self.render)
        if not self.game.has_lives:
            with contextlib.suppress(Exception):  # If this is the end, the rule is asked again.
                self.judge()

    def _name_ender(self) -> EndedBy:
        game = self.game
        if not game.ended_at or (not self._is_shared and game.ended_at <= self._marks[-2:][0]):
            return "step cap" if self.is_capped else "wrapper"
        return "time limit" if game.is_timed_out and not game.terminated_at else "environment"
