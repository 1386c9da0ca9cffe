"""The way in: applying a rule, a metric or given values to stored episodes, and undoing that."""

import contextlib
import itertools
import math
import re
import shlex
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from rollreel import limits
from rollreel.core.config import names_runs
from rollreel.core.episode import ID_PATTERN
from rollreel.core.expressions import AGGREGATES, LOGIC, parse, parse_where
from rollreel.core.rules import compute, function_rule, parse_rule
from rollreel.core.units import counted
from rollreel.core.values import as_number, check_text, clean_text, finite
from rollreel.errors import ConflictError, InputError, NotFoundError, describe, user_traceback
from rollreel.library.database import in_chunks
from rollreel.library.fields import FIELDS
from rollreel.library.judging.judgements import STANDING, find_undoable
from rollreel.library.judging.patches import Patch, Row, Ruling
from rollreel.library.judging.plans import JudgingPlan
from rollreel.library.judging.previews import JudgingPreview
from rollreel.library.judging.stored import (
    SHOWN,
    Function,
    LackError,
    StoredEpisode,
    read_stored,
    suggest_name,
)
from rollreel.library.library import Library
from rollreel.library.maintenance.files import Turn, take_turn
from rollreel.library.matches import count_unsearched, reads_steps
from rollreel.library.query import FACETS, Query
from rollreel.library.records import spell_unsearched
from rollreel.library.runs import check_runs_exist
from rollreel.library.selection import Selection
from rollreel.library.tables import episodes, judgements, patches

Answer = tuple[Patch, str | None]
"""With the cause, if the episode gets no outcome or value."""

_METRIC_NAME = re.compile(rf"[^\W\d][\w./-]{{0,{limits.MAX_TAG_LENGTH - 1}}}")
_TAKEN = (*FIELDS, *LOGIC, "success", "terminated", "truncated", "last_reward", "env_index")
_FLAGS = ("run", "env", "task", "phase", "outcome", "where")
_SAMPLE = 20
# Undoing needs each episode to have met the judgements in the order of the history.
_TURN = Turn("judging", 0x6A756467, "Other episodes are being judged.")


@dataclass(frozen=True)
class Order:
    """What is asked for. Without a `rule`, it is to undo the latest judgement."""

    rule: str | None = None
    """An expression, or the name of a function."""
    metric: str | None = None
    undoes: str | None = None
    """The id of the judgement that must be the latest."""

    @classmethod
    def of(cls, success: str | None, metric: str | None) -> "Order":
        """From one of the two: a rule, or `NAME=EXPRESSION`."""
        name = None
        if metric is not None:
            name, sign, success = metric.partition("=")
            if not sign or not _METRIC_NAME.fullmatch(name := name.strip()):
                raise InputError("Write a metric as NAME=EXPRESSION, such as tilt=max(abs(angle)).")
        return cls(check_text("An expression", success or "", limits.MAX_EXPRESSION_LENGTH), name)

    def to_json(self) -> dict[str, Any]:
        if self.rule is None:
            return {"undo": self.undoes or True}
        return {"metric": f"{self.metric}={self.rule}"} if self.metric else {"success": self.rule}


def judge(
    library: Library,
    query: Query,
    order: Order,
    author: str | None,
    show: Callable[[JudgingPreview], None] = lambda _: None,
    function: Function | None = None,
) -> JudgingPreview:
    """Without an author, it is a dry run. `show` is called before anything changes.

    Whoever may run the function that an order names loads it. Otherwise that is an expression."""
    check_runs_exist(library, query.run)
    turn = take_turn(library, _TURN) if author else contextlib.nullcontext()
    with turn, JudgingPlan(library, query, order.metric, order.rule) as plan:
        if order.rule is None:
            _plan_undo(library, query, plan, order.undoes)
        elif order.metric is None:
            _plan_answers(library, query, plan, _RuleJudge(order.rule, function))
        else:
            measure = _MetricJudge(_check_name(order.metric), order.rule, function)
            _plan_answers(library, query, plan, measure)
        show(preview := plan.preview())
        return replace(preview, changed=plan.apply(author)) if author else preview


