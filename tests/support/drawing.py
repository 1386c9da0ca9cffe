"""Environments that draw with OpenGL, and a trainer's own beside them."""

import os

import gymnasium as gym
import numpy as np

PENDULUM, SIZE = "InvertedPendulum-v5", {"width": 64, "height": 64}
# Left alone, the camera aims at wherever the cart is when it first draws.
VIEW = SIZE | {"default_camera_config": {"distance": 2.0, "lookat": [0, 0, 0]}}


def pendulum(render_mode="rgb_array"):
    return gym.make(PENDULUM, render_mode=render_mode, max_episode_steps=4, **VIEW)


def pixel_pendulum():
    return gym.wrappers.AddRenderObservation(pendulum())


def pixel_cartpole():
    """dm_control's."""
    from dm_control import suite
    from shimmy import DmControlCompatibilityV0

    env = DmControlCompatibilityV0(suite.load("cartpole", "balance"), "rgb_array", SIZE)
    return gym.wrappers.AddRenderObservation(gym.wrappers.TimeLimit(env, 4))


def randomised_pendulum():
    """Its mass comes from a source that no seed reaches, so it never replays."""
    env = pendulum()
    env.unwrapped.model.body_mass[1:] *= 1.1 + int.from_bytes(os.urandom(2)) / 2**16
    return env


class Negative(gym.Wrapper):
    def render(self):
        return 255 - self.env.render()


def watch(env, seed=0):
    """The observations of a few steps."""
    first = env.reset(seed=seed)[0].copy()
    push = np.ones(env.action_space.shape, env.action_space.dtype)
    return np.stack([first, *(env.step(push)[0].copy() for _ in range(3))])
