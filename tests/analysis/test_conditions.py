import numpy as np
import pytest

from rollreel.analysis.conditions import OutcomeSample, StartFeature, find_rules, round_between


@pytest.mark.slow
@pytest.mark.parametrize(("seeds", "repeats", "rate"), [(100, 1, 0.3), (60, 1, 0.07), (15, 4, 0.5)])
def test_at_most_one_run_in_twenty_gets_a_finding_by_chance(seeds, repeats, rate):
    random, alarms = np.random.default_rng(0), 0
    seed = np.repeat(np.arange(seeds), repeats)
    for _ in range(200):
        task, failed = random.integers(0, 3, seeds)[seed], (random.random(seeds) < rate)[seed]
        starts = [StartFeature(str(at), random.normal(size=seeds)[seed]) for at in range(2)]
        sample = OutcomeSample(seed >= 0, failed.astype(float), seed, seed, 0 * seed, task)
        tasks = [StartFeature("task", task.astype(float), "abc")]
        alarms += bool(find_rules(sample, tasks, starts).rules)
    assert alarms <= 10


@pytest.mark.parametrize("strata", [5, 1], ids=["checkpoints", "repeats"])
def test_a_sweep_that_is_played_again_is_no_new_evidence(strata):
    random = np.random.default_rng(0)
    again, case = np.divmod(np.arange(5 * 30), 30)
    seed, level = np.divmod(case, 3)

    def is_found(rates):
        failed = (random.random(30) < np.tile(rates, 10))[case].astype(float)
        sample = OutcomeSample(seed >= 0, failed, seed, case, again % strata, again % strata)
        return bool(find_rules(sample, [], [StartFeature("level", level.astype(float))]).rules)

    assert sum(is_found([0.5] * 3) for _ in range(60)) <= 3
    assert is_found([0, 0.1, 1])


@pytest.mark.parametrize(
    ("low", "high", "plain"),
    [(0.1493, 0.154, 0.15), (-0.2, 0.3, 0), (-12, -11, -11.5), (940, 1200, 1000)],
)
def test_a_threshold_has_the_fewest_digits(low, high, plain):
    assert round_between(low, high) == plain
