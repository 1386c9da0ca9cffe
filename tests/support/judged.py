"""Episodes whose outcome under a rule can be told at a glance."""

import numpy as np

from rollreel.core.trace import Ending, Trace
from tests.support.stock import episode
from tests.support.traced import store

FIRST_RULE = "return>=5"


def tilted(seed, *, has_angle=True, **fields):
    """Its return is its seed, and its `angle` peaks at a tenth of that."""
    angle = np.array([0, -seed / 10, 0.0])
    trace = Trace(
        rewards=np.array([0.0, seed]),
        actions=np.zeros(2),
        signals={"angle": angle} if has_angle else {},
        ending=Ending(terminated=True, truncated=False),
    )
    outcome, reason = ("success", "succeeded") if seed >= 5 else ("failure", "fell short")
    defaults = {"outcome": outcome, "reason": reason, "rule": FIRST_RULE, "ended": "terminated"}
    return episode(seed=seed, return_=seed, length=2, **defaults | fields), trace


def stock_tilted(library, seeds=range(10), **fields):
    """Their ids."""
    pairs = [tilted(seed, **fields) for seed in seeds]
    store(library, pairs)
    return [each.id for each, _ in pairs]
