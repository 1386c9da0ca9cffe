import csv
import io
import os
import resource
import signal
import subprocess

import gymnasium as gym
import numpy as np
import pytest

from rollreel.library.episodes import get_trace, media_path
from rollreel.library.jobs import get_job
from tests.support.commands import (
    PAINTED,
    call,
    left_by_killed_writers,
    processes_naming,
    rollreel,
    started,
    stored,
    wait_for,
    write,
)
from tests.support.painted import decode, read_paint

pytestmark = pytest.mark.slow


def plain_loop(env_id, seed, policy):
    env = gym.make(env_id)
    observation, _ = env.reset(seed=seed)
    total, length, done = 0.0, 0, False
    while not done:
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        total, length, done = total + float(reward), length + 1, terminated or truncated
    return total, length


def test_every_video_shows_its_own_episode_frame_by_frame(each_database, library):
    seeds = [0, 1, 2, 3, 3, 2**53 + 1, 2**127]
    done = rollreel("record", PAINTED, "--run", "模型 <1>", "--seeds", ",".join(map(str, seeds)))
    assert "7 episodes, 7 filmed" in done.stdout
    assert "43% (3 of 7" in done.stdout
    assert "/?run=%E6%A8%A1%E5%9E%8B+%3C1%3E" in done.stdout
    episodes = stored()
    assert [each["seed"] for each in episodes] == [str(seed) for seed in seeds]
    for seed, each in zip(seeds, episodes, strict=True):
        frames = decode(media_path(library, each["id"], "video"))
        assert each["length"] == each["return"] == 5 + seed % 7
        assert list(map(read_paint, frames)) == [
            (seed % 65536, k) for k in range(each["length"] + 1)
        ]
        assert each["outcome"] == ("failure" if seed % 2 else "success")
    assert list(library.spool.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("env", "policy"),
    [
        ("CartPole-v1", "lambda o: int(o[2] > 0)"),
        ("LunarLander-v3", "lambda o: 2 if o[3] < -0.9 else 0"),
        ("BipedalWalker-v3", "lambda o: -abs(o[4:8])"),
    ],
)
def test_returns_and_lengths_equal_a_plain_loops(env, policy, library):
    write("policies/mine.py", f"act = {policy}")
    flags = "--policy", "policies/mine.py:act", "--jobs", 1
    call("record", env, "--run", "a", "--seeds", "0-3", *flags)
    expected = [plain_loop(env, seed, eval(policy)) for seed in range(4)]
    episodes = stored()
    assert [(each["return"], each["length"]) for each in episodes] == expected
    assert len(decode(media_path(library, episodes[0]["id"], "video"))) == expected[0][1] + 1


def test_a_seeds_episode_is_the_same_whatever_ran_before_it(library):
    write(
        "noisy.py",
        """
        import random
        import numpy as np

        class Policy:
            def __init__(self):
                self.steps = 0

            def __call__(self, observation):
                self.steps += 1
                return (random.randrange(2) + np.random.randint(2) + self.steps // 3) % 2
        """,
    )
    for policy in "noisy:Policy", "random":
        common = ["record", "CartPole-v1", "--policy", policy, "--film", "none", "--run"]
        call(*common, policy, "--seeds", "0-7", "--jobs", 2)
        call(*common, policy, "--seeds", "7,5,6,4,3,2,1,0", "--jobs", 1)
        actions = [
            get_trace(library, e["id"]).to_json()["actions"] for e in stored("--run", policy)
        ]
        assert actions[::2] == actions[1::2]
        assert len(set(map(tuple, actions))) == 8


def test_a_policy_that_raises_hangs_or_crashes_costs_that_episode_only(each_database, library):
    write(
        "fragile.py",
        """
        import ctypes, re, sys

        def act(observation):
            print("thinking")
            seed, step = observation
            if step == 2 and seed == 1:
                raise ValueError("no idea")
            if step == 2 and seed == 3:
                ctypes.string_at(0)
            if step == 2 and seed == 5:
                re.match("(a+)+b", "a" * 60)
            if step == 2 and seed == 6:
                sys.exit(4)
            return 0
        """,
    )
    flags = "--policy", "fragile:act", "--step-timeout", 4
    done = call("record", PAINTED, "--run", "a", "--seeds", "0-7", *flags, status=1)
    assert "4 episodes ended in an error (seeds: 1, 3, 5, 6)" in done.stderr
    assert 'raise ValueError("no idea")' in done.stderr
    assert "loop.py" not in done.stderr
    episodes = stored()
    errors = {int(each["seed"]): each["error"] for each in episodes if each["ended"] == "error"}
    assert "SIGSEGV" in errors[3]
    assert "hung" in errors[5]
    assert 'fragile.py", line 12' in errors[5]
    assert [e["outcome"] for e in episodes if e["error"]] == ["unknown"] * 4
    assert [e["video"]["state"] for e in episodes if not e["error"]] == ["ready"] * 4
    assert len(decode(media_path(library, episodes[1]["id"], "video"))) == 3
    assert list(library.spool.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Cartpole-v9"], "Unknown environment 'Cartpole-v9'. Did you mean 'CartPole-v"),
        (["nowhere:Own-v0"], "Cannot import the environment's module 'nowhere'"),
        (["CartPole-v1", "--policy", "nowhere:act"], "Cannot import the policy's module"),
        (["CartPole-v1", "--policy", "math:sqr"], "Did you mean 'sqrt'"),
        (["CartPole-v1", "--policy", "math:pi"], "this is a float"),
        (["CartPole-v1", "--policy", "gone.py:act"], "Cannot find the policy's file gone.py"),
        (["CartPole-v1", "--seeds", "9-0"], "runs backwards"),
        (["CartPole-v1", "--env-arg", "wind"], "NAME=VALUE"),
        (["CartPole-v1", "--env-arg", "wind=3"], "unexpected keyword argument 'wind'"),
        (["CartPole-v1", "--max-steps", 10**9], "less than or equal to 10000000"),
        (["CartPole-v1", "--success", "retrun>1"], "Did you mean 'return'"),
    ],
)
def test_a_mistake_gets_one_message_and_stores_nothing(arguments, message):
    done = call("record", *arguments, "--run", "a", "--jobs", 1, status=1)
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert "There is no" in call("episodes", "--run", "a", status=1).stderr


