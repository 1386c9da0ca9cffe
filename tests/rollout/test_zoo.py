"""Checkpoints as the RL Zoo saves them, and as it saved them with the old gym."""

import base64
import json
import pickle
import random
import shutil
import sys
import types
import zipfile
from collections import OrderedDict
from pathlib import Path
from unittest import mock

import gymnasium as gym
import numpy as np
import pytest
import yaml

import rollreel
from rollreel.errors import InputError
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.job_files import JobFiles
from rollreel.rollout.sb3_files import find_statistics
from rollreel.rollout.spec import JobSpec
from rollreel.rollout.zoo import read_zoo_config
from tests.support.commands import rollreel as command
from tests.support.commands import write
from tests.support.wrappers import Repeat

ENV, ZIP, SEEDS = "Pendulum-v1", Path("run/Pendulum-v1.zip"), [0, 1]
REPEAT = "tests.support.wrappers.Repeat"
CONFIG = {
    "env_wrapper": [
        {REPEAT: {"times": 5}},
        {"gymnasium.wrappers.time_limit.TimeLimit": {"max_episode_steps": 6}},
    ],
    "frame_stack": 2,
    "normalize": True,
}


def save_config(name="config", folder=f"run/{ENV}", **values):
    return write(f"{folder}/{name}.yml", yaml.dump(OrderedDict(sorted(values.items()))))


def pickle_as_gym(thing):
    """With its spaces as gym 0.17 kept them. Nothing of gym stays importable."""
    modules = {name: types.ModuleType(name) for name in ("gym", "gym.spaces")}

    def age(space):
        kind, home = type(space).__name__, type(space).__module__.replace("gymnasium", "gym")
        module = vars(modules.setdefault(home, types.ModuleType(home)))
        old = module.setdefault(kind, type(kind, (), {"__module__": home}))()
        names = "dtype", "shape", "low", "high", "bounded_below", "bounded_above", "n", "nvec"
        vars(old).update({name: getattr(space, name) for name in names if hasattr(space, name)})
        old._np_random = np.random.RandomState(0)
        return old

    if isinstance(thing, gym.Space):
        thing = age(thing)
    else:
        thing.observation_space = age(thing.observation_space)
        thing.action_space = age(thing.action_space)
    with mock.patch.dict(sys.modules, modules):
        return pickle.dumps(thing)


def save_as_gym(model, path):
    model.save(path)
    for name in "observation_space", "action_space":
        space = getattr(model, name)
        kind = f"{type(space).__module__}.{type(space).__name__}".replace("gymnasium", "gym")
        edit_zip(path, **{name: serialized(kind, pickle_as_gym(space))})


def edit_zip(path, **settings):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["data"] = json.dumps(json.loads(members["data"]) | settings)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def serialized(kind, pickled):
    return {":type:": f"<class '{kind}'>", ":serialized:": base64.b64encode(pickled).decode()}


@pytest.fixture
def expected():
    """Saves a run of the old zoo. Its returns, by SB3 in the environment of its training."""
    from stable_baselines3 import A2C
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

    make = lambda: gym.wrappers.TimeLimit(Repeat(gym.make(ENV, g=4), 5), 6)  # noqa: E731
    normalizer = VecNormalize(make_vec_env(make))
    env = VecFrameStack(normalizer, 2)
    model = A2C("MlpPolicy", env, seed=0, learning_rate=0.01).learn(20)
    normalizer.training = False
    returns = []
    for seed in SEEDS:
        env.seed(seed)
        observation, is_over = env.reset(), False
        while not is_over:
            observation, _, is_over, [info] = env.step(model.predict(observation, None, None, 1)[0])
        returns.append(info["episode"]["r"])
    save_config(**CONFIG)
    save_config("args", env=ENV, env_kwargs={"g": 4})
    save_as_gym(model, ZIP)
    Path(f"run/{ENV}/vecnormalize.pkl").write_bytes(pickle_as_gym(normalizer))
    return pytest.approx(returns, abs=1e-5)  # Monitor rounds to six places.


def recorded(player, **fields):
    fields = {"env": ENV, "policy": str(ZIP)} | fields
    return [each.episode.return_ for each in player.play_all(SEEDS, **fields)]


def evaluated(env=ENV, policy=ZIP, **options):
    ids = rollreel.evaluate(env, policy, "a", seeds=SEEDS, film="none", **options).episode_ids
    returns = {each.id: each.return_ for each in rollreel.find_episodes()}
    return [returns[id] for id in ids]


def own_env(g=4):
    return gym.wrappers.TimeLimit(Repeat(gym.make(ENV, g=g), 5), 6)


