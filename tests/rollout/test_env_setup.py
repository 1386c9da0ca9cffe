from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from rollreel.errors import RollreelError
from tests.support.commands import PAINTED
from tests.support.painted import read_paint


@pytest.fixture
def mine(tmp_path):
    Path("mine.py").write_text(
        "import gymnasium as gym\n"
        "from tests.support.painted import PaintedEnv\n"
        "class Settable(PaintedEnv):\n"
        "    def set_state(self, steps):\n"
        "        self.steps = steps\n"
        "        return self.observe()\n"
        "def blind(): return gym.make('CartPole-v1')\n"
        "def broken(): return 1 / 0\n"
        "def scaled(env, by): return gym.wrappers.TransformReward(env, lambda r: r * by)\n"
        "def load(path, env): return lambda _: int(open(path).read())\n"
        "def is_long(episode): return episode.length > 5\n"
    )
    Path("one.txt").write_text("1")
    Path("bad.txt").write_text("?")
    Path("half.zip").write_bytes(b"PK\x03\x04")


def test_caps_repeat_and_speed(player):
    lengths = [
        player.play(env="Pendulum-v1", **fields).episode.length
        for fields in [{}, {"max_steps": 250}, {"max_seconds": 0.15}, {"max_seconds": 11}]
    ]
    assert lengths == [200, 250, 3, 220]
    played = player.play(2, env=PAINTED, action_repeat=3, live=True)
    assert (
        played.episode.length,
        played.episode.return_,
        played.video_recorder.video_options.fps,
    ) == (3, 7, 10)
    assert [read_paint(frame)[1] for frame in player.frames] == [0, 3, 6, 7]
    played = player.play(env=PAINTED, fps=5, stride=2, size=64, live=True)
    assert vars(played.video_recorder.video_options) == {"fps": 5, "stride": 2, "size": 64}
    assert [read_paint(frame)[1] for frame in player.frames] == [0, 2, 4, 5]


@pytest.mark.parametrize("repeat", [2, 3, 5])
def test_a_fall_is_a_failure_however_long_actions_are_held(player, repeat):
    fields = {"env": "BipedalWalker-v3", "actions": [[0, 0, 0, 0]] * 200, "action_repeat": repeat}
    assert {each.episode.reason for each in player.play_all([0, 1], **fields)} == {"fell"}


def test_noise_is_seeded_and_the_commanded_action_is_kept(player):
    fields = {"env": "Pendulum-v1", "actions": [1.5] * 200, "action_noise": 0.5}
    first, again, other = (each.trace for each in player.play_all([1, 1, 2], **fields))
    assert np.array_equal(first.actions, again.actions)
    assert not np.array_equal(first.actions, other.actions)
    assert first.actions.max() == 2
    assert first.actions.std() == pytest.approx(0.45, abs=0.1)
    assert set(first.signals["commanded_action"][:-1]) == {1.5}
    trace = player.play(env="MountainCar-v0", actions=[0] * 200, action_noise=0.3).trace
    assert np.mean(np.array(trace.actions) != 0) == pytest.approx(0.2, abs=0.08)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_logged_episode_comes_back_from_its_state_and_actions(player, dtype):
    env = gym.make("Pendulum-v1")
    seen, _ = env.reset(seed=99)
    state = env.unwrapped.state.tolist()
    actions = np.random.default_rng(0).uniform(-2, 2, (4, 1)).astype(dtype)
    rewards = [env.step(action)[1] for action in actions]
    played = player.play(
        env="Pendulum-v1", initial_state=state, actions=actions.tolist(), live=True
    )
    assert played.trace.rewards.tolist() == rewards
    assert np.array_equal(played.trace.observations[0], seen)
    assert played.episode.ended == "truncated"


