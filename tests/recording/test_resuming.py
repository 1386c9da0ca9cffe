"""Real trainers that go back to an earlier checkpoint."""

import subprocess
import sys

import gymnasium as gym
import pytest

import rollreel
from rollreel.library.query import Query
from rollreel.library.stats.summaries import summarise


def push_left(observation):
    return 0


def balance(observation):
    return int(observation[2] > 0)


def evaluate(checkpoints, policy):
    for each in checkpoints:
        rollreel.evaluate("CartPole-v1", policy, "a", seeds=2, checkpoint=each, film="none")


def train(checkpoints, policy, envs):
    for each in checkpoints:
        for env in envs:
            observation, _ = env.reset()
            env.set_checkpoint(each)
            while not (step := env.step(policy(observation)))[2]:
                observation = step[0]


def wrap():
    return rollreel.RecordEpisodes(gym.make("CartPole-v1"), "a", film="none")


def sizes(library):
    groups = summarise(library, Query.of(run=["a"]), ["checkpoint"]).groups
    return {each.key["checkpoint"]: each.episodes for each in groups if each.episodes}


@pytest.mark.parametrize("process", ["same", pytest.param("new", marks=pytest.mark.slow)])
def test_a_loop_of_evaluations_is_one_attempt_until_it_goes_back(library, process):
    evaluate(range(1, 6), push_left)
    evaluate([3], balance)
    assert sizes(library) == {1: 2, 2: 2, 3: 4, 4: 2, 5: 2}
    if process == "same":
        evaluate([2, 3], balance)
    else:
        code = "from tests.recording.test_resuming import *; evaluate([2, 3], balance)"
        subprocess.run([sys.executable, "-c", code], check=True)
    assert sizes(library) == {1: 2, 2: 2, 3: 2}
    assert len(rollreel.find_episodes()) == 16


def test_wrappers_that_go_back_together_resume_their_run(library):
    with wrap() as one, wrap() as other:
        train(range(1, 11), push_left, [one, other])
        train([6, 7], push_left, [one, other])
    assert sizes(library) == dict.fromkeys(range(1, 8), 2)


def test_a_wrapper_that_lags_behind_another_resumes_nothing(library):
    with wrap() as ahead, wrap() as behind:
        for each in range(1, 7):
            train([each + 3], push_left, [ahead])
            train([each], push_left, [behind])
    assert sum(sizes(library).values()) == 12


def test_episodes_that_name_their_checkpoint_resume_a_run(library, each_database):
    for checkpoints, outcome in (range(1, 11), "failure"), ([7, 8], "success"):
        with rollreel.open_run("a", film="none") as run:
            for each in checkpoints:
                run.episode(seed=0, checkpoint=each).finish(outcome)
    groups = summarise(library, Query.of(run=["a"]), ["checkpoint"]).groups
    assert [each.value for each in groups if each.episodes] == [0] * 6 + [1] * 2
