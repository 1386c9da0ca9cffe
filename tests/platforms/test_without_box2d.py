import tomllib

import gymnasium as gym
import pytest
from packaging.requirements import Requirement

from rollreel.demo.policies import swing, swing_with_a_fault
from scripts.tools import ROOT
from tests.support.planted import play


@pytest.mark.parametrize(
    ("python", "system", "machine", "has_wheel"),
    [
        ("3.13", "linux", "x86_64", True),
        ("3.13", "darwin", "arm64", True),
        ("3.13", "win32", "AMD64", True),
        ("3.13", "linux", "aarch64", False),
        ("3.14", "linux", "x86_64", False),
    ],
)
def test_the_demo_asks_for_box2d_only_where_it_has_a_wheel(python, system, machine, has_wheel):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    (box2d,) = map(Requirement, project["optional-dependencies"]["demo"])
    platform = {"python_version": python, "sys_platform": system, "platform_machine": machine}
    assert box2d.marker.evaluate(platform) == has_wheel


def test_the_demos_first_cars_both_arrive_and_stall():
    env, endings = gym.make("MountainCar-v0"), set()
    for seed in range(12):
        observation, arrived, stalled = env.reset(seed=seed)[0], False, False
        while not (arrived or stalled):
            observation, _, arrived, stalled, _ = env.step(swing(observation))
        endings.add(arrived)
    assert endings == {True, False}


def test_the_cars_later_checkpoint_breaks_seeds_and_fixes_none():
    before, after = (
        {seed for seed in range(30) if play("MountainCar-v0", policy, seed)[2]}
        for policy in (swing, swing_with_a_fault)
    )
    assert after < before and len(before - after) > 5
