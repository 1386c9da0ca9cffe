"""Environments whose observations tell how they were set up."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from tests.support.painted import paint

COURSE = "tests.support.courses:Course-v0"


class Course(gym.Env):
    """It observes its seed, `wind`, the option `goal` and the step. Action 1 succeeds, and so does
    any action on an even seed."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    observation_space = spaces.Box(-100, 100, (4,), np.float32)
    action_space = spaces.Discrete(3)

    def __init__(self, wind=0, surface="grass", render_mode=None):
        self.wind, self.surface, self.render_mode = wind, surface, render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.number, self.goal, self.steps = seed or 0, (options or {}).get("goal", 0), 0
        return self.observe(), {}

    def step(self, action):
        self.steps += 1
        info = {
            "is_success": bool(action == 1 or self.number % 2 == 0),
            "icy": self.surface == "ice",
        }
        return self.observe(), self.steps / 10, self.steps == 3, False, info

    def observe(self):
        return np.array([self.number, self.wind, self.goal, self.steps], np.float32)

    def render(self):
        return paint(self.number, self.steps)


def windy(level=0, render_mode=None):
    return gym.make("Course-v0", wind=2 * level, render_mode=render_mode)


def idle(observation):
    return 0


def press(observation):
    return 1


class Arm(gym.Env):
    """Its dicts are in another order than their spaces, and one holds a picture."""

    observation_space = spaces.Dict(
        arm=spaces.Dict(qpos=spaces.Box(-9, 9, (2, 2), np.float32)),
        camera=spaces.Box(0, 255, (32, 32, 3), np.uint8),
        goal=spaces.Box(-1, 1, (2,), np.float64),
        held=spaces.Discrete(4),
    )
    action_space = spaces.Dict(grip=spaces.Discrete(2), move=spaces.Box(-1, 1, (2,), np.float32))
    NAMES = ["held", "goal[0]", "goal[1]", *(f"arm.qpos[{at}]" for at in range(4))]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        self.steps += 1
        return self.observe(), float(action["move"][0]), False, self.steps == 3, {}

    def observe(self):
        return {
            "held": self.steps,
            "goal": np.array([0.1, -0.2]),
            "camera": np.zeros((32, 32, 3), np.uint8),
            "arm": {"qpos": np.float32([[1, 2], [3, 4]]) + self.steps},
        }


gym.register("Course-v0", entry_point="tests.support.courses:Course")
gym.register("Arm-v0", entry_point="tests.support.courses:Arm")
