import pytest

from tests.support.faults.storm import run_storm


@pytest.mark.slow
def test_one_fault_of_each_kind_loses_nothing(tmp_path):
    """benchmarks/faults.py is the long form."""
    assert run_storm(tmp_path, seed=1, faults=5, hurry=True)["videos"] >= 10
