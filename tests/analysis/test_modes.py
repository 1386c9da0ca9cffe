import numpy as np
import pytest

from rollreel.analysis.modes import FailedEpisode, Trait, group_failures


def heap(name, size, seed=0, **centre):
    random = np.random.default_rng(seed)
    return [
        FailedEpisode(
            f"{name}{at}", {key: random.normal(mean) for key, mean in centre.items()}, name
        )
        for at in range(size)
    ]


def test_heaps_are_found_largest_first_in_any_order_of_input():
    failures = [
        *heap("wide", 12, 1, x=20, y=0),
        *heap("high", 30, 2, x=0, y=20),
        *heap("low", 20, 3, x=0, y=-20),
    ]
    found = group_failures(failures)
    assert [mode.reasons for mode in found.modes] == [{"high": 30}, {"low": 20}, {"wide": 12}]
    assert [mode.traits[0].name for mode in found.modes] == ["y", "y", "x"]
    assert found.modes[1].summary.startswith("Ends with lower y (−")
    assert group_failures(reversed(failures)) == found


@pytest.mark.parametrize("features", ["a", "ab", "abcdefghij"])
def test_one_heap_has_no_structure(features):
    found = group_failures(heap("one", 100, **dict.fromkeys(features, 0)))
    assert (found.verdict, [mode.size for mode in found.modes]) == ("no_structure", [100])


def test_reasons_group_what_numbers_do_not():
    found = group_failures([*heap("fell", 30, 1, x=0), *heap("stuck", 10, 2, x=0)])
    assert found.verdict == "by_reason"
    assert [mode.reasons for mode in found.modes] == [{"fell": 30}, {"stuck": 10}]


def test_nine_failures_are_too_few():
    assert group_failures(heap("one", 9, x=0)).verdict == "too_few"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("features", [{}, {"x": 0.1}, {"x": None}, {"x": np.inf}])
def test_failures_with_nothing_to_compare_are_one_group(features):
    found = group_failures(FailedEpisode(str(at), features) for at in range(12))
    assert (found.verdict, found.features, found.modes[0].size) == ("no_structure", [], 12)


@pytest.mark.filterwarnings("error")
def test_gaps_and_wild_numbers_do_not_hide_the_groups():
    failures = [*heap("a", 20, 1, x=0, y=0), *heap("b", 15, 2, x=30, y=30)]
    for failure, odd in zip(failures, [np.nan, np.inf, None, -1e308], strict=False):
        failure.features.update(x=odd, rare=failure.features["y"])
    found = group_failures(failures)
    assert found.features == ["x", "y"]
    assert [mode.reasons for mode in found.modes] == [{"a": 20}, {"b": 15}]


@pytest.mark.parametrize(("filmed", "typical"), [(None, "10"), (12, "12"), (20, "10")])
def test_a_filmed_episode_is_typical_only_near_the_centre(filmed, typical):
    failures = [FailedEpisode(str(x), {"x": x}, is_filmed=x == filmed) for x in range(21)]
    assert group_failures(failures).modes[0].typical == typical


def test_a_trait_shows_enough_digits_to_differ():
    assert str(Trait("x", 1000.24, 1000.21)) == "higher x (1,000.24 against 1,000.21)"
    assert str(Trait("x", -1.23456, -1e-9)) == "lower x (−1.23 against 0)"
    assert str(Trait("leg", 1, 0)) == "leg at 1 (against 0)"
