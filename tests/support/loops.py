"""Driving an environment as a training loop does, and reading what was stored."""

import gymnasium as gym

import rollreel
from tests.support.painted import decode, read_paint


def painted(**options):
    return gym.make("Painted-v0", **{"render_mode": "rgb_array"} | options)


def play(env, seeds, policy=lambda observation: 0):
    for seed in seeds:
        observation, _ = env.reset(seed=seed)
        done = False
        while not done:
            observation, _, terminated, truncated, _ = env.step(policy(observation))
            done = terminated or truncated


def frames(episode, view=None):
    """The episode and step that are painted on each frame of a video."""
    return [read_paint(frame) for frame in decode(episode.video_path(view))]


def filmed(**filters):
    return rollreel.find_episodes(where="video=ready", **filters)
