"""The demo's policies: one that it trains, and two that need none, each also with a fault."""

import json
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from rollreel.recording.log_wrapper import Env
from rollreel.rollout.policies import Actor, Decision

Weights = NDArray[np.float64]
_IDLE, _MAIN_ENGINE = 0, 2


def train_cartpole(seed: int = 5, elites: int = 4) -> Iterator[tuple[int, Weights]]:
    """The cross-entropy method on a linear policy. Yields the steps so far and the weights.

    Each generation of 16 is drawn around the best `elites` of the one before."""
    env, random = gym.make("CartPole-v1"), np.random.default_rng(seed)
    mean, spread, steps = np.zeros(5), np.ones(5), 0
    while True:
        population = random.normal(mean, spread, (16, 5))
        lengths = [_survive(env, each, int(random.integers(1000, 10**6))) for each in population]
        elite = population[np.argsort(lengths, kind="stable")[-elites:]]
        mean, spread, steps = elite.mean(axis=0), elite.std(axis=0) + 0.1, steps + sum(lengths)
        yield steps, mean


def load_cartpole(path: str, env: Env) -> Actor:
    weights = np.array(json.loads(Path(path).read_text("utf-8")))

    def act(observation: Any) -> Decision:
        preference = _preference(weights, observation)
        return Decision(int(preference > 0), preference=preference)

    return act


def land(observation: Any) -> int:
    """Gymnasium's own heuristic, which knows nothing of wind."""
    from gymnasium.envs.box2d.lunar_lander import heuristic

    lander = SimpleNamespace(unwrapped=SimpleNamespace(continuous=False))
    return int(heuristic(lander, observation))  # type: ignore[no-untyped-call]


def land_with_a_fault(observation: Any) -> int:
    """Low down and right of the pad, its main engine stays off."""
    action, (x, y) = land(observation), observation[:2]
    return _IDLE if action == _MAIN_ENGINE and x > 0.15 and y < 0.6 else action


def swing(observation: Any) -> int:
    """Push the way the car rolls. It overlooks a slow roll, so some starts never get going."""
    velocity = observation[1]
    return 1 if abs(velocity) < 0.002 else 2 if velocity > 0 else 0


def swing_with_a_fault(observation: Any) -> int:
    """It overlooks a roll that is twice as fast."""
    return 1 if abs(observation[1]) < 0.004 else swing(observation)


def _preference(weights: Weights, observation: Any) -> float:
    return float(observation @ weights[:4] + weights[4])


def _survive(env: Env, weights: Weights, seed: int) -> int:
    observation, _ = env.reset(seed=seed)
    steps, done = 0, False
    while not done:
        observation, _, fell, lasted, _ = env.step(int(_preference(weights, observation) > 0))
        steps, done = steps + 1, fell or lasted
    return steps
