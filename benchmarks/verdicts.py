"""How often verdicts are wrong, in simulated runs whose truth is known."""

import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtri

from rollreel.analysis.comparison import compare
from rollreel.analysis.falls import CurveData, Fall, find_fall
from rollreel.analysis.tabulation import Sample

RUNS = 1000
POINTS = 30
Random = np.random.Generator


def play(random: Random, rate, difficulty):
    """Outcomes and returns. A seed's difficulty is half of the variance of both."""
    luck = (random.normal(size=np.broadcast(rate, difficulty).shape) - difficulty) / np.sqrt(2)
    margin = luck + ndtri(rate)
    return margin > 0, 100 * (margin > 0) + 30 * margin + 20 * random.normal(size=margin.shape)


def draw_sides(random: Random, rates_a, rates_b, paired: int, unpaired: int = 0):
    sides = [], []
    for task, rates in enumerate(zip(rates_a, rates_b, strict=True)):
        shared = random.normal(size=paired)
        cases = [*range(paired), *[None] * unpaired]
        for side, rate in zip(sides, rates, strict=True):
            wins, returns = play(random, rate, np.append(shared, random.normal(size=unpaired)))
            side += [
                Sample(f"task-{task}", case, "success" if won else "failure", value, "terminated")
                for case, won, value in zip(cases, wins, returns * (task + 1), strict=True)
            ]
    return sides


def draw_curve(random: Random, rates, seeds: int, tasks=1, seeded=True, judged=True) -> CurveData:
    cases = seeds * tasks
    difficulty = random.normal(size=cases if seeded else (len(rates), cases))
    wins, returns = play(random, np.asarray(rates)[:, None], difficulty)
    point, case = np.indices(wins.shape).reshape(2, -1)
    return CurveData(
        point=point,
        task=case // seeds,
        case=case if seeded else np.full(wins.size, -1),
        success=1.0 * wins.ravel() if judged else np.full(wins.size, np.nan),
        value=returns.ravel(),
        raised=np.zeros(wins.size, bool),
    )


def equal(random: Random, paired: int, unpaired=0, tasks=1, by_success=True):
    rates = random.uniform(0.3, 0.9, tasks)
    sides = draw_sides(random, rates, rates, paired, unpaired)
    verdict = compare(*sides, by_success=by_success).verdict
    return {"regression": verdict == "regression", "cannot tell": verdict == "cannot_tell"}


def one_task_falls(random: Random):
    result = compare(*draw_sides(random, [0.85] * 8, [0.2] + [0.85] * 7, paired=30))
    worst = result.tasks[0]
    return {"named": (worst.task, worst.verdict) == ("task-0", "regression")}


def no_fall(random: Random, rates, **options):
    return {"a fall": find_fall(draw_curve(random, rates, 20, **options)) is not None}


def is_at(fall: Fall | None, point: int) -> bool:
    return bool(fall) and (fall.before, fall.after) == ((point - 1, point - 1), (point, point))


def sudden_fall(random: Random):
    point = int(random.integers(1, POINTS))
    fall = find_fall(draw_curve(random, np.where(np.arange(POINTS) < point, 0.95, 0.3), 20))
    return {"found there": is_at(fall, point), "recovered": bool(fall and fall.recovered_at)}


def bad_checkpoint(random: Random):
    point = int(random.integers(1, POINTS - 1))
    fall = find_fall(draw_curve(random, np.where(np.arange(POINTS) == point, 0.3, 0.95), 20))
    is_back = bool(fall) and fall.recovered_at == point + 1
    return {"found there": is_at(fall, point), "recovered at the next": is_back}


def slide(random: Random):
    fall = find_fall(draw_curve(random, np.linspace(0.9, 0.6, POINTS), 30))
    return {
        "found": fall is not None,
        "as slow": bool(fall) and fall.before[0] < fall.after[1] - 1,
        "recovered": bool(fall and fall.recovered_at),
    }


FLAT, RISING = [0.7] * POINTS, np.linspace(0.1, 0.9, POINTS)
LATE = [0.001] * 24 + [0.5] * 6
RARELY = 0, 0.05
SITUATIONS = [  # each with the range that its first figure must lie in
    ("equal, 50 paired seeds", partial(equal, paired=50), RARELY),
    ("equal, 50 unpaired", partial(equal, paired=0, unpaired=50), RARELY),
    ("equal, 25 paired and 25 not", partial(equal, paired=25, unpaired=25), RARELY),
    ("equal, 20 tasks of 30 seeds", partial(equal, paired=30, tasks=20), RARELY),
    ("equal by return, paired", partial(equal, paired=50, by_success=False), RARELY),
    ("equal by return, unpaired", partial(equal, paired=0, unpaired=50, by_success=False), RARELY),
    ("equal by return, mixed", partial(equal, paired=25, unpaired=25, by_success=False), RARELY),
    ("one of 8 tasks falls from 85% to 20%", one_task_falls, (0.9, 1)),
    ("a flat run", partial(no_fall, rates=FLAT), RARELY),
    ("a flat run without seeds", partial(no_fall, rates=FLAT, seeded=False), RARELY),
    ("a flat run without outcomes", partial(no_fall, rates=FLAT, judged=False), RARELY),
    ("a flat run of 8 tasks", partial(no_fall, rates=FLAT, tasks=8), RARELY),
    ("a rising run", partial(no_fall, rates=RISING), RARELY),
    ("a run that learns late", partial(no_fall, rates=LATE), RARELY),
    ("a fall from 95% to 30%", sudden_fall, (0.95, 1)),
    ("one checkpoint at 30%", bad_checkpoint, (0.95, 1)),
    ("a slide from 90% to 60%", slide, (0.9, 1)),
]


def time_call(name: str, function: Callable, *arguments) -> None:
    times = []
    for _ in range(3):
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    print(f"{name:<44}{1000 * np.median(times):.0f} ms of CPU")


def main() -> None:
    missed = []
    for seed, (name, simulate, (least, most)) in enumerate(SITUATIONS):
        random, counts = np.random.default_rng(seed), Counter()
        for _ in range(RUNS):
            counts.update({label: int(happened) for label, happened in simulate(random).items()})
        print(f"{name:<44}" + ", ".join(f"{key} {n / RUNS:.1%}" for key, n in counts.items()))
        if not least <= next(iter(counts.values())) / RUNS <= most:
            missed.append(name)

    random = np.random.default_rng(0)
    for tasks, seeds in (1, 1000), (1, 100_000), (1000, 100):
        sides = draw_sides(random, [0.7] * tasks, [0.7] * tasks, seeds)
        time_call(f"comparing {tasks:,} × {seeds:,} pairs", compare, *sides)
    for points, seeds in (10, 1000), (200, 1000):
        rates = np.where(np.arange(points) == points // 2, 0.3, 0.7)
        curve = draw_curve(random, rates, seeds)
        time_call(f"searching {points} points of {seeds:,} seeds", find_fall, curve)
    if missed:
        sys.exit(f"Missed the target: {'; '.join(missed)}")
