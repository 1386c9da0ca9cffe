"""Deciding an outcome: the user's rule, else an info flag, else a known environment's rule.

`decide` is the way in. The rules of known environments come last in this file. `terminated` alone
means nothing to them, and they read the environment's own flags and rewards, whatever a wrapper
made of those.
"""

import difflib
import functools
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from rollreel.core.episode import RESULTS, Result
from rollreel.core.expressions import (
    TEXT,
    ExpressionError,
    Node,
    looks_like_expression,
    parse,
    parse_where,
    spell_name,
)
from rollreel.core.parsing import OPERATORS, Condition, parse_number
from rollreel.core.steps import StepSeries, as_facts, find_misnamed
from rollreel.core.trace import Ending, Series, Trace, read_flag
from rollreel.core.values import as_number
from rollreel.errors import InputError

SUCCESS_FLAGS = ("is_success", "success", "battle_won")

_UNTOLD = "how it ended was not recorded"
_FACTS = ("return", "length", "last_reward", "terminated", "truncated")
_FLAG = re.compile(r"(ever|last)\((?!.*\b(?:and|or|not) )([^()<>=!≤≥≠]+)\)|([\w./-]+)")
_GIVEN = re.compile(
    r"given to finish\(\)|LeRobot's success flag|the (manifest's .*|folder .*|file's name)"
)


@dataclass(kw_only=True)
class FinishedEpisode:
    """An episode that has just ended, with rewards and observation as before any wrapper."""

    env: str | None
    seed: int | None
    return_: float
    length: int
    observation: Any
    """The last one."""
    info: Mapping[str, Any]
    """The last step's."""
    rewards: NDArray[np.float64]
    actions: Series
    ending: Ending
    params: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    """Those that it has so far. A key of the info goes before one of them."""
    agents: Mapping[str, float] = field(default_factory=dict)
    """Each agent's return, where there are several."""
    read_trace: Callable[[], Trace | None] = field(default=lambda: None, repr=False)

    @functools.cached_property
    def trace(self) -> Trace | None:
        """Its `signals` and `observations` step by step, as far as they were kept."""
        return self.read_trace()

    @property
    def terminated(self) -> bool | None:
        return self.ending.terminated

    @property
    def truncated(self) -> bool | None:
        return self.ending.truncated

    @property
    def last_reward(self) -> float:
        return math.nan if self.ending.env_reward is None else self.ending.env_reward


@dataclass
class Outcome:
    """How an episode went, as an outcome function may answer.

    Args:
        outcome: "success", "failure" or "unknown"; or True, False or None.
        reason: A few words on why, to group and filter by.
        metrics: Numbers to store with the episode.
    """

    outcome: Result | bool | None
    reason: str | None = None
    metrics: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.outcome = as_result(self.outcome)


def as_result(value: object) -> Result:
    if value is None:
        return "unknown"
    if isinstance(value, str) and value in RESULTS:
        return value
    if (flag := value if type(value) is bool else as_number(value)) in (0, 1):
        return "success" if flag else "failure"
    raise InputError(
        f"{value!r} is not an outcome. Give True, False, None, 'success', 'failure' or 'unknown'; "
        "to add a reason, give rollreel.Outcome(True, reason='blue_win')."
    )


def as_outcome(answer: Any) -> Outcome:
    """An outcome function's answer: an outcome alone, or with a reason and metrics."""
    if isinstance(answer, Outcome):
        return answer
    if isinstance(answer, Mapping):
        return Outcome(**answer)
    return Outcome(*answer) if isinstance(answer, tuple) else Outcome(answer)


@dataclass(frozen=True)
class Rule:
    name: str
    judge: Callable[[FinishedEpisode], Any]
    flag: str | None = None
    """An info key that must be watched at every step."""
    series: frozenset[str] = frozenset()
    """What its expressions name at each step, which must be kept: observations, or info keys."""


def decide(episode: FinishedEpisode, rule: Rule | None = None) -> tuple[Outcome, str | None]:
    """The outcome, and the name of the rule that decided it."""
    known = _known_rule(episode.env)
    rule = rule or _info_rule(episode)
    if rule is None and known:
        return known[1](episode), known[0]
    if rule is None:
        return Outcome(None, _name_ending(episode)), None
    outcome = as_outcome(rule.judge(episode))
    reason = outcome.reason or _describe(outcome, episode, rule, known and known[1](episode))
    metrics = {**_flag_metrics(episode, rule.flag), **outcome.metrics}
    return Outcome(outcome.outcome, reason, metrics), rule.name