def add_values(library: Library, name: str, values: Mapping[str, float | None], author: str) -> int:
    """By episode id. Returns how many changed; if one of them does not exist, none does."""
    _check_name(name)
    _check_size(len(values))
    with take_turn(library, _TURN), JudgingPlan(library, Query(), name, None) as plan:
        for ids in in_chunks(values):
            own = episodes.c.id.in_(list(filter(ID_PATTERN.fullmatch, ids)))
            with library.database.read() as connection:
                rows = connection.execute(sa.select(*SHOWN).where(own)).all()
            if missing := set(ids).difference(row.id for row in rows):
                raise NotFoundError(f"There is no episode {min(missing)[:60]!r} in this library.")
            for row in rows:
                _check_free(row, name)
                plan.add(row, *_set_metric(name, values[row.id], "none was given"))
        return plan.apply(author)


class _RuleJudge:
    needs_whole = True

    def __init__(self, text: str, function: Function | None) -> None:
        self.function = function
        self._rule = function_rule(function, text) if function else parse_rule(text)

    def answer(self, stored: StoredEpisode) -> Answer:
        rule, function = self._rule, self.function
        if function:
            rule = function_rule(lambda _: stored.give_to(function), rule.name)
        patch = stored.judge(rule)
        assert patch.ruling
        is_unknown = patch.ruling.outcome == "unknown"
        return patch, (patch.ruling.reason or "the rule gives none") if is_unknown else None

    def give_up(self, cause: str) -> Answer:
        # To keep its old outcome would mix two rules in one rate.
        return Patch(Ruling("unknown", cause, clean_text(self._rule.name))), cause


class _MetricJudge:
    needs_whole = False
    """Like any metric, it is a fact also of an episode that was cut short. No mean counts those."""

    def __init__(self, name: str, text: str, function: Function | None) -> None:
        self.function, self._name, self._text = function, name, text
        self._reads_steps = not function and bool(parse(text).find(*AGGREGATES))

    def answer(self, stored: StoredEpisode) -> Answer:
        if self._reads_steps and not stored.trace:
            raise LackError("trace")
        if not self.function:
            return _set_metric(self._name, *compute(self._text, stored.finished))
        given = stored.give_to(self.function)
        if (value := as_number(given)) is None and given is not None:
            raise InputError(f"{given!r:.60} is not a number.")
        return _set_metric(self._name, value, "the function gives none")

    def give_up(self, cause: str) -> Answer:
        return _set_metric(self._name, None, cause)


def _set_metric(name: str, value: float | None, cause: str | None) -> Answer:
    if finite(value) is not None:
        return Patch(metrics={name: value}), None
    is_infinite = value is not None and math.isinf(value)
    return Patch(dropped=frozenset([name])), "it is infinite" if is_infinite else cause


