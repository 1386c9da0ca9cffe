import pytest

from tests.support.faults.storm import weather


@pytest.mark.slow
def test_one_fault_of_each_kind_loses_nothing(tmp_path):
    """benchmarks/faults.py is the long form."""
    assert weather(tmp_path, seed=1, faults=5)["videos"] >= 10
