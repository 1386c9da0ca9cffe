import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from pettingzoo.classic import rps_v2

import rollreel
from tests.support.commands import rollreel as command
from tests.support.commands import write
from tests.support.loops import play


class Errand(gym.Env):
    """Three steps, with a mission in the observation, as in MiniGrid, or in the info."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, key="mission"):
        self.key, self.layout = key, None
        parts = {"place": gym.spaces.Discrete(4)}
        if key == "mission":
            parts[key] = gym.spaces.Text(20, charset="abcdefghijklmnopqrstuvwxyz 0123456789")
        self.observation_space = gym.spaces.Dict(parts)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.text = 0, f"fetch key {seed or 0}"
        return self.observe(), {} if self.key == "mission" else {self.key: self.text}

    def step(self, action):
        self.steps += 1
        return self.observe(), 1.0, self.steps == 3, False, {}

    def observe(self):
        return {"place": self.steps} | ({"mission": self.text} if self.key == "mission" else {})

    def set_task(self, layout):
        self.layout = layout


def told(*fields):
    found = rollreel.find_episodes(sort="seed")
    return [tuple(getattr(each, field) for field in fields) for each in found]


@pytest.mark.parametrize("key", ["mission", "instruction", "language_instruction"])
def test_the_environment_gives_the_instruction(key):
    env = rollreel.RecordEpisodes(Errand(key), run="a", film="none", task="fetch", phase="train")
    play(env, [1, 2])
    env.close()
    assert told("task", "instruction", "phase") == [
        ("fetch", "fetch key 1", "train"),
        ("fetch", "fetch key 2", "train"),
    ]


def test_a_wrapper_that_drops_the_mission_does_not_hide_it():
    env = gym.wrappers.FilterObservation(Errand(), ["place"])
    env = rollreel.RecordEpisodes(env, run="a", film="none")
    play(env, [4])
    env.close()
    assert told("task", "instruction", "phase") == [("Errand", "fetch key 4", None)]


def test_set_task_labels_the_episode_that_takes_the_next_step():
    env = rollreel.RecordEpisodes(gym.make("CartPole-v1"), run="a", film="none", task="first")
    for seed, (before, after, midway) in enumerate(
        [(0, 0, 0), ("before", 0, 0), (0, "after", 0), (0, 0, 0), (0, 0, "midway"), (7, 0, 0)]
    ):
        before and env.set_task(before)  # the last episode is still open, since the loop cut it
        env.reset(seed=seed)
        after and env.set_task(after, "say it")
        for step in range(4):
            step == 3 and midway and env.set_task(midway)
            env.step(step % 2)
    env.close()
    assert told("task", "instruction") == [
        ("first", None),
        ("before", None),
        ("after", "say it"),
        ("after", "say it"),
        ("midway", None),
        ("7", None),
    ]


def test_set_task_never_raises_and_leaves_the_environments_own_in_reach():
    env = rollreel.RecordEpisodes(Errand(), run="a", film="none", task="fetch")
    env.set_task({"goal": 3})
    assert env.unwrapped.layout == {"goal": 3}
    with pytest.warns(rollreel.RollreelWarning, match="instruction must be text"):
        env.set_task("other", instruction=["a"])
    env.set_task("fetch", "my own words")
    play(env, [0])
    env.close()
    assert told("task", "instruction") == [("fetch", "my own words")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": " "}, "task must be text"),
        ({"task": ["a", "b"]}, "task must be text"),
        ({"task": "x" * 501}, "Shorten it to 500"),
        ({"phase": "test"}, "'train' or 'eval'"),
    ],
)
def test_bad_values_fail_in_the_constructor(options, message):
    with pytest.raises(rollreel.RollreelError, match=message):
        rollreel.RecordEpisodes(Errand(), run="a", film="none", **options)
    with rollreel.open_run("a") as run, pytest.raises(rollreel.RollreelError, match=message):
        run.episode(**options)


@pytest.mark.parametrize("key", ["mission", "instruction"])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_each_environment_of_a_vector_has_its_own(key, mode):
    inner = SyncVectorEnv([lambda: Errand(key)] * 2, autoreset_mode=mode)
    with pytest.raises(rollreel.RollreelError, match="3 entries for 2 environments"):
        rollreel.RecordVectorEpisodes(inner, run="a", film="none", task=["a", "b", "c"])
    envs = rollreel.RecordVectorEpisodes(inner, run="a", film="none", task=["left", "right"])
    for seed in 1, 3:
        envs.reset(seed=seed)
        for _ in range(3):
            envs.step(np.zeros(2, int))
        envs.set_task(np.array([5, 6]), ["go up", None])
    envs.close()
    assert told("task", "instruction") == [
        ("left", "fetch key 1"),
        ("right", "fetch key 2"),
        ("5", "go up"),
        ("6", "fetch key 4"),
    ]


def test_several_agents_share_a_task():
    env = rps_v2.parallel_env(max_cycles=1)
    env = rollreel.RecordEpisodes(env, run="a", film="none", task="duel", phase="eval")
    for seed in 0, 1:
        env.reset(seed=seed)
        env.step(dict.fromkeys(env.agents, 0))
        env.set_task("rematch", "win")
    env.close()
    assert told("task", "instruction", "phase") == [
        ("duel", None, "eval"),
        ("rematch", "win", "eval"),
    ]


def test_an_episode_of_any_frames_overrides_its_run():
    with rollreel.open_run("a", env="Arm", task="lift", phase="eval") as run:
        with run.episode(seed=0) as episode:
            episode.step(observation={"language_instruction": b"lift the cup"})
        with run.episode(seed=1, task="push", instruction="push it", phase="train") as episode:
            episode.step(info={"mission": "not this"})
    assert told("task", "instruction", "phase") == [
        ("lift", "lift the cup", "eval"),
        ("push", "push it", "train"),
    ]


def test_evaluate_is_always_an_evaluation():
    rollreel.evaluate(Errand, lambda _: 0, run="a", seeds=[2], film="none", task="fetch")
    assert told("task", "instruction", "phase") == [("fetch", "fetch key 2", "eval")]
    with pytest.raises(rollreel.RollreelError, match="always 'eval'"):
        rollreel.evaluate(Errand, lambda _: 0, run="a", film="none", phase="train")


def test_an_evaluation_with_many_errors_gives_a_range():
    def policy(observation):
        assert observation["mission"] < "fetch key 6"
        return 0

    with pytest.warns(rollreel.RollreelWarning, match="4 of 10"):
        result = rollreel.evaluate(Errand, policy, run="a", film="none", outcome="return>=3")
    assert (result.success_rate, result.interval) == (None, (0.6, 1.0))
    assert "60% to 100% succeeded" in str(result)


@pytest.mark.slow
def test_a_job_takes_its_task_from_a_spec_or_a_flag():
    write("job.yaml", "run: a\nenv: CartPole-v1\ntask: balance\nseeds: 0\nfilm: none\n")
    command("record", "job.yaml")
    command("record", "job.yaml", "--task", "stand")
    assert sorted(told("task", "phase")) == [("balance", "eval"), ("stand", "eval")]
    listed = command("episodes", "--task", "stand", "--phase", "eval").stdout
    assert "stand" in listed and "balance" not in listed
