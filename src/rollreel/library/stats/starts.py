"""How a side's episodes started: their tasks, parameters and first observations, as features that
the filter language can name."""

import dataclasses
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from rollreel import limits
from rollreel.analysis.conditions import Cut, Feature, Floats, Rule, Sample, number_alike
from rollreel.analysis.partings import read_start, spell
from rollreel.core.expressions import name_series, parse_where, spell_name
from rollreel.core.parsing import Condition, parse_number
from rollreel.core.steps import name_observation
from rollreel.core.trace import Trace
from rollreel.errors import InputError
from rollreel.library.database import in_chunks
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.selection import Selection
from rollreel.library.tables import episode_values, episodes, traces

_COLUMNS = "number run_id checkpoint phase task env seed params metrics outcome ended created_at"
_PERIOD = 20
"""In training, so many episodes in a row count as one policy's."""
_MOST_TEXTS = 200
_PARAMS = "params."


class Start(NamedTuple):
    row: sa.Row[Any]
    values: dict[str, float | str]
    """By the field that a condition would name."""


def read_starts(library: Library, query: Query) -> tuple[list[Start], Condition | None]:
    """The episodes that count, oldest first. Of too many, the latest, and what selects those."""
    size = sa.select(sa.func.length(traces.c.data)).where(traces.c.episode == episodes.c.number)
    chosen = sa.select(*episodes.c[tuple(_COLUMNS.split())], size.scalar_subquery().label("size"))
    chosen = chosen.order_by(episodes.c.created_at.desc(), episodes.c.number.desc())
    with library.database.read() as connection:
        chosen = chosen.where(Selection(connection, query).counted)
        rows = list(connection.execute(chosen.limit(limits.MAX_EXPLAINED_EPISODES + 1)))
        fit = np.cumsum([row.size or 0 for row in rows]) <= limits.MAX_EXPLAINED_TRACE_BYTES
        since = None
        if (room := min(int(fit.sum()), limits.MAX_EXPLAINED_EPISODES)) < len(rows):
            edge = rows[room].created_at
            rows = [row for row in rows if row.created_at > edge]
            since = Condition("date", ">", edge.isoformat())
        starts = {row.number: Start(row, {}) for row in reversed(rows)}
        for numbers in in_chunks(list(starts)):
            _add_values(connection, {number: starts[number] for number in numbers})
    return list(starts.values()), since


def _add_values(connection: sa.Connection, starts: dict[int, Start]) -> None:
    """Parameters come from the rows that filters read, which they share with metrics."""
    value = episode_values.c
    named = sa.select(*value["episode", "name", "number", "text"]).where(value.episode.in_(starts))
    for episode, name, number, text in connection.execute(named):
        row, values = starts[episode]
        if (own := text if number is None else number) is not None:
            is_param = name in row.params and name not in row.metrics
            values[(_PARAMS if is_param else "metrics.") + name] = own
    stored = sa.select(traces).where(traces.c.episode.in_(starts)).execution_options(yield_per=16)
    for episode, data in connection.execute(stored):
        starts[episode].values.update(_name_start(Trace.from_bytes(data)))


def _name_start(trace: Trace) -> Iterator[tuple[str, float]]:
    if (start := read_start(trace)) is None:
        return
    taken = {"step", "reward", "action", *(name_series(name) for name in trace.signals)}
    for names in name_observation(trace, len(start)):
        for name, value in zip(map(name_series, names), start.tolist(), strict=True):
            # In a search, the first of two series with one name counts.
            if name not in taken and np.isfinite(value):
                yield f"start({spell_name(name)})", value
            taken.add(name)


def list_features(starts: Sequence[Start]) -> tuple[list[Feature], list[Feature]]:
    """Those that tell tasks apart, and those that vary within a task."""
    columns: dict[str, dict[int, float | str]] = defaultdict(dict)
    for at, start in enumerate(starts):
        for name, value in start.values.items():
            columns[name][at] = value
    measured = {name.replace("metrics.", _PARAMS, 1) for name in columns if name[0] == "m"}
    whole = [
        feature
        for name, column in columns.items()
        if name[0] != "m" and name not in measured and _can_be_named(name)
        for feature in _as_features(name, column, len(starts))
    ]
    scopes = _list_scopes(starts)
    features: dict[Hashable, Feature] = {}
    for feature in whole + [_as_size(each) for each in whole if _has_both_signs(each)]:
        for scope, inside in scopes.items():
            # A parameter means the same everywhere, and an observation only in its environment.
            if inside is None and not feature.name.startswith(_PARAMS):
                continue
            values = feature.values if inside is None else np.where(inside, feature.values, np.nan)
            if len(np.unique(values[~np.isnan(values)])) > 1:
                own = dataclasses.replace(feature, values=values, scope=scope)
                features.setdefault(values.tobytes(), own)  # a number has several names
    places = ({at: getattr(e.row, key) for at, e in enumerate(starts)} for key in ("task", "env"))
    tasks = [
        _as_texts(key, column, len(starts))
        for key, column in zip(("task", "env"), places, strict=True)
        if len(set(column.values())) > 1
    ]
    return tasks, list(features.values())


