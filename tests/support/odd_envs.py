"""Painted environments that misbehave."""

import os
import time

import gymnasium as gym

from tests.support.painted import PaintedEnv


class Hidden(PaintedEnv):
    """From episode `honest` on, its rewards come from a source that no seed reaches."""

    def __init__(self, honest=0, **options):
        super().__init__(**options)
        self.honest = honest

    def step(self, action):
        observation, reward, *rest = super().step(action)
        noise = int.from_bytes(os.urandom(4)) / 2**40
        return observation, reward + noise * (self.episode >= self.honest), *rest


class Slow(PaintedEnv):
    def step(self, action):
        time.sleep(0.1)
        return super().step(action)


gym.register("Slow-v0", "tests.support.odd_envs:Slow")
HIDDEN = "Hidden-v0"
gym.register(HIDDEN, "tests.support.odd_envs:Hidden")
