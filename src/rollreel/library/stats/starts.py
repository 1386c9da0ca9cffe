"""How a side's episodes started: their tasks, parameters and first observations, as features that
the filter language can name."""

import dataclasses
import functools
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from rollreel import limits
from rollreel.analysis.conditions import (
    Cut,
    Floats,
    OutcomeSample,
    Rule,
    StartFeature,
    number_alike,
)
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
_CHUNK = 100
_PARAMS, _START = "params.", "start("


class Start(NamedTuple):
    row: sa.Row[Any]
    values: dict[str, float | str]
    """By the field that a condition would name."""

    @property
    def is_observed(self) -> bool:
        return any(name.startswith(_START) for name in self.values)


def read_starts(library: Library, query: Query) -> tuple[list[Start], Condition | None]:
    """The episodes that count, oldest first. Of too many, the latest, and what selects those."""
    chosen = sa.select(*episodes.c[tuple(_COLUMNS.split())])
    chosen = chosen.order_by(episodes.c.created_at.desc(), episodes.c.number.desc())
    starts: list[Start] = []
    size = values = 0
    with library.database.read() as connection:
        chosen = chosen.where(Selection(connection, query).counted)
        rows = list(connection.execute(chosen.limit(limits.MAX_EXPLAINED_EPISODES + 1)))
        for some in in_chunks(rows[: limits.MAX_EXPLAINED_EPISODES], _CHUNK):
            if size > limits.MAX_EXPLAINED_TRACE_BYTES or values > limits.MAX_EXPLAINED_VALUES:
                break
            own = {row.number: Start(row, {}) for row in some}
            _add_params(connection, own)
            size += _add_observations(connection, own)
            values += sum(len(each.values) for each in own.values())
            starts += own.values()
    if len(starts) == len(rows):
        return starts[::-1], None
    edge = rows[len(starts)].created_at
    later = [each for each in reversed(starts) if each.row.created_at > edge]
    return later, Condition("date", ">", edge.isoformat())


def _add_params(connection: sa.Connection, starts: dict[int, Start]) -> None:
    """From the rows that filters read, which they share with metrics."""
    value = episode_values.c
    named = sa.select(*value["episode", "name", "number", "text"]).where(value.episode.in_(starts))
    for episode, name, number, text in connection.execute(named):
        row, values = starts[episode]
        if name in row.params and (own := text if number is None else number) is not None:
            values[_PARAMS + name] = own


def _add_observations(connection: sa.Connection, starts: dict[int, Start]) -> int:
    """Returns the bytes that it read."""
    stored = sa.select(traces).where(traces.c.episode.in_(starts)).execution_options(yield_per=16)
    size = 0
    for episode, data in connection.execute(stored):
        starts[episode].values.update(_name_start(Trace.from_bytes(data)))
        size += len(data)
    return size


def _name_start(trace: Trace) -> Iterator[tuple[str, float]]:
    if (start := read_start(trace)) is None:
        return
    # In a search, the first of two series with one name counts.
    taken = set(map(_name_field, ("step", "reward", "action", *trace.signals)))
    for names in name_observation(trace, len(start)):
        for field, value in zip(map(_name_field, names), start.tolist(), strict=True):
            if field not in taken and math.isfinite(value):
                yield field, value
            taken.add(field)


@functools.lru_cache(limits.MAX_SERIES)
def _name_field(name: str) -> str:
    return f"{_START}{spell_name(name_series(name))})"


def list_features(starts: Sequence[Start]) -> tuple[list[StartFeature], list[StartFeature]]:
    """Those that tell tasks apart, and those that vary within a task."""
    columns: dict[str, dict[int, float | str]] = defaultdict(dict)
    for at, start in enumerate(starts):
        for name, value in start.values.items():
            columns[name][at] = value
    # A metric is a result, and a filter cannot tell it from a parameter of its name.
    measured = {_PARAMS + name for start in starts for name in start.row.metrics}
    whole = [
        feature
        for name, column in columns.items()
        if name not in measured and _can_be_named(name)
        for feature in _as_features(name, column, len(starts))
    ]
    scopes = _list_scopes(starts)
    features: dict[int, StartFeature] = {}
    for feature in whole + [_as_size(each) for each in whole if _has_both_signs(each)]:
        for scope, inside in scopes.items():
            # A parameter means the same everywhere, and an observation only in its environment.
            if inside is not None or feature.name.startswith(_PARAMS):
                own = dataclasses.replace(feature, scope=scope, inside=inside)
                values = own.values
                if len(np.unique(values[~np.isnan(values)])) > 1:
                    features.setdefault(hash(values.tobytes()), own)  # a number has several names
    places = ({at: getattr(e.row, key) for at, e in enumerate(starts)} for key in ("task", "env"))
    tasks = [
        _as_texts(key, column, len(starts))
        for key, column in zip(("task", "env"), places, strict=True)
        if len(set(column.values())) > 1
    ]
    return tasks, list(features.values())