def test_an_error_in_the_users_module_shows_its_traceback():
    write("broken.py", "import a_missing_dependency")
    done = call(
        "record", "CartPole-v1", "--run", "a", "--policy", "broken:act", "--jobs", 1, status=1
    )
    assert 'broken.py", line 1' in done.stderr
    assert "usercode.py" not in done.stderr


def test_a_missing_ffmpeg_is_found_at_the_start(monkeypatch):
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", "/nowhere/ffmpeg")
    assert "/nowhere/ffmpeg" in rollreel("record", PAINTED, "--run", "a", status=1).stderr
    assert stored() == []


def test_a_home_that_cannot_be_written_gets_one_message(monkeypatch):
    monkeypatch.setenv("ROLLREEL_HOME", str(write("file", "") / "home"))
    [message] = call("record", PAINTED, "--run", "a", status=1).stderr.splitlines()
    assert "Cannot write to" in message


def test_a_disk_that_fills_leaves_no_half_written_episode(library):
    write(
        "noise.py",
        """
        import gymnasium as gym, numpy as np
        from tests.support.painted import PaintedEnv

        class Noise(PaintedEnv):
            def render(self):
                return np.random.randint(0, 255, (400, 400, 3), np.uint8)

        gym.register("Noise-v0", Noise, kwargs={"length": 60})
        """,
    )

    def fill_early():
        resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))

    done = rollreel("record", "noise:Noise-v0", "--run", "a", status=1, preexec_fn=fill_early)
    [message] = done.stderr.splitlines()
    assert "Cannot write to" in message
    assert stored() == []
    assert not library.media.folder.exists()
    assert left_by_killed_writers(library) == []


def test_rules_arguments_and_limits_reach_the_episodes():
    write(
        "rules.py",
        "def long(e): return e.length > 8, f'{e.length} steps', {'last': e.observation[1]}",
    )
    flags = "--success", "rules:long", "--env-arg", "length=9", "--fps", 12.5, "--checkpoint", 600
    call("record", PAINTED, "--run", "rule", "--seeds", "4", *flags)
    [episode] = stored("--where", "last=9")
    assert (episode["outcome"], episode["reason"], episode["rule"]) == (
        "success",
        "9 steps",
        "rules:long",
    )
    assert (episode["params"], episode["checkpoint"], episode["video"]["fps"]) == (
        {"length": 9},
        600,
        12.5,
    )

    call("record", "CartPole-v1", "--run", "short", "--seeds", "0", "--max-steps", 3)
    [episode] = stored("--run", "short")
    assert (episode["length"], episode["outcome"]) == (3, "unknown")
    assert "not 500 steps" in episode["reason"]

    flags = "--env-arg", "length=1e9", "--film", "none"
    done = call("record", PAINTED, "--run", "endless", "--seeds", "0", *flags)
    assert "default cap of 10,000 steps" in done.stderr
    [row] = csv.DictReader(
        io.StringIO(call("episodes", "--run", "endless", "--format", "csv").stdout)
    )
    assert (row["length"], row["ended"]) == ("10000", "truncated")


def test_an_environment_that_only_writes_text_is_filmed(library):
    write(
        "text.py",
        """
        import gymnasium as gym
        from gymnasium.envs.toy_text import FrozenLakeEnv

        class Lake(FrozenLakeEnv):
            metadata = {"render_modes": ["ansi"]}

        gym.register("Lake-v0", Lake)
        """,
    )
    call("record", "text:Lake-v0", "--run", "a", "--seeds", "0")
    [episode] = stored()
    assert len(decode(media_path(library, episode["id"], "video"))) == episode["length"] + 1
    assert episode["video"]["fps"] == 30


def test_mujoco_renders_without_a_display_or_a_setting(library, monkeypatch):
    for name in "MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)
    size = ["--env-arg", "width=96", "--env-arg", "height=64"]
    call(
        "record", "Hopper-v5", "--run", "a", "--seeds", "0-1", "--max-steps", 3, "--jobs", 1, *size
    )
    episodes = stored()
    assert [each["params"] for each in episodes] == [{}, {}]
    for each in episodes:
        assert np.std(decode(media_path(library, each["id"], "video"))) > 10


def test_ctrl_c_cancels_and_keeps_what_had_finished(library):
    arguments = ["record", PAINTED, "--run", "a", "--seeds", "0-9999"]
    with started(*arguments, stderr=subprocess.PIPE, start_new_session=True) as process:
        first = wait_for(stored)[0]
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 130
        assert "Traceback" not in process.stderr.read()
    assert get_job(library, first["job"]).state == "cancelled"
    assert {each["video"]["state"] for each in stored()} == {"ready"}
    assert left_by_killed_writers(library) == []
    wait_for(lambda: not processes_naming(library.settings.home))
