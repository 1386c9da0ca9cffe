"""A replay shows the world that was recorded, or nothing."""

import dataclasses
import os
import types

import gymnasium as gym
import numpy as np
import pandas as pd
import pygame
import pytest

import rollreel
from rollreel.library.jobs import get_recipe
from rollreel.rollout.replay import MISMATCH, replays_exactly
from tests.support.commands import rollreel as rollreel_command
from tests.support.loops import filmed, play
from tests.support.painted import PaintedEnv, paint

SLOW_TO_DRAW = (
    "BipedalWalker-v3 Blackjack-v1 CarRacing-v3 CliffWalking-v1 FrozenLake8x8-v1 Pusher-v5 Taxi"
)


class Decorated(PaintedEnv):
    """Draws `goal`, which no observation shows, and counts its own episodes and steps."""

    def __init__(self, goal="fixed", **options):
        super().__init__(**options)
        self.kind, self.room = goal, types.SimpleNamespace(goal=0)
        self.episodes = self.total_steps = 0

    def reset(self, **options):
        self.episodes += 1
        if self.kind != "fixed":
            self.room.goal = self.episodes if self.kind == "counted" else os.urandom(2).hex()
        return super().reset(**options)

    def step(self, action):
        self.total_steps += 1
        return super().step(action)

    def render(self):
        return paint(int(str(self.room.goal), 16), self.steps)


class Impatient(PaintedEnv):
    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        return observation, reward, terminated and "PATIENT" not in os.environ, False, info


gym.register("Decorated-v0", Decorated)
gym.register("Impatient-v0", Impatient)


@pytest.fixture
def replay_last(player, library):
    """Why the newest episode cannot be filmed by replay, or None."""

    def replay():
        stored = max(rollreel.find_episodes(), key=lambda each: each.created_at)
        episode = types.SimpleNamespace(id=stored.id, recipe=get_recipe(library, stored.id))
        cause = player.replay(episode, stored.trace)
        assert replays_exactly(episode.recipe, stored.trace) == (cause is None)
        return cause

    return replay


def recorded(name, **args):
    return rollreel.RecordEpisodes(gym.make(name, **args), "a", film="none")


def test_a_lake_that_is_random_at_each_build_is_not_shown(replay_last):
    with recorded("FrozenLake-v1", map_name=None, is_slippery=False, max_episode_steps=2) as env:
        play(env, [0])
    assert "desc cannot be restored" in replay_last()


def test_a_job_films_such_a_lake_live():
    options = {"env_args": {"map_name": None}, "max_steps": 2, "film": {"failure": 1}}
    rollreel.evaluate("FrozenLake-v1", lambda _: 0, "a", seeds=2, **options)
    assert len(filmed()) == 1


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_goal_that_is_set_from_outside_is_not_replaced_by_the_default(replay_last, when):
    with recorded("MountainCar-v0", max_episode_steps=2) as env:
        env.unwrapped.goal_position = 0.1 if when == "before" else 0.5
        env.reset(seed=0)
        env.unwrapped.goal_position = 0.1
        env.step(0), env.step(0)
    assert "goal_position cannot be restored" in replay_last()


@pytest.mark.slow
def test_nor_is_a_change_to_a_mujoco_model(replay_last):
    with recorded("Reacher-v5", max_episode_steps=2, width=32, height=32) as env:
        env.unwrapped.model.geom_rgba[:] = 0.5
        play(env, [0], lambda _: np.zeros(2))
    assert "model cannot be restored" in replay_last()


@pytest.mark.parametrize("goal", ["fixed", "counted", "random"])
def test_counters_stop_a_replay_only_if_the_picture_follows_them(replay_last, goal):
    with recorded("Decorated-v0", goal=goal) as env:
        play(env, range(3))
    cause = replay_last()
    assert cause is None if goal == "fixed" else "room" in cause


def test_a_replay_must_end_as_the_episode_did(replay_last, monkeypatch):
    with recorded("Impatient-v0") as env:
        play(env, [0])
    assert replay_last() is None
    monkeypatch.setenv("PATIENT", "1")
    assert replay_last() == MISMATCH


@pytest.mark.slow
def test_a_video_that_was_filmed_because_replay_failed_promises_no_replay():
    env = gym.make("Decorated-v0", goal="random", render_mode="rgb_array")
    with rollreel.RecordEpisodes(env, "a", film={"any": 2}) as env:
        play(env, range(3))
    rollreel_command("prune", "--max-size", "1B", "--yes")
    assert [each.video.state for each in rollreel.find_episodes()][1:] == ["none", "none"]


@pytest.mark.parametrize(
    "name",
    [
        *("Acrobot-v1", "CartPole-v1", "LunarLander-v3", "MountainCarContinuous-v0", "Pendulum-v1"),
        *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW_TO_DRAW.split()),
    ],
)
def test_stock_environments_replay_after_earlier_episodes_and_drawing(replay_last, name):
    env = gym.make(name, render_mode="rgb_array", max_episode_steps=3)
    with rollreel.RecordEpisodes(env, "a", film=lambda index: index == 0) as env:
        env.action_space.seed(0)
        play(env, [0, None], lambda _: env.action_space.sample())
    assert replay_last() is None


@pytest.mark.slow
def test_dm_control_plays_at_the_rate_of_its_simulation(player):
    import shimmy  # noqa: F401

    env = gym.make("dm_control/cartpole-swingup-v0", max_episode_steps=2)
    with rollreel.RecordEpisodes(env, run="a", film={"any": 1}, size=32) as env:
        play(env, [0], lambda _: np.zeros(1))
    assert filmed()[0].video.fps == 100


@dataclasses.dataclass(slots=True)
class Slots:
    goal: int


class Furnished(PaintedEnv):
    """Draws one thing, and keeps records that it never draws."""

    shared = 0

    def __init__(self, drawn, **options):
        super().__init__(**options)
        self.drawn, self.best, self.log = drawn, 0, f"logs/{os.urandom(4).hex()}"
        self.rects, self.slots = [pygame.Rect(0, 0, 1, 1)], Slots(0)
        self.frame, self.grid = pd.DataFrame({"x": [0]}), [[0.5] * 80 for _ in range(80)]
        self.episodes = 0

    def reset(self, **options):
        self.episodes += 1
        if self.last_seed > self.best:
            self.best = self.last_seed
        return super().reset(**options)

    def render(self):
        return paint(len(str(getattr(self, self.drawn))), self.steps)


gym.register("Furnished-v0", Furnished)


@pytest.mark.parametrize(
    "drawn", ["rects", "slots", "frame", "grid", "shared", "episodes", "length"]
)
def test_a_change_stops_a_replay_only_where_it_is_drawn(replay_last, monkeypatch, drawn):
    with monkeypatch.context() as patch, recorded("Furnished-v0", drawn=drawn) as env:
        own = env.unwrapped
        own.rects[0].x = own.slots.goal = own.frame["x"] = own.grid[0][0] = 7
        patch.setattr(Furnished, "shared", 7)
        play(env, range(4))
    cause = replay_last()
    assert cause is None if drawn == "length" else f"environment's {drawn} cannot" in cause
