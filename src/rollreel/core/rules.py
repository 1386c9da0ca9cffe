"""Reading a rule, and deciding an outcome: by the user's rule, else an info flag, else the rule of
a known environment. `decide` is the way in."""

import difflib
import functools
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeGuard

from rollreel.core.expressions import (
    TEXT,
    ExpressionError,
    Node,
    looks_like_expression,
    parse,
    parse_where,
    spell_name,
)
from rollreel.core.known_rules import UNTOLD, find_known_rule, is_known_rule, survival, timeout
from rollreel.core.outcomes import FinishedEpisode, Outcome, as_outcome
from rollreel.core.parsing import OPERATORS, Condition, parse_number
from rollreel.core.steps import StepSeries, as_facts, find_misnamed
from rollreel.core.trace import Trace, read_flag
from rollreel.core.values import as_number
from rollreel.errors import InputError

SUCCESS_FLAGS = ("is_success", "success", "battle_won")

_FACTS = ("return", "length", "last_reward", "terminated", "truncated")
_FLAG = re.compile(r"(ever|last)\((?!.*\b(?:and|or|not) )([^()<>=!≤≥≠]+)\)|([\w./-]+)")
_GIVEN = re.compile(
    r"given to finish\(\)|LeRobot's success flag|the (manifest's .*|folder .*|file's name)"
)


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
    known = find_known_rule(episode.env)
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
    return not is_rule(name) or is_known_rule(name)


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
    return Outcome(False, "crashed") if read_flag(episode.info["crashed"]) else survival(episode)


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
    return timeout(episode).reason if rule.flag and episode.terminated is False else "fell short"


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
            return Outcome(None, UNTOLD if condition.field in facts else f"info has no {key}")
        elif wanted is None:
            met.append(OPERATORS[condition.op](str(value), condition.value))
        elif number is None or math.isnan(number):
            return Outcome(None, f"{key} is not a number")
        else:
            met.append(OPERATORS[condition.op](number, wanted))
    return Outcome(all(met))
