import json
from pathlib import Path

import numpy as np
import pytest

import rollreel
from rollreel.importers.pipeline import import_path
from rollreel.library.records import as_csv_text, as_json_text
from tests.support.stock import episode, painted_footage, stock


def told(*fields):
    found = rollreel.find_episodes(sort="seed")
    return [tuple(getattr(each, field) for field in fields) for each in found]


def manifest(name, text):
    (path := Path(name).absolute()).parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def test_columns_give_the_facts():
    rows = "seed,success,env,Task,instruction,phase\n0,1,Arm,lift,Lift it,eval\n1,0,Arm,3,,train\n"
    import_path(manifest("results.csv", rows + "2,0,Arm,,,warmup\n"))
    assert told("task", "instruction", "phase") == [
        ("lift", "Lift it", "eval"),
        ("3", None, "train"),
        ("Arm", None, None),
    ]


def test_equal_rows_of_two_tasks_are_both_kept_once():
    tasks = "lift", "push", "stack"
    for _ in range(2):
        for task in tasks:
            import_path(manifest("results.csv", "seed,success\n0,1\n"), run="a", task=task)
    assert sorted(told("task")) == [(task,) for task in tasks]


def test_a_task_that_is_told_later_joins_its_episode(library):
    path = manifest("results.csv", "seed,success,env\n0,1,Arm\n")
    import_path(path)
    assert import_path(path, task="lift").completed == 1
    assert import_path(path).completed == 0
    assert told("task") == [("lift",)]


def test_a_pattern_gives_the_facts_also_afterwards(library, tmp_path):
    (folder := tmp_path / "clips").mkdir()
    painted_footage(episode(), folder / "Arm_lift_eval_take the cup.mp4")
    import_path(folder)
    import_path(folder, pattern="{env}_*")
    assert told("task") == [("Arm",)]
    import_path(folder, pattern="{env}_{task}_{phase}_{instruction}")
    assert told("task", "instruction", "phase") == [("lift", "take the cup", "eval")]


def test_lerobot_names_a_task_by_its_group_and_number():
    results = {"sum_rewards": [1.0], "successes": [True]}
    tasks = [{"task_group": "libero_goal", "task_id": n, "metrics": results} for n in (0, 1)]
    import_path(manifest("out/eval_info.json", json.dumps({"per_task": tasks})).parent)
    assert sorted(told("task")) == [("libero_goal/0",), ("libero_goal/1",)]


@pytest.mark.slow
def test_an_export_carries_them(library, monkeypatch, tmp_path):
    stock(library, [episode(task="007", instruction='=say "hi",\nthen go', is_extra=True)])
    found = rollreel.find_episodes()
    for name, text in ("a.csv", as_csv_text(found, [])), ("a.json", as_json_text(found)):
        monkeypatch.setenv("ROLLREEL_HOME", str(tmp_path / f"home-{name}"))
        import_path(manifest(name, "".join(text)))
        assert told("task", "instruction", "phase", "left_out", "params") == [
            ("007", '=say "hi",\nthen go', "eval", "extra", {})
        ]


def test_labels_stay_as_typed():
    labels = ["1.1", "1.10", "1e3", "007", "true", "7"]
    rows = "".join(f"{seed},1,{label},{label}\n" for seed, label in enumerate(labels))
    for _ in range(2):
        import_path(manifest("results.csv", "seed,success,task,instruction\n" + rows))
    assert told("task", "instruction", "metrics") == [(label, label, {}) for label in labels]


def test_usual_spellings_of_a_phase_are_read_and_others_stay_parameters():
    words = ["Eval", " TRAIN ", "evaluation", "training", "test", "warmup"]
    rows = "".join(f"{seed},{word}\n" for seed, word in enumerate(words))
    import_path(manifest("results.csv", "seed,phase\n" + rows))
    assert [phase for (phase,) in told("phase")] == ["eval", "train", "eval", "train", "eval", None]
    assert told("params")[-1] == ({"phase": "warmup"},)


def test_sb3s_evaluations_have_a_phase_and_its_monitor_has_none():
    folder = manifest("logs/monitor.csv", "r,l,t\n1,5,0.1\n").parent
    np.savez(folder / "evaluations.npz", timesteps=[10], results=[[2.0]], ep_lengths=[[5]])
    import_path(folder)
    assert dict(told("return_", "phase")) == {1: None, 2: "eval"}


@pytest.mark.slow
def test_given_outcomes_are_compared_whoever_gave_them():
    for run, column in ("a", "success"), ("b", "is_success"):
        rows = "".join(f"{seed},{run == 'a'}\n" for seed in range(20))
        import_path(manifest(f"{run}.csv", f"seed,{column}\n{rows}"), run=run, task="lift")
    with rollreel.open_run("c", film="none", task="lift") as run:
        for seed in range(20):
            run.episode(seed=seed).finish("failure")
    assert [rollreel.compare("a", other).verdict for other in "bc"] == ["regression"] * 2
