import itertools
import subprocess
from functools import partial
from xml.etree import ElementTree

import gymnasium as gym
import httpx
import numpy as np
import pytest
from starlette.testclient import TestClient

import rollreel
from rollreel.app import create_app
from tests.support.commands import started, wait_for
from tests.support.loops import filmed

pytestmark = pytest.mark.slow


def train(vector, n_envs, *, folder=None, wrapper=None, callback=None):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    options = {"vec_env_cls": vector, "monitor_dir": folder, "wrapper_class": wrapper}
    envs = VecNormalize(make_vec_env("CartPole-v1", n_envs, seed=0, **options))
    model = PPO("MlpPolicy", envs, n_steps=64, n_epochs=2, seed=0).learn(1024, callback=callback)
    envs.close()
    weights = [each.numpy().tobytes() for each in model.policy.state_dict().values()]
    return model, (weights, envs.obs_rms.mean.tobytes(), envs.ret_rms.var)


def test_ppo_on_subprocesses_shows_up_live_as_its_monitor_saw_it_and_learns_the_same(tmp_path):
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.monitor import load_results
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

    class Onlooker(BaseCallback):
        def _on_step(self):
            if self.num_timesteps == 512:
                wait_for(lambda: "fell" in httpx.get(f"{address}/?run=training").text)
            return True

    evaluation = rollreel.sb3.RollreelCallback(
        "CartPole-v1", run="ppo", every=500, seeds=4, film={"failure": 1}
    )
    wrapper = partial(rollreel.RecordEpisodes, run="training", film=20)
    with started("serve", "--port", 0, "--no-worker", stdout=subprocess.PIPE) as server:
        address = server.stdout.readline().strip()
        _, recorded = train(
            SubprocVecEnv, 4, folder=tmp_path, wrapper=wrapper, callback=[evaluation, Onlooker()]
        )

    assert recorded == train(DummyVecEnv, 4)[1]
    monitor = load_results(tmp_path)
    episodes = rollreel.find_episodes(run="training", where="ended!=interrupted")
    assert sorted((e.return_, e.length) for e in episodes) == sorted(
        zip(monitor.r, monitor.l, strict=True)
    )
    assert {0, 500} <= {each.checkpoint for each in episodes}
    assert [each.checkpoint for each in filmed(run="ppo")] == [500, 1000]


def test_six_runs_go_from_the_callback_to_a_verdict_and_a_figure(library):
    from stable_baselines3 import PPO

    returns = {1e-6: [], 1e-2: []}
    for lr, seed in itertools.product(returns, range(3)):
        options = {"group": f"lr {lr}", "config": {"lr": lr, "seed": seed}, "film": "none"}
        callback = rollreel.sb3.RollreelCallback(
            "CartPole-v1", f"{lr}-{seed}", every=100, seeds=4, max_steps=60, **options
        )
        model = PPO("MlpPolicy", "CartPole-v1", lr, n_steps=64, n_epochs=2, seed=seed)
        model.learn(200, callback=callback)
        returns[lr].append(callback.evaluations[-1].mean_return)

    found = rollreel.compare("config.lr=1e-6", "group=lr 0.01", measure="return")
    means = [np.mean(each) for each in returns.values()]
    assert [found.a.level.value, found.b.level.value] == pytest.approx(means)
    assert (found.test, found.a.level.runs, found.cause) == ("welch", 3, None)
    client = TestClient(create_app(library), "http://localhost")
    figure = client.get("/api/groups/chart.svg?by=config.lr&measure=return").text
    lines = ElementTree.fromstring(figure).findall(".//{*}g[@stroke]/{*}polyline")
    assert len(lines) == 2 + 6


def test_the_callback_plays_as_sb3_does_and_records_what_the_model_knows():
    from stable_baselines3.common.vec_env import DummyVecEnv

    callback = rollreel.sb3.RollreelCallback(
        "CartPole-v1", run="ppo", every=1024, seeds=[3], film="none"
    )
    wrapper = partial(rollreel.RecordEpisodes, run="training", film="none")
    model, _ = train(DummyVecEnv, 2, wrapper=wrapper, callback=callback)
    signals = rollreel.find_episodes(run="ppo")[0].trace.signals
    assert np.allclose(signals["probs"][:-1].sum(axis=1), 1)
    assert np.allclose(
        signals["entropy"][:-1],
        -(signals["probs"] * np.log(signals["probs"])).sum(1)[:-1],
        atol=1e-5,
    )
    assert np.isfinite(signals["value"][:-1]).all()

    result = rollreel.evaluate("CartPole-v1", model, run="after", seeds=[3], film="none")
    env, normalizer, length, done = gym.make("CartPole-v1"), model.get_vec_normalize_env(), 0, False
    observation, _ = env.reset(seed=3)
    while not done:
        action, _ = model.predict(normalizer.normalize_obs(observation), deterministic=True)
        observation, _, *ends, _ = env.step(action)
        length, done = length + 1, any(ends)
    assert result.mean_length == length


@pytest.mark.parametrize(
    ("algorithm", "env", "signals"),
    [("DQN", "CartPole-v1", {"value", "q_values"}), ("SAC", "Pendulum-v1", {"value"})],
)
def test_other_algorithms_bring_their_own_signals(algorithm, env, signals):
    import stable_baselines3

    model = getattr(stable_baselines3, algorithm)("MlpPolicy", env, buffer_size=10)
    rollreel.evaluate(env, model, run="a", seeds=1, film="none", max_steps=5)
    assert set(rollreel.find_episodes()[0].trace.signals) == signals
