"""Episodes of 100 steps whose signal `tilt` is 1 in some stretches, for searches to find."""

import numpy as np

from rollreel.core.trace import Trace
from tests.support.stock import episode
from tests.support.traced import store

TILTS = "ever(tilt > 0.5)"


def stock_tilting(library, stretches, seeds=(0,), **fields):
    """With None for the stretches, they lack the signal."""
    tilt = np.zeros(101)
    for first, last in stretches or ():
        tilt[first : last + 1] = 1
    signals = {} if stretches is None else {"tilt": tilt}
    trace = Trace(rewards=np.ones(100), actions=np.arange(100) % 2, signals=signals)
    fields = {"outcome": "failure", "return_": 1.0} | fields
    made = [episode(length=100, seed=seed, **fields) for seed in seeds]
    store(library, [(each, trace) for each in made])
    return made