def list_patchy(starts: Sequence[Start]) -> list[str]:
    """The parameters that only some episodes of a task have."""
    sizes = Counter((row.env, row.task) for row, _ in starts)
    given = Counter(
        (name.removeprefix(_PARAMS), (row.env, row.task))
        for row, values in starts
        for name in values
        if name.startswith(_PARAMS)
    )
    return sorted({name for (name, task), count in given.items() if count < sizes[task]})


def as_sample(starts: Sequence[Start], bystanders: Sequence[Start]) -> OutcomeSample:
    """The bystanders follow, and take no part in the search."""
    hidden = len(bystanders)
    rows = [each.row for each in starts]
    policies = _list_policies(rows)
    # Which episodes lack a value may depend on their outcome, so those are a stratum of their own.
    kinds = [
        (policy, row.env, row.task, hash(frozenset((k, type(v)) for k, v in values.items())))
        for policy, (row, values) in zip(policies, starts, strict=True)
    ]
    seeds = [row.seed or (row.number,) for row in rows]
    cases = [
        (seed, row.env, row.task, str(sorted(row.params.items())))
        for seed, row in zip(seeds, rows, strict=True)
    ]
    failed = [{"failure": 1.0, "success": 0.0}.get(row.outcome, np.nan) for row in rows]
    numbered = (number_alike([*keys, *[None] * hidden]) for keys in (seeds, cases, policies, kinds))
    is_searched = np.arange(len(rows) + hidden) < len(rows)
    return OutcomeSample(is_searched, np.array(failed + [np.nan] * hidden), *numbered)


def as_conditions(rule: Rule) -> list[Condition]:
    scope = [Condition(field, "=", value) for field, value in rule[0].feature.scope]
    return [*scope, *map(_as_condition, rule)]


def spell_rule(rule: Rule) -> str:
    words = [
        f"{_spell_subject(field)} {value or 'unnamed'}" for field, value in rule[0].feature.scope
    ]
    fields = {_as_condition(cut).field for cut in rule}
    if len(fields) == 1 and not rule[0].feature.is_size and {e.op for e in rule} == {"<", ">"}:
        low, high = map(spell, sorted(cut.value for cut in rule))
        return " and ".join([*words, f"{_spell_subject(*fields)} between {low} and {high}"])
    return " and ".join([*words, *map(_spell_cut, rule)])


def _as_condition(cut: Cut) -> Condition:
    feature = cut.feature
    value = feature.texts[int(cut.value)] if feature.texts else spell(cut.value)
    return Condition(f"abs({feature.name})" if feature.is_size else feature.name, cut.op, value)


def _spell_subject(field: str) -> str:
    if field.startswith(_START):
        return f"{field[len(_START) : -1].strip('`').replace('_', ' ')} starts"
    own = {"task": "the task", "env": "the environment"}
    return f"{own.get(field, field.removeprefix(_PARAMS))} is"


def _spell_cut(cut: Cut) -> str:
    name = cut.feature.name
    relations = {"<": "below ", ">": "above ", "=": "at " * name.startswith(_START)}
    if cut.feature.is_size:
        relations = {"<": "within ±", ">": "beyond ±", "=": "at ±"}
    return f"{_spell_subject(name)} {relations[cut.op]}{_as_condition(cut).value or 'unnamed'}"


def _can_be_named(field: str) -> bool:
    condition = Condition(field, ">", "0")
    try:
        is_quoted = field.startswith(_START) and str(condition).startswith('"')
        return not is_quoted and parse_where(str(condition)) == [condition]
    except InputError:
        return False


def _as_features(name: str, column: dict[int, float | str], size: int) -> Iterator[StartFeature]:
    numbers = {at: value for at, value in column.items() if not isinstance(value, str)}
    texts = {at: value for at, value in column.items() if isinstance(value, str)}
    if numbers and any(parse_number(text) is not None for text in set(texts.values())):
        return  # a filter for 1 would also find "1"
    if numbers:
        yield StartFeature(name, _spread(numbers, size))
    if 1 < len(set(texts.values())) <= _MOST_TEXTS:
        yield _as_texts(name, texts, size)


def _as_texts(name: str, column: dict[int, Any], size: int) -> StartFeature:
    codes = dict(zip(column, number_alike(column.values()).tolist(), strict=True))
    return StartFeature(name, _spread(codes, size), list(dict.fromkeys(column.values())))


def _spread(column: dict[int, Any], size: int) -> Floats:
    values = np.full(size, np.nan)
    values[list(column)] = list(column.values())
    return values


def _has_both_signs(feature: StartFeature) -> bool:
    is_start = feature.name.startswith(_START)
    return is_start and bool((feature.values < 0).any() and (feature.values > 0).any())


def _as_size(feature: StartFeature) -> StartFeature:
    return dataclasses.replace(feature, column=np.abs(feature.column), is_size=True)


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
