"""The least, greatest and last value of each scalar signal, by which episodes are searched."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rollreel.episodes.trace import Series, Trace


class Extremes(NamedTuple):
    """Each step is the first at which the player shows that value."""

    name: str
    min: float
    min_step: int
    max: float
    max_step: int
    last: float
    last_step: int


def list_extremes(trace: Trace, prefix: str = "") -> Iterator[Extremes]:
    """An agent's signals are named `AGENT/NAME`. Values that are not finite are left out."""
    # A reward belongs to the state that it led to.
    series = {name: (values, 0) for name, values in trace.signals.items()}
    for name, (values, first_step) in (series | {"reward": (trace.rewards, 1)}).items():
        if found := _extremes(prefix + name, values, first_step):
            yield found
    for agent, own in trace.agents.items():
        yield from list_extremes(own, f"{prefix}{agent}/")


def _extremes(name: str, values: Series, first_step: int) -> Extremes | None:
    if isinstance(values, list) or values.ndim != 1:
        return None
    steps = np.isfinite(values).nonzero()[0]
    if not len(steps):
        return None
    known = values[steps]
    low, high, last = (
        (float(known[at]), int(steps[at]) + first_step)
        for at in (known.argmin(), known.argmax(), -1)
    )
    return Extremes(name, *low, *high, *last)