def is_rule(name: str | None) -> TypeGuard[str]:
    """Whether an episode's `rule` says how it was judged, and not just who gave its outcome."""
    return bool(name and not _GIVEN.fullmatch(name))


def tells_why(name: str | None) -> bool:
    """Whether the reason beside this `rule` is of the episode itself, whatever judges it later."""
    return not is_rule(name) or any(name == known for known, _ in _RULES.values())


def parse_rule(text: str) -> Rule:
    """Conditions (`return>=200`), expressions, or an info key: `solved`, `ever(solved)`."""
    text = text.strip()
    if text in ("terminated", "truncated"):
        text += "=true"
    if (flag := _FLAG.fullmatch(text)) and (key := (flag[2] or flag[3]).strip()):
        return _flag_rule(key, flag[1])
    conditions = parse_where(text)
    if not conditions:
        raise InputError("The success rule is empty. Give one such as 'return>=200'.")
    trees = {each: _read_expression(each) for each in conditions}
    series = (each.name for tree in trees.values() if tree for each in tree.find("series"))
    names = frozenset(name.removeprefix(TEXT) for name in series)
    return Rule(", ".join(map(str, conditions)), partial(_meets, trees=trees), series=names)


def compute(expression: str, episode: FinishedEpisode) -> tuple[float, str | None]:
    """Its number, with 1 and 0 for a condition. Or else NaN, and why it is unknown."""
    own = _read_facts(episode)
    metrics, bare = {**episode.info, **episode.metrics}, {**episode.metrics, **episode.info}
    named = {"params": episode.params, "info": episode.info, "metrics": metrics}
    facts = as_facts({**episode.params, **bare, **named, **own, "seed": episode.seed})
    trace = episode.trace if _parse_once(expression, frozenset()).find("series") else None
    trace = trace or Trace(rewards=episode.rewards, actions=episode.actions)
    steps = StepSeries(replace(trace, ending=replace(episode.ending, info=dict(episode.info))))
    tree = _parse_once(expression, frozenset(steps.names | facts.keys()))
    unknown = (e.name for e in tree.find("fact") if math.isnan(facts.get(e.name, math.nan)))
    if lacking := [*steps.list_lacking(tree), *unknown]:
        return math.nan, f"it has no {lacking[0].removeprefix(TEXT)}"
    if misnamed := find_misnamed(tree, steps.names):
        return math.nan, f"no action is named {misnamed[0].source}"
    value = steps.compute(tree, facts)
    return value, "the expression has no value" if math.isnan(value) else None


_parse_once = functools.lru_cache(parse)


def function_rule(function: Callable[[FinishedEpisode], Any], name: str | None = None) -> Rule:
    return Rule(name or getattr(function, "__qualname__", type(function).__name__), function)


def as_rule(outcome: object) -> Rule | None:
    if outcome is None or isinstance(outcome, Rule):
        return outcome
    if isinstance(outcome, str):
        return parse_rule(outcome)
    if callable(outcome):
        return function_rule(outcome)
    raise InputError(
        f"outcome must be a rule such as 'return>=200' or a function; got {outcome!r}."
    )


def _name_ending(episode: FinishedEpisode) -> str | None:
    if episode.terminated:
        return "terminated"
    return "time limit" if episode.truncated else None


def _info_rule(episode: FinishedEpisode) -> Rule | None:
    for rule in (_flag_rule(key) for key in SUCCESS_FLAGS if key in episode.ending.first_true):
        if rule.judge(episode).outcome != "unknown":
            return rule
    if read_flag(episode.info.get("fail")):
        return Rule("info['fail']", lambda _: Outcome(False, "failed"))
    if read_flag(episode.info.get("crashed")) is not None:
        return Rule("info['crashed']", _avoid_crash)
    return None


def _avoid_crash(episode: FinishedEpisode) -> Outcome:
    return Outcome(False, "crashed") if read_flag(episode.info["crashed"]) else _survival(episode)


def _flag_rule(key: str, when: str | None = None) -> Rule:
    # By convention `success` counts at any step, and every other flag at the last.
    ever = when == "ever" or (when is None and key == "success")

    name = f"info[{key!r}] at {'any' if ever else 'the last'} step"
    return Rule(name, partial(_has_flag, key=key, ever=ever), key)


