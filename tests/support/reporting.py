"""A run with a regression and two ways to fail, for reports to cite."""

from tests.support.stock import episode, stock


def stock_regression(library, run="a"):
    """Seeds 0 to 11 succeed at checkpoint 1 and fail at 2. Ten successes are not filmed."""
    good = [
        episode(run=run, seed=seed, checkpoint=1, outcome="success", return_=9.0, length=12)
        for seed in range(12)
    ]
    ways = {"reason": "fell", "return_": -50.0, "length": 8}, {"reason": "slow", "return_": 1.0}
    bad = [
        episode(run=run, seed=seed, checkpoint=2, outcome="failure", **ways[seed % 2])
        for seed in range(12)
    ]
    stock(library, good[:2] + bad, film=True)
    stock(library, good[2:])
    return good, bad
