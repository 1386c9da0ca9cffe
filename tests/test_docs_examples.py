"""Runs each page's examples in order, in a folder that has what they mention."""

import os
import re
import shutil
import subprocess
import sysconfig
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import rollreel
from rollreel.app.reports.editing import ReportEditor
from rollreel.library.access.accounts import add_account
from rollreel.library.library import Library
from rollreel.rollout.spec_sources import make_spec
from rollreel.worker.allowed import read_allowed
from tests.support.accounts import PASSWORD
from tests.support.commands import write
from tests.support.manual import PAGES, blocks_of
from tests.support.server import serving

pytestmark = pytest.mark.slow

# Training and evaluation run at toy size, with just enough seeds for a verdict.
SMALLER = {"10_000": "1000", "20_000": "2000", "seeds=20": "seeds=2"}
SMALLER |= {"0-9": "0-1", "0-99": "0-6", "failure=10": "failure=1"}
# The commands of performance.md are benchmarks.
WITH_EXAMPLES = [
    page
    for page in PAGES
    if page.name != "performance.md" and any(each.runs or each.file for each in blocks_of(page))
]


def record_runs():
    """`ppo-1`, on two cameras, gets worse. `baseline` can be replayed, and is not filmed."""
    camera = np.full((32, 48, 3), 200, np.uint8)
    views = {"front": camera, "wrist": camera}
    with rollreel.open_run("ppo-1", config={"lr": 3e-4, "seed": 0}) as run:
        for checkpoint, outcome in (600_000, "success"), (700_000, "failure"):
            with run.episode(seed=0, checkpoint=checkpoint, fps=30) as episode:
                episode.start(views)
                for _ in range(90):
                    episode.step(views, action=0, reward=1.0)
                episode.finish(outcome)
    rollreel.evaluate(
        "CartPole-v1", lambda _: 0, run="baseline", seeds=7, film="none", config={"lr": 0.01}
    )


def write_files(video):
    write("my_agent.py", "def act(observation):\n    return int(observation[2] > 0)\n")
    for folder in "weights", "videos", "sweep/lr3":
        Path(folder).mkdir(parents=True)
    np.save("weights/step_100.npy", [0, 0, 1, 0])
    for name in "videos/seed3_ret-12.5.mp4", "sweep/lr3/a_wind5_failure.mp4":
        shutil.copy(video, name)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A user's folder, and the values of the examples' placeholders."""
    folder = tmp_path_factory.mktemp("project")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("ROLLREEL_")]:
            patch.delenv(name)
        patch.chdir(folder)
        record_runs()
        before, after = rollreel.find_episodes(run="ppo-1", sort="checkpoint")
        write_files(after.video_path())
        with Library() as library:
            add_account(library, "lab", "member", PASSWORD)
            report = ReportEditor(library).create("Findings", f"/e/{after.id}?steps=40-50", "lab")
    ids = dict.fromkeys(["ID", "AFTER", "OTHER"], after.id)
    ids |= dict.fromkeys(["BEFORE", "ONE"], before.id)
    return folder, ids | {"REPORT": report.id, "NAME": "lab"}


def filled_in(block, values):
    pattern = rf"\b({'|'.join(values)})\b"
    return replace(block, text=re.sub(pattern, lambda found: values[found[0]], block.text))


def save(block):
    path = write(block.file, block.text)
    if block.file == "recipes.yaml":
        assert read_allowed(block.file)
    elif block.language == "yaml":
        make_spec({}, path)


def run_python(block, page, names):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", rollreel.RollreelWarning)
        exec(compile("\n" * block.line + block.text, page, "exec"), names)
    assert not [each.message for each in caught if each.category is rollreel.RollreelWarning]


def run_shell(block):
    # Left alone, curl and `export X=$(...)` would hide a failure.
    script = block.text.replace("curl ", "curl --fail --noproxy '*' ")
    script = re.sub(r"(?m)^export ", "", script)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-exc", script],
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"line {block.line}:\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_a_pages_examples_run(page, project, monkeypatch):
    folder, values = project
    shutil.copytree(folder, Path.cwd(), dirs_exist_ok=True)
    monkeypatch.delenv("ROLLREEL_HOME")
    blocks, names = blocks_of(page), {"__name__": "__main__"}
    with Library() as library, serving(library) as address:
        values = values | SMALLER | {"localhost:8000": address}
        for block in (filled_in(block, values) for block in blocks):
            if block.file:
                save(block)
            elif block.runs and block.language == "python":
                run_python(block, page, names)
            elif block.runs:
                run_shell(block)
