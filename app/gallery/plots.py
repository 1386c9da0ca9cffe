"""The small plot on a card that has no poster."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollreel.core.trace import Trace

_COLUMNS = 100
_LARGEST = 1e100  # beyond this, the arithmetic of a scale would overflow


@dataclass(frozen=True)
class Line:
    name: str
    low: float
    high: float
    pieces: list[list[tuple[float, float]]]
    """Places in percent, from the top left. A step without a value parts two pieces."""


def choose_line(trace: Trace) -> Line | None:
    """The first series that has a shape. Failing that, the first that has a value."""
    plain = None
    for name, values, telling in _list_series(trace):
        if not (is_known := np.abs(values) < _LARGEST).any():
            continue
        known = telling[np.abs(telling) < _LARGEST]
        if len(known) and known.min() < known.max():
            return _draw(name, values, is_known)
        plain = plain or _draw(name, values, is_known)
    return plain


def _list_series(trace: Trace) -> Iterator[tuple[str, NDArray[Any], NDArray[Any]]]:
    """Each with what must vary for it to tell anything: steady rewards sum to a straight line."""
    if np.isfinite(trace.rewards).any():
        with np.errstate(all="ignore"):
            so_far = np.concatenate([[0], np.cumsum(trace.rewards)])
        yield "return so far", so_far, trace.rewards
    named: list[tuple[str, Any]] = list(trace.signals.items())
    if (rows := trace.observations) is not None and rows.ndim == 2:
        names = trace.labels.get("observation") or ()
        stem = "wrapped_obs" if trace.is_wrapped else "obs"
        if len(names) != rows.shape[1] or trace.is_wrapped:
            names = [f"{stem}[{at}]" for at in range(rows.shape[1])]
        named += zip(names, rows.T, strict=True)
    for name, series in [*named, ("action", trace.actions)]:
        if isinstance(series, np.ndarray) and series.ndim == 1 and series.dtype.kind in "buif":
            yield (
                "".join(filter(str.isprintable, str(name))),
                (values := series.astype(float)),
                values,
            )


def _draw(name: str, values: NDArray[Any], is_known: NDArray[np.bool_]) -> Line:
    """A column keeps its lowest and its highest value, so that no spike is lost."""
    low, high = float(values[is_known].min()), float(values[is_known].max())
    pieces: list[list[tuple[float, float]]] = [[]]
    for steps in np.array_split(np.arange(len(values)), min(_COLUMNS, len(values))):
        if not len(steps := steps[is_known[steps]]):
            pieces.append([])
            continue
        for step in sorted({steps[values[steps].argmin()], steps[values[steps].argmax()]}):
            height = (values[step] - low) / (high - low) if high > low else 0.5
            pieces[-1].append((100 * step / max(len(values) - 1, 1), 100 * (1 - height)))
    return Line(name, low, high, [piece for piece in pieces if piece])
