"""Policies and wrappers for takeovers. Each docstring says what a test can learn from it."""

import random

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv

from rollreel import Decision


def balance(observation):
    return int(observation[2] + 0.5 * observation[3] > 0)


def topple(observation):
    """It overlooks the spin, and so swings ever wider."""
    return int(observation[2] > 0)


def waver(observation):
    """It draws from two global generators."""
    is_careless = np.random.random() < 0.5
    return np.int64(random.randrange(2) if is_careless else balance(observation))


def balance_on_stack(stack):
    """It tells the spin from the two latest angles."""
    angle, before = stack[-1][2], stack[-2][2]
    return Decision(int(angle + 25 * (angle - before) > 0), before=stack[0][2])


def push(observation):
    return np.array([observation[2] / 8], np.float32)


def brake(observation):
    return np.array([-observation[2] / 8], np.float32)


def fail_when_tilted(observation):
    if abs(observation[2]) > 0.1:
        raise RuntimeError("too steep")
    return balance(observation)


class Remember:
    """It sums the angles that it has seen."""

    def __init__(self):
        self.total = 0.0

    def __call__(self, observation):
        self.total += float(observation[2])
        return Decision(balance(observation), total=self.total)


def lasts(episode):
    return episode.length >= 60


class Mirror(gym.ActionWrapper):
    def action(self, action):
        return 1 - action


class Sticky(gym.ActionWrapper):
    def action(self, action):
        return 1


class StopEarly(gym.Wrapper):
    def step(self, action):
        observation, reward, terminated, *rest = self.env.step(action)
        return observation, reward, terminated or bool(abs(observation[2]) > 0.1), *rest


class Gusty(CartPoleEnv):
    """It draws from NumPy's global generator."""

    def step(self, action):
        self.force_mag = 10 + np.random.random()
        return super().step(action)


def make_long_track():
    env = gym.make("CartPole-v1")
    env.unwrapped.x_threshold = 10
    return env


def make_stacked():
    return gym.wrappers.FrameStackObservation(gym.make("CartPole-v1"), 3)


def make_breakout():
    import ale_py  # noqa: F401
    from stable_baselines3.common import atari_wrappers

    env = atari_wrappers.NoopResetEnv(gym.make("BreakoutNoFrameskip-v4"))
    return atari_wrappers.EpisodicLifeEnv(atari_wrappers.MaxAndSkipEnv(env))


gym.register("Gusty-v0", Gusty, max_episode_steps=100)
