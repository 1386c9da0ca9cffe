from typing import NamedTuple

import numpy as np
import pytest

from rollreel.analysis import modes
from rollreel.analysis.descriptions import describe_facts, describe_steps
from rollreel.analysis.modes import FailedEpisode, Trait
from tests.support.stumbles import trace_of, walk


class Failure(NamedTuple):
    id: str
    features: dict
    reason: str | None = None
    is_filmed: bool = False


def group_failures(failures):
    described = {
        FailedEpisode(each.id, each.reason, each.is_filmed): [describe_facts(each.features, {})]
        for each in failures
    }
    return group(described)


def group(described):
    return modes.group_failures([*described], lambda some: [described[each] for each in some])


def walks(seed, *kinds):
    """Each kind is a count, whether they stumble, and whether they are observed."""
    random = np.random.default_rng(seed)
    return {
        FailedEpisode(f"{random.random()}", "stumbled" if stumbles else "walked"): [
            describe_steps(trace_of(random, walk(random, stumbles), is_observed))
        ]
        for count, stumbles, is_observed in kinds
        for _ in range(count)
    }


def heap(name, size, seed=0, **centre):
    random = np.random.default_rng(seed)
    return [
        Failure(f"{name}{at}", {key: random.normal(mean) for key, mean in centre.items()}, name)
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


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("noise", ["standard_cauchy", "lognormal"])
def test_the_spikes_of_heavy_tailed_noise_are_no_mode(noise, seed):
    draw = getattr(np.random.default_rng(seed), noise)
    failures = [Failure(str(at), {name: draw() for name in "abc"}) for at in range(80)]
    assert group_failures(failures).verdict == "no_structure"


def test_a_rare_fault_that_stands_off_is_no_tail():
    found = group_failures([*heap("usual", 50, 1, x=0, y=0), *heap("rare", 4, 2, x=20, y=0)])
    assert [mode.reasons for mode in found.modes] == [{"usual": 50}, {"rare": 4}]


def test_reasons_group_what_numbers_do_not():
    found = group_failures([*heap("fell", 30, 1, x=0), *heap("stuck", 10, 2, x=0)])
    assert found.verdict == "by_reason"
    assert [mode.reasons for mode in found.modes] == [{"fell": 30}, {"stuck": 10}]


def test_nine_failures_are_too_few():
    assert group_failures(heap("one", 9, x=0)).verdict == "too_few"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("features", [{}, {"x": 0.1}, {"x": None}, {"x": np.inf}])
def test_failures_with_nothing_to_compare_are_one_group(features):
    found = group_failures(Failure(str(at), features) for at in range(12))
    assert (found.verdict, found.features, found.modes[0].size) == ("no_structure", [], 12)


@pytest.mark.filterwarnings("error")
def test_gaps_and_wild_numbers_do_not_hide_the_groups():
    failures = [*heap("a", 20, 1, x=0, y=0), *heap("b", 15, 2, x=30, y=30)]
    for failure, odd in zip(failures, [np.nan, np.inf, None, -1e308], strict=False):
        failure.features.update(x=odd, rare=failure.features["y"])
    found = group_failures(failures)
    assert sorted(found.features) == ["x", "y"]
    assert [mode.reasons for mode in found.modes] == [{"a": 20}, {"b": 15}]


@pytest.mark.parametrize(("filmed", "typical"), [(None, "10"), (12, "12"), (20, "10")])
def test_a_filmed_episode_is_typical_only_near_the_centre(filmed, typical):
    failures = [Failure(str(x), {"x": x}, is_filmed=x == filmed) for x in range(21)]
    assert group_failures(failures).modes[0].typical == typical


def test_a_trait_shows_enough_digits_to_differ():
    assert str(Trait("x", 1000.24, 1000.21)) == "higher x (1,000.24 against 1,000.21)"
    assert str(Trait("x", -1.23456, -1e-9)) == "lower x (−1.23 against 0)"
    assert str(Trait("leg", 1, 0)) == "leg at 1 (against 0)"


@pytest.mark.parametrize("seed", range(4))
def test_noise_over_whole_episodes_has_no_modes_however_much_was_kept(seed):
    found = group(walks(seed, (30, False, True), (6 if seed % 2 else 30, False, False)))
    assert (found.verdict, found.apart) == ("no_structure", [])
    assert ("height" in found.left_out) == (seed % 2 == 0)


def test_modes_of_a_sample_take_in_the_rest(monkeypatch):
    monkeypatch.setattr(modes, "SAMPLE_SIZE", 60)
    monkeypatch.setattr(modes, "_BATCH", 64)
    found = group(walks(0, (100, True, True), (170, False, True)))
    assert [mode.reasons for mode in found.modes] == [{"walked": 170}, {"stumbled": 100}]


def test_a_slight_fault_shows_beside_a_gross_one():
    described = walks(1, (20, True, True), (34, False, True))
    random = np.random.default_rng(0)
    for at in range(25):
        flung = trace_of(random, 30 * walk(random, False) + 100)
        described[FailedEpisode(str(at), "flung")] = [describe_steps(flung)]
    found = [mode.reasons for mode in group(described).modes]
    assert found == [{"walked": 34}, {"flung": 25}, {"stumbled": 20}]


@pytest.mark.parametrize("seed", range(3))
def test_a_fault_shows_among_few_failures(seed):
    found = group(walks(seed, (20, True, True), (13, False, True)))
    assert [mode.reasons for mode in found.modes] == [{"stumbled": 20}, {"walked": 13}]
