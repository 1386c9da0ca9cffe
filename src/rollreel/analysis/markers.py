"""The steps worth jumping to, in one episode or between several."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rollreel.core.trace import Series, Trace
from rollreel.core.values import as_json

_MOST_AGENTS = 4


@dataclass(frozen=True)
class Marker:
    kind: Literal["success", "drop", "difference"]
    label: str
    step: int


def find_markers(trace: Trace, first_success: float | None = None) -> list[Marker]:
    """The first success and the sharpest drops of reward and value, in the order of their steps."""
    watched = {"Reward drops": np.append(np.nan, trace.rewards)}
    agents = {f"Value of {name} drops": _value(own) for name, own in trace.agents.items()}
    if len(agents) > _MOST_AGENTS:
        sharpest = min(agents, key=lambda label: _changes(agents[label])[1].min(initial=0))
        agents = {f"{sharpest}, the most of {len(agents)} agents": agents[sharpest]}
    watched |= {"Value drops": _value(trace)} | agents
    drops = {label: _sharpest_drop(values) for label, values in watched.items()}
    markers = [Marker("drop", label, step) for label, step in drops.items() if step is not None]
    if first_success is not None:
        markers.append(Marker("success", "First success", int(first_success)))
    return sorted(markers, key=lambda marker: marker.step)


def first_difference(actions: Sequence[Series]) -> int | None:
    """The first step at which two of the episodes that are still going act differently."""
    longest = max(actions, key=len, default=[])
    steps = (_first_difference(own, longest[: len(own)]) for own in actions if len(own))
    return min((step for step in steps if step is not None), default=None)


def _value(trace: Trace) -> np.ndarray:
    values = trace.signals.get("value")
    return values if isinstance(values, np.ndarray) and values.ndim == 1 else np.empty(0)


def _changes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The known steps after the first, and how far each lies from the one before it."""
    steps = np.flatnonzero(np.isfinite(values))
    return steps[1:], np.diff(values[steps].astype(float))


def _sharpest_drop(values: np.ndarray) -> int | None:
    steps, changes = _changes(values)
    return int(steps[changes.argmin()]) if (changes < 0).any() else None


def _first_difference(one: Series, other: Series) -> int | None:
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray) and one.shape == other.shape:
        # The same action may be stored in single and in double precision.
        tolerance = 1e-6 if one.dtype != other.dtype else 0
        same = np.isclose(one, other, rtol=tolerance, atol=0, equal_nan=True)
        differs = list(np.atleast_1d((~same).reshape(len(one), -1).any(axis=1)))
    else:
        differs = [as_json(a) != as_json(b) for a, b in zip(one, other, strict=True)]
    return next((step for step, is_different in enumerate(differs) if is_different), None)
