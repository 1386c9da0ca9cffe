"""Whether a change between two sets of episodes is more than chance. Every test is two-sided.

SciPy takes a second to import, so each test imports it when it runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rollreel.analysis.rates import Counts, Spread

SIGNIFICANCE = 0.05
Test = Literal["mcnemar", "wilcoxon", "fisher", "welch"]


@dataclass(frozen=True)
class Verdict:
    test: Test | None = None
    p_value: float | None = None
    is_loss: bool = False

    @property
    def is_significant(self) -> bool:
        return self.p_value is not None and self.p_value < SIGNIFICANCE


def compare_paired_outcomes(broke: int, fixed: int) -> Verdict:
    from scipy.stats import binomtest

    p_value = binomtest(broke, broke + fixed).pvalue if broke + fixed else 1
    return Verdict("mcnemar", float(p_value), broke > fixed)


def compare_paired_returns(gains: Sequence[float]) -> Verdict:
    from scipy.stats import rankdata, wilcoxon

    changes = np.array([gain for gain in gains if gain])
    if not changes.size:
        return Verdict("wilcoxon", 1.0)
    signed_ranks = np.sign(changes) * rankdata(abs(changes))
    return Verdict("wilcoxon", float(wilcoxon(changes).pvalue), bool(signed_ranks.sum() < 0))


def compare_rates(a: Counts, b: Counts) -> Verdict:
    from scipy.stats import fisher_exact

    p_value = fisher_exact([[a.success, a.failure], [b.success, b.failure]]).pvalue
    return Verdict("fisher", float(p_value), b.success * a.decided < a.success * b.decided)


def compare_returns(a: Spread, b: Spread) -> Verdict:
    from scipy.stats import ttest_ind_from_stats

    if min(a.count, b.count) < 2 or not (a.std or b.std):
        return Verdict()
    samples = [(each.mean, each.sample_std, each.count) for each in (a, b)]
    p_value = float(ttest_ind_from_stats(*samples[0], *samples[1], equal_var=False).pvalue)
    return Verdict("welch", p_value, b.mean < a.mean) if np.isfinite(p_value) else Verdict()
