import krippendorff
import numpy as np
import pytest
from scipy import stats

from rollreel.analysis.ratings import Preference, estimate_mean, find_majority, krippendorff_alpha


@pytest.mark.parametrize("level", ["nominal", "ordinal"])
def test_agreement_equals_the_reference_implementation(level):
    rng = np.random.default_rng(0)
    for _ in range(100):
        raters, items, options = rng.integers(2, 7), rng.integers(8, 40), rng.integers(2, 9)
        truth = rng.integers(options, size=items)
        given = np.where(
            rng.random((raters, items)) < rng.random(),
            truth,
            rng.integers(options, size=(raters, items)),
        )
        table = np.where(rng.random(given.shape) < 0.25, np.nan, given)
        answers = [[int(each) for each in item if not np.isnan(each)] for item in table.T]
        assert krippendorff_alpha(answers, is_ordinal=level == "ordinal") == pytest.approx(
            krippendorff.alpha(table, level_of_measurement=level), abs=1e-12
        )


@pytest.mark.parametrize("items", [[], [[0], [1]], [[1, 1], [1, 1, 1], [0]]])
def test_agreement_is_unknown_without_shared_items_or_variation(items):
    assert krippendorff_alpha(items, is_ordinal=False) is None


@pytest.mark.parametrize("raters", [1, 2, 3, 5])
@pytest.mark.parametrize("items", [10, 20, 100])
def test_raters_who_choose_at_random_give_a_winner_in_at_most_5_percent(items, raters):
    rng = np.random.default_rng(items + raters)
    chances = [0.45, 0.1, 0.45]
    reviews = rng.choice(["a", "tie", "b"], size=(1000, items, raters), p=chances).tolist()
    winners = [Preference.of(map(find_majority, review)).winner for review in reviews]
    assert winners.count(None) >= 950


@pytest.mark.parametrize(("a", "b"), [(0, 5), (0, 6), (5, 15), (6, 14), (20, 0), (7, 7), (39, 61)])
def test_a_preference_is_the_exact_sign_test(a, b):
    found, exact = Preference.of(["a"] * a + ["b"] * b + ["tie"] * 3), stats.binomtest(b, a + b)
    assert (found.ties, found.share) == (3, b / (a + b))
    assert found.p_value == pytest.approx(exact.pvalue)
    assert found.interval == pytest.approx(tuple(exact.proportion_ci()))
    assert (found.winner is None) == (found.interval[0] < 0.5 < found.interval[1])


def test_a_scale_has_students_interval_and_never_a_point():
    scores = [2, 3.5, 4, 3, 2.5, 4.5]
    mean, interval = estimate_mean(scores, 1, 5, is_share=False)
    assert (mean, interval) == (
        3.25,
        pytest.approx(stats.ttest_1samp(scores, 0).confidence_interval()),
    )
    low = stats.binomtest(6, 6).proportion_ci(method="wilson").low
    assert estimate_mean([5] * 6, 1, 5, is_share=False)[1] == pytest.approx((1 + 4 * low, 5))
