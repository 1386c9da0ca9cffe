"""Simulated experiments whose truth is known, as the scores of two groups' runs."""

import numpy as np
from scipy.special import expit

from rollreel.analysis.groups import Measured, RunScore, compare_groups


def draw_rates(random, levels, spread, runs=3):
    """Runs by tasks. `levels` are the tasks' log odds."""
    shape = runs, len(levels)
    if spread == "all or nothing":
        return np.where(random.random(shape) < expit(levels), 0.97, 0.03)
    by_run, by_task = {"by run": (1, 0.3), "by task": (0, 1), "small": (0.3, 0.2)}[spread]
    luck = by_run * random.normal(size=(runs, 1)) + by_task * random.normal(size=shape)
    return expit(levels + luck)


def play(random, rates, episodes=20):
    """Each run's scores in success and in return."""
    wins = random.random((*rates.shape, episodes)) < rates[..., None]
    returns = 100 * wins + 20 * random.normal(size=wins.shape)
    smoothed = (wins.sum(-1) + 1) / (episodes + 2)
    return (
        _as_runs(wins.mean(-1), smoothed * (1 - smoothed) / episodes),
        _as_runs(returns.mean(-1), returns.var(-1, ddof=1) / episodes),
    )


def _as_runs(values, noises):
    return [
        {f"task-{task}": RunScore(*score) for task, score in enumerate(zip(*run, strict=True))}
        for run in zip(values.tolist(), noises.tolist(), strict=True)
    ]


def compare(random, levels_a, levels_b, spread, runs=3):
    a, b = (play(random, draw_rates(random, each, spread, runs)) for each in (levels_a, levels_b))
    measured = [Measured("success", a[0], b[0]), Measured("value", a[1], b[1])]
    return compare_groups(measured, dict.fromkeys(a[0][0]))


def count_false_alarms(trials, tasks, spread, seed=0):
    random, alarms = np.random.default_rng(seed), 0
    for _ in range(trials):
        levels = random.normal(0.3, 1, tasks)
        alarms += compare(random, levels, levels, spread).verdict in ("regression", "improvement")
    return alarms
