"""Folders that Gymnasium and Stable-Baselines3 themselves write, through `rollreel import`."""

import gymnasium as gym
import numpy as np
import pytest

from tests.support.commands import call, stored

pytestmark = pytest.mark.slow


def cart_pole():
    return gym.make("CartPole-v1", render_mode="rgb_array", max_episode_steps=15)


class Scored(gym.Wrapper):
    """Fractional rewards and a success flag, so that rows cannot be mistaken for each other."""

    def step(self, action):
        observation, _, terminated, truncated, info = super().step(action)
        info["is_success"] = bool(observation[2] > 0)
        return observation, float(observation[1]), terminated, truncated, info


def test_record_video_gives_clips_and_invents_nothing():
    env = gym.wrappers.RecordVideo(cart_pole(), "exp/single", episode_trigger=lambda _: True)
    for seed in range(2):
        env.reset(seed=seed)
        while not any(env.step(0)[2:4]):
            pass
    env.close()
    envs = gym.wrappers.vector.RecordVideo(
        gym.vector.SyncVectorEnv([cart_pole] * 2),
        "exp/tiled",
        step_trigger=lambda step: step == 0,
        video_length=5,
    )
    envs.reset(seed=0)
    for _ in range(8):
        envs.step(np.array([0, 1]))
    envs.close()

    call("import", "exp")
    episodes = stored()
    assert sorted((e["run"], e["is_window"]) for e in episodes) == [
        ("exp/single", False),
        ("exp/single", False),
        ("exp/tiled", True),
    ]
    assert {
        (e["return"], e["length"], e["seed"], e["outcome"], e["video"]["state"]) for e in episodes
    } == {(None, None, None, "unknown", "ready")}


def test_sb3_returns_match_its_own():
    sb3 = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.callbacks import EvalCallback
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import DummyVecEnv, VecVideoRecorder

    train = Monitor(Scored(cart_pole()), "exp/logs/0", info_keywords=("is_success",))
    test = Monitor(Scored(cart_pole()))
    env = VecVideoRecorder(DummyVecEnv([lambda: train]), "exp/videos", lambda n: n == 0, 20)
    evaluation = EvalCallback(test, log_path="exp/logs", eval_freq=32, n_eval_episodes=3)
    sb3.PPO("MlpPolicy", env, n_steps=32, batch_size=32, n_epochs=1, seed=0).learn(64, evaluation)
    env.close()

    call("import", "exp")
    [window] = [e for e in stored() if e["is_window"]]
    assert (window["return"], window["video"]["state"]) == (None, "ready")

    def results(run):
        rows = [e for e in stored("--run", run) if not e["is_window"]]
        assert {e["video"]["state"] for e in rows} == {"none"}
        return sorted(rows, key=lambda e: e["return"])

    for run, monitor in [("exp", train), ("exp/evaluations", test)]:
        own = sorted(zip(monitor.get_episode_rewards(), monitor.get_episode_lengths(), strict=True))
        rows = results(run)
        assert len(rows) >= 4
        assert [e["return"] for e in rows] == pytest.approx([r for r, _ in own], abs=1e-5)
        assert [e["length"] for e in rows] == [length for _, length in own]
        assert "unknown" not in {e["outcome"] for e in rows}
    assert sorted(e["checkpoint"] for e in rows) == [32] * 3 + [64] * 3
    assert sum(e["outcome"] == "success" for e in rows) == np.sum(evaluation.evaluations_successes)
