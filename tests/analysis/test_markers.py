import numpy as np
import pytest

from rollreel.analysis.markers import find_markers, first_difference
from rollreel.core.trace import Trace


def test_markers_name_the_steps_that_the_player_shows():
    value = np.array([5, 4, np.nan, 0, 0.5])
    trace = Trace(rewards=np.array([1, -9, 1, np.nan]), actions=[], signals={"value": value})
    found = [(marker.label, marker.step) for marker in find_markers(trace, 0.0)]
    assert found == [("First success", 0), ("Reward drops", 2), ("Value drops", 3)]


@pytest.mark.parametrize("rewards", [[], [-1], [1, 1, 2], [np.nan, -np.inf]])
def test_what_never_drops_has_no_marker(rewards):
    trace = Trace(rewards=np.array(rewards, float), actions=[], signals={"value": ["high", "low"]})
    assert find_markers(trace) == []


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        ([np.array([0, 1]), np.array([0, 1, 1])], None),
        ([np.array([0]), np.array([0, 1, 1]), np.array([0, 1, 0])], 2),
        ([np.float32([[0.1, np.nan], [1, 2]]), np.array([[0.1, np.nan], [1, 3]])], 1),
        ([[{"a": np.ones(2)}, {"a": 1}], [{"a": np.ones(2)}, {"b": 1}]], 1),
        ([np.zeros((2, 3)), np.zeros(2)], 0),
        ([[], np.zeros(2)], None),
        ([], None),
    ],
)
def test_the_first_difference(actions, expected):
    assert first_difference(actions) == expected