def test_the_initial_state_shows_through_wrappers_and_in_the_first_frame(player, mine):
    stack = ["FrameStackObservation(stack_size=2)"]
    played = player.play(env="CartPole-v1", initial_state=[1, 0, 0, 0], wrappers=stack, live=True)
    assert played.trace.observations[0].tolist() == [1, 0, 0, 0]
    assert played.trace.labels["observation"] == ["position", "speed", "angle", "spin"]
    fields = {"initial_state": [1, 0, 0, 0], "observation_names": list("abcdefgh")}
    played = player.play(env="CartPole-v1", wrappers=stack, **fields)
    assert played.trace.observations[0].tolist() == [1, 0, 0, 0] * 2
    for state in 3, {"steps": 3}:
        played = player.play(factory="mine.py:Settable", initial_state=state, live=True)
        assert (played.trace.observations[0][1], read_paint(player.frames[0])[1]) == (3, 3)
    fields = {"env_args": {"is_slippery": False}, "initial_state": 14, "actions": [2]}
    assert player.play(env="FrozenLake-v1", **fields).episode.outcome == "success"


@pytest.mark.slow
def test_mujoco_takes_qpos_and_qvel(player):
    for state in {"qpos": [0.5, 0], "qvel": [0, 0]}, [0.5, 0, 0, 0], [[0.5, 0], [0, 0]]:
        played = player.play(env="InvertedPendulum-v5", initial_state=state, actions=[0])
        assert played.trace.last_observation[0] == pytest.approx(0.5, abs=0.01)


@pytest.mark.slow
def test_atari_has_its_names_and_dm_control_its_speed(player):
    played = player.play(env="ALE/Pong-v5", max_seconds=1)
    assert (played.episode.length, played.trace.labels["action"][:2]) == (15, ["NOOP", "FIRE"])
    played = player.play(env="dm_control/cartpole-swingup-v0", max_seconds=0.1)
    assert (played.episode.length, played.episode.recipe["lens"]["fps"]) == (10, 100)


def test_rules_names_signals_wrappers_and_loaders(player, mine):
    played = player.play(
        1,
        env=PAINTED,
        wrappers=["mine.py:scaled(by=10)"],
        success="mine.py:is_long",
        info_keys="is_success",
        action_names="stay,go",
        observation_names="episode,step",
        policy="one.txt",
        load="mine.py:load",
    )
    assert (played.episode.outcome, played.episode.return_) == ("success", 6)
    assert played.trace.labels == {"action": ["stay", "go"], "observation": ["episode", "step"]}
    assert played.trace.signals["is_success"][-1] == 0
    assert set(played.trace.actions) == {1}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"wrappers": ["ClipActions"]}, "Did you mean 'ClipAction'"),
        ({"wrappers": ["TimeLimit(steps=3)"]}, "wrapper TimeLimit raised"),
        ({"env": None, "factory": "mine.py:broken"}, "ZeroDivisionError"),
        ({"env": None, "factory": "mine.py:blind", "live": True}, "cannot be filmed"),
        ({"initial_state": [1, 2]}, "Give 4 finite numbers"),
        ({"env": "LunarLander-v3", "initial_state": [0] * 8}, "neither a `state` nor"),
        ({"actions": [0, 2]}, "step 1 is 2"),
        ({"actions": [0.5]}, "step 0 is 0.5"),
        ({"action_noise": 2}, "probability"),
        ({"action_names": "a,b,c"}, "has 3 names"),
        ({"policy": "absent.zip"}, "Cannot find the policy"),
        ({"policy": "one.txt"}, "with `load`"),
        ({"policy": "half.zip"}, "half.zip is corrupt"),
        ({"policy": "bad.txt", "load": "mine.py:broken"}, "Loading bad.txt raised"),
        ({"policy": "mine.py:is_long", "untrained": True}, "untrained needs"),
    ],
)
def test_bad_input_is_refused_before_any_episode(player, mine, fields, message):
    with pytest.raises(RollreelError, match=message):
        player.play(**{"env": "CartPole-v1"} | fields)
