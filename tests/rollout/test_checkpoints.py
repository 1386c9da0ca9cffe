import json
import zipfile
from pathlib import Path

import pytest

from rollreel.errors import InputError
from rollreel.rollout import checkpoints
from rollreel.rollout.checkpoints import CheckpointFolder
from tests.support.commands import write


def listed(where="ckpt", has_loader=True):
    found = CheckpointFolder(where, ".", has_loader=has_loader).list_all()
    return [(each.number, each.name) for each in found]


def sb3_zip(name, steps):
    Path("ckpt").mkdir(exist_ok=True)
    with zipfile.ZipFile(f"ckpt/{name}", "w") as archive:
        archive.writestr("data", json.dumps({"num_timesteps": steps}))


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("ppo2_1000_steps.pt", 1000),
        ("epoch=3-step=500.ckpt", 500),
        ("ckpt_20_reward_-120.5.pt", 20),
        ("checkpoint_000010", 10),
        ("LunarLander-v3_model_600k.pth", 600_000),
        ("agent_1.5M.pt", 1_500_000),
        ("40_Hopper-v5.h5", 40),
        ("actor_1e6.pkl", 1_000_000),
    ],
)
def test_the_step_is_read_from_the_name(name, step):
    write(f"ckpt/{name}", "")
    assert listed() == [(step, name)]


def test_steps_sort_as_numbers_and_other_files_are_left_out():
    names = "m_10.pt m_9.pt m_100.pt m_200.pt.tmp .m_3.pt config.yaml m_vecnormalize_9_steps.pkl"
    for name in names.split():
        write(f"ckpt/{name}", "")
    assert listed() == [(9, "m_9.pt"), (10, "m_10.pt"), (100, "m_100.pt")]


def test_a_zip_says_its_own_step_and_a_copy_is_not_evaluated_twice():
    for name, steps in ("m_64_steps.zip", 64), ("best_model.zip", 64), ("CartPole-v1.zip", 90):
        sb3_zip(name, steps)
    write("ckpt/broken.zip", "no zip")
    assert listed(has_loader=False) == [
        (64, "m_64_steps.zip"),
        (90, "CartPole-v1.zip"),
        (None, "broken.zip"),
    ]


def test_two_files_at_one_step_need_a_pattern():
    for name in "actor_5.pt", "critic_5.pt":
        write(f"ckpt/{name}", "")
    with pytest.raises(InputError, match=r"actor_5\.pt and critic_5\.pt are both at step 5"):
        listed()
    assert listed("ckpt/actor*") == [(5, "actor_5.pt")]
    with pytest.raises(InputError, match="--load"):
        listed(has_loader=False)
    with pytest.raises(InputError, match="no folder"):
        listed("elsewhere")


def test_a_watch_waits_for_files_that_grow_and_for_a_zips_index(monkeypatch):
    clock = [0]
    monkeypatch.setattr(checkpoints.time, "monotonic", lambda: clock[0])
    folder = CheckpointFolder("ckpt", ".", has_loader=True)

    def settled_at(moment):
        clock[0] = moment
        return [each.number for each in folder.list_settled()]

    assert settled_at(0) == []
    write("ckpt/m_1.pt", "half")
    write("ckpt/m_2.zip", "PK half")
    assert settled_at(1) == []
    write("ckpt/m_1.pt", "half and more")
    assert settled_at(4) == []
    assert settled_at(7) == [1]
    sb3_zip("m_2.zip", 2)
    assert settled_at(8) == [1]
    assert settled_at(11) == [1, 2]