def _has_flag(episode: FinishedEpisode, key: str, ever: bool) -> Outcome:
    first_true = episode.ending.first_true
    seen = first_true[key] is not None if key in first_true else None
    flag = seen if ever else read_flag(episode.info.get(key))
    if flag is None and key not in episode.info:  # it may be a signal
        flag = read_flag(compute(f"{'ever' if ever else 'last'}({spell_name(key)})", episode)[0])
    if flag is None and not ever:
        flag = read_flag(episode.metrics.get(key.removeprefix("metrics.")))
    return Outcome(flag, f"info has no {key}" if flag is None else None)


def _flag_metrics(episode: FinishedEpisode, ruling_flag: str | None) -> dict[str, Any]:
    for key in filter(None, (ruling_flag, *SUCCESS_FLAGS)):
        if key in episode.ending.first_true:
            first = episode.ending.first_true[key]
            return {
                "success_ever": first is not None,
                "success_at_end": read_flag(episode.info.get(key)),
                "first_success_step": first,
            }
    return {}


def _describe(
    outcome: Outcome, episode: FinishedEpisode, rule: Rule, known: Outcome | None
) -> str | None:
    """A reason for a rule that gave none."""
    if known and known.outcome == outcome.outcome:
        return known.reason
    if outcome.outcome != "failure":
        return "succeeded" if outcome.outcome == "success" else None
    if read_flag(episode.info.get("crashed")):
        return "crashed"
    return _timeout(episode).reason if rule.flag and episode.terminated is False else "fell short"


def _read_expression(condition: Condition) -> Node | None:
    """None if it can only be a plain condition. Raises if it is neither."""
    try:
        tree = parse(str(condition))
    except ExpressionError:
        if looks_like_expression(condition, has_text=True):
            raise
        tree = None
    is_flat = tree is None or not (any(e.parts for e in tree.parts) or condition.value in _FACTS)
    if tree is None or (condition.op and is_flat):
        _check_name(condition.field)
        if not _is_plain(condition):
            raise InputError(f"The success rule {condition} needs a number on its right side.")
        return None
    for each in tree.find("fact"):
        _check_name(each.name)
    return tree


def _check_name(field: str) -> None:
    if field not in _FACTS and (near := difflib.get_close_matches(field, _FACTS, 1, 0.8)):
        raise InputError(
            f"Unknown field {field!r} in the success rule. Did you mean {near[0]!r}? "
            f"For an info key of that name, write info.{field}."
        )


def _is_plain(condition: Condition) -> bool:
    is_text = condition.field not in _FACTS and condition.op in ("=", "!=")
    return is_text or parse_number(condition.value or "") is not None


def _read_facts(episode: FinishedEpisode) -> dict[str, Any]:
    return {name: getattr(episode, name.replace("return", "return_")) for name in _FACTS}


def _meets(episode: FinishedEpisode, trees: Mapping[Condition, Node | None]) -> Outcome:
    facts = _read_facts(episode)
    met = []
    for condition, tree in trees.items():
        key = condition.field.removeprefix("info.")
        metric = episode.metrics.get(key.removeprefix("metrics."))
        value = facts.get(condition.field, episode.info.get(key, metric))
        number, wanted = as_number(value), parse_number(condition.value or "")
        if tree and (value is None or not _is_plain(condition)):
            truth, cause = compute(str(condition), episode)
            if cause:
                return Outcome(None, cause)
            met.append(bool(truth))
        elif value is None:
            return Outcome(None, _UNTOLD if condition.field in facts else f"info has no {key}")
        elif wanted is None:
            met.append(OPERATORS[condition.op](str(value), condition.value))
        elif number is None or math.isnan(number):
            return Outcome(None, f"{key} is not a number")
        else:
            met.append(OPERATORS[condition.op](number, wanted))
    return Outcome(all(met))


_Judge = Callable[[FinishedEpisode], Outcome]


@functools.cache
def _known_rule(env: str | None) -> tuple[str, _Judge] | None:
    """The rule's description and its function."""
    name = re.sub(r"-v\d+$", "", (env or "").rpartition(":")[2])
    if rule := _RULES.get("MiniGrid" if name.startswith(("MiniGrid-", "BabyAI-")) else name):
        return rule[0], functools.partial(_judge_if_told, judge=rule[1])
    return None


def _timeout(episode: FinishedEpisode) -> Outcome:
    if episode.ending.by == "wrapper" and episode.terminated:
        return Outcome(False, "stopped by a wrapper")
    limit = episode.ending.missed_limit
    return Outcome(False, f"timeout before step {limit}" if limit else "timeout")


