"""Letting another policy go on from a step of a stored episode.

The world is the parent's: its environment, start, time limit, noise and rule. The wrappers and the
action repeat are those of the policy. Whether the two fit is not argued but tried: under them, the
parent's actions must give the parent again.
"""

import contextlib
import copy
import dataclasses
import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rollreel.analysis.rescues import Tried, scan
from rollreel.core.episode import Episode, Result, StoredRecipe, derive_id
from rollreel.core.rules import Rule, is_rule, parse_rule
from rollreel.core.trace import Series, Trace
from rollreel.errors import InputError, RollreelError
from rollreel.recording.fingerprint import list_differences
from rollreel.recording.recipes import EnvRecipe, read_video_options
from rollreel.recording.replay_log import own_time_limit
from rollreel.recording.writer import SpoolWriter
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.loading import load_rule, policy_of, recipe_of, set_up
from rollreel.rollout.policies import Policy, Script, seed_globals
from rollreel.rollout.replay import prove
from rollreel.rollout.runner import COMMANDED, CONDITIONS, EpisodeRunner, PlayedEpisode, Prefix
from rollreel.rollout.spec import JobSpec, ParentEpisode
from rollreel.rollout.usercode import is_reference

_FLAG_RULE = re.compile(r"info\['(.+)'\] at (any|the last) step")
_NO_RULE = Rule("", lambda _: None)


class _NotReachedError(InputError):
    """The policy raised on one of the parent's observations."""


class Successor(NamedTuple):
    """The policy that takes over."""

    name: str
    spec: JobSpec
    checkpoint: Checkpoint
    inherits: bool
    """No job has played it, so what it does not say of its set-up is as the parent's."""


