import subprocess
import sys

import pytest

from rollreel import find_episodes
from tests.conftest import ROOT
from tests.support.loops import filmed

pytestmark = pytest.mark.slow


def run(example, *arguments):
    command = [sys.executable, ROOT / "examples" / example, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "RollreelWarning" not in done.stderr


def test_cleanrl_style():
    run("cleanrl_style.py", "--episodes", "12")
    assert (len(find_episodes()), len(filmed())) == (12, 2)
    assert set(filmed()[0].trace.signals) == {"probs", "entropy"}


def test_sb3_ppo():
    run("sb3_ppo.py", "--timesteps", "128", "--evaluate-every", "64", "--envs", "1")
    assert {each.checkpoint for each in filmed(run="ppo")} == {64, 128}
    assert filmed(run="ppo-training")


def test_pettingzoo_tictactoe():
    run("pettingzoo_tictactoe.py")
    assert len(find_episodes()) == 30
    assert [each.outcome for each in filmed(sort="outcome")] == ["failure"] * 2 + ["success"] * 2


def test_raw_frames():
    run("raw_frames.py")
    assert {tuple(each.views) for each in find_episodes()} == {("side", "top")}
    assert {each.outcome for each in find_episodes()} == {"success", "failure"}