@pytest.mark.slow
def test_an_old_run_plays_as_it_was_trained(expected, player):
    shutil.copy(ZIP, "run/best_model.zip")
    assert recorded(player) == expected
    assert recorded(player, policy="run/best_model") == expected
    for env, policy in (ENV, ZIP), (ENV, "run/best_model"), (own_env, ZIP), (own_env(), str(ZIP)):
        assert evaluated(env, policy) == expected
    assert {each.checkpoint for each in rollreel.find_episodes()} == {20}
    assert not any(each.warnings for each in rollreel.find_episodes())
    assert recorded(player, env_args={"g": 10}) == evaluated(env_args={"g": 10}) != expected


@pytest.mark.slow
def test_a_run_from_the_hub_has_all_in_one_folder(expected):
    shutil.move(f"run/{ENV}", "hub")
    shutil.move("hub/vecnormalize.pkl", "hub/vec_normalize.pkl")
    assert evaluated(policy=shutil.move(ZIP, "hub/a2c-Pendulum-v1.zip")) == expected


@pytest.mark.slow
def test_record_gives_each_folder_its_own_config_and_films_by_replay(expected):
    shutil.copytree("run", "run2")
    edit_zip(f"run2/{ENV}.zip", num_timesteps=30)
    save_config(folder=f"run2/{ENV}", **CONFIG | {"env_wrapper": "not_here.wrappers.Skip"})
    flags = "--checkpoints=run*/*.zip", "--run=a", "--seeds=0-1", "--film=any=1", "--jobs=1"
    done = command("record", ENV, *flags, status=1)
    assert "needs the package not_here" in " ".join(done.stderr.split())
    episodes = sorted(rollreel.find_episodes(), key=lambda each: each.seed)
    assert [each.return_ for each in episodes] == expected
    assert episodes[0].video.state == "ready"


@pytest.mark.slow
def test_an_environment_of_ones_own_must_have_what_the_training_had(expected, player):
    with pytest.raises(InputError, match=rf"TimeLimit, says run/{ENV}/config.yml"):
        recorded(player, wrappers=["tests.support.wrappers:Repeat"])
    for env in gym.make(ENV), lambda: gym.make(ENV):
        with pytest.raises(InputError, match=f"trained with {REPEAT}, .*TimeLimit, g=4, says"):
            evaluated(env)
    assert not rollreel.find_episodes()
    wrappers = ["tests.support.wrappers:Repeat(times=5)", "TimeLimit(max_episode_steps=6)"]
    assert recorded(player, wrappers=wrappers) == expected
    assert evaluated(own_env(g=10)) != expected  # chosen, so it is no oversight


@pytest.mark.slow
def test_what_cannot_be_applied_is_refused(expected, player):
    for change, message in [
        ({"frame_stack": 4}, r"Box\(6,\), a stack of 4"),
        ({"vec_env_wrapper": "my.VecSmooth"}, "my.VecSmooth.*cannot apply"),
        ({"env_wrapper": "utils.wrappers.HistoryWrapper"}, "needs the package rl_zoo3"),
        ({"env_wrapper": "gym.wrappers.GrayScaleObservation"}, "mean 'GrayscaleObservation'"),
        ({"env_wrapper": [Repeat]}, "config.yml.*without Python objects"),
        ({"env_wrapper": 3}, "config.yml is no config"),
    ]:
        save_config(**CONFIG | change)
        for play in evaluated, lambda: recorded(player):
            with pytest.raises(InputError, match=message):
                play()
    assert not rollreel.find_episodes()


@pytest.mark.slow
def test_evaluate_takes_statistics_as_record_does(expected, player):
    moved = shutil.move(f"run/{ENV}/vecnormalize.pkl", Path("elsewhere.pkl"))
    edit_zip(ZIP, _last_original_obs=None)  # so that only the config tells
    with pytest.raises(InputError, match=r"from VecNormalize.*`vecnormalize`"):
        evaluated()
    assert evaluated(vecnormalize=moved) == expected
    assert evaluated(vecnormalize="none") == recorded(player, vecnormalize="none") != expected


@pytest.mark.slow
def test_loading_a_zip_leaves_the_generators_alone(expected):
    import torch

    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = states()
    evaluated()
    assert states() == before


@pytest.mark.slow
def test_a_missing_package_is_named(expected, monkeypatch):
    for module, message in [
        ("not_here.nets", "It needs the package not_here, which is not installed"),
        ("numpy.not_here", "saved with another version of numpy"),
    ]:
        edit_zip(ZIP, policy_kwargs=serialized("dict", f"c{module}\nNet\n.".encode()))
        with pytest.raises(InputError, match=message) as refusal:
            evaluated()
        assert "algorithm" not in str(refusal.value)
    monkeypatch.setitem(sys.modules, "sb3_contrib", None)
    with pytest.raises(InputError, match="needs the package sb3_contrib"):
        evaluated(algorithm="TQC")


@pytest.mark.slow
def test_old_spaces_of_choices_load():
    from stable_baselines3 import A2C

    def make():
        space = gym.spaces.MultiDiscrete([4, 2])
        return gym.wrappers.TransformAction(gym.make("FrozenLake-v1"), lambda each: each[0], space)

    save_as_gym(model := A2C("MlpPolicy", make()), "lake.zip")
    results = [rollreel.evaluate(make, each, "a", film="none") for each in (model, "lake.zip")]
    assert results[0].mean_length == results[1].mean_length


