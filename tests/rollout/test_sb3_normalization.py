"""A model that needs VecNormalize's statistics is never played without them."""

import gymnasium as gym
import numpy as np
import pytest

import rollreel
from rollreel.errors import InputError

pytestmark = pytest.mark.slow

NEEDS_THEM = "trained on observations from VecNormalize"


def reacher():
    """Unbounded float32 in a Dict, like many robot tasks: no type or bound gives anything away."""
    env = gym.make("CartPole-v1")
    box = gym.spaces.Box(-np.inf, np.inf, (2,))
    space = gym.spaces.Dict(tip=box, base=box)
    return gym.wrappers.TransformObservation(
        env, lambda o: {"tip": o[2:] / 10, "base": o[:2] / 10}, space
    )


def doubles():
    return gym.wrappers.DtypeObservation(gym.make("CartPole-v1"), np.float64)


def cart_pole():
    return gym.make("CartPole-v1")


def pendulum():
    return gym.make("Pendulum-v1")


def train(algorithm, make, normalized):
    """`normalized` is "observations", "rewards" or "nothing"."""
    import stable_baselines3 as sb3
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    env = make_vec_env(make, seed=0)
    if normalized != "nothing":
        env = VecNormalize(env, norm_obs=normalized == "observations")
    options = {"n_steps": 200, "batch_size": 200, "n_epochs": 1}
    options = options if algorithm == "PPO" else {"learning_starts": 190, "buffer_size": 200}
    policy = "MultiInputPolicy" if make is reacher else "MlpPolicy"
    model = getattr(sb3, algorithm)(policy, env, seed=0, policy_kwargs={"net_arch": [4]}, **options)
    model.learn(200).save("model")
    return model


def play(player, make=cart_pole, **fields):
    factory = f"{__file__}:{make.__name__}"
    return player.play(factory=factory, policy="model.zip", max_steps=2, **fields).episode


SET_UPS = [
    ("DQN", cart_pole),
    ("DQN", reacher),
    ("DQN", doubles),
    ("SAC", pendulum),
    ("PPO", cart_pole),
    ("PPO", reacher),
    ("PPO", doubles),
]


@pytest.mark.parametrize(("algorithm", "make"), SET_UPS)
def test_it_is_refused_unless_the_user_insists(player, algorithm, make):
    train(algorithm, make, "observations")
    with pytest.raises(InputError, match=f"model.zip .*{NEEDS_THEM}.*`vecnormalize` to none"):
        play(player, make)
    assert play(player, make, vecnormalize="none").length == 2


@pytest.mark.parametrize("normalized", ["rewards", "nothing"])
@pytest.mark.parametrize(("algorithm", "make"), SET_UPS)
def test_a_model_that_saw_raw_observations_plays(player, algorithm, make, normalized):
    train(algorithm, make, normalized)
    is_estimated = (algorithm, normalized) == ("PPO", "rewards") and make is not doubles
    assert len(play(player, make).warnings) == is_estimated


def test_the_statistics_of_another_model_are_not_applied(player):
    statistics = train("PPO", pendulum, "observations").get_vec_normalize_env()
    train("PPO", pendulum, "nothing")
    alone = play(player, pendulum).return_
    statistics.save("vecnormalize.pkl")
    assert play(player, pendulum).return_ == alone


def evaluate(policy):
    return rollreel.evaluate("CartPole-v1", policy, "a", seeds=1, film="none", max_steps=2)


@pytest.mark.parametrize("algorithm", ["DQN", "PPO"])
def test_evaluate_refuses_a_loaded_model_and_both_cures_work(algorithm):
    trained = train(algorithm, cart_pole, "observations")
    loaded = type(trained).load("model")
    with pytest.raises(InputError, match=rf"{NEEDS_THEM}.*{algorithm}\.load\(path, env="):
        evaluate(loaded)
    assert evaluate(type(trained).load("model", env=trained.env)).mean_length == 2
    assert evaluate(loaded.policy).mean_length == 2


@pytest.mark.parametrize("normalized", ["rewards", "nothing"])
def test_evaluate_plays_a_loaded_model_that_saw_raw_observations(normalized):
    model = type(train("DQN", cart_pole, normalized)).load("model")
    assert evaluate(model).mean_length == 2