def _survival(episode: FinishedEpisode) -> Outcome:
    ending = episode.ending
    is_stopped = ending.by == "wrapper" and not ending.truncated
    if is_stopped and (ending.missed_limit or not ending.time_limit):
        return Outcome(None, "stopped by a wrapper")
    if ending.by == "caller" and not ending.time_limit:
        return Outcome(None, "stopped by the caller")
    if limit := ending.missed_limit:
        return Outcome(None, f"survived only a shortened limit, not {limit} steps")
    return Outcome(True, "survived")


def _judge_if_told(episode: FinishedEpisode, judge: _Judge) -> Outcome:
    return Outcome(None, _UNTOLD) if episode.ending.env_terminated is None else judge(episode)


def _by_last_reward(judge: _Judge) -> _Judge:
    """For environments that terminate either way, and tell which by the reward."""

    def judge_if_terminated(episode: FinishedEpisode) -> Outcome:
        if not episode.ending.env_terminated:
            return _timeout(episode)
        if math.isnan(episode.last_reward):
            return Outcome(None, "its last reward is unknown")
        return judge(episode)

    return judge_if_terminated


def _how_far_out(episode: FinishedEpisode) -> float:
    """The distance from the middle, or NaN if the observation was not recorded."""
    try:
        return abs(float(episode.observation[0]))
    except (TypeError, ValueError, LookupError):
        return math.nan


def _stay_up(episode: FinishedEpisode) -> Outcome:
    if episode.params.get("terminate_when_unhealthy") is False:
        return Outcome(None, "falls are not detected")
    return Outcome(False, "fell") if episode.ending.env_terminated else _survival(episode)


def _balance(episode: FinishedEpisode) -> Outcome:
    if episode.ending.env_terminated and _how_far_out(episode) > 2.4:
        return Outcome(False, "left the track")
    return _stay_up(episode)


def _reach_goal(episode: FinishedEpisode) -> Outcome:
    return Outcome(True, "reached the goal") if episode.ending.env_terminated else _timeout(episode)


@_by_last_reward
def _land(episode: FinishedEpisode) -> Outcome:
    if episode.last_reward == 100:
        return Outcome(True, "landed")
    if episode.last_reward != -100:
        return Outcome(None, "its last reward is neither 100 nor -100")
    return Outcome(False, "left the screen" if _how_far_out(episode) >= 1 else "crashed")


@_by_last_reward
def _walk(episode: FinishedEpisode) -> Outcome:
    return Outcome(False, "fell") if episode.last_reward == -100 else Outcome(True, "finished")


def _lap(episode: FinishedEpisode) -> Outcome:
    finished = read_flag(episode.info.get("lap_finished"))
    if finished:
        return Outcome(True, "finished the lap")
    if not episode.ending.env_terminated:
        return _timeout(episode)
    return Outcome(finished, "info has no lap_finished" if finished is None else "left the track")


@_by_last_reward
def _cross_lake(episode: FinishedEpisode) -> Outcome:
    goal, hole, _ = episode.params.get("reward_schedule") or (1, 0, 0)
    if goal == hole:
        return Outcome(None, "goal and hole pay the same")
    reached = episode.last_reward == goal
    return Outcome(reached, "reached the goal" if reached else "fell in a hole")


@_by_last_reward
def _solve_mission(episode: FinishedEpisode) -> Outcome:
    return Outcome(True, "solved") if episode.last_reward > 0 else Outcome(False, "lost")


@_by_last_reward
def _win_hand(episode: FinishedEpisode) -> Outcome:
    if episode.last_reward > 0:
        return Outcome(True, "won")
    return Outcome(False, "draw" if episode.last_reward == 0 else "lost")


_RULES: dict[str, tuple[str, _Judge]] = {
    name: (f"{name}: {description}", judge)
    for names, description, judge in [
        ("CartPole", "up until the time limit", _balance),
        ("InvertedPendulum InvertedDoublePendulum", "up until the time limit", _stay_up),
        ("Hopper Walker2d Ant Humanoid", "up until the time limit", _stay_up),
        ("MountainCar MountainCarContinuous Acrobot Taxi", "ends before the limit", _reach_goal),
        ("CliffWalking CliffWalkingSlippery", "ends before the limit", _reach_goal),
        ("LunarLander LunarLanderContinuous", "ends with a reward of +100", _land),
        ("BipedalWalker BipedalWalkerHardcore", "ends without the -100 of a fall", _walk),
        ("CarRacing", "info['lap_finished']", _lap),
        ("FrozenLake FrozenLake8x8", "ends with the goal's reward", _cross_lake),
        ("MiniGrid", "ends with a reward above 0", _solve_mission),
        ("Blackjack", "ends with a reward above 0", _win_hand),
    ]
    for name in names.split()
}
