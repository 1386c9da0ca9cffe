import signal
import subprocess

import pytest

from rollreel.library.jobs import get_job
from tests.support.commands import PAINTED, call, started, stored, write
from tests.support.painted import decode, read_paint

pytestmark = pytest.mark.slow

LOADER = """
    def load(path, env):
        action = int(open(path).read())
        return lambda observation: action
    """
FOLDER = ["record", PAINTED, "--run", "a", "--checkpoints", "logs", "--load", "loader:load"]
FOLDER += ["--seeds", "0-3", "--jobs", 1]


def test_a_spec_with_flags_is_queued_cancelled_and_repeated(library):
    write("job.yaml", f"env: {PAINTED}\nrun: 007\nenv_args: {{length: 3}}\nfilm: no\nseeds: 0-99")
    flags = ["--seeds", "0-1", "--env-arg", "fps=10", "--sweep", "side=left,right", "--sampled"]
    job = call("record", "job.yaml", *flags, "--frame-skip", 2, "--detach").stdout.strip()
    spec = {
        "run": "007",
        "env": PAINTED,
        "env_args": {"length": 3, "fps": 10},
        "sweep": {"side": ["left", "right"]},
        "seeds": "0-1",
        "deterministic": False,
        "action_repeat": 2,
        "film": "none",
    }
    assert get_job(library, job).spec == spec
    listed = call("jobs")
    assert f"{job} record 007 queued 0/4" in " ".join(listed.stdout.split())
    assert "No worker is running" in listed.stderr

    call("jobs", "cancel", job)
    assert "has ended already" in call("jobs", "cancel", job, status=1).stderr
    assert get_job(library, call("jobs", "retry", job).stdout.strip()).retry_of == [job]
    again = call("jobs", "rerun", job, "--seeds", "5-7").stdout.strip()
    assert get_job(library, again).spec == spec | {"seeds": "5-7"}


def test_a_job_shows_its_tracebacks():
    write("mine.py", "def act(observation):\n    return 1 // int(observation[0])")
    flags = ["--policy", "mine:act", "--seeds", "0-1", "--film", "none", "--jobs", 1]
    call("record", PAINTED, "--run", "a", *flags, status=1)
    shown = call("jobs", "show", stored()[0]["job"]).stdout
    for part in "2 of 2 episodes", "policy: mine:act", "(seed 0)", 'mine.py", line 2', "ZeroDiv":
        assert part in shown


def test_the_summary_of_a_folder_has_what_earlier_jobs_played_and_names_a_bad_file():
    write("loader.py", LOADER)
    write("logs/model_900.txt", "0")
    first = call(*FOLDER, "--film", "success=3")
    assert "a at checkpoint 900: 4 episodes, 2 filmed" in first.stdout
    assert "success" in first.stderr

    write("logs/model_1000.txt", "1")
    write("logs/model_950.txt", "damaged")
    second = call(*FOLDER, "--film", "success=3", status=1)
    rows = [" ".join(line.split()) for line in second.stdout.splitlines() if "±" in line]
    assert rows == [f"{at} 4 50% 15% to 85% 6.5 ± 1.12 6.5 ± 1.12" for at in ("900", "1,000")]
    assert "model_950.txt" in second.stderr


def test_watching_prints_each_checkpoint_and_ends_well_with_ctrl_c():
    write("loader.py", LOADER)
    write("logs/model_1.txt", "0")
    with started(*FOLDER, "--watch", "--film", "none", stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith("checkpoint 1: success 50% (2 of 4")
        write("logs/model_2.txt", "1")
        assert process.stdout.readline().startswith("checkpoint 2: success 50% (2 of 4")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert "a: 2 checkpoints, 8 episodes" in process.stdout.read()


def test_render_films_what_replays_and_says_why_not_for_the_rest():
    own = """
        import gymnasium as gym
        from tests.support.painted import PaintedEnv

        class Own(PaintedEnv):
            def observe(self):
                return super().observe() + {shift} * self.episode

        gym.register("Own-v0", Own)
        """
    write("own.py", own.format(shift=0))
    call("record", "own:Own-v0", "--run", "a", "--seeds", "0-1", "--film", "none", "--jobs", 1)
    same, changed = (each["id"] for each in stored())
    write("own.py", own.format(shift=100))
    done = call("render", same, changed, "--jobs", 1, status=1)
    filmed, path = done.stdout.split()
    assert filmed == same
    assert list(map(read_paint, decode(path))) == [(0, step) for step in range(6)]
    assert f"{changed} is not filmed: {stored()[1]['video']['cause']}" in done.stderr
    assert "There is no episode 'nope'" in call("render", "nope", status=1).stderr
