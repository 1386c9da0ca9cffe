import json
import pickle
import subprocess
import sys
import types
from pathlib import Path

import pytest

import rollreel
from rollreel.library.runs import get_run_id, list_configs
from rollreel.recording import trackers
from tests.support.loops import painted, play
from tests.support.tracked import SECRET


def announced(library, run):
    """The trackers of each stored config, the earliest first."""
    configs = list_configs(library, get_run_id(library, run))
    return [each.provenance.get("trackers") for each in reversed(configs)]


@pytest.mark.slow
def test_runs_name_the_real_trackers_that_were_active(library):
    command = [sys.executable, "-m", "tests.support.tracked"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    assert "rollreel:" not in done.stderr
    assert "URL not available" not in done.stderr
    said = json.loads(Path("said.json").read_text())
    address = said["address"]

    for run in "untracked", "forgotten", "unclear", "finished":
        assert announced(library, run) == [None], run

    wandb = {"name": "W&B", "project": "lander"}
    assert said["wandb url"].endswith("/lab/lander/runs/second")
    assert announced(library, "wandb") == [
        None,
        [wandb | {"run": "first", "id": "first", "url": None, "location": said["wandb folder"]}],
        [wandb | {"run": "calm-sea-1", "id": "second", "url": said["wandb url"]}],
    ]

    filed = {"run": "filed", "id": said["mlflow id"], "location": said["mlflow store"]}
    served = {"run": "served", "id": "f00d", "url": f"{address}/#/experiments/7/runs/f00d"}
    mlflow = {"name": "MLflow", "url": None}
    assert announced(library, "mlflow") == [[mlflow | filed], [mlflow | served]]
    assert [each["run"] for [each] in announced(library, "trial")] == ["trial"]

    trackio = {"name": "Trackio", "project": "lunar lander", "url": None}
    local = {"run": "local", "id": said["trackio id"], "location": str(Path.cwd() / "trackio-data")}
    id = said["trackio served id"]
    query = f"?project=lunar+lander&run_ids={id}"
    assert announced(library, "trackio") == [
        [trackio | local],
        [trackio | {"run": "served", "id": id, "url": f"{address}/{query}"}],
    ]
    [[space]] = announced(library, "space")
    assert space["url"] == f"https://huggingface.co/spaces/lab/board{query}"

    [both] = announced(library, "sb3")
    assert {each["name"]: each["run"] for each in both} == {"MLflow": "both", "Trackio": "both"}
    for path in library.settings.home.glob("rollreel.db*"):
        assert SECRET.encode() not in path.read_bytes()


@pytest.mark.parametrize(
    ("uri", "stored"),
    [
        ("https://me:pw@host:5000/ml?token=pw#pw", "https://host:5000/ml"),
        ("https://pw@host", "https://host"),
        ("postgresql://me:p@w[@db/mlflow", "postgresql://db/mlflow"),
        ("postgresql://me:p/w@db/mlflow", "postgresql"),
        ("postgresql://me:p?w@db/mlflow", "postgresql"),
        ("postgresql://db/mlflow?user=me@lab&password=pw", "postgresql"),
        ("mssql+pyodbc:///?odbc_connect=PWD%3Dpw", "mssql+pyodbc:///"),
        ("sqlite:////home/me@lab/mlflow.db", "sqlite:////home/me@lab/mlflow.db"),
        ("databricks", "databricks"),
    ],
)
def test_a_uri_loses_its_credentials(uri, stored):
    assert trackers._without_credentials(uri) == stored


def test_a_tracker_that_cannot_be_read_is_passed_over(library, monkeypatch, recwarn):
    for name, _ in trackers._READERS.values():
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
    with rollreel.RecordEpisodes(painted(), "a", film="none") as env:
        play(env, [0])
    assert announced(library, "a") == [None]
    assert not [each for each in recwarn if "rollreel" in str(each.message)]


def test_looks_are_spaced_and_only_another_run_is_new(monkeypatch):
    clock, active = types.SimpleNamespace(monotonic=lambda: now), []
    monkeypatch.setattr(trackers, "time", clock)
    monkeypatch.setattr(trackers, "find_trackers", lambda: active)
    watcher, one, other = trackers.TrackerWatcher(), *({"name": "W&B", "id": id} for id in "ab")
    looks = [
        (50, [one], True),
        (50.01, [other], False),
        (51, [one | {"run": "renamed"}], False),
        (52, [], False),
        (53, [other], True),
        (1, [one], True),  # on a machine that started later
    ]
    for now, active, is_new in looks:
        watcher = pickle.loads(pickle.dumps(watcher))
        assert watcher.finds_new() == is_new, (now, active)
