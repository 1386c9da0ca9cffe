"""Policies that work, a fault to plant in them, and episodes with a known start."""

import gymnasium as gym
import numpy as np

from rollreel.core.trace import Trace
from tests.support.stock import episode


def balance(observation):
    x, speed, angle, spin = observation
    return int(0.05 * x + 0.2 * speed + 2 * angle + 0.5 * spin > 0)


def pump(observation):
    return 2 if observation[1] >= 0 else 0


def pump_smoothly(observation):
    return np.array([1.0 if observation[1] >= 0 else -1.0], np.float32)


def swing_up(observation):
    return 2 if observation[5] > 0 else 0


class Jammed:
    """From a state that `is_faulty` picks, it does only one thing until the episode ends."""

    def __init__(self, policy, action, is_faulty):
        self.policy, self.action, self.is_faulty = policy, action, is_faulty
        self.reset()

    def reset(self):
        self.step, self.is_jammed = 0, False

    def __call__(self, observation):
        self.is_jammed |= bool(self.is_faulty(observation, self.step))
        self.step += 1
        return self.action if self.is_jammed else self.policy(observation)


def play(env_id, policy, seed, max_steps=None):
    """The states, the actions, and whether the environment ended it with which reward."""
    env = gym.make(env_id, max_episode_steps=max_steps)
    getattr(policy, "reset", lambda: None)()
    states, actions, done = [env.reset(seed=seed)[0]], [], False
    while not done:
        actions.append(policy(states[-1]))
        state, reward, ended, cut, _ = env.step(actions[-1])
        states.append(state)
        done = ended or cut
    won = {"CartPole-v1": not ended, "LunarLander-v3": reward == 100}.get(env_id, ended)
    return np.array(states), np.array(actions), won


def ending(won):
    return {"outcome": {True: "success", False: "failure", None: "unknown"}[won]}


def started(start, won, **facts):
    """An episode that kept only the ends of its observations, as one of training does."""
    trace = Trace(rewards=np.ones(5), actions=np.zeros(5, int))
    if start is not None:
        trace.first_observation = trace.last_observation = np.float32(start)
        trace.labels = {"observation": ["x", "y speed"]}
    return episode(**ending(won if won is None else bool(won)), **facts), trace
