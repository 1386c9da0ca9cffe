import signal
import subprocess
import sys

import pytest

from rollreel.library.episodes import find_all
from rollreel.library.query import Query

TRAINER = """
import signal
import rollreel
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import ConvertCallback

def interrupt(*_):
    return not callback.evaluations or signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
callback = rollreel.sb3.RollreelCallback("CartPole-v1", "a", every=8, seeds=3, max_steps=4)
PPO("MlpPolicy", "CartPole-v1").learn(100, [callback, ConvertCallback(interrupt)])
"""


@pytest.mark.slow
def test_after_ctrl_c_the_server_has_the_videos_when_the_trainer_has_exited(server):
    done = subprocess.run([sys.executable, "-c", TRAINER], capture_output=True, text=True)
    assert done.returncode == -signal.SIGINT, done.stderr
    assert [each.video.state for each in find_all(server, Query())] == ["ready"] * 3
