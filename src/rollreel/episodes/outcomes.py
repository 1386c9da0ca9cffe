"""Deciding an outcome: the user's rule, else an info flag, else a known environment's rule."""

import difflib
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeGuard

from rollreel.episodes.conditions import OPERATORS, Condition, parse_conditions, parse_number
from rollreel.episodes.ending import read_flag
from rollreel.episodes.finished import FinishedEpisode, Outcome, as_outcome
from rollreel.episodes.known_envs import UNTOLD, known_rule, survival, timeout
from rollreel.episodes.values import as_number
from rollreel.errors import InputError

SUCCESS_FLAGS = ("is_success", "success", "battle_won")
_FACTS = ("return", "length", "last_reward", "terminated", "truncated")
_FLAG = re.compile(r"(ever|last)\(\s*(.+?)\s*\)|([\w./-]+)")
_GIVEN = re.compile(
    r"given to finish\(\)|LeRobot's success flag|the (manifest's .*|folder .*|file's name)"
)


@dataclass(frozen=True)
class Rule:
    name: str
    judge: Callable[[FinishedEpisode], Any]
    flag: str | None = None
    """An info key that must be watched at every step."""


def parse_rule(text: str) -> Rule:
    """Conditions (`return>=200`), or an info key: `solved`, `ever(solved)`, `last(solved)`."""
    text = text.strip()
    if text in ("terminated", "truncated"):
        text += "=true"
    if flag := _FLAG.fullmatch(text):
        return _flag_rule(flag[2] or flag[3], flag[1])
    conditions = parse_conditions(text)
    if not conditions:
        raise InputError("The success rule is empty. Give one such as 'return>=200'.")
    for condition in conditions:
        _check(condition)
    return Rule(", ".join(map(str, conditions)), partial(_meets, conditions=conditions))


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


def decide(episode: FinishedEpisode, rule: Rule | None = None) -> tuple[Outcome, str | None]:
    """The outcome, and the name of the rule that decided it."""
    known = known_rule(episode.env)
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


def _check(condition: Condition) -> None:
    field, is_number = condition.field, parse_number(condition.value or "") is not None
    if field not in _FACTS and (near := difflib.get_close_matches(field, _FACTS, 1, 0.8)):
        raise InputError(
            f"Unknown field {field!r} in the success rule. Did you mean {near[0]!r}? "
            f"For an info key of that name, write info.{field}."
        )
    if not is_number and (field in _FACTS or condition.op not in ("=", "!=")):
        raise InputError(f"The success rule {condition} needs a number on its right side.")


def _meets(episode: FinishedEpisode, conditions: list[Condition]) -> Outcome:
    facts = {name: getattr(episode, name.replace("return", "return_")) for name in _FACTS}
    met = []
    for condition in conditions:
        key = condition.field.removeprefix("info.")
        value = facts.get(condition.field, episode.info.get(key))
        number, wanted = as_number(value), parse_number(condition.value or "")
        if value is None:
            return Outcome(None, UNTOLD if condition.field in facts else f"info has no {key}")
        if wanted is None:
            met.append(OPERATORS[condition.op](str(value), condition.value))
        elif number is None or math.isnan(number):
            return Outcome(None, f"{key} is not a number")
        else:
            met.append(OPERATORS[condition.op](number, wanted))
    return Outcome(all(met))
