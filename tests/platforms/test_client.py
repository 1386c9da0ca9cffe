"""rollreel-client on Python 3.10 with its oldest dependencies, beside the present server."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from uv import find_uv_bin

import rollreel
from scripts.tools import find_old_python
from tests.support.commands import call, write
from tests.support.painted import decode, read_paint
from tests.support.postgres import free_port
from tests.support.programs import need
from tests.support.server import serving

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
RAW = """
import numpy, rollreel
with rollreel.open_run("robot", env="Arm") as run, run.episode() as episode:
    for step in range(4):
        episode.step(numpy.full((32, 32, 3), 60 * step, "uint8"), reward=1)
    episode.finish(outcome="success")
"""
CLEANRL = """
import gymnasium as gym, numpy as np, rollreel, tests.support.painted
assert (gym.__version__, np.__version__) == ("0.29.1", "1.23.0")

def make_env(index):
    def thunk():
        env = gym.make("Painted-v0", render_mode="rgb_array" if index == 0 else None)
        env = rollreel.RecordEpisodes(env, "cleanrl", film="all" if index == 0 else "none")
        return gym.wrappers.NormalizeReward(gym.wrappers.RecordEpisodeStatistics(env))
    return thunk

envs = gym.vector.SyncVectorEnv([make_env(index) for index in range(3)])
envs.reset(seed=[100, 200, 300])
envs.call("set_checkpoint", 7)
for step in range(30):
    infos = envs.step(envs.action_space.sample())[4]
    for info in filter(None, infos.get("final_info", [])):
        print(info["episode"]["l"][0], info["episode"]["r"][0])
envs.close()
"""
EVALUATION = """
import rollreel, tests.support.painted
print(rollreel.evaluate("Painted-v0", "random", "painted", seeds=4, film={"failure": 1}).counts)
print(rollreel.evaluate("CartPole-v1", lambda _: 0, "pole", seeds=1, max_steps=5).mean_length)
rule = "always(abs(angle) < 0.5) and ever(step = 3)"
print(rollreel.evaluate("CartPole-v1", "random", "rule", seeds=1, film="none", outcome=rule).counts)
"""


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *map(str, arguments)], check=True)


def python_in(venv, *arguments, status=0):
    own = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        [venv / "bin/python", *arguments], env=own, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return done


def install_client(venv, python):
    uv("venv", "--python", python, venv)
    oldest = "--resolution", "lowest-direct", "--requirements", ROOT / "client/pyproject.toml"
    uv(
        "pip",
        "install",
        "-p",
        venv,
        "--reinstall-package",
        "rollreel-client",
        *oldest,
        ROOT / "client",
    )


def test_it_records_on_an_old_stack_and_the_server_shows_and_films_it(tmp_path, monkeypatch):
    install_client(venv := tmp_path / "old", need("Python 3.10", find_old_python()))
    for name in "random", "json":  # in the children's folder too
        write(f"{name}.py", "raise SystemExit('a file of the user was imported')")
    shutil.copy(ROOT / "tests/support/painted.py", write("code/tests/support/painted.py", ""))
    assert python_in(venv, write("code/raw.py", RAW)).stderr == ""  # without Gymnasium
    uv("pip", "install", "-p", venv, "gymnasium[classic-control]==0.29.1")
    trained = python_in(venv, write("code/train.py", CLEANRL))
    evaluated = python_in(venv, write("code/evaluation.py", EVALUATION))
    assert evaluated.stdout == "Counts(success=2, failure=2, unknown=0)\n5.0\n" + (
        "Counts(success=1, failure=0, unknown=0)\n"
    )
    assert "Rollreel" not in trained.stderr + evaluated.stderr
    assert "set_checkpoint" not in trained.stderr

    [robot] = rollreel.find_episodes(run="robot")
    assert (robot.outcome, robot.return_, len(decode(robot.video_path()))) == ("success", 4, 4)
    whole = rollreel.find_episodes(run="cleanrl", where="ended!=interrupted")
    counted = [tuple(map(float, line.split())) for line in trained.stdout.splitlines()]
    assert sorted((each.length, each.return_) for each in whole) == sorted(counted)
    assert {each.checkpoint for each in whole} == {7}
    whole_vector = python_in(venv, ROOT / "tests/support/old_vector.py").stdout.splitlines()
    stored = rollreel.find_episodes(run="vector", where="ended!=interrupted")
    assert sorted((each.length, each.return_) for each in stored) == sorted(
        tuple(map(float, line.split())) for line in whole_vector
    )
    assert len(stored) > 6
    assert len(counted) > 6 and len(rollreel.find_episodes(where="video=ready,run=painted")) == 1

    [unfilmed] = rollreel.find_episodes(run="cleanrl", where="seed=200")
    call("render", unfilmed.id)  # in the client's Python, which the recipe names
    call("render", "--observations", "--run", "cleanrl", "--where", "seed=300")
    [observed] = rollreel.find_episodes(run="cleanrl", where="seed=300")
    assert observed.trace.observations.tolist() == [[300, k] for k in range(observed.length + 1)]
    with rollreel.library.library.Library() as library, serving(library) as address:
        for episode in unfilmed, *rollreel.find_episodes(run="cleanrl", where="seed=100"):
            assert httpx.get(f"{address}/e/{episode.id}").status_code == 200
            Path("seen.mp4").write_bytes(
                httpx.get(f"{address}/api/episodes/{episode.id}/video.mp4").content
            )
            steps = [(int(episode.seed), step) for step in range(episode.length + 1)]
            assert list(map(read_paint, decode("seen.mp4"))) == steps

        monkeypatch.setenv("ROLLREEL_SERVER", f"http://127.0.0.1:{free_port()}")
        assert "`rollreel sync` stores them" in python_in(venv, "code/raw.py").stderr
        monkeypatch.setenv("ROLLREEL_SERVER", address)
        assert "Sent 1 new episode" in python_in(venv, venv / "bin/rollreel", "sync").stdout
        assert python_in(venv, "code/raw.py").stderr == ""
        assert len(rollreel.find_episodes(run="robot")) == 3

    assert "only records" in python_in(venv, venv / "bin/rollreel", "serve", status=1).stderr
    reading = write("code/read.py", "from rollreel import find_episodes")
    assert "only records" in python_in(venv, reading, status=1).stderr
    shutil.rmtree(venv)


def test_having_both_names_the_cure(tmp_path):
    uv("venv", "--python", sys.executable, venv := tmp_path / "both")
    uv("pip", "install", "-p", venv, "--no-deps", ROOT, ROOT / "client")
    refusal = python_in(venv, venv / "bin/rollreel", "--help", status=1).stderr
    assert "pip uninstall rollreel rollreel-client" in refusal
