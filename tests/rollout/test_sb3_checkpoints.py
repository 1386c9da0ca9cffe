import shutil
from pathlib import Path

import numpy as np
import pytest

from rollreel.errors import RollreelError
from tests.support.commands import rollreel, stored

pytestmark = pytest.mark.slow

SEEDS = [0, 1, 2]
TOY = {"n_steps": 64, "batch_size": 64, "n_epochs": 2, "seed": 1, "learning_rate": 0.01}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    from sb3_contrib import RecurrentPPO
    from stable_baselines3 import PPO
    from stable_baselines3.common.callbacks import CheckpointCallback
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    folder = tmp_path_factory.mktemp("trained")
    saver = CheckpointCallback(128, folder, save_vecnormalize=True)
    PPO("MlpPolicy", VecNormalize(make_vec_env("Pendulum-v1")), **TOY).learn(256, saver)
    small = {"policy_kwargs": {"lstm_hidden_size": 8}}
    RecurrentPPO("MlpLstmPolicy", "Pendulum-v1", **TOY | small).learn(128).save(folder / "lstm")
    return folder


def own_returns(model, env):
    from stable_baselines3.common.evaluation import evaluate_policy

    returns = []
    for seed in SEEDS:
        env.seed(seed)
        returns += evaluate_policy(model, env, 1, return_episode_rewards=True)[0]
    return pytest.approx(returns, abs=1e-5)  # Monitor rounds to six places.


def returns(player, env="Pendulum-v1", **fields):
    return [each.episode.return_ for each in player.play_all(SEEDS, env=env, **fields)]


def test_returns_under_vecnormalize_are_those_of_sb3(player, trained):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    for steps in 128, 256:
        model = trained / f"rl_model_{steps}_steps.zip"
        statistics = trained / f"rl_model_vecnormalize_{steps}_steps.pkl"
        env = VecNormalize.load(statistics, make_vec_env("Pendulum-v1"))
        env.training = False
        expected = own_returns(PPO.load(model), env)
        assert returns(player, path=model) == expected

    shutil.copy(model, "alone.zip")
    assert returns(player, policy="alone", vecnormalize=str(statistics)) == expected
    with pytest.raises(RollreelError, match=r"VecNormalize.*save_vecnormalize=True"):
        returns(player, policy="alone.zip")
    assert returns(player, policy="alone.zip", vecnormalize="none") != expected
    played = player.play(env="Pendulum-v1", path=model, max_steps=1)
    assert {"value", "entropy"} <= played.trace.signals.keys()


def test_returns_of_a_recurrent_policy_are_those_of_sb3(player, trained):
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.env_util import make_vec_env

    expected = own_returns(RecurrentPPO.load(trained / "lstm.zip"), make_vec_env("Pendulum-v1"))
    assert returns(player, policy=str(trained / "lstm.zip")) == expected
    assert not player.play(
        env="Pendulum-v1", path=trained / "lstm.zip", max_steps=1
    ).episode.warnings


@pytest.mark.parametrize("change", [{"deterministic": False}, {"untrained": True}])
def test_sampled_and_untrained_policies_differ_and_repeat(player, trained, change):
    fields = {"path": trained / "rl_model_256_steps.zip", "max_steps": 5}
    changed = returns(player, **fields | change)
    assert changed == returns(player, **fields | change) != returns(player, **fields)


def test_each_algorithm_is_recognised(player):
    import sb3_contrib
    import stable_baselines3

    from rollreel.rollout.sb3_files import load_model

    for name in [
        "A2C",
        "DQN",
        "SAC",
        "TD3",
        "ARS",
        "CrossQ",
        "MaskablePPO",
        "QRDQN",
        "TQC",
        "TRPO",
    ]:
        algorithm = getattr(stable_baselines3, name, None) or getattr(sb3_contrib, name)
        env = "CartPole-v1" if name.endswith(("DQN", "PPO")) else "Pendulum-v1"
        algorithm("MlpPolicy", env, policy_kwargs={"net_arch": [4]}).save(name)
        assert type(load_model(Path(f"{name}.zip"), None)) is algorithm
        assert player.play(env=env, policy=name, max_steps=2, untrained=True).episode.length == 2


def test_one_model_leaves_nothing_behind_for_the_next(player):
    from stable_baselines3 import DQN

    for name, n_steps in ("three", 3), ("plain", 1):
        DQN("MlpPolicy", "CartPole-v1", n_steps=n_steps, buffer_size=10).save(name)
        assert player.play(env="CartPole-v1", policy=name, max_steps=2).episode.length == 2


def test_stacked_images_reach_the_model_as_in_sb3(player):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecFrameStack

    Path("eyes.py").write_text(
        "import gymnasium as gym\n"
        "def make():\n"
        "    env = gym.make('Pendulum-v1', max_episode_steps=6)\n"
        "    space = gym.spaces.Box(0, 255, (36, 40, 1), 'uint8')\n"
        "    draw = lambda o: (o[0] * 100 + 120 + space.low).astype('uint8')\n"
        "    return gym.wrappers.TransformObservation(env, draw, space)\n"
    )
    from rollreel.rollout.usercode import load_object

    make = load_object("eyes.py:make", "factory")
    for depth in 1, 3:
        env = VecFrameStack(make_vec_env(make), depth)
        model = PPO("CnnPolicy", env, **TOY)
        model.save("eyes.zip")
        fields = {"env": None, "factory": "eyes.py:make", "policy": "eyes.zip"}
        assert returns(player, **fields) == own_returns(model, env)


def test_a_torch_module_can_be_untrained(player):
    Path("net.py").write_text(
        "import torch\n"
        "class Agent:\n"
        "    def __init__(self):\n"
        "        self.net = torch.nn.Linear(3, 1)\n"
        "        [each.data.zero_() for each in self.net.parameters()]\n"
        "    def __call__(self, observation): return self.net(torch.as_tensor(observation))\n"
        "def load(path, env): return Agent()\n"
    )
    fields = {"env": "Pendulum-v1", "policy": "net.py", "load": "net.py:load", "max_steps": 2}
    assert not np.any(player.play(**fields).trace.actions)
    assert np.all(player.play(**fields, untrained=True).trace.actions)


def test_a_bad_checkpoint_is_named(player, trained):
    model = trained / "rl_model_128_steps.zip"
    Path("half.zip").write_bytes(model.read_bytes()[:5000])
    Path("half.pkl").write_bytes(b"\x80")
    for fields, message in [
        ({"path": "half.zip"}, "half.zip is corrupt"),
        ({"env": "CartPole-v1"}, "128_steps.zip does not fit the environment: its actions"),
        ({"env": "MountainCarContinuous-v0"}, r"steps.zip does not fit.*Box\(3,\).*Box\(2,\)"),
        ({"algorithm": "sac"}, "128_steps.zip as SAC"),
        ({"algorithm": "PPPO"}, "Did you mean 'PPO'"),
        ({"vecnormalize": "half.pkl"}, "statistics half.pkl"),
    ]:
        with pytest.raises(RollreelError, match=message):
            player.play(**{"env": "Pendulum-v1", "path": model} | fields)


def test_a_zip_named_without_its_suffix_keeps_its_checkpoint(trained):
    policy = trained / "rl_model_128_steps"
    rollreel("record", "Pendulum-v1", "--run=a", "--seeds=0", "--film=none", f"--policy={policy}")
    assert [each["checkpoint"] for each in stored()] == [128]
