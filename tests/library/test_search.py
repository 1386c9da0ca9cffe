import math

import gymnasium as gym
import pytest

import rollreel
from rollreel.errors import InputError
from rollreel.library.matches import find_moment
from rollreel.library.query import Query

VALUES = {0: [1, -9, 3, 2], 1: [0, math.nan, -6, math.inf], 2: [4, 5, 6, -1]}


@pytest.fixture
def searched(library, each_database):
    with rollreel.open_run("a", film="none") as run:
        for seed, values in VALUES.items():
            with run.episode(seed=seed) as episode:
                episode.start(None)
                for step, value in enumerate(values):
                    episode.annotate(value=value, probs=[0.5, 0.5], goal="left")
                    episode.step(None, action=0, reward=-100 if step == seed else 1)
        with run.episode(seed=3) as episode:
            episode.start(None)
            episode.step(None, action=0, reward=0)

    def search(where=None, sort="seed"):
        found = rollreel.find_episodes(where=where, sort=sort)
        query = Query.of(where=where, sort=sort)
        return [(int(each.seed), find_moment(library, query, each.id)) for each in found]

    return search


@pytest.mark.slow
def test_a_search_on_a_signal_finds_the_episodes_and_their_steps(searched):
    assert searched("min(value)<-5") == [(0, 1), (1, 2)]
    assert searched("max( value ) >= 3") == [(0, 2), (2, 2)]
    assert searched("last(value)<0") == [(1, 2), (2, 3)]
    assert searched("min(reward)=-100, seed>0") == [(1, 2), (2, 3)]
    assert searched("min(value)=null") == [(3, None)]
    assert searched(sort="-max(value)") == [(2, 2), (0, 2), (1, 0), (3, None)]
    for where, message in [
        ("min(valeu)<0", "Did you mean 'value'"),
        ("min(probs)<0", "probs has several numbers"),
        ("value<0", r"Write min\(value\)"),
        ("min(value)<low", "Unknown field 'low'"),
        ("starred=maybe", "starred=true"),
    ]:
        with pytest.raises(InputError, match=f"(?i){message}"):
            searched(where)


@pytest.mark.parametrize("is_vector", [False, True])
def test_action_names_begin_at_the_spaces_first_action(library, is_vector):
    def make():
        env = gym.make("MountainCar-v0", max_episode_steps=3)
        return gym.wrappers.TransformAction(env, lambda a: a + 1, gym.spaces.Discrete(3, start=-1))

    options = {"run": "a", "film": "none", "action_names": ["brake", "coast", "push"]}
    if is_vector:
        env = rollreel.RecordVectorEpisodes(gym.vector.SyncVectorEnv([make]), **options)
    else:
        env = rollreel.RecordEpisodes(make(), **options)
    env.reset(seed=0)
    for action in -1, 0, 0:
        env.step([action] if is_vector else action)
    env.close()
    where = "count(action = brake) = 1 and count(action = coast) = 2 and not ever(action = push)"
    assert len(rollreel.find_episodes(where=where)) == 1
