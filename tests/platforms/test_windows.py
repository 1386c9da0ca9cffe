"""Windows' rules for locks and text, as tests/support/windows imitates them."""

import ast
import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from rollreel.library.episodes import find_all
from rollreel.library.query import Query
from scripts.tools import ROOT
from tests.support.commands import COMMAND, PAINTED, rollreel, wait_for, write

RUN = "café 走"
OPEN_NO_TEXT = ("os", "archive", "tarfile", "Image", "webbrowser")
TRAINER = f"""
    import gymnasium as gym
    import rollreel

    env = gym.make({PAINTED!r}, render_mode="rgb_array")
    env = rollreel.RecordEpisodes(env, run={RUN!a}, film=dict(success=1, failure=1))
    for seed in range(4):
        env.reset(seed=seed)
        while not env.step(0)[2]:
            pass
    env.close()
"""


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{ROOT / 'tests/support/windows'}{os.pathsep}{ROOT}")
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)


def python(script):
    done = subprocess.run([sys.executable, write("script.py", script)], capture_output=True)
    assert done.returncode == 0, done.stderr
    return done


def users_of(home):
    """The processes that hold a lock in this library."""
    held = Path("/proc/locks").read_text()
    return [path for path in (home / "locks").iterdir() if f":{path.stat().st_ino} " in held]


def test_the_imitation_refuses_what_windows_refuses(windows):
    python("""
        from pathlib import Path
        from rollreel.core.locks import FileLock

        lock = FileLock(path := Path("lock"))
        assert lock.acquire()
        for attempt in path.read_text, path.unlink:
            try:
                attempt()
            except PermissionError:
                continue
            raise SystemExit(f"{attempt} was allowed")
        lock.release()
        path.write_text("\\xe9")
        assert path.read_bytes() == b"\\xe9"
    """)


@pytest.mark.slow
def test_a_trainer_films_its_quota_and_leaves_nothing_running(windows, library):
    assert python(TRAINER).stderr == b""
    wait_for(lambda: not users_of(library.settings.home) and not library.spool.peek())
    episodes = list(find_all(library, Query(sort="seed")))
    assert [(each.run, bool(each.views)) for each in episodes] == [
        (RUN, filmed) for filmed in (True, True, False, False)
    ]
    assert list(library.spool.folder.iterdir()) == []


@pytest.mark.slow
def test_a_job_keeps_its_name_and_its_output_can_be_redirected(windows):
    write("agent.py", f"def act(observation):\n    print({RUN!a})\n    return 0")
    options = ("--run", RUN, "--seeds", "0-1", "--jobs", 1, "--policy", "agent.py:act")
    assert f"{RUN}\n" in rollreel("record", PAINTED, *options, encoding="utf-8").stderr

    def output(format):
        command = [*COMMAND, "episodes", "--format", format]
        return subprocess.run(command, capture_output=True, check=True).stdout.decode("utf-8")

    found = json.loads(output("json"))
    assert [(each["run"], len(each["views"])) for each in found] == [(RUN, 1)] * 2
    assert "✓ success" in output("table")
    rows = list(csv.reader(io.StringIO(output("csv"), newline=None)))
    assert [RUN in row for row in rows] == [False, True, True]


@pytest.mark.slow
def test_no_text_is_read_or_written_in_the_locales_encoding():
    """Ruff's rule for this sees only the paths whose type it can infer."""
    folders = ("src", "app", "worker", "migrations", "scripts")
    faults = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for folder in folders
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and uses_locale(node)
    ]
    assert faults == []


def uses_locale(call):
    owner, _, name = ast.unparse(call.func).rpartition(".")
    keywords = {each.arg for each in call.keywords}
    values = [*call.args, *(each.value for each in call.keywords if each.arg == "mode")]
    words = [each.value for each in values if isinstance(each, ast.Constant)]
    if "encoding" in keywords:
        return False
    if owner and name in ("read_text", "write_text"):
        return len(call.args) < (1 if name == "read_text" else 2)
    if name in ("open", "fdopen"):
        is_file = name == "fdopen" or owner not in OPEN_NO_TEXT
        return is_file and not any("b" in str(word) and len(str(word)) <= 3 for word in words)
    if name.endswith("TemporaryFile"):
        return bool(words) and "b" not in words[0]
    if owner == "subprocess":
        return bool(keywords & {"text", "errors", "universal_newlines"})
    return name == "TextIOWrapper" and len(call.args) < 2
