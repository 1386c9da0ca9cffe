"""The numbers of a trace that can be charted."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from rollreel.episodes.trace import Series, Trace

Values = NDArray[np.float64]  # a row for each step from 0, and a column for each line
MOST_LINES = 8


def list_signals(traces: Iterable[Trace]) -> list[str]:
    return list(dict.fromkeys(name for trace in traces for name in find_signals(trace)))


def find_signals(trace: Trace | None) -> dict[str, Values]:
    """An agent's are named `AGENT/NAME`. What is not finite is NaN."""
    found: dict[str, Values] = {}
    for name, series in _named(trace) if trace else ():
        if isinstance(series, np.ndarray) and series.size and series.dtype.kind in "biuf":
            values = series.reshape(len(series), -1)
            if values.shape[1] <= MOST_LINES and (known := np.isfinite(values)).any():
                found.setdefault(name, np.where(known, values.astype(float), np.nan))
    return found


def value_at(values: Values | None, step: int) -> float | None:
    """Of the first line."""
    is_known = values is not None and step < len(values) and not np.isnan(values[step, 0])
    return float(values[step, 0]) if values is not None and is_known else None


def _named(trace: Trace, prefix: str = "") -> Iterator[tuple[str, Series]]:
    if len(trace.rewards) and trace.has_rewards:
        # A reward belongs to the state that it led to.
        yield f"{prefix}reward", np.append(np.nan, trace.rewards)
        yield f"{prefix}return", np.append(0, np.nancumsum(trace.rewards))
    yield f"{prefix}action", trace.actions
    for name, series in trace.signals.items():
        yield prefix + name, series
    if trace.observations is not None and trace.observations.ndim == 2:
        for name, column in zip(
            trace.labels.get("observation") or (), trace.observations.T, strict=False
        ):
            yield f"{prefix}{name}", column
    for agent, own in trace.agents.items():
        yield from _named(own, f"{prefix}{agent}/")
