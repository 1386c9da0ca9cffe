"""Random stacks of ordinary wrappers around the recorder, against a count of the test's own."""

import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from rollreel import RecordEpisodes, RecordVectorEpisodes, find_episodes
from tests.support.wrappers import EarlyStop, LifeLoss, Repeat

STACKS, STEPS = 120, 60


class Touch(gym.Env):
    """`success` holds for single steps, and is stale in a reset's info."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {"success": True}

    def step(self, action):
        reward, luck, end = self.np_random.random(3)
        return 0, reward, bool(end < 0.1), False, {"success": bool(luck < 0.1)}


gym.register("Touch-v0", Touch, max_episode_steps=12)
# How to make each, and whether a game succeeded: None where only its own end could tell.
TASKS = {
    "Touch-v0": ({}, lambda game: game.touched),
    "CartPole-v1": ({}, lambda game: False if game.terminated else None),
    "MountainCar-v0": ({"max_episode_steps": 15}, lambda game: game.terminated),
    "FrozenLake-v1": ({"desc": ["SFG", "HFF"]}, lambda game: game.total == 1),
}
WRAPPERS = [
    lambda env, n: gym.wrappers.TimeLimit(env, 2 * n),
    lambda env, n: EarlyStop(env, 2 * n),
    lambda env, n: gym.wrappers.TransformReward(env, lambda reward: reward * n - 3),
    lambda env, n: gym.wrappers.NormalizeReward(env),
    lambda env, n: Repeat(env, n // 2 + 1),
    LifeLoss,
]


@dataclass
class Game:
    total: float = 0
    agent_steps: int = 0
    terminated: bool = False
    touched: bool = False
    was_told_of_end: bool = False


class Below(gym.Wrapper):
    """Counts each game under all the other wrappers."""

    def __init__(self, env, games):
        super().__init__(env)
        self.games = games

    def reset(self, **options):
        self.games.append(Game())
        return self.env.reset(**options)

    def step(self, action):
        _, reward, terminated, _, info = result = self.env.step(action)
        game = self.games[-1]
        game.total += reward
        game.terminated |= terminated
        game.touched |= info.get("success", False)
        return result


class Beside(gym.Wrapper):
    """Counts the steps where the recorder sits."""

    def __init__(self, env, games):
        super().__init__(env)
        self.games = games

    def reset(self, **options):
        game = self.games[-1] if self.games else None
        result = self.env.reset(**options)
        if game is self.games[-1]:
            game.was_told_of_end = False
        return result

    def step(self, action):
        result = self.env.step(action)
        self.games[-1].agent_steps += 1
        self.games[-1].was_told_of_end = bool(result[2] or result[3])
        return result


def choose_wrappers(rng):
    chosen = [(wrap, rng.randint(2, 5)) for wrap in rng.sample(WRAPPERS, rng.randint(0, 3))]

    def apply(env):
        for wrap, number in chosen:
            env = wrap(env, number)
        return env

    return apply


def build(number, counted):
    """A single environment, or a vector with a recorder inside each lane or around them all."""
    rng = random.Random(number)
    task, below, above = rng.choice(sorted(TASKS)), choose_wrappers(rng), choose_wrappers(rng)
    mode = rng.choice([None, *AutoresetMode])
    is_around = mode is not None and rng.random() < 0.5

    def make(lane):
        games = counted[f"{number}" if is_around else f"{number}/{lane}", lane * is_around]
        env = Beside(below(Below(gym.make(task, **TASKS[task][0]), games)), games)
        return env if is_around else above(RecordEpisodes(env, f"{number}/{lane}", "none"))

    if mode is None:
        return make(0), mode
    envs = SyncVectorEnv([lambda: make(0), lambda: make(1)], autoreset_mode=mode)
    if is_around:
        envs = gym.wrappers.vector.ClipReward(envs, 0, 0.5) if rng.random() < 0.5 else envs
        envs = RecordVectorEpisodes(envs, f"{number}", "none")
    return gym.wrappers.vector.TransformReward(envs, lambda rewards: -rewards), mode


def train(env, mode, seed):
    env.action_space.seed(seed)
    env.reset(seed=seed)
    for _ in range(STEPS):
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if mode is None and (terminated or truncated):
            env.reset()
        elif mode is AutoresetMode.DISABLED and np.any(terminated | truncated):
            env.reset(options={"reset_mask": terminated | truncated})


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*calling 'step..' even though")
def test_each_return_length_and_outcome_is_the_true_one_or_unknown(sync_process):
    counted, envs = defaultdict(list), []
    for number in range(STACKS):
        env, mode = build(number, counted)
        train(env, mode, seed=number)
        envs.append(env)
    with ThreadPoolExecutor(32) as pool:  # each waits until its episodes are stored
        list(pool.map(lambda env: env.close(), envs[1:]))
    envs[0].close()
    stored = defaultdict(list)
    for each in sorted(find_episodes(), key=lambda each: each.created_at):
        stored[each.run, each.metrics.get("env_index", 0)].append(each)

    judged = 0
    for lane, games in counted.items():
        games = [game for game in games if game.agent_steps]
        assert [(each.return_, each.length) for each in stored[lane]] == [
            (game.total, game.agent_steps) for game in games
        ], lane
        for each, game in zip(stored[lane], games, strict=True):
            truth = {True: "success", False: "failure", None: "unknown"}[TASKS[each.env][1](game)]
            # At the close, an ending may still turn out to be a lost life.
            must_know = game.was_told_of_end and game is not games[-1]
            assert each.outcome in ([truth] if must_know else [truth, "unknown"]), lane
            judged += each.outcome != "unknown"
        for each in stored[lane][:2] + stored[lane][-2:]:  # each trace takes a query
            assert each.trace.rewards.sum() == pytest.approx(each.return_)
    assert judged > 5 * STACKS
