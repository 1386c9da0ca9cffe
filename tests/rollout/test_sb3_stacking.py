"""A model sees what the real VecFrameStack and VecNormalize gave it, number for number."""

from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict

import rollreel
from rollreel.errors import InputError
from tests.support.wrappers import LifeLoss

pytestmark = pytest.mark.slow

VECTOR = Box(np.float32([-1, -2, 0]), np.float32([1, 2, 9]))
LAST, FIRST = Box(0, 255, (10, 12, 2), np.uint8), Box(0, 255, (2, 10, 12), np.uint8)
SPACES = {
    "vector": VECTOR,
    "table": Box(np.float32([[0, 1], [2, 3]]), 9),
    "channels last": LAST,
    "channels first": FIRST,
    "dict": Dict(arm=VECTOR, eye=LAST),
    "dict, channels first": Dict(arm=VECTOR, eye=FIRST),
}


class Noise(gym.Env):
    action_space = gym.spaces.Discrete(2)

    def __init__(self, space):
        self.observation_space, self._source = deepcopy(space), deepcopy(space)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._source.seed(seed)
        self._steps = 0
        return self._source.sample(), {}

    def step(self, action):
        self._steps += 1
        return self._source.sample(), 1.0, self._steps == 8, False, {}


@pytest.fixture
def seen(monkeypatch):
    """What networks are given to act on, as flat rows."""
    from stable_baselines3.common.policies import ActorCriticPolicy

    rows, predict = [], ActorCriticPolicy._predict

    def note(policy, observation, deterministic=False):
        parts = observation if isinstance(observation, dict) else {"": observation}
        rows.append(np.hstack([parts[key].numpy().ravel() for key in sorted(parts)]).tolist())
        return predict(policy, observation, deterministic)

    monkeypatch.setattr(ActorCriticPolicy, "_predict", note)
    return rows


def train(make, layers, **stacking):
    """`layers` are innermost first."""
    from stable_baselines3 import A2C
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

    env = make_vec_env(make, seed=9)
    for layer in layers.split():
        env = VecFrameStack(env, 3, **stacking) if layer == "stack" else VecNormalize(env)
    is_dict = isinstance(env.observation_space, Dict)
    options = {"net_arch": [], "normalize_images": False}
    options |= {"features_extractor_class": flatten_dict()} if is_dict else {}
    policy = "MultiInputPolicy" if is_dict else "MlpPolicy"
    model = A2C(policy, env, n_steps=12, policy_kwargs=options).learn(12)
    model.save("model")
    if normalizer := model.get_vec_normalize_env():
        normalizer.training = False
        normalizer.save("vecnormalize.pkl")
    return model


def flatten_dict():
    import torch
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

    class Flatten(BaseFeaturesExtractor):
        def __init__(self, space):
            super().__init__(space, gym.spaces.flatdim(space))

        def forward(self, observation):
            return torch.cat([observation[key].flatten(1) for key in sorted(observation)], 1)

    return Flatten


def seen_in_sb3(model, seen, steps=8):
    seen.clear()
    for seed in 0, 1:
        model.env.seed(seed)
        model.env.envs[0].env.is_over = True  # or LifeLoss would go on with its game
        observation = model.env.reset()
        for _ in range(steps):
            observation = model.env.step(model.predict(observation, deterministic=True)[0])[0]
    return seen.copy()


def seen_in_evaluate(make, policy, seen):
    seen.clear()
    assert not rollreel.evaluate(make, policy, "a", seeds=2, film="none").errors
    return seen


@pytest.mark.parametrize("layers", ["stack", "normalize stack", "stack normalize"])
@pytest.mark.parametrize("kind", SPACES)
def test_a_zip_and_a_live_model_are_stacked_as_in_training(kind, layers, seen):
    make = lambda: Noise(SPACES[kind])  # noqa: E731
    model = train(make, layers)
    expected = seen_in_sb3(model, seen)
    assert seen_in_evaluate(make, "model.zip", seen) == expected
    assert seen_in_evaluate(make, model, seen) == expected
    assert not any(each.warnings for each in rollreel.find_episodes())


def test_pictures_of_floats_that_were_stacked_channels_first(seen):
    make = lambda: Noise(Box(0, 1, (2, 4, 5)))  # noqa: E731
    model = train(make, "stack", channels_order="first")
    assert seen_in_evaluate(make, model, seen).copy() == seen_in_sb3(model, seen)


@pytest.mark.parametrize("is_drawing", [False, True])
def test_a_lost_life_empties_the_stack(is_drawing, seen, monkeypatch):
    monkeypatch.setattr("rollreel.rollout.evaluation.is_process_drawing", lambda: is_drawing)
    make = lambda: LifeLoss(gym.make("MountainCar-v0", max_episode_steps=6))  # noqa: E731
    model = train(make, "stack")
    expected = seen_in_sb3(model, seen, steps=5)
    assert seen_in_evaluate(make, "model.zip", seen) == expected


def test_observations_that_are_only_as_long_as_a_stack_are_not_taken_for_one():
    train(lambda: Noise(Box(np.tile(VECTOR.low, 3), np.tile(VECTOR.high, 3))), "")
    with pytest.raises(InputError, match=r"model.zip does not fit.*Box\(9,\).*Box\(3,\)"):
        rollreel.evaluate(lambda: Noise(VECTOR), "model.zip", "a", film="none")
    assert not rollreel.find_episodes()


def test_a_stack_that_only_its_size_suggests_is_said_to_be_one():
    make = lambda: Noise(Box(-np.inf, np.inf, (2,)))  # noqa: E731
    train(make, "stack")
    with pytest.warns(rollreel.RollreelWarning, match="last 3 observations"):
        rollreel.evaluate(make, "model.zip", "a", seeds=1, film="none")
    assert "last 3 observations" in rollreel.find_episodes()[0].warnings[0]


@pytest.mark.parametrize("normalized", [False, True])
def test_a_stacked_off_policy_model_needs_its_statistics_too(normalized, player):
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

    env = VecFrameStack(make_vec_env("MountainCar-v0", seed=0), 2)
    env = VecNormalize(env) if normalized else env
    DQN("MlpPolicy", env, learning_starts=200, buffer_size=200, seed=0).learn(150).save("model")
    if normalized:
        with pytest.raises(InputError, match="observations from VecNormalize"):
            player.play(env="MountainCar-v0", policy="model")
    else:
        assert not player.play(env="MountainCar-v0", policy="model", max_steps=2).episode.warnings
