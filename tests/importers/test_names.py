import shutil
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient

import rollreel
from rollreel.app import create_app
from rollreel.importers.findings import Found
from rollreel.importers.names import with_name_facts
from rollreel.importers.patterns import Pattern
from rollreel.importers.pipeline import import_path
from rollreel.library import tables
from rollreel.library.records import as_csv_text, as_json_text
from tests.support.commands import call, write
from tests.support.foreign import imported, video
from tests.support.stock import episode, stock

OPENVLA = "2025_01_31-14_05_09--openvla_oft--episode=12--success=True--task=open_the_top-drawer"
HABITAT = "episode=12_1-ckpt=3-distance_to_goal=0.05-success=1.00-spl=nan-reward=-0.01"


def clip(stem):
    return Found(source=Path(f"{stem}.mp4"), video=Path(f"{stem}.mp4"))


@pytest.mark.parametrize(
    ("stem", "outcome", "task", "metrics"),
    [
        ("rollout_lift_the_red_cup_success", "success", "lift_the_red_cup", {}),
        ("rollout_avoid_failure_ep3_failure", "failure", "avoid_failure", {"episode": 3}),
        ("rollout_play_the_piano_success_02", "success", "play_the_piano", {"episode": 2}),
        ("rollout_task3_ep02_lift_failure", "failure", "task3_lift", {"episode": 2}),
        ("rollout_lift_seed7_success", "success", "lift", {}),
        ("rollout_lift_success (1)", "success", "lift", {}),
        ("episode=3--success=True--task=lift - Copy (2)", "success", "lift", {"episode": 3}),
        ("success=0.00-oracle-success=1.00", "unknown", None, {}),
        ("rollout_7_success", "success", None, {}),
        ("rollout_lift_no_success", "unknown", None, {}),
        ("rollout_lift_success_wrist", "unknown", None, {}),
        ("detect_failure", "unknown", None, {}),
        (OPENVLA, "success", "open_the_top-drawer", {"episode": 12}),
        ("episode=1--success=False--task=7", "failure", "7", {"episode": 1}),
        (HABITAT, "success", None, {"distance_to_goal": 0.05, "spl": None, "reward": -0.01}),
        ("oracle_success=1.00-success=0.00", "failure", None, {"oracle_success": 1}),
        ("success=0.50", "unknown", None, {"success": 0.5}),
        ("seed=1_oracle_success=1", "unknown", None, {}),
        (f"scene={'a' * 232}-spl=1.00-n=1", "unknown", None, {"spl": 1}),  # cut from n=120.00
    ],
)
def test_a_name_speaks_without_a_pattern(stem, outcome, task, metrics):
    found = with_name_facts(clip(stem))
    assert (found.outcome, found.task, found.metrics) == (outcome, task, metrics)
    assert found.return_ is None


@pytest.mark.slow
def test_names_reach_the_library_and_give_way_to_a_folder(library):
    video("eval/rollout_lift_the_red_cup_success.mp4")
    video(f"eval/{HABITAT}-seed=1.mp4", 1)
    video("eval/failures/seed=2--success=True--task=push.mp4", 2)
    import_path(Path("eval"))
    habitat, moved, openpi = imported(library)
    assert (habitat.outcome, habitat.checkpoint, habitat.params) == (
        "success",
        3,
        {"episode": "12_1"},
    )
    assert (moved.outcome, moved.task) == ("failure", "push")
    assert (openpi.outcome, openpi.rule) == ("success", "the file's name")
    assert "count in no rate" in openpi.warnings[0]


@pytest.mark.parametrize(
    ("name", "pattern", "rate"),
    [
        ("rollout_lift_{1}", None, None),
        ("rollout_lift_{1}", "rollout_{task}_{outcome}", None),
        ("rollout_lift_ep{0}_{1}", None, 0.75),
        ("rollout_lift_{0}_{1}", "rollout_{task}_{episode}_{outcome}", 0.75),
    ],
)
def test_videos_that_openpi_has_overwritten_give_no_rate(library, name, pattern, rate):
    for number, outcome in enumerate(["success", "success", "failure", "success"]):
        video(f"eval/{name.format(number, outcome)}.mp4", number, frames=2)
    import_path(Path("eval"), pattern=pattern)
    assert {(e.task, e.outcome) for e in imported(library)} == {
        ("lift", "success"),
        ("lift", "failure"),
    }
    [row] = rollreel.summarise()
    assert row.value == rate


