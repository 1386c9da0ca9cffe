import random

import gymnasium as gym
import numpy as np
import pytest

import rollreel
from tests.support.commands import PAINTED
from tests.support.loops import filmed, frames, painted
from tests.support.odd_envs import HIDDEN


def stay(observation):
    return rollreel.Decision(0, value=observation[1])


@pytest.mark.slow
def test_it_returns_the_rate_and_spreads_of_what_it_stored():
    result = rollreel.evaluate(PAINTED, stay, run="a", seeds=range(7), checkpoint=5000)
    assert (result.success_rate, result.counts.total) == (4 / 7, 7)
    assert result.interval == pytest.approx((0.2505, 0.8418), abs=1e-4)
    assert (result.mean_return, result.std_return, result.mean_length, result.std_length) == (
        8,
        2,
        8,
        2,
    )
    episodes = filmed(checkpoint=5000)
    assert [each.id for each in episodes] == result.episode_ids
    assert frames(episodes[3]) == [(3, step) for step in range(9)]
    assert episodes[0].trace.to_json()["signals"]["value"] == [0, 1, 2, 3, 4, None]


@pytest.mark.parametrize(
    "env", [PAINTED, HIDDEN, lambda render_mode: painted(render_mode=render_mode), painted]
)
def test_quotas_are_met_by_replay_or_else_live(env):
    rollreel.evaluate(
        env, stay, run="a", seeds=10, film={"failure": 2, "success": 1, "min_length": 6}
    )
    assert [int(each.seed) for each in filmed()] == [1, 2, 3]
    assert frames(filmed()[2]) == [(3, step) for step in range(9)]


def test_the_best_and_the_worst():
    rollreel.evaluate(PAINTED, stay, run="a", seeds="1-8", film={"best": 2, "worst": 1})
    assert [int(each.seed) for each in filmed()] == [5, 6, 7]


def test_it_repeats_itself_and_leaves_the_generators_alone():
    def wander(_):
        return (random.randrange(2) + np.random.randint(2)) % 2

    random.seed(1), np.random.seed(1)
    expected = random.random(), np.random.random()
    random.seed(1), np.random.seed(1)
    env = gym.make("CartPole-v1")
    first, second = (
        rollreel.evaluate(each, wander, run="a", film="none") for each in (env, "CartPole-v1")
    )
    assert (random.random(), np.random.random()) == expected
    assert (first.mean_return, first.std_return) == (second.mean_return, second.std_return)
    assert first.std_return > 0


def test_a_policy_that_raises_costs_its_episodes():
    def fragile(observation):
        return 1 // int(observation[0])

    with pytest.warns(rollreel.RollreelWarning, match="ZeroDivisionError"):
        result = rollreel.evaluate(PAINTED, fragile, run="a", seeds=3, film="none")
    assert (result.errors, result.mean_return) == (1, 6.5)
    with pytest.raises(rollreel.RollreelError, match="in fragile"):
        rollreel.evaluate(PAINTED, fragile, run="a", seeds=[0], film="none")


def test_an_evaluation_prints_as_one_line():
    result = rollreel.evaluate(
        "CartPole-v1", lambda _: 0, run="a", seeds=2, checkpoint=5, film="none"
    )
    assert str(result) == "a@5: 2 played, 0% succeeded (0% to 66%), mean return 10.5"


def test_without_a_display_filming_prints_nothing(monkeypatch, capfd):
    for name in "SDL_VIDEODRIVER", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR":
        monkeypatch.delenv(name, raising=False)
    rollreel.evaluate("CartPole-v1", lambda _: 0, run="a", seeds=1)
    assert capfd.readouterr().err == ""