def as_sample(starts: Sequence[Start], bystanders: Sequence[Start]) -> Sample:
    """The bystanders follow, and take no part in the search."""
    hidden = len(bystanders)
    rows = [each.row for each in starts]
    policies = _list_policies(rows)
    kinds = [
        (
            policy,
            row.env,
            row.task,
            frozenset((k, type(v)) for k, v in values.items() if k[0] != "m"),
        )
        for policy, (row, values) in zip(policies, starts, strict=True)
    ]
    seeds = [row.seed or (row.number,) for row in rows]
    failed = [{"failure": 1.0, "success": 0.0}.get(row.outcome, np.nan) for row in rows]
    numbered = (number_alike([*keys, *[None] * hidden]) for keys in (seeds, policies, kinds))
    is_searched = np.arange(len(rows) + hidden) < len(rows)
    return Sample(is_searched, np.array(failed + [np.nan] * hidden), *numbered)


def as_conditions(rule: Rule) -> list[Condition]:
    scope = [Condition(field, "=", value) for field, value in rule[0].feature.scope]
    return [*scope, *map(_as_condition, rule)]


def spell_rule(rule: Rule) -> str:
    scope = [f"the {field} is {value or 'unnamed'}" for field, value in rule[0].feature.scope]
    return " and ".join([*scope, *map(_spell_cut, rule)]).replace("the env is", "it is in")


def _as_condition(cut: Cut) -> Condition:
    feature = cut.feature
    value = feature.texts[int(cut.value)] if feature.texts else spell(cut.value)
    return Condition(f"abs({feature.name})" if feature.is_size else feature.name, cut.op, value)


def _spell_cut(cut: Cut) -> str:
    name, value = cut.feature.name, _as_condition(cut).value
    if name.startswith("start("):
        subject = f"{name[6:-1].strip('`').replace('_', ' ')} starts"
    else:
        subject = {"task": "the task is", "env": "it is in"}.get(name, f"{name[len(_PARAMS) :]} is")
    if cut.feature.is_size:
        return f"{subject} {({'<': 'within', '>': 'beyond', '=': 'at'})[cut.op]} ±{value}"
    equals = "at " * name.startswith("start(")
    return f"{subject} {({'<': 'below ', '>': 'above ', '=': equals})[cut.op]}{value}"


def _can_be_named(field: str) -> bool:
    condition = Condition(field, ">", "0")
    try:
        is_quoted = field.startswith("start(") and str(condition).startswith('"')
        return not is_quoted and parse_where(str(condition)) == [condition]
    except InputError:
        return False


def _as_features(name: str, column: dict[int, float | str], size: int) -> Iterator[Feature]:
    numbers = {at: value for at, value in column.items() if not isinstance(value, str)}
    texts = {at: value for at, value in column.items() if isinstance(value, str)}
    if numbers and any(parse_number(text) is not None for text in set(texts.values())):
        return  # a filter for 1 would also find "1"
    if numbers:
        yield Feature(name, _spread(numbers, size))
    if 1 < len(set(texts.values())) <= _MOST_TEXTS:
        yield _as_texts(name, texts, size)


def _as_texts(name: str, column: dict[int, Any], size: int) -> Feature:
    codes = dict(zip(column, number_alike(column.values()).tolist(), strict=True))
    return Feature(name, _spread(codes, size), list(dict.fromkeys(column.values())))


def _spread(column: dict[int, Any], size: int) -> Floats:
    values = np.full(size, np.nan)
    values[list(column)] = list(column.values())
    return values


def _has_both_signs(feature: Feature) -> bool:
    is_start = feature.name.startswith("start(")
    return is_start and bool((feature.values < 0).any() and (feature.values > 0).any())


def _as_size(feature: Feature) -> Feature:
    return dataclasses.replace(feature, values=np.abs(feature.values), is_size=True)


def _list_scopes(starts: Sequence[Start]) -> dict[tuple[tuple[str, str | None], ...], Any]:
    """Each environment and each of its tasks, with their episodes. None stands for several."""
    envs, tasks = (np.array([getattr(e.row, k) for e in starts], object) for k in ("env", "task"))
    is_one = len(set(envs)) == 1
    scopes: dict[tuple[tuple[str, str | None], ...], Any] = {(): None}
    for env in dict.fromkeys(envs):
        scope, inside = () if is_one else (("env", env),), envs == env
        scopes[scope] = inside
        for task in own if len(own := dict.fromkeys(tasks[inside])) > 1 else ():
            scopes[(*scope, ("task", task))] = inside & (tasks == task)
    return scopes


def _list_policies(rows: Sequence[sa.Row[Any]]) -> list[Hashable]:
    """A checkpoint of a run or, while that trains, a short stretch of it."""
    others = [row for row in rows if row.phase != "eval"]
    is_moving = len({row.checkpoint for row in others}) > max(len(others) / 5, 1)
    training = [row for row in others if is_moving or row.phase == "train"]
    training.sort(key=lambda row: (row.run_id, row.checkpoint or 0))
    periods = {row.number: at // _PERIOD for at, row in enumerate(training)}
    return [
        (row.run_id, "period", periods[row.number])
        if row.number in periods
        else (row.run_id, row.checkpoint)
        for row in rows
    ]