@pytest.mark.parametrize(
    ("stem", "task", "outcome"),
    [
        ("lift_the_red_cup_Failure", "lift_the_red_cup", "failure"),
        ("lift_cup_1.00", "lift_cup", "success"),
        ("lift_fell_over", "lift", "unknown"),
        ("lift_not_solved", "lift", "unknown"),
    ],
)
def test_a_patterns_outcome_shows_where_its_task_ends(stem, task, outcome):
    found = Pattern("{task}_{outcome}").fill(clip(stem))
    assert (found.params["task"], found.outcome) == (task, outcome)


def test_a_pattern_that_reads_nothing_says_so(library):
    video("eval/lift_crashed.mp4")
    write("rows/results.csv", "seed,return\n1,2\n")

    def said(path, pattern):
        return call("import", path, "--dry-run", "--pattern", pattern).stdout

    assert "read nothing" in said("eval", "seed{seed}")
    assert "read nothing" in said("rows/results.csv", "{task}")
    assert "no outcome in 1 name: 'crashed'" in said("eval", "{task}_{outcome}")
    assert "pattern" not in said("eval", "{task}_*")


@pytest.mark.slow
def test_every_import_keeps_its_files_name_which_is_searched_and_exported(library, monkeypatch):
    video("eval/Water_the_cactus.mp4")
    write("eval/0.monitor.csv", "r,l,t\n1,5,0.1\n")
    import_path(Path("eval"))
    stock(library, [episode()])
    assert [e.file for e in rollreel.find_episodes(where="file=water_THE")] == [
        "Water_the_cactus.mp4"
    ]
    assert rollreel.find_episodes(where="file=water%the") == []
    found = rollreel.find_episodes()
    for name, text in ("a.csv", as_csv_text(found, [])), ("a.json", as_json_text(found)):
        monkeypatch.setenv("ROLLREEL_HOME", str(Path(f"home-{name}").absolute()))
        import_path(write(name, "".join(text)))
        names = {each.file for each in rollreel.find_episodes()}
        assert names == {"Water_the_cactus.mp4", "0.monitor.csv", None}


@pytest.mark.slow
def test_the_pages_show_a_files_name_as_text(library):
    import_path(video("eval/<b>cactus.mp4"))
    client = TestClient(create_app(library), base_url="http://localhost")
    page = client.get(f"/e/{(id := imported(library)[0].id)}").text
    assert "&lt;b&gt;cactus.mp4" in page
    assert [id in client.get(f"/?where=file%3D{text}").text for text in ("cact", "x")] == [
        True,
        False,
    ]


def test_importing_again_names_the_episodes_of_an_earlier_release_where_they_are(library):
    shutil.copy(video("sweep/ppo/clip.mp4"), "sweep/ppo/rl-video-step-0.mp4")
    write("sweep/ppo/monitor.csv", "r,l,t\n1,5,0.1\n")
    import_path(Path("sweep/ppo"))
    before = imported(library)
    with library.database.write() as connection:
        connection.execute(sa.update(tables.episodes).values(file=None))
    assert [import_path(Path("sweep")).completed for _ in range(2)] == [3, 0]
    assert imported(library) == before


@pytest.mark.parametrize("name", ["0.mp4", "evaluations.npz", "monitor.csv", "eval_info.json"])
def test_a_git_lfs_pointer_is_called_one(library, name):
    write(f"clone/{name}", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    write("clone/1.monitor.csv", "r,l,t\n1,5,0.1\n")
    summary = import_path(Path("clone"))
    assert [(each.path.name, "git lfs pull" in each.reason) for each in summary.refused] == [
        (name, True)
    ]
    assert summary.imported == 1


def test_old_evaluations_have_each_return_in_an_array_of_its_own(library):
    results = np.arange(4, dtype="f4").reshape(2, 2, 1)
    np.savez("evaluations.npz", timesteps=[10, 20], ep_lengths=[[5, 6], [7, 8]], results=results)
    import_path(Path("evaluations.npz"))
    assert sorted((e.return_, e.checkpoint, e.length) for e in imported(library)) == [
        (0, 10, 5),
        (1, 10, 6),
        (2, 20, 7),
        (3, 20, 8),
    ]