class Takeover:
    """Making one proves the parent and loads the policy, or else raises with the reason."""

    def __init__(
        self,
        parent: ParentEpisode,
        recipe: StoredRecipe,
        trace: Trace,
        successor: Successor,
        spool_writer: SpoolWriter,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        self._parent, self._trace, self._successor = parent, trace, successor
        self._spool_writer, self._on_step = spool_writer, on_step
        self._recorded: dict[str, Any] = trace.replay or {}
        self._warnings: list[str] = []
        self._proof = prove(recipe, trace, on_step)
        self._spec = self._join_specs(recipe)
        self._recipe = self._join_recipes(EnvRecipe.from_stored(recipe))
        self._is_judged = self._fit()
        seed_globals(0)
        self._policy = policy_of(successor.spec, successor.checkpoint, self._runner.setup)

    def branch(self, step: int) -> PlayedEpisode:
        played, states = self._play(self._policy, step)
        episode, trace = played.episode, played.trace
        if episode.error and len(states) <= step:
            raise _NotReachedError(
                f"{self._successor.name} did not get to step {step}.\n{episode.error}"
            )
        if not self._begins_alike(trace, states, step):
            raise InputError(
                f"With {self._successor.name} looking on, the first {step} actions give another "
                "episode. The policy and the environment seem to share a random generator."
            )
        episode.parent = self._parent.episode.id, step, self._successor.name
        episode.warnings = (*episode.warnings, *self._warnings)
        if not self._is_judged:
            episode.rule = None
            episode.warnings += (f"Its outcome is unknown. {self._explain_unjudged()}",)
        trace.actions = _as_one_array(trace.actions)
        return played

    def rescue(self) -> tuple[Tried, dict[int, PlayedEpisode]]:
        """With the branches of the last rescue and the first loss."""
        if not (self._is_judged and self._parent.episode.rule):
            raise InputError(f"A rescue needs outcomes. {self._explain_unjudged()}")
        errors: list[str | None] = []

        def try_at(step: int) -> Result:
            try:
                episode = self.branch(step).episode
            except _NotReachedError as error:
                errors.append(str(error))
                return "unknown"
            errors.append(episode.error)
            return episode.outcome

        tried = scan(len(self._trace.rewards), try_at)
        if not (tried.rescued or tried.lost):
            cause = next(filter(None, errors), "The rule decided none of them.")
            raise InputError(f"No takeover by {self._successor.name} had an outcome.\n{cause}")
        # Keeping every try could fill the memory, and playing two again shows that they repeat.
        branches = {step: self.branch(step) for step in tried.turning_steps}
        for step, played in branches.items():
            if (played.episode.outcome == "success") != (step in tried.rescued):
                raise InputError(
                    f"Two takeovers at step {step} ended differently. {self._successor.name} keeps "
                    "a memory between episodes, or has a random generator of its own. Give it a "
                    "`reset` method, or name a class, which is made anew for each episode."
                )
        return tried, branches

    def _join_specs(self, recipe: StoredRecipe) -> JobSpec:
        job, own, recorded = self._parent.job, self._successor.spec, self._recorded
        fields = {
            name: job[name] for name in (*CONDITIONS, "info_keys", "action_names") if name in job
        }
        stated = recorded.get("conditions", {})
        fields |= {name: stated[name] for name in CONDITIONS if name in stated}
        is_stated = bool(job or stated)
        if not is_stated and COMMANDED in self._trace.signals:
            raise InputError("It was played with action noise, of a level that was not recorded.")
        if not is_stated and _ended_by(self._trace) == "step cap":
            fields["max_steps"] = len(self._trace.rewards)
        if recorded.get("named"):
            fields["observation_names"] = self._trace.labels.get("observation", [])
        if not self._successor.inherits:
            if job and (repeat := fields.get("action_repeat", 1)) != own.action_repeat:
                raise self._misfit(
                    f"its action repeat is {own.action_repeat}, and the episode's is {repeat}"
                )
            fields["action_repeat"] = own.action_repeat
        filming = vars(read_video_options(recipe))
        return JobSpec.parse({"run": own.run, "env": recipe["env"]} | fields | filming)

    def _join_recipes(self, theirs: EnvRecipe) -> EnvRecipe:
        own = recipe_of(self._successor.spec, self._successor.checkpoint)
        is_capped = bool(self._spec.max_steps or self._spec.max_seconds)
        limit = self._find_time_limit(theirs) if theirs.is_plain and not is_capped else None
        if theirs.is_capped and not (is_capped or theirs.is_plain):
            self._warnings.append("Its parent's cap on steps was not recorded, so it lacks that.")
        joined = dataclasses.replace(theirs, is_capped=is_capped, time_limit=limit)
        self._is_own_world = True
        if self._successor.inherits and not own.wrappers:
            if self._successor.spec.policy != "random":
                self._check_unwrapped(theirs)
            return joined
        if own.factory != theirs.factory and not self._successor.inherits:
            # A factory's wrappers cannot be told from its environment.
            named = {"env": own.env, "factory": own.factory, "args": own.args, "entry_point": None}
            joined, self._is_own_world = dataclasses.replace(joined, **named), False  # type: ignore[arg-type]
        if _limits(own, False) == _limits(theirs, False):
            return joined
        self._is_own_world = False
        return dataclasses.replace(joined, wrappers=_limits(own, False) + _limits(theirs, True))

    def _check_unwrapped(self, theirs: EnvRecipe) -> None:
        """The policy is to have the parent's wrappers, and a trainer's are in no recipe."""
        recorded, is_plain = self._recorded, theirs.is_plain
        changes = {
            "actions": is_plain and "actions" in recorded and "marks" not in recorded,
            "observations": recorded.get("saw_other") or (is_plain and self._trace.is_wrapped),
        }
        if changed := " and ".join(name for name in changes if changes[name]):
            raise self._misfit(
                f"a wrapper changed the episode's {changed}, and a trainer's wrappers are not "
                "recorded. Name the policy's with --wrapper or, if it has none, evaluate it "
                "with `rollreel record` and use --with"
            )
        if is_plain and not (self._parent.job or "conditions" in recorded):
            self._warnings.append(
                f"{self._successor.name} saw the environment's own observations. If the trainer "
                "had wrappers around RecordEpisodes, name them with --wrapper."
            )

    def _find_time_limit(self, recipe: EnvRecipe) -> int | None:
        if "limit" in self._recorded:
            return self._recorded["limit"] and int(self._recorded["limit"])
        ending = self._trace.ending
        if ending and ending.by == "time limit":
            return ending.env_steps
        limit = (ending and ending.time_limit) or own_time_limit(recipe.env)
        if not self._parent.job:
            taken = f"the registered {limit:,} steps" if limit else "none"
            self._warnings.append(f"Its parent's time limit was not recorded, so it has {taken}.")
        return limit

    def _fit(self) -> bool:
        """Choose the actions and the rule that give the parent again. False if no rule does."""
        parent, rules = self._parent.episode, _list_rules(self._parent)
        self._use(next(rules))
        played = self._choose_actions()
        self._check_ending(played)
        while parent.rule and (parent.rule, parent.outcome) != _verdict(played.episode):
            self._use(rule := next(rules, _NO_RULE))
            if rule is _NO_RULE:
                return False
            played = self._replay()[0]
        return True

    def _choose_actions(self) -> PlayedEpisode:
        length, errors = len(self._trace.rewards), []
        for actions in self._proof.actions:
            self._actions = actions
            played, states = self._replay()
            if self._begins_alike(played.trace, states, length):
                return played
            errors.append(None if states else played.episode.error)
        raise self._misfit(
            f"its set-up does not start.\n{errors[0]}"
            if errors[0]
            else "under its wrappers, the episode's actions give another episode"
        )

    def _check_ending(self, played: PlayedEpisode) -> None:
        parent, again = self._parent.episode, played.trace.replay or {}
        is_cut = parent.ended in ("error", "interrupted") or "actions" in self._parent.job
        ends = [_ended_by(each) for each in (self._trace, played.trace)]
        is_alike = parent.ended == played.episode.ended and ends[0] in (None, ends[1])
        if not (is_cut or is_alike):
            raise self._misfit(
                f"under its wrappers, the episode would not end as it did, {parent.ended} by the "
                f"{ends[0] or 'environment or a wrapper'}"
            )
        if self._is_own_world:
            return
        theirs, ours = (each.get("fingerprints", {}) for each in (self._recorded, again))
        pairs = ((theirs[at], ours[at]) for at in theirs.keys() & ours.keys())
        names = {name for pair in pairs for name in list_differences(*pair)} - self._proof.changed
        if self._recipe.factory and self._recorded.get("limit") not in (None, again.get("limit")):
            names.add("time limit")
        if names:
            raise self._misfit(
                f"its set-up changes the environment's {', '.join(sorted(names)[:5])}"
            )

    def _use(self, rule: Rule | None) -> None:
        setup = set_up(self._recipe, self._spec, rule)
        self._runner = EpisodeRunner(setup, self._spool_writer, self._on_step)

    def _replay(self) -> tuple[PlayedEpisode, list[tuple[int, int]]]:
        """It ends in an error if it would go on after the parent's last action."""
        return self._play(lambda _: Script(self._actions).__call__, len(self._actions))

    def _play(self, policy: Policy, step: int) -> tuple[PlayedEpisode, list[tuple[int, int]]]:
        commanded = self._trace.signals.get(COMMANDED)
        prefix = Prefix(self._recorded["start"], self._actions[:step], commanded)
        blank = copy.deepcopy(self._parent.episode)
        vars(blank).update(outcome="unknown", rule=None, ended=None)
        return self._runner.play(blank, policy, film=False, prefix=prefix), prefix.states

    def _begins_alike(self, trace: Trace, states: list[tuple[int, int]], step: int) -> bool:
        # What is paid after the agent's last step is added to that step.
        paid = min(step, len(trace.rewards) - 1, len(self._trace.rewards) - 1)
        ours, theirs = (each.rewards[: max(paid, 0)] for each in (trace, self._trace))
        is_paid_alike = np.array_equal(ours, theirs, equal_nan=True)
        return is_paid_alike and states == self._proof.states[: step + 1]

    def _explain_unjudged(self) -> str:
        rule = self._parent.episode.rule
        if self._parent.is_rule_changed and rule == self._parent.job["success"]:
            return (
                f"The code of “{rule}” or of the environment has changed since it judged the "
                "episode. Record that again, or give `rollreel judge --success` an expression."
            )
        if rule:
            return (
                f"The episode was judged by “{rule}”, which cannot be applied here. Judge it again "
                "with `rollreel judge --success RULE`."
            )
        return "No rule has judged the episode. Give one with `rollreel judge --success RULE`."

    def _misfit(self, cause: str) -> InputError:
        return InputError(f"{self._successor.name} cannot take over: {cause.rstrip('.')}.")


def derive_branch_id(played: PlayedEpisode) -> str:
    """From what happened, since a policy may read files that no digest covers."""
    episode, steps = played.episode, hashlib.sha256(played.trace.to_bytes()).hexdigest()
    return derive_id(episode.parent, episode.rule, episode.outcome, episode.error, steps)


def _list_rules(parent: ParentEpisode) -> Iterator[Rule | None]:
    """A stored rule's name may come from an upload, so only a job's spec can name code."""
    if (success := parent.job.get("success")) and not parent.is_rule_changed:
        with contextlib.suppress(RollreelError):
            yield _load_rule_from(parent.folder, success)
    yield None
    if is_rule(name := parent.episode.rule):
        if flag := _FLAG_RULE.fullmatch(name):
            name = f"{'ever' if flag[2] == 'any' else 'last'}({flag[1]})"
        with contextlib.suppress(InputError):
            yield parse_rule(name)


def _load_rule_from(folder: str, success: str) -> Rule | None:
    """This process runs in the folder of the policy's job, which may be another."""
    if not is_reference(success):
        return load_rule(success)
    sys.path += {folder} - set(sys.path)
    is_file = success.rpartition(":")[0].endswith(".py")
    rule = load_rule(str(Path(folder, success)) if is_file else success)
    return rule and dataclasses.replace(rule, name=success)


def _ended_by(trace: Trace) -> str | None:
    return trace.ending.by if trace.ending else None


def _limits(recipe: EnvRecipe, are_wanted: bool) -> list[dict[str, dict[str, Any]]]:
    """Its wrappers that are time limits, and so belong to the world; or else all the others."""
    return [each for each in recipe.wrappers if ("TimeLimit" in each) == are_wanted]


def _verdict(episode: Episode) -> tuple[str | None, Result]:
    return episode.rule, episode.outcome


def _as_one_array(actions: Series) -> Series:
    """Two policies may give the same actions in different types."""
    with contextlib.suppress(ValueError, TypeError):
        if isinstance(actions, list) and (numbers := np.array(actions)).dtype.kind in "biuf":
            return numbers
    return actions
