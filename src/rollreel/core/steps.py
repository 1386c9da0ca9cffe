"""An episode's steps as named series, and what an expression comes to over them, in NumPy.

N steps have N+1 states. A state has its observation and signals, the action that was taken in it,
and the reward that led to it. NaN is a gap, and a condition is 1, 0 or NaN where it cannot be
told. library/search.py has DuckDB do the same for many episodes.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollreel import limits
from rollreel.core.expressions import AGGREGATES, OF_CONDITIONS, TEXT, Node, code_of, name_series
from rollreel.core.parsing import OPERATORS
from rollreel.core.trace import WRAPPED, Series, Trace
from rollreel.core.values import from_tensor

Values = NDArray[Any]
Named = Iterator[tuple[str, Values | None]]
Stretch = tuple[int, int]

CHOICE = " = "
"""Between an action and one of its names. No series has a space in its name."""
_ANY = ""  # actions that are text themselves

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.float_power,
    "abs": np.abs,
}
_REDUCERS: dict[str, Callable[[Values], Any]] = {
    "min": np.min,
    "max": np.max,
    "mean": np.mean,
    "sum": np.sum,
    "last": lambda values: values[-1],
}


class StepSeries:
    """One episode's series. Where only a part of one was kept, it goes by the function that it is
    enough for, as in `last(angle)`."""

    def __init__(self, trace: Trace) -> None:
        self.states = len(trace.rewards) + 1
        named: dict[str, Values | None] = {}
        listed = itertools.chain([("step", np.arange(self.states))], _read(trace, self.states))
        for name, values in itertools.islice(listed, limits.MAX_SERIES):
            named.setdefault(name_series(name), values)
        self.names = {*named, *itertools.islice(_list_choices(trace), limits.MAX_SERIES)}
        """Also those that have a label and no value, and a discrete action's, with CHOICE."""
        self.series = {name: values for name, values in named.items() if values is not None}

    def list_lacking(self, tree: Node) -> list[str]:
        return [
            each.name.removeprefix(TEXT)
            for aggregate in tree.find(*AGGREGATES)
            for each in aggregate.find("series")
            if not find_series(aggregate, each.name, self.series)
        ]

    def compute(self, tree: Node, facts: Mapping[str, float]) -> float:
        """It must lack nothing. A fact that is not given is NaN."""

        def read(node: Node) -> Any:
            if node.kind == "fact":
                return facts.get(node.name, math.nan)
            return _aggregate(node.kind, self._read_argument(node, facts))

        return float(evaluate(tree, read))

    def find_stretches(self, tree: Node, facts: Mapping[str, float]) -> list[Stretch]:
        """The steps that decide the first of its functions that has any, in runs."""
        for aggregate in tree.find(*AGGREGATES):
            if not self.list_lacking(aggregate):
                marks = _mark(aggregate, self._read_argument(aggregate, facts))
                edges = np.flatnonzero(np.diff(marks, prepend=False, append=False)).tolist()
                if edges:
                    return [(a, b - 1) for a, b in zip(edges[::2], edges[1::2], strict=True)]
        return []

    def _read_argument(self, aggregate: Node, facts: Mapping[str, float]) -> Values:
        def read(node: Node) -> Any:
            if node.kind == "fact":
                return facts.get(node.name, math.nan)
            return self.series[find_series(aggregate, node.name, self.series) or ""].astype(float)

        return np.broadcast_to(evaluate(aggregate.parts[0], read), self.states)


def replay_may_bring(trace: Trace, names: Iterable[str]) -> bool:
    """Whether any of these series is an observation that it lacks, and that a replay gives."""
    if not trace.replay_may_observe:
        return False
    parts = {"": trace} | {f"{agent}/": own for agent, own in trace.agents.items()}
    if all(own.first_observation is None for own in parts.values()):
        return True  # earlier versions did not name a dict's keys
    observed = {
        name_series(prefix + name)
        for prefix, own in parts.items()
        if (row := own.first_observation) is not None
        for whole in [dataclasses.replace(own, observations=row[None])]
        for name, _ in _read_observations(whole, _as_names(own.labels.get("observation")), 1)
    }
    return not observed.isdisjoint(names)


