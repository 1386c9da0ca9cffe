import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from rollreel.analysis.rates import Counts, Score


@given(st.integers(0, 500), st.integers(0, 500), st.integers(0, 9))
def test_the_interval_equals_scipys_and_leaves_unknowns_out(successes, failures, unknown):
    score = Score(counts=Counts(successes, failures, unknown))
    if successes + failures == 0:
        assert (score.rate, score.interval) == (None, None)
    else:
        expected = binomtest(successes, successes + failures).proportion_ci(method="wilson")
        assert score.interval == pytest.approx(tuple(expected), abs=1e-12)
