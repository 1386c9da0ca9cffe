import gc
import sys
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import rollreel
from rollreel.rollout.graphics import prepare_rendering
from tests.support.drawing import pixel_pendulum
from tests.support.loops import filmed

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("small_registry"),
    pytest.mark.filterwarnings("error::rollreel.RollreelWarning"),
]

ON_POLICY = {"n_steps": 16, "batch_size": 16, "n_epochs": 1}
OFF_POLICY = {"learning_starts": 8, "batch_size": 8, "buffer_size": 50}


def weights(model):
    return [each.numpy().tobytes() for each in model.policy.state_dict().values()]


def watcher(env, **options):
    options = {"every": 12, "seeds": 1, "film": "none", "max_steps": 6} | options
    return rollreel.sb3.RollreelCallback(env, run="a", **options)


def ppo(env, policy="MlpPolicy"):
    from stable_baselines3 import PPO

    return PPO(policy, env, seed=0, **ON_POLICY)


@pytest.mark.parametrize("is_made", [False, True])
def test_a_trainer_on_mujocos_pixels_learns_the_same(monkeypatch, is_made):
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    prepare_rendering()

    def train(is_watched):
        gc.collect()
        with pixel_pendulum() as env:
            second = pixel_pendulum() if is_made else pixel_pendulum
            callback = watcher(second, every=20, film={"any": 1}) if is_watched else None
            model = ppo(env, "CnnPolicy").learn(32, callback)
            if is_made:
                second.close()
        assert model.rollout_buffer.observations[-1].std() > 5
        return weights(model)

    assert train(True) == train(False)
    assert len(filmed()) == 1
    gc.collect()


@pytest.mark.parametrize(
    ("algorithm", "env", "options"),
    [
        ("PPO", "Pendulum-v1", ON_POLICY | {"use_sde": True}),
        ("SAC", "Pendulum-v1", OFF_POLICY | {"use_sde": True}),
        ("TD3", "Pendulum-v1", OFF_POLICY),
        ("CrossQ", "Pendulum-v1", OFF_POLICY),
        ("DQN", "CartPole-v1", OFF_POLICY | {"exploration_final_eps": 0.5}),
        ("RecurrentPPO", "CartPole-v1", ON_POLICY),
    ],
)
def test_sampling_actions_for_an_evaluation_changes_no_weight(algorithm, env, options):
    import sb3_contrib
    import stable_baselines3

    kind = getattr(stable_baselines3, algorithm, None) or getattr(sb3_contrib, algorithm)
    policy = "MlpLstmPolicy" if algorithm == "RecurrentPPO" else "MlpPolicy"

    def train(callback):
        model = kind(policy, env, seed=0, policy_kwargs={"net_arch": [8]}, **options)
        return weights(model.learn(32, callback))

    callback = watcher(env, deterministic=False)
    assert train(callback) == train(None)
    assert len(callback.evaluations) == 2


def test_masks_reach_the_policy_from_another_process():
    import pygame
    from sb3_contrib import MaskablePPO

    class OnlyRight(gym.Wrapper):
        def action_masks(self):
            return np.array([False, True])

    def make():
        return OnlyRight(gym.make("CartPole-v1"))

    pygame.display.init(), pygame.display.set_mode((5, 5))
    try:
        model = MaskablePPO("MlpPolicy", make())
        rollreel.evaluate(make, model, run="a", seeds=1, film="none", deterministic=False)
    finally:
        pygame.quit()
    trace = rollreel.find_episodes()[0].trace
    assert set(trace.actions) == {1}
    assert (trace.signals["probs"][0].tolist(), trace.labels["discount"]) == ([0, 1], 0.99)


@pytest.mark.parametrize(
    "give", [lambda env: env, lambda env: gym.wrappers.TimeLimit(env.unwrapped, 9)]
)
def test_the_training_environment_is_refused_before_it_is_touched(give):
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    def train(is_mistaken):
        env = gym.make("CartPole-v1")
        model = ppo(VecNormalize(DummyVecEnv([lambda: env]))).learn(16)
        if is_mistaken:
            with pytest.raises(rollreel.RollreelError, match=r"trains on.*Give an id"):
                model.learn(16, watcher(give(env)), reset_num_timesteps=False)
        return weights(model.learn(16, reset_num_timesteps=False))

    assert train(True) == train(False)


def test_a_function_that_returns_the_training_environment_is_refused():
    env = gym.make("CartPole-v1")
    with pytest.raises(rollreel.RollreelError, match="trains on"):
        ppo(env).learn(16, watcher(lambda: env))


@pytest.mark.parametrize("error", [NotImplementedError, RuntimeError])
def test_learning_goes_on_in_a_vector_that_cannot_be_asked(error, recwarn):
    from stable_baselines3.common.vec_env import DummyVecEnv

    def refuse(*_, **__):
        raise error

    envs = DummyVecEnv([partial(gym.make, "CartPole-v1")])
    envs.get_attr = envs.has_attr = envs.env_method = envs.env_is_wrapped = refuse
    ppo(envs).learn(32, callback := watcher("CartPole-v1"))
    assert len(callback.evaluations) == 2
    ours = [each for each in recwarn if each.category is rollreel.RollreelWarning]
    assert len(ours) == (error is RuntimeError)


def test_only_recorded_environments_get_the_checkpoint():
    from stable_baselines3.common.vec_env import DummyVecEnv

    class Race(gym.Wrapper):
        flag = None

        def set_checkpoint(self, flag):
            self.flag = flag

    race = Race(gym.make("CartPole-v1"))
    with rollreel.RecordEpisodes(gym.make("CartPole-v1"), run="b", film="none") as recorded:
        ppo(DummyVecEnv([lambda: race, lambda: recorded])).learn(32, watcher("CartPole-v1"))
    assert (race.flag, recorded.checkpoint) == (None, 24)
