import json
from pathlib import Path

import numpy as np
import pytest

from rollreel.errors import InputError
from rollreel.rollout.spec_sources import make_spec


def read(actions, **flags):
    return make_spec({"env": "A-v0", "run": "a", "actions": actions} | flags)


@pytest.mark.parametrize(
    ("text", "actions"),
    [
        ("1", [1]),
        ("0, 1,1", [0, 1, 1]),
        ("[0,1,1]", [0, 1, 1]),
        ("[0.5,-1],[0,1]", [[0.5, -1], [0, 1]]),
        ("[[0.5,-1]]", [[0.5, -1]]),
    ],
)
def test_typed_actions(text, actions):
    assert read(text).actions == actions


def test_a_log_gives_its_exact_actions_seed_state_and_frame_skip():
    actions = np.random.default_rng(0).random((5, 2), np.float32)
    log = {"actions": actions.tolist(), "seed": 2**60 + 1, "initial_state": [0.1], "frame_skip": 3}
    Path("log.json").write_text(json.dumps(log), encoding="utf-16")
    np.savez_compressed("log.npz", **log | {"actions": actions}, infos=np.array([{}]))
    for name in "log.json", "log.npz":
        spec = read(name)
        assert np.array_equal(np.array(spec.actions, np.float32), actions)
        assert (spec.seeds, spec.initial_state, spec.action_repeat) == (str(2**60 + 1), [0.1], 3)
        spec = read(name, seeds="0-1", action_repeat="1")
        assert (spec.seeds, spec.action_repeat) == ("0-1", 1)


def test_a_log_with_a_state_and_no_seed_is_one_episode():
    np.savez("log.npz", actions=[0, 1], initial_state=[0.0, 1.0])
    assert read("log.npz").count_episodes() == 1


class Telltale:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_a_log_is_never_unpickled():
    np.savez("log.npz", actions=np.array([Telltale()]))
    with pytest.raises(InputError, match="not of objects"):
        read("log.npz")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("log.json", '{"actoins": [1]}', "Did you mean 'actoins'"),
        ("log.json", '{"actions": []}', "must be a list"),
        ("log.json", "[0, NaN]", "Action 1 in log.json is 'nan'"),
        ("log.json", '{"actions": [1], "seed": [1, 2]}', "one whole number"),
        ("log.json", '{"actions": [1], "seed": 1e30}', "one whole number"),
        ("log.json", '{"actions": [1', "not JSON.*line 1"),
        ("log.npz", "PK", "as an npz file"),
        ("log.csv", "0,1", "name a .npz or .json file"),
    ],
)
def test_a_bad_log_is_explained(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=message):
        read(name)