def find_misnamed(node: Node, names: Collection[str]) -> tuple[Node, list[str]] | None:
    """A text that is compared with an action and names none, with those that do."""
    for own, other in (node.parts, node.parts[::-1]) if node.kind in ("=", "!=") else ():
        name = (own.parts[0] if own.kind == "last" else own).name
        if name.startswith(TEXT) and other.kind == "number":
            start = f"{name.removeprefix(TEXT)}{CHOICE}"
            choices = [each.removeprefix(start) for each in names if each.startswith(start)]
            if choices and _ANY not in choices and other.number not in map(code_of, choices):
                return other, choices
    return next(filter(None, (find_misnamed(part, names) for part in node.parts)), None)


def find_series(aggregate: Node, name: str, kept: Container[str]) -> str | None:
    """The series that serves a name in this function: the whole, or else a part that is enough."""
    if name in kept:
        return name
    part = f"{'ever' if aggregate.kind == 'first' else aggregate.kind}({name})"
    return part if aggregate.parts[0].kind == "series" and part in kept else None


def evaluate(node: Node, read: Callable[[Node], Any]) -> Any:
    """`read` gives the numbers of each name and aggregate."""
    if node.kind == "number":
        return np.float64(node.number)
    if node.kind in ("series", "fact", *AGGREGATES):
        return np.asarray(read(node), float)
    parts = [evaluate(part, read) for part in node.parts]
    if node.kind in _ARITHMETIC:
        with np.errstate(all="ignore"):
            return _ARITHMETIC[node.kind](*parts)
    if node.kind in OPERATORS:
        is_gap = np.isnan(parts[0]) | np.isnan(parts[1])
        return np.where(is_gap, np.nan, OPERATORS[node.kind](*parts))
    a, b = truth_of(parts[0]), truth_of(parts[-1])
    if node.kind == "not":
        return 1 - a
    decisive = float(node.kind == "or")  # one side is enough, whatever the other is
    return np.where((a == decisive) | (b == decisive), decisive, a * b)


def truth_of(values: Any) -> Any:
    return np.abs(np.sign(values))


def as_facts(values: Mapping[str, Any]) -> dict[str, float]:
    """An episode's own numbers and texts, by the names that an expression has for them."""
    return dict(each for name, value in values.items() for each in _flatten(name, value))


def _aggregate(function: str, values: Values) -> float:
    if function == "start":
        return float(values[0]) if np.isfinite(values[0]) else math.nan
    if function not in OF_CONDITIONS:
        finite = values[np.isfinite(values)]
        with np.errstate(all="ignore"):
            return float(_REDUCERS[function](finite)) if len(finite) else math.nan
    truth = truth_of(values)
    met = np.flatnonzero(truth == 1)
    if function == "always":
        return math.nan if np.isnan(truth).all() else float(not (truth == 0).any())
    if function == "first":
        return float(met[0]) if len(met) else math.nan
    return float(len(met) > 0 if function == "ever" else len(met))


def _mark(aggregate: Node, values: Values) -> Any:
    function = aggregate.kind
    if function in ("min", "max"):
        return values == _aggregate(function, values)
    if function == "start":
        return np.arange(len(values)) == 0
    if function == "last":
        return np.arange(len(values)) == max(np.flatnonzero(np.isfinite(values)), default=-1)
    if function in OF_CONDITIONS or aggregate.parts[0].is_condition:
        return truth_of(values) == (function != "always")
    return np.zeros(len(values), bool)


def _read(trace: Trace, states: int) -> Named:
    """The first of two with one name counts."""
    labels = {kind: _as_names(trace.labels.get(kind)) for kind in ("action", "observation")}
    yield from _split("reward", np.concatenate([[np.nan], trace.rewards]), states)
    actions = dict(_split("action", trace.actions, states))
    yield from actions.items()
    if (chosen := actions.get("action")) is not None and labels["action"]:
        yield TEXT + "action", _name_choices(chosen - trace.first_action, labels["action"])
    for name, series in trace.signals.items():
        yield from _split(name, series, states)
    yield from _read_observations(trace, labels["observation"], states)
    if len(labels["action"]) == len(numbers := [v for k, v in actions.items() if "[" in k]):
        yield from zip(labels["action"], numbers, strict=True)
    yield from _read_ending(trace, states)
    for agent, own in trace.agents.items():
        for name, values in _read(own, states):
            start = next(each for each in ("last(", "start(", TEXT, "") if name.startswith(each))
            if "(" not in (rest := name.removeprefix(start)):
                yield f"{start}{agent}/{rest}", values


