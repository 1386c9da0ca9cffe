"""Finding a fall in a run."""

from dataclasses import replace

import numpy as np
import pytest

from rollreel.analysis.falls import CurveData, find_fall


def curve(*tasks, seeds=40, seed=0, seeded=True, values=None):
    """Each task is its success rate at each point, or None where it was not played."""
    random = np.random.default_rng(seed)
    rows = [
        (point, task, task * seeds + case, rate)
        for task, rates in enumerate(tasks)
        for point, rate in enumerate(rates)
        if rate is not None
        for case in range(seeds)
    ]
    point, task, case, rate = map(np.array, zip(*rows, strict=True))
    return CurveData(
        point=point,
        task=task,
        case=case if seeded else np.full(len(rows), -1),
        success=1.0 * (random.random(len(rows)) < rate),
        value=random.normal(np.array(values)[point]) if values else np.full(len(rows), np.nan),
        raised=np.zeros(len(rows), bool),
    )


def place(fall):
    return fall.before, fall.after, fall.recovered_at


@pytest.mark.parametrize("seeded", [True, False])
@pytest.mark.parametrize("point", [1, 10, 17, 29])
def test_a_sudden_fall_is_found_at_its_point(point, seeded):
    fall = find_fall(curve([0.98] * point + [0.2] * (30 - point), seeds=20, seeded=seeded))
    assert (fall.subject, fall.task) == ("success", None)
    assert place(fall) == ((point - 1, point - 1), (point, point), None)


def test_a_slide_is_two_ranges():
    fall = find_fall(curve(np.linspace(0.9, 0.6, 30), seeds=100))
    assert fall.before[0] + 4 < fall.before[1] == fall.after[0] - 1 < fall.after[1] - 4
    assert fall.recovered_at is None


@pytest.mark.parametrize(("broken", "p_value"), [(5, None), (6, 1 / 2**6), (9, 1 / 2**9)])
def test_two_points_need_what_their_comparison_needs(broken, p_value):
    run = curve([1, 1], seeds=20)
    run.success[-broken:] = 0
    fall = find_fall(run)
    assert (fall and fall.p_value) == pytest.approx(p_value)


@pytest.mark.parametrize(
    "rates",
    [[0.7] * 30, [0.99] * 30, np.linspace(0.1, 0.9, 30), [0] * 25 + [0.5] * 5],
    ids=["flat", "rare failures", "rising", "learning late"],
)
def test_false_alarms_are_rare(rates):
    runs = (curve(rates, seeds=20, seed=seed, values=[0] * 30) for seed in range(100))
    assert sum(find_fall(run) is not None for run in runs) <= 5


@pytest.mark.parametrize("seeded", [True, False])
def test_a_change_in_the_mix_of_tasks_is_no_fall(seeded):
    easy, hard, new = [*np.linspace(0.1, 1, 9), None], [0.1] * 10, [None] * 9 + [0]
    assert find_fall(curve(easy, hard, new, seeds=200, seeded=seeded)) is None


def test_a_change_in_the_mix_of_seeds_is_no_fall():
    run = curve([1] * 9 + [None], [0.1] * 10)
    assert find_fall(replace(run, task=np.zeros_like(run.task))) is None


def test_seeds_that_never_recur_are_compared_within_their_task():
    run = curve([0.9] * 5 + [0.3] * 5)
    assert find_fall(replace(run, case=np.arange(len(run.case)))).after == (5, 5)


def test_one_task_that_falls_is_named():
    falling, rising = [0.9] * 6 + [0] * 4, [0.6] * 6 + [0.9] * 4
    fall = find_fall(curve(rising, rising, falling, rising))
    assert (fall.task, fall.after) == (2, (6, 6))
    assert find_fall(curve(falling, falling, falling)).task is None


def test_a_rise_in_errors_is_a_fall():
    run = curve([1] * 8)
    raised = (run.point >= 5) & (run.case >= 4)
    fall = find_fall(replace(run, raised=raised, success=np.where(raised, np.nan, 1)))
    assert (fall.subject, fall.after) == ("errors", (5, 5))


@pytest.mark.parametrize("success", [np.nan, 0, 1])
def test_the_value_is_searched_where_success_says_nothing(success):
    run = curve([1] * 8, values=[9] * 3 + [6] * 5)
    fall = find_fall(replace(run, success=np.full(len(run.point), success, float)))
    assert (fall.subject, place(fall)) == ("value", ((2, 2), (3, 3), None))


def test_a_lower_value_is_no_fall_where_success_rose():
    assert find_fall(curve([0.3] * 4 + [1] * 4, values=[9] * 4 + [6] * 4)) is None


def test_success_leads_where_the_value_falls_with_it():
    assert find_fall(curve([0.9] * 4 + [0.5] * 4, values=[9] * 4 + [0] * 4)).subject == "success"


@pytest.mark.parametrize(
    ("after", "recovered_at"),
    [
        ([0.95] * 9, 6),
        ([0.1, 0.1, 0.5, 0.75, 0.95, 0.95], 10),
        ([0.95, 0.95, 0.95, 0.3, 0.95, 0.95], 10),
        ([0.7] * 9, None),
    ],
    ids=["at once", "slowly", "after another dip", "only partly"],
)
def test_recovery(after, recovered_at):
    fall = find_fall(curve([0.95] * 5 + [0.1] + after, seeds=300))
    assert fall.recovered_at == recovered_at
    assert recovered_at is None or fall.after == (5, 5)


def test_two_good_episodes_are_no_recovery():
    run = curve([0.9] * 5 + [0.3] * 5 + [1])
    run.success[(run.point == 10) & (run.case >= 2)] = np.nan
    assert place(find_fall(run)) == ((4, 4), (5, 5), None)


def test_a_fall_that_lasts_comes_before_a_deeper_one_that_did_not():
    rates = [0.7] * 4 + [0] * 4 + [0.7] * 4 + [1] * 4 + [0.75] * 2
    assert place(find_fall(curve(rates, seeds=100))) == ((15, 15), (16, 16), None)


def test_a_long_run_with_many_seeds_that_seldom_recur():
    run = curve([0.9] * 150 + [0.3] * 50, seeds=60)
    case = run.point // 2 * 60 + run.case  # 6,000 cases, each at two points
    assert find_fall(replace(run, case=(case + 60 * (run.point % 2)))).after == (150, 150)


@pytest.mark.filterwarnings("error")
def test_any_curve_gets_a_sound_answer():
    random = np.random.default_rng(0)
    for _ in range(300):
        count, points = random.choice([0, 1, 5, 300]), random.integers(1, 9)
        point = np.unique(random.integers(points, size=count), return_inverse=True)[1]
        task = random.integers(random.integers(1, 4), size=count)
        case = random.integers(-1, 9, count)
        draws = 1.0 * (
            random.random((3, count)) < random.choice([0, 0.5, 1], (3, points))[:, point]
        )
        draws[random.random((3, count)) < random.choice([0, 0.5, 1], (3, 1))] = np.nan
        case = np.where(case < 0, -1, task * 9 + case)
        if fall := find_fall(CurveData(point, task, case, draws[0], draws[1], draws[2] == 1)):
            assert 0 <= fall.before[0] <= fall.before[1] < fall.after[0] <= fall.after[1] < points
            assert fall.recovered_at is None or fall.after[0] < fall.recovered_at < points
