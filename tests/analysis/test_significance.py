"""The tests' p-values and intervals, against SciPy and against counting every shuffle."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from rollreel.analysis.comparison import compare
from rollreel.analysis.significance import find_holm_limit
from rollreel.analysis.tabulation import Sample


def outcomes(wins, cases=None):
    cases = [None] * len(wins) if cases is None else cases
    return [
        Sample(None, case, "success" if won else "failure", None, "terminated")
        for won, case in zip(wins, cases, strict=True)
    ]


def values(numbers, cases=None, task=None):
    cases = [None] * len(numbers) if cases is None else cases
    return [
        Sample(task, case, "unknown", float(number), "truncated")
        for number, case in zip(numbers, cases, strict=True)
    ]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_pairs_get_mcnemars_exact_test(random):
    for count in [*range(1, 40), 300, 5000]:
        a, b = random.random((2, count)) < random.uniform(0.4, 0.6, (2, 1))
        lead = compare(outcomes(a, range(count)), outcomes(b, range(count))).lead
        broke, fixed = int((a & ~b).sum()), int((b & ~a).sum())
        expected = stats.binomtest(broke, broke + fixed).pvalue if broke + fixed else 1
        assert (lead.test, lead.is_loss) == ("mcnemar", broke > fixed)
        assert lead.p_value == pytest.approx(expected, rel=1e-6, abs=0)
        assert lead.change == pytest.approx((fixed - broke) / count)


def test_unpaired_outcomes_get_fishers_test(random):
    for most in [*range(3, 60), 3000]:
        a, b = (random.random(random.integers(2, most)) < random.uniform(0.3, 0.9) for _ in "ab")
        lead = compare(outcomes(a), outcomes(b)).lead
        expected = stats.fisher_exact([[side.sum(), (~side).sum()] for side in (a, b)]).pvalue
        assert lead.test == "fisher"
        assert lead.p_value == pytest.approx(expected, rel=1e-6, abs=0)
        assert lead.change == pytest.approx(b.mean() - a.mean())


def test_the_stratified_test_counts_every_shuffle(random):
    for _ in range(40):
        sizes = [(1, 1), (1, 1), (2, 2), (2, 2), *random.integers(1, 4, (2, 2))]
        strata = [(random.random(n) < 0.7, random.random(m) < 0.4) for n, m in sizes]
        sums = Counter({0: 1})
        for a, b in strata:
            shuffles = [sum(each) for each in itertools.combinations([*a, *b], len(b))]
            before, sums = sums, Counter()
            for (total, ways), more in itertools.product(before.items(), shuffles):
                sums[total + more] += ways
        seen = sums[sum(b.sum() for _, b in strata)]
        expected = sum(ways for ways in sums.values() if ways <= seen) / sums.total()

        cases = [*range(len(strata) - 1), None]
        sides = [[], []]
        for case, stratum in zip(cases, strata, strict=True):
            for side, wins in zip(sides, stratum, strict=True):
                side += outcomes(wins, [case] * len(wins))
        lead = compare(*sides).lead
        assert (lead.test, lead.p_value) == ("stratified", pytest.approx(expected))


@pytest.mark.parametrize("decimals", [0, 9], ids=["ties", "no ties"])
def test_paired_values_get_wilcoxons_test(random, decimals):
    for count in 4, 7, 9, 20, 45, 50, 51, 400:
        gains = random.normal(1, 4, count).round(decimals)
        lead = compare(values([0] * count, range(count)), values(gains, range(count))).lead
        assert lead.test == "wilcoxon"
        assert lead.p_value == pytest.approx(stats.wilcoxon(gains[gains != 0]).pvalue)
        assert lead.interval == pytest.approx(stats.ttest_1samp(gains, 0).confidence_interval())


def test_unpaired_values_get_welchs_test(random):
    for _ in range(30):
        a, b = (random.normal(0, random.uniform(1, 9), random.integers(2, 40)) for _ in "ab")
        lead, expected = compare(values(a), values(b)).lead, stats.ttest_ind(b, a, equal_var=False)
        assert (lead.test, lead.p_value) == ("welch", pytest.approx(expected.pvalue))
        assert lead.interval == pytest.approx(expected.confidence_interval())


@pytest.mark.slow
@pytest.mark.parametrize(
    "draw",
    [lambda random, n: random.lognormal(0, 2, n), lambda random, n: random.random(n) < 0.1],
    ids=["skewed", "mostly tied"],
)
def test_the_rank_test_holds_its_level(random, draw):
    cases_a, cases_b = [0, 1, 2, *[None] * 3], [0, 1, 2, 2, *[None] * 30]
    leads = [
        compare(values(draw(random, 6), cases_a), values(draw(random, 34), cases_b)).lead
        for _ in range(600)
    ]
    assert {lead.test for lead in leads} == {"stratified_rank"}
    assert np.mean([lead.p_value < 0.05 for lead in leads]) < 0.065


def test_a_few_episodes_that_all_reach_the_cap_prove_nothing():
    many = [500] * 70 + list(range(100, 400, 10))  # five in a row reach it one time in six
    assert compare(values([500] * 5), values(many)).verdict == "no_change"


def test_the_scale_of_a_task_changes_nothing(random):
    a, b = random.normal(size=(2, 2, 15))

    def overall(scale):
        sides = (values(x, range(15), "x") + values(y * scale, range(15), "y") for x, y in (a, b))
        return compare(*sides).lead

    assert overall(1) == overall(1000)
    assert (overall(1).change, overall(1).interval) == (None, None)


def test_unpaired_outcomes_get_newcombes_interval():
    a, b = [True] * 48 + [False] * 32, [True] * 56 + [False] * 14
    (low_a, high_a), (low_b, high_b) = (
        stats.binomtest(sum(side), len(side)).proportion_ci(method="wilson") for side in (a, b)
    )
    expected = 0.2 - np.hypot(0.8 - low_b, high_a - 0.6), 0.2 + np.hypot(high_b - 0.8, 0.6 - low_a)
    assert compare(outcomes(a), outcomes(b)).lead.interval == pytest.approx(expected)


@pytest.mark.parametrize("cases", [range(30), [*range(15), *[None] * 15], [0, 1, 2] * 10])
def test_intervals_hold_the_true_change(random, cases):
    intervals = np.array(
        [
            compare(*(outcomes(random.random(30) < p, cases) for p in (0.9, 0.7))).lead.interval
            for _ in range(400)
        ]
    )
    assert 0.92 < np.mean((intervals[:, 0] <= -0.2) & (intervals[:, 1] >= -0.2)) < 0.99


@pytest.mark.parametrize(
    ("p_values", "significant"),
    [
        ([0.01, 0.04, 0.03, 0.005], [0.01, 0.005]),
        ([0.04, 0.02, 0.01], [0.04, 0.02, 0.01]),
        ([0.02, 0.02, 0.02], []),
    ],
)
def test_holms_method_steps_down(p_values, significant):
    assert [p for p in p_values if p < find_holm_limit(p_values)] == significant