def _list_choices(trace: Trace, prefix: str = "") -> Iterator[str]:
    start = f"{name_series(prefix)}action{CHOICE}"
    if isinstance(trace.actions, list) and any(isinstance(each, str) for each in trace.actions):
        yield start + _ANY
    else:
        yield from (start + label for label in _as_names(trace.labels.get("action")))
    for agent, own in trace.agents.items():
        yield from _list_choices(own, f"{prefix}{agent}/")


def name_observation(trace: Trace, size: int) -> list[list[str]]:
    """Each way to name the numbers of its observations, with its labels first."""
    labels = _as_names(trace.labels.get("observation"))
    is_disproved = trace.has_disproved_observations
    whole = WRAPPED if trace.is_wrapped else "obs"
    # The labels come first also since a dict may have the key `obs`.
    ways = [labels] * (size == len(labels) and not is_disproved)
    return [*ways, [f"{whole}[{index}]" for index in range(size)], *[[whole]] * (size == 1)]


def _read_observations(trace: Trace, labels: list[str], states: int) -> Named:
    kept = {"{}": trace.observations} if trace.observations is not None else {}
    ends = ("last({})", -1, trace.last_observation), ("start({})", 0, trace.first_observation)
    for form, state, row in () if kept else ends:
        if row is not None:
            kept[form] = np.full((states, row.size), np.nan)
            kept[form][state] = row.ravel()
    for form, rows in kept.items():
        columns = _list_columns(rows.reshape(len(rows), -1), states)
        for names in name_observation(trace, len(columns)):
            yield from zip(map(form.format, names), columns, strict=True)
    yield from ((name, None) for name in labels)


def _read_ending(trace: Trace, states: int) -> Named:
    """Each info's flags and last values are kept, also of keys that are no signals."""
    for name, step in trace.ending.first_true.items() if trace.ending else ():
        yield f"ever({name})", np.arange(states) == (-1 if step is None else step)
    for name, number in as_facts(trace.ending.info).items() if trace.ending else ():
        if not math.isnan(number):
            yield f"last({name})", np.where(np.arange(states) == states - 1, number, np.nan)


def _split(name: str, series: Series, states: int) -> Named:
    if isinstance(series, list):
        columns: dict[str, Values] = {}
        for state, value in enumerate(series[:states]):
            for key, number in _flatten(name, value):
                if key not in columns and len(columns) < limits.MAX_SERIES:
                    columns[key] = np.full(states, np.nan)
                if key in columns:
                    columns[key][state] = number
        yield from ((key, None if np.isnan(v).all() else v) for key, v in columns.items())
    elif series.ndim == 1:
        yield name, _list_columns(series[:, None], states)[0]
    elif series.ndim == 2 and series.shape[1] <= limits.MAX_OBSERVATION_SIZE:
        found = _list_columns(series, states)
        yield from ((f"{name}[{index}]", values) for index, values in enumerate(found))
        yield from [(name, found[0])] if len(found) == 1 else []


def _list_columns(rows: Values, states: int) -> list[Values | None]:
    """One value for each state, or None for a column that has only gaps."""
    if len(rows) < states:
        rows = np.concatenate([rows, np.full((states - len(rows), rows.shape[1]), np.nan)])
    is_blank: Any = np.isnan(rows).all(axis=0).tolist()
    return [None if blank else rows[:states, index] for index, blank in enumerate(is_blank)]


def _flatten(name: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value := from_tensor(value), np.ndarray | np.generic):
        value = value.tolist() if value.size <= limits.MAX_OBSERVATION_SIZE else None
    if isinstance(value, str):
        yield TEXT + name, code_of(value)
    elif isinstance(value, int | float):
        yield name, float(value) if isinstance(value, float) or abs(value) < 1e300 else math.nan
    elif isinstance(value, Mapping):
        for key, part in value.items():
            yield from _flatten(f"{name}.{key}", part)
    elif isinstance(value, list | tuple) and len(value) <= limits.MAX_OBSERVATION_SIZE:
        for index, part in enumerate(value):
            if not isinstance(part, list):
                yield from _flatten(f"{name}[{index}]", part)
        yield from _flatten(name, value[0]) if len(value) == 1 else ()


def _name_choices(actions: Values, labels: list[str]) -> Values:
    is_named = np.isin(actions, np.arange(len(labels)))
    return np.take(_list_codes(tuple(labels)), np.where(is_named, actions, -1).astype(int))


@functools.lru_cache
def _list_codes(labels: tuple[str, ...]) -> Values:
    return np.array([*map(code_of, labels), np.nan])


def _as_names(labels: Any) -> list[str]:
    return list(map(str, labels)) if isinstance(labels, list | tuple) else []
