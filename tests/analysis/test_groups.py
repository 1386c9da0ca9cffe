import numpy as np
import pytest
from scipy import stats

from rollreel.analysis.groups import (
    Measured,
    Measurement,
    RunScore,
    align,
    compare_groups,
    find_level,
)
from tests.support.experiments import count_false_alarms


def runs_of(scores, noise=0.0):
    """From runs by tasks."""
    return [{str(t): RunScore(float(v), noise) for t, v in enumerate(run)} for run in scores]


def compare(a, b, subject="value", noise=0.0):
    a, b = runs_of(a, noise), runs_of(b, noise)
    return compare_groups([Measured(subject, a, b)], dict.fromkeys(a[0]))


@pytest.mark.parametrize("shape", [(3, 2), (3, 10), (5, 7), (4, 4), (1, 3), (10, 26)])
def test_the_interquartile_mean_is_the_trimmed_mean_that_rliable_takes(shape):
    scores = np.random.default_rng(0).normal(size=shape)
    expected = stats.trim_mean(scores, 0.25, axis=None)
    one_run_for_each_score = [{t: run[t]} for run in runs_of(scores) for t in run]
    for runs in runs_of(scores), one_run_for_each_score:
        level = find_level(runs, list(runs_of(scores)[0]), is_share=False)
        assert level.value == pytest.approx(expected, abs=1e-12)


def test_a_task_with_more_runs_weighs_no_more():
    runs = [{"easy": RunScore(1, 0)}] * 9 + [{"hard": RunScore(0, 0)}] * 3
    assert find_level(runs, ["easy", "hard"], is_share=True).value == pytest.approx(0.5)


def test_one_task_gets_students_interval_and_welchs_test():
    a, b = [10.0, 14.0, 12.5], [20.0, 31.0, 25.0, 27.0]
    level = find_level(runs_of(np.c_[a]), ["0"], is_share=False)
    assert level.interval == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval())
    found, expected = compare(np.c_[a], np.c_[b]), stats.ttest_ind(b, a, equal_var=False)
    assert (found.verdict, found.lead.test) == ("improvement", "welch")
    assert found.lead.p_value == pytest.approx(expected.pvalue)
    assert found.lead.interval == pytest.approx(expected.confidence_interval())


def test_runs_that_agree_more_than_their_episodes_allow_prove_nothing():
    assert compare([[1]] * 3, [[0.95]] * 3, "success", 0.003).verdict == "no_change"
    assert compare([[1]] * 3, [[0.2]] * 3, "success", 0.003).verdict == "regression"


def test_too_few_or_too_varied_runs_cannot_tell():
    few = compare([[0.9], [0.91]], [[0.1], [0.11], [0.12]], "success")
    assert (few.verdict, few.cause[-17:]) == ("cannot_tell", "they have 2 and 3")
    assert compare([[0.9], [0.1], [1]], [[0.1], [0.2], [0]], "success").verdict == "cannot_tell"


def test_a_collapse_in_one_task_is_named_though_the_interquartile_mean_hides_it():
    a, b = np.random.default_rng(0).uniform(0.88, 0.92, (2, 3, 8))
    b[:, 5] -= 0.85
    found = compare(a, b, "success")
    assert not found.lead.is_significant
    assert (found.verdict, found.tasks[0].task) == ("regression", "5")
    assert {row.verdict for row in found.tasks[1:]} == {"no_change"}


@pytest.mark.slow
@pytest.mark.parametrize(("tasks", "spread"), [(1, "by run"), (10, "all or nothing")])
def test_equal_settings_are_seldom_called_different(tasks, spread):
    """benchmarks/groups.py is the long form."""
    trials = 300 if tasks == 1 else 100
    assert count_false_alarms(trials, tasks, spread) <= 0.06 * trials


def test_runs_are_interpolated_and_the_curve_ends_with_the_shortest():
    lines = [(0, 10, 20, 30), (1, 12, 23), (0, 9, 18, 27, 36)]
    runs = [
        {"t": [Measurement(at, at, RunScore(at * slope, 0)) for at in places]}
        for slope, places in enumerate(lines, 1)
    ]
    curve = align(runs, ["t"], is_share=False)
    assert [point.place for point in curve] == [1, 10, 20, 23]
    assert [point.level.value for point in curve] == pytest.approx([2, 20, 40, 46])
    assert (curve[1].first, curve[1].last, curve[1].is_interpolated) == (1, 18, True)
