"""Each export is read by the real Minari, and held against the environment itself."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import rollreel
from rollreel.core.trace import Ending, Trace
from tests.support.commands import call, write
from tests.support.courses import Arm
from tests.support.stock import episode
from tests.support.traced import store

pytestmark = pytest.mark.slow


def export(*flags):
    import minari

    told = call("export", "--format", "minari", "-o", "sets/lab/test-v1", "--jobs", "1", *flags)
    return minari.load_dataset("lab/test-v1"), told.stderr


@pytest.fixture(autouse=True)
def datasets_path(isolated, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("sets").absolute()))


def play(env, seeds=(3, 4), **options):
    """Returns what a training loop saw, as Minari names it."""
    seen = []
    env.action_space.seed(0)
    with rollreel.RecordEpisodes(env, **{"run": "a", "film": "all"} | options) as env:
        for seed in seeds:
            observations, steps = [env.reset(seed=seed)[0]], []
            while not steps or not any(steps[-1][2:]):
                observation, *answer, _ = env.step(action := env.action_space.sample())
                observations.append(observation)
                steps.append((action, *answer))
            names = "actions", "rewards", "terminations", "truncations"
            seen.append(dict(zip(names, zip(*steps, strict=True), strict=True)))
            seen[-1]["observations"] = observations
    return seen


def at(values, step):
    if isinstance(values, dict):
        return {key: at(each, step) for key, each in values.items()}
    return tuple(at(each, step) for each in values) if isinstance(values, tuple) else values[step]


def check(dataset, seen):
    assert dataset.total_steps == sum(len(each["rewards"]) for each in seen)
    for stored, due in zip(dataset, seen, strict=True):
        for name, values in due.items():
            read = [at(getattr(stored, name), step) for step in range(len(values))]
            np.testing.assert_equal(read, list(values))
            if name in ("observations", "actions"):
                assert all(each in getattr(dataset, f"{name[:-1]}_space") for each in read)


@pytest.mark.parametrize(
    ("id", "arguments", "film"),
    [
        ("CartPole-v1", {"sutton_barto_reward": True}, "none"),
        ("Blackjack-v1", {}, "all"),
        ("FrozenLake-v1", {}, "all"),
    ],
)
def test_minari_reads_the_steps_the_spaces_and_the_environment(id, arguments, film):
    import minari

    env = gym.make(id, render_mode="rgb_array", **arguments)
    seen = play(env, film=film)
    dataset, told = export()
    check(dataset, seen)
    assert told == "Exported 2 episodes.\n"
    assert dataset.observation_space == env.observation_space
    assert dataset.action_space == env.action_space
    assert arguments.items() <= dataset.recover_environment().spec.kwargs.items()
    assert [each["seed"] for each in dataset.storage.get_episode_metadata([0, 1])] == [3, 4]
    assert list(minari.list_local_datasets()) == [dataset.spec.dataset_id]


def test_a_server_gives_gymnasiums_own_spaces_and_names_no_other_code(server):
    env = gym.make("Pendulum-v1", render_mode="rgb_array", max_episode_steps=3)
    seen = play(env)
    dataset, _ = export()
    check(dataset, seen)
    assert dataset.action_space == env.action_space
    assert dataset.env_spec is None  # it would have another time limit
    seen = play(gym.make("Course-v0", render_mode="rgb_array"), run="own")
    dataset, told = export("--run", "own")
    check(dataset, seen)
    assert dataset.observation_space == spaces.Box(-np.inf, np.inf, (4,), np.float32)
    assert "observation space is unknown" in told


@pytest.mark.parametrize("can_build", [True, False])
def test_dicts_get_their_keys_back(can_build, monkeypatch):
    monkeypatch.setattr(Arm, "metadata", {"render_modes": ["rgb_array"]})
    monkeypatch.setattr(Arm, "render", lambda _: np.full((8, 8, 3), 99, np.uint8))
    env = gym.make("Arm-v0") if can_build else Arm()
    env.unwrapped.render_mode = "rgb_array"
    seen = play(env, observation_names=None if can_build else list("abcdefg"))
    for observation in (each for played in seen for each in played["observations"]):
        del observation["camera"]
    dataset, told = export()
    check(dataset, seen)
    if can_build:
        assert dataset.action_space == Arm.action_space
        assert dataset.observation_space["arm"] == Arm.observation_space["arm"]
    assert "These observations were not kept: camera." in told


def test_observations_from_above_and_under_a_wrapper_are_never_mixed():
    def make(change=lambda numbers: numbers * 50):
        env = gym.make("Course-v0", render_mode="rgb_array")
        return gym.wrappers.TransformObservation(env, change, None)

    seen = play(make(lambda numbers: numbers), run="bare")
    play(make(), run="live")
    play(make(), run="replayed", film="none")
    dataset, told = export("--run", "live", "--run", "replayed")
    check(dataset, seen * 2)
    assert told == "Exported 4 episodes.\n"
    assert {each.video.state for each in rollreel.find_episodes(run="replayed")} == {"renderable"}

    seen = play(make(lambda numbers: numbers[:2] + 9), run="cut", observation_names=["a", "b"])
    dataset, told = export("--run", "cut")
    check(dataset, seen)
    assert "are a wrapper's" in told
    assert "a wrapper's" in call("export", "--format", "minari", "-o", "all", status=1).stderr


def test_a_jobs_spaces_are_of_its_own_observations_and_of_its_wrappers_actions():
    wrappers = [
        {"FrameStackObservation": {"stack_size": 2}},
        {"RescaleAction": {"min_action": -1, "max_action": 1}},
    ]
    spec = {"env": "Pendulum-v1", "run": "a", "wrappers": wrappers, "max_steps": 3, "seeds": "1"}
    call("record", write("job.json", json.dumps(spec)), "--film", "none", "--jobs", "1")
    dataset, _ = export()
    assert dataset.observation_space == gym.make("Pendulum-v1").observation_space
    assert dataset.action_space == spaces.Box(-1, 1, (1,), np.float32)

    env = gym.make("Pendulum-v1", max_episode_steps=3)
    seen = play(gym.wrappers.RescaleAction(env, 0, 1), run="script", film="none", phase="eval")
    dataset, told = export("--run", "script")
    check(dataset, seen)
    assert dataset.action_space.low >= 0
    assert "which a wrapper then changed" in told


def test_an_ending_or_a_last_observation_is_never_invented(library):
    whole = {
        "rewards": np.ones(2),
        "actions": np.array([0, 1]),
        "observations": np.ones((3, 2)),
        "ending": Ending(terminated=True, truncated=True),
        "signals": {"a/b": np.arange(3.0)},
        "labels": {"action": ["a", "b", "c"]},
    }
    changes = [{}, {"ending": None}, {"observations": np.array([[1], [1], [np.nan]])}]
    store(library, [(episode(seed=2**90), Trace(**whole | each)) for each in changes])
    dataset, told = export()
    [only] = dataset
    assert list(only.terminations) == list(only.truncations) == [False, True]
    assert list(only.infos["a_b"]) == [0, 1, 2]
    assert dataset.action_space == spaces.Discrete(3)
    assert next(dataset.storage.get_episode_metadata([0]))["seed"] == 2**90
    assert "unknown whether it was terminated" in told
    assert "observation after its last step is unknown" in told
