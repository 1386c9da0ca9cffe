"""How often verdicts between groups of three runs are wrong, and how often intervals cover."""

import sys

import numpy as np
from scipy.stats import trim_mean

from rollreel.analysis.groups import find_level
from tests.support.experiments import compare, count_false_alarms, draw_rates, play

TRIALS = 1000
SPREADS = "by run", "by task", "small", "all or nothing"


def cover(spread: str) -> tuple[float, float]:
    """Ours, and the percentile bootstrap stratified by task that rliable draws."""
    random = np.random.default_rng(1)
    levels = random.normal(0.3, 1, 10)
    many = draw_rates(random, levels, spread, 100_000)
    truth, ours, theirs = trim_mean(random.binomial(20, many) / 20, 0.25, axis=None), 0, 0
    for _ in range(TRIALS):
        runs, _ = play(random, draw_rates(random, levels, spread))
        low, high = find_level(runs, list(runs[0]), is_share=True).interval
        ours += low <= truth <= high
        scores = np.array([[score.value for score in run.values()] for run in runs])
        drawn = scores[random.integers(3, size=(1000, 3, 10)), np.arange(10)].reshape(1000, -1)
        low, high = np.percentile(trim_mean(drawn, 0.25, axis=1), [2.5, 97.5])
        theirs += low <= truth <= high
    return ours / TRIALS, theirs / TRIALS


def find(before: list[float], after: list[float], runs: int) -> float:
    random, sides = np.random.default_rng(2), map(np.array, (before, after))
    levels = [np.log(rates / (1 - rates)) for rates in sides]
    found = (compare(random, *levels, "small", runs).verdict for _ in range(TRIALS))
    return sum(verdict == "regression" for verdict in found) / TRIALS


def main() -> None:
    worst = 0.0
    for spread in SPREADS:
        alarms = [count_false_alarms(TRIALS, tasks, spread) / TRIALS for tasks in (1, 10)]
        worst = max(worst, *alarms)
        print(
            f"spread {spread:<15} called different: {alarms[0]:.1%} on one task, {alarms[1]:.1%} "
            "on ten; the IQM's interval covers {:.0%}, a bootstrap's {:.0%}".format(*cover(spread))
        )
    for name, before, after in [
        ("85% to 35%", [0.85], [0.35]),
        ("ten tasks from 70% to 45%", [0.7] * 10, [0.45] * 10),
        ("one task of ten from 90% to 5%", [0.9] * 10, [0.05] + [0.9] * 9),
    ]:
        found = ", ".join(f"{find(before, after, runs):.0%} with {runs} runs" for runs in (3, 5))
        print(f"{name:<35} found {found}")
    if worst > 0.06:
        sys.exit("Missed the target of 6%.")