@pytest.mark.slow
def test_a_dqn_that_saved_memory_loads(player):
    from stable_baselines3 import DQN

    buffer = {"buffer_size": 9, "replay_buffer_kwargs": {"handle_timeout_termination": False}}
    DQN("MlpPolicy", "CartPole-v1", optimize_memory_usage=True, **buffer).save("atari")
    assert player.play(env="CartPole-v1", policy="atari", max_steps=2).episode.length == 2


def test_evaluate_names_a_policy_that_is_no_zip():
    write("weights.pt", "")
    write("clone.zip", "version https://git-lfs.github.com/spec/v1")
    for policy, options, message in [
        ("nowhere.zip", {}, "Cannot find the policy 'nowhere.zip'"),
        (Path("weights.pt"), {}, "weights.pt is no Stable-Baselines3 zip"),
        ("clone.zip", {}, "git lfs pull"),
        ("random", {"vecnormalize": "a.pkl"}, "vecnormalize is for"),
        ("random", {"algorithm": "PPO"}, "algorithm is for"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluated(policy=policy, **options)


@pytest.mark.parametrize("shape", [OrderedDict, dict])
def test_a_config_is_read_as_yaml_wrote_it(shape):
    args = {
        "numbers": [1, -2.5, 1e-8, 1e20, [[], [0]]],
        "texts": ["it's", "a: b", "1", "true", "", "assets/arm.xml", "word " * 30 + "end"],
        "nested": {"nothing": None, "flag": True, "empty": {}, "list": [{"a": 1, "b": [2]}]},
    }
    values = shape(
        policy_kwargs={"activation_fn": Repeat},  # Python's own, and of no concern
        env_wrapper=["a.B", {"c.d.E": args}],
        env_kwargs={"size": (3, 4), "goal": None, "render_mode": "human"},
        normalize="{'norm_obs': False, 'norm_reward': True}",
        frame_stack=4,
    )
    write(f"run/{ENV}/config.yml", "").write_text(yaml.dump(values), newline="\r\n")
    config = read_zoo_config(ZIP)
    assert config.wrappers == [("a.B", {}), ("c.d.E", args)]
    assert config.env_args == {"size": [3, 4], "goal": None}
    assert (config.frame_stack, config.normalizes_observations) == (4, False)


def test_the_config_of_another_tool_asks_for_nothing():
    for folder in "run", "run/tool":
        write(f"{folder}/config.yml", "frame_stack: 4")
    assert read_zoo_config(ZIP).frame_stack is None


def save_settings(path, **settings):
    with zipfile.ZipFile(write(path, ""), "w") as archive:
        archive.writestr("data", json.dumps(settings))
    return Path(path)


def test_a_model_takes_nothing_from_another_models_folder():
    save_config(gamma=0.9, normalize=True, frame_stack=2)
    write(f"run/{ENV}/vecnormalize.pkl", "")
    for name, settings, is_its_own in [
        ("run/renamed.zip", {"gamma": 0.9, "_last_obs": 1, "_last_original_obs": 1}, True),
        ("run/mine.zip", {"gamma": 0.99}, False),
        ("run/raw.zip", {"gamma": 0.9, "_last_obs": 1, "_last_original_obs": None}, False),
        (f"run/{ENV}/uploaded.zip", {"gamma": 0.9, "_last_original_obs": None}, True),
        (f"run/{ENV}/mine.zip", {"gamma": 0.99}, False),
        ("run/beside_a_clone.zip", {"gamma": 0.9}, False),
    ]:
        model = save_settings(name, **settings)
        assert read_zoo_config(model).frame_stack == (2 if is_its_own else None), name
        if model.parent.name == "run":
            assert bool(find_statistics(model, None, Path())) == is_its_own, name


def test_two_folders_that_could_be_a_models_must_agree():
    model = save_settings("run/best_model.zip", gamma=0.9)
    for folder in ENV, "backup":
        save_config(folder=f"run/{folder}", frame_stack=2)
    save_config(folder="run/other", frame_stack=4, gamma=0.5)
    assert read_zoo_config(model).frame_stack == 2
    save_config(folder="run/backup", frame_stack=3)
    with pytest.raises(InputError, match=f"{ENV}, backup. Name that one best_model"):
        read_zoo_config(model)


def test_a_changed_config_is_a_changed_file():
    write(ZIP, "")
    spec, digests = JobSpec.parse({"run": "a", "env": ENV, "policy": str(ZIP)}), []
    for times in 2, 3, 2:
        save_config(env_wrapper={REPEAT: {"times": times}})
        digests.append(JobFiles(spec, Checkpoint(), ".").digest_loading())
    assert digests[0] == digests[2] != digests[1]