def _plan_answers(
    library: Library, query: Query, plan: JudgingPlan, asked: _RuleJudge | _MetricJudge
) -> None:
    numbers, left = _list_selected(library, query), Counter[str]()
    first_error: Exception | None = None
    unobserved = 0
    for stored in read_stored(library, numbers):
        row = stored.row
        if row.is_window or (asked.needs_whole and not row.is_whole):
            left["window" if row.is_window else row.ended] += 1
            continue
        _check_free(row, plan.metric)
        try:
            answer = asked.answer(stored)
        except LackError as lack:
            answer = asked.give_up(str(lack))
        except Exception as error:
            if not asked.function:
                raise
            first_error = first_error or error
            answer = asked.give_up(f"the function raised {type(error).__name__}")
        plan.add(row, *answer)
        unobserved += bool(answer[1] and stored.needs_replay(answer[1]))
    plan.notes += _spell_left(left)
    if unobserved and not plan.is_answered:
        raise InputError(f"{_spell_refusal(plan)}. {_spell_replay(query, unobserved)}")
    if not plan.is_answered:
        sample = numbers[:: max(len(numbers) // _SAMPLE, 1)]
        raise _refuse(plan, first_error, lambda n: suggest_name(n, read_stored(library, sample)))
    if unobserved:
        plan.notes.insert(0, _spell_replay(query, unobserved))
    if first_error:
        plan.notes.append(f"The function's first error: {clean_text(describe(first_error))}")
    if unsearched := count_unsearched(library, query):
        plan.notes.append(f"Outside the selection, {spell_unsearched(unsearched)}")


def _list_selected(library: Library, query: Query) -> Sequence[int]:
    with library.database.read() as connection:
        selected = sa.select(episodes.c.number).where(Selection(connection, query).clause)
        numbers = sorted(connection.scalars(selected.limit(limits.MAX_JUDGED_EPISODES + 1)))
    if not numbers:
        unsearched = count_unsearched(library, query)
        rest = f" {spell_unsearched(unsearched)}" if unsearched else ""
        raise NotFoundError(f"No episode matches, so none was judged.{rest}")
    _check_size(len(numbers))
    return numbers


def _spell_left(left: Counter[str]) -> list[str]:
    parts = [
        (left["interrupted"], "cut short"),
        (left["error"], "ended in an error"),
        (left["window"], "only a window over several"),
    ]
    why = ", ".join(f"{count:,} {what}" for count, what in parts if count)
    return [f"It passes over {counted(left.total(), 'episode')}: {why}."] if left else []


def _spell_replay(query: Query, count: int) -> str:
    flags = (
        (f"--{name}", value) if name in _FLAGS else ("--where", f"{name}={value}")
        for name, value in query.parameters()
        # With a search, the command would replay only the episodes that it leaves out.
        if name in FACETS or (name == "where" and not any(map(reads_steps, parse_where(value))))
    )
    command = shlex.join(["rollreel", "render", "--observations", *itertools.chain(*flags)])
    return (
        f"The observations of {counted(count, 'episode')} were not kept, and a replay brings them "
        f"back. Run this first: {command}"
    )


def _spell_refusal(plan: JudgingPlan) -> str:
    return f"Nothing was changed, since no selected episode can answer {plan.rule!r:.200}"


def _refuse(
    plan: JudgingPlan, error: Exception | None, suggest: Callable[[str], str]
) -> InputError:
    start = _spell_refusal(plan)
    if error:
        return InputError(f"{start}. It raised an error:\n\n{user_traceback(error)}")
    if not plan.causes:
        return InputError(f"{start}. {plan.notes[0]}")
    [(cause, _)] = plan.causes.most_common(1)
    name = cause.partition(" has no ")[2]
    is_named = name and name in (plan.rule or "") and not cause.startswith("the expression")
    return InputError(f"{start}: {cause}. {suggest(name) if is_named else ''}".strip())


def _plan_undo(library: Library, query: Query, plan: JudgingPlan, id: str | None) -> None:
    with library.database.read() as connection:
        plan.undoes = rows = find_undoable(connection, query)
        if id not in (None, rows[0].id):
            raise ConflictError("That judgement is no longer the latest. Look at the history.")
        plan.metric, plan.rule = rows[0].metric, rows[0].rule
        own = patches.c.judgement.in_([row.number for row in rows])
        patched = sa.select(*SHOWN, patches.c.was).join(patches).where(own)
        for row in connection.execute(patched.execution_options(yield_per=1000)):
            plan.add(row, Patch.from_json(row.was))
        standing = connection.execute(STANDING.where(judgements.c.id == rows[0].id)).all()
    if others := len(standing) - len(rows):
        plan.notes.append(f"It stays in {counted(others, 'other run')}.")


def _check_name(name: str) -> str:
    if not _METRIC_NAME.fullmatch(name):
        raise InputError(
            f"A metric's name starts with a letter, and has up to {limits.MAX_TAG_LENGTH} letters, "
            f"digits and signs of _./-; got {name[:60]!r}."
        )
    if name in _TAKEN or names_runs(name) or name.startswith(("metrics.", "params.", "info.")):
        raise InputError(f"{name!r} has a meaning in filters. Give the metric another name.")
    return name


def _check_free(row: Row, metric: str | None) -> None:
    if metric in row.params:
        raise InputError(f"{metric!r} is a parameter of {row.id}. Give the metric another name.")


def _check_size(count: int) -> None:
    if count > limits.MAX_JUDGED_EPISODES:
        raise InputError(
            f"That is over {limits.MAX_JUDGED_EPISODES:,} episodes. Take a run or a task at a time."
        )
