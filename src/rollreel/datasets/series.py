"""A trace's values as named columns, whatever their nesting."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollreel import limits
from rollreel.core.trace import Series, Trace

Values = NDArray[Any]
"""Numbers with NaN for a gap, or else objects: text, numbers among it, and None."""
Columns = dict[str, Values]


def split(name: str, series: Series) -> Columns:
    """`NAME`, `NAME[0]` or `NAME.key`. There are none for a series that is too wide."""
    if not len(series):
        return {}
    if isinstance(series, np.ndarray):
        rows = series.reshape(len(series), -1)
        if rows.shape[1] > limits.MAX_OBSERVATION_SIZE:
            return {}
        names = [name] if series.ndim == 1 else [f"{name}[{at}]" for at in range(rows.shape[1])]
        return dict(zip(names, rows.T, strict=True))
    found: dict[str, dict[int, Any]] = {}
    for step, value in enumerate(series):
        for key, leaf in _flatten(name, value):
            found.setdefault(key, {})[step] = leaf
            if len(found) > limits.MAX_OBSERVATION_SIZE:
                return {}
    return {key: _fill(leaves, len(series)) for key, leaves in found.items()}


def is_blank(series: Series) -> bool:
    return not len(series) or (isinstance(series, list) and all(each is None for each in series))


def read_names(trace: Trace, kind: str, count: int) -> list[str]:
    """Of the actions or the observation. Empty unless each number has its own."""
    is_disproved = kind == "observation" and trace.has_disproved_observations
    labels = None if is_disproved else trace.labels.get(kind)
    names = list(map(str, labels)) if isinstance(labels, list | tuple) else []
    return names if len(set(names)) == len(names) == count else []


def has_changed_actions(trace: Trace) -> bool:
    """Whether a training script's wrapper did more to them than to repeat them."""
    replay = trace.replay or {}
    if (played := replay.get("actions")) is None:
        return False
    marks = replay.get("marks", range(len(played) + 1))
    given = split("", trace.actions)
    firsts = split("", [played[at] for at in marks[:-1] if at < len(played)])
    return given.keys() != firsts.keys() or any(
        not np.array_equal(given[name], firsts[name]) for name in given
    )


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from _flatten(f"{name}.{key}", value[key])
    elif isinstance(value, np.ndarray) and not value.ndim:
        yield name, value[()]
    elif isinstance(value, list | tuple | np.ndarray):
        for at, each in enumerate(value.flat if isinstance(value, np.ndarray) else value):
            yield from _flatten(f"{name}[{at}]", each)
    elif value is not None:
        yield name, value


def _fill(leaves: dict[int, Any], length: int) -> Values:
    values = np.array(list(leaves.values()))
    is_numbers = values.dtype.kind in "biuf"
    if is_numbers and len(values) == length:
        return values
    column = np.full(length, np.nan if is_numbers else None)
    column[list(leaves)] = values if is_numbers else list(map(str, leaves.values()))
    return column
