"""The callback films while training goes on, and no video is lost for that."""

import os
import sys
import threading
from pathlib import Path

import gymnasium as gym
import psutil
import pytest

import rollreel
from rollreel.rollout.graphics import prepare_rendering
from tests.support.commands import wait_for
from tests.support.drawing import PENDULUM, VIEW, Negative, pendulum
from tests.support.loops import filmed, frames, painted
from tests.support.odd_envs import HIDDEN, Hidden
from tests.support.painted import PaintedEnv

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("small_registry"),
    pytest.mark.filterwarnings("error::rollreel.RollreelWarning"),
]

EVERY = 8


class Gated(PaintedEnv):
    """Other processes than the trainer's cannot draw while the file `shut` exists."""

    def __init__(self, trainer, **options):
        super().__init__(**options)
        self.trainer = trainer

    def render(self):
        if os.getpid() != self.trainer:
            wait_for(lambda: not Path("shut").exists())
        return super().render()


class Homebound(Gated):
    def render(self):
        if os.getpid() != self.trainer:
            raise OSError("no window here")
        return super().render()


class Breaking(Hidden):
    def step(self, action):
        if (self.episode, self.steps) == (0, 3):
            raise OSError("It broke.")
        return super().step(action)


gym.register("Breaking-v0", f"{__name__}:Breaking")
gym.register("Gated-v0", f"{__name__}:Gated")
gym.register("Homebound-v0", f"{__name__}:Homebound")


def learn(env, rounds, at=None, trained=painted, **options):
    """`at` has what to do after the evaluation of a round, by its number. Returns the weights."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.callbacks import ConvertCallback

    def intervene(*_):
        (at or {}).get(model.num_timesteps / EVERY, lambda: None)()
        return True

    options = {"every": EVERY, "seeds": 2} | options
    callbacks = [rollreel.sb3.RollreelCallback(env, "a", **options)] if env else []
    model = PPO("MlpPolicy", trained(), n_steps=EVERY, batch_size=EVERY, n_epochs=1, seed=0)
    model.learn(rounds * EVERY, [*callbacks, ConvertCallback(intervene)])
    return [each.numpy().tobytes() for each in model.policy.state_dict().values()]


def list_videos():
    return sorted((each.checkpoint // EVERY, int(each.seed)) for each in filmed())


def every_video(rounds, seeds=2):
    return [(number + 1, seed) for number in range(rounds) for seed in range(seeds)]


def count_filmers():
    commands = (each.as_dict(["cmdline"])["cmdline"] for each in psutil.Process().children())
    return sum("rollout.child" in str(command) for command in commands)


@pytest.mark.parametrize(("is_made", "film"), [(False, "all"), (True, None)])
def test_training_goes_on_while_a_round_is_filmed_and_learns_the_same(is_made, film):
    def release():
        assert list_videos() == every_video(1)
        Path("shut").unlink()

    args = {"trainer": os.getpid()}
    env = gym.make("Gated-v0", render_mode="rgb_array", **args) if is_made else "Gated-v0"
    weights = learn(env, 3, {1: Path("shut").touch, 2.5: release}, film=film, env_args=args)
    assert list_videos() == every_video(3)
    assert frames(filmed(checkpoint=2 * EVERY, seed=1)[0]) == [(1, step) for step in range(7)]
    assert weights == learn(None, 3)


def test_training_waits_for_filming_that_is_a_whole_round_behind():
    def release():
        wait_for(lambda: count_filmers() == 2)
        Path("shut").unlink()

    def check():
        assert list_videos()[:2] == every_video(2, seeds=1)

    at = {1: Path("shut").touch, 2: threading.Thread(target=release).start, 3: check}
    learn("Gated-v0", 3, at, seeds=1, env_args={"trainer": os.getpid()})
    assert list_videos() == every_video(3, seeds=1)


def test_what_only_the_trainers_process_can_draw_is_filmed_there():
    def check(rounds):
        assert not count_filmers()
        wait_for(lambda: list_videos() == every_video(rounds))

    at = {1: lambda: check(1), 2: lambda: check(2)}
    learn("Homebound-v0", 2, at, env_args={"trainer": os.getpid()})


def test_a_filming_process_that_is_killed_costs_no_video():
    def kill():
        [child] = [each for each in psutil.Process().children() if "child" in str(each.cmdline())]
        child.kill()

    learn("Gated-v0", 2, {1: Path("shut").touch, 2: kill}, env_args={"trainer": os.getpid()})
    assert list_videos() == every_video(2)


def test_all_are_filmed_though_only_the_first_replays():
    learn(HIDDEN, 1, seeds=3, film="all", env_args={"honest": 1})
    assert list_videos() == every_video(1, seeds=3)
    assert frames(filmed(seed=1)[0]) == [(1, step) for step in range(7)]


@pytest.mark.parametrize("honest", [0, 2])
def test_an_episode_that_raised_is_filmed_whether_or_not_it_replays(honest):
    with pytest.warns(rollreel.RollreelWarning, match="1 of 2 episodes ended in an error"):
        learn("Breaking-v0", 1, film="all", env_args={"honest": honest})
    assert list_videos() == every_video(1)
    assert frames(filmed(seed=0)[0]) == [(0, step) for step in range(4)]


def test_all_are_filmed_though_drawing_changes_the_episode():
    learn("tests.support.odd_envs:Flickering-v0", 1, film="all")
    assert list_videos() == every_video(1)


def test_what_a_wrapper_draws_is_still_filmed_live():
    learn(lambda: Negative(painted()), 1, seeds=1)
    assert frames(filmed()[0])[1] == (0xFFFF, 0xFFFE)


def test_mujoco_is_filmed_with_no_context_in_the_trainer(monkeypatch):
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    prepare_rendering()
    monkeypatch.delattr("gymnasium.envs.mujoco.mujoco_rendering.OffScreenViewer")
    learn(PENDULUM, 1, trained=pendulum, seeds=1, film="all", max_steps=2, env_args=VIEW)
    assert list_videos() == [(1, 0)]


def test_ctrl_c_in_an_evaluation_keeps_its_episodes_and_their_videos(monkeypatch):
    from stable_baselines3 import PPO

    def step(self, action, step=PaintedEnv.step):
        if (self.episode, self.steps) == (1, 3):
            raise KeyboardInterrupt
        return step(self, action)

    model = PPO("MlpPolicy", painted(length=100), seed=0)
    callback = rollreel.sb3.RollreelCallback("Painted-v0", "a", every=1, seeds=3, film="all")
    monkeypatch.setattr(PaintedEnv, "step", step)
    with pytest.raises(KeyboardInterrupt):
        model.learn(1, callback)
    callback.on_training_end()
    assert [(each.ended, len(frames(each))) for each in filmed()] == [
        ("terminated", 6),
        ("interrupted", 4),
    ]
