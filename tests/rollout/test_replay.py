import json
import subprocess
import sys
import types
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import rollreel
from rollreel.core.processes import python_main
from rollreel.library.jobs import get_recipe
from rollreel.recording.replays import Replay
from rollreel.rollout.replay import MISMATCH, replays_exactly
from tests.support.loops import play
from tests.support.odd_envs import HIDDEN

SMALL = {"width": 64, "height": 64}


def slow(**fields):
    return pytest.param(fields, marks=pytest.mark.slow, id=fields["env"])


@pytest.mark.parametrize(
    "fields",
    [
        {"env": "LunarLander-v3", "max_steps": 30, "env_args": {"enable_wind": True}},
        {"env": "BipedalWalker-v3", "max_steps": 20, "action_noise": 0.2, "stride": 3},
        {"env": "CartPole", "action_repeat": 2, "initial_state": [1, 0, 0, 0]},
        {
            "env": "Pendulum-v1",
            "max_seconds": 0.5,
            "wrappers": [
                "RescaleAction(min_action=[0], max_action=[1])",
                "NormalizeObservation",
            ],
        },
        slow(env="Hopper-v5", max_steps=3, env_args=SMALL),
        slow(env="ALE/Pong-v5", max_steps=40),
        slow(env="Pong-v4", max_steps=5),
        slow(env="dm_control/cartpole-swingup-v0", max_steps=3, env_args={"render_kwargs": SMALL}),
    ],
    ids=lambda fields: fields["env"],
)
def test_an_unfilmed_episode_replays_to_the_frames_of_live_filming(player, fields):
    filmed = player.play(3, live=True, **fields)
    live = player.frames
    unfilmed = player.play(3, **fields)
    assert (player.frames, unfilmed.episode.return_) == ([], filmed.episode.return_)
    assert unfilmed.episode.recipe["portable"]
    assert player.replay(unfilmed.episode, unfilmed.trace) is None
    assert np.array_equal(player.frames, live)
    assert not np.array_equal(live[0], live[-1])


@pytest.mark.slow
def test_portable_recipes_replay_in_a_new_process_without_their_folder(player):
    replays = []
    for env in "Pong-v4", "dm_control/cartpole-swingup-v0":
        for wrappers in [], ["RecordEpisodeStatistics"]:
            played = player.play(env=env, wrappers=wrappers, max_steps=5)
            recipe = played.episode.recipe | {"folder": "/gone"}
            replays.append(Replay(played.episode.id, recipe, played.trace.to_bytes()))
    command = python_main("rollreel.rollout.child")
    answers = subprocess.check_output(
        command, input="\n".join(map(Replay.to_json, replays)), text=True
    )
    ends = [*map(json.loads, answers.splitlines())][1::2]
    assert ends == [{"done": True, "failure": None, "answer": None, "protocol": 2}] * 4


def test_an_unseeded_training_episode_replays_to_its_live_frames(player, library):
    env = gym.make("LunarLander-v3", render_mode="rgb_array", max_episode_steps=15)
    live = []
    with rollreel.RecordEpisodes(env, "a", film="none") as env:
        play(env, [None])
        env.reset()
        for _ in range(15):
            live.append(env.render())
            env.step(env.action_space.sample())
        live.append(env.render())
    _, stored = sorted(rollreel.find_episodes(), key=lambda each: each.created_at)
    episode = types.SimpleNamespace(id=stored.id, recipe=get_recipe(library, stored.id))
    assert player.replay(episode, stored.trace) is None
    assert np.array_equal(player.frames, live)


@pytest.mark.parametrize("wrappers", [[], ["RecordEpisodeStatistics"]])
def test_hidden_randomness_is_refused(player, wrappers):
    played = player.play(env=HIDDEN, wrappers=wrappers)
    assert not played.episode.recipe["portable"]
    assert not replays_exactly(played.episode.recipe, played.trace)
    assert player.replay(played.episode, played.trace) == MISMATCH


def test_a_factory_replays_from_another_folder_until_its_file_is_gone(player, monkeypatch):
    source = Path("far_factory.py").absolute()
    source.write_text(
        "import gymnasium as gym\n"
        "indices = []\n"
        "def make(index, render_mode, g):\n"
        "    indices.append(index)\n"
        "    env = gym.make('Pendulum-v1', render_mode=render_mode, g=g)\n"
        "    return gym.wrappers.RescaleAction(env, 0, 1)\n"
    )
    fields = {"factory": "far_factory.py:make", "env_args": {"g": 3}, "max_steps": 5}
    player.play(live=True, **fields)
    live, played = player.frames, player.play(**fields)
    assert (played.episode.env, played.episode.params) == ("Pendulum-v1", {"g": 3})
    assert not played.episode.recipe["portable"]
    monkeypatch.chdir("/")
    monkeypatch.setenv("ROLLREEL_PROCESS_INDEX", "4")
    assert player.replay(played.episode, played.trace) is None
    assert np.array_equal(player.frames, live)
    assert sys.modules.pop("far_factory").indices[-2:] == [0, 4]
    source.unlink()
    assert "is missing or broken where the replay ran" in player.replay(
        played.episode, played.trace
    )
