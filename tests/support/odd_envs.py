"""Painted environments that misbehave."""

import os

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


HIDDEN = "Hidden-v0"
gym.register(HIDDEN, "tests.support.odd_envs:Hidden")
