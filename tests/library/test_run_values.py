"""A run's group and config, through the public functions."""

from importlib import import_module

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations

import rollreel
from rollreel.errors import InputError
from rollreel.library.maintenance.runs import set_group
from rollreel.library.runs import get_run_id
from rollreel.library.tables import run_values
from rollreel.rollout.jobs import queue_job
from rollreel.rollout.spec import JobSpec
from rollreel.worker.process import this_runtime
from tests.support.commands import PAINTED, call, write
from tests.support.stock import announce, episode, stock

CONFIGS = {
    "a": {"optim": {"lr": 0.001}, "net": [64, 64], "amp": True, "v": "1.10", "seed": 2**63 + 1},
    "b": {"optim": {"lr": "1e-3"}, "net": [256], "amp": 1, "v": 1.1, "seed": 2**63},
    "c": {"optim": {"lr": 1e-2}, "amp": None, "v": "x" * 5000 + "a", "it's": "%_'", "e": 1e-5},
    "d": {"optim": {"lr": "auto"}, "v": "x" * 5000 + "b", "e": "0.00001"},
    "e": {},
}
SELECTED = {
    "config.optim.lr=0.001": "ab",
    "config.optim.lr=1e-3": "ab",
    "config.optim.lr>0.001": "c",
    "config.optim.lr=auto": "d",
    "config.optim.lr!=0.001": "cde",
    "config.optim.lr=null": "e",
    'config.net="[64,64]"': "a",
    "config.amp=True": "a",
    "config.amp=1": "b",
    "config.amp=null": "cde",
    "config.e=0.00001": "cd",
    "config.v=1.10": "a",
    "config.v=1.1": "b",
    f"config.v={'x' * 5000}b": "d",
    f"config.seed={2**63}": "b",
    "config.it's=%_'": "c",
    "group=ab": "ab",
    "group=null": "cde",
    "group=other": "",
}


def names(found, attribute="name"):
    return "".join(getattr(each, attribute) for each in found)


@pytest.mark.slow
def test_config_values_filter_sort_and_group(each_database, library):
    for name, config in CONFIGS.items():
        announce(library, name, "ab" if name in "ab" else None, **config)
        stock(library, [episode(run=name, outcome="success" if name == "a" else "failure")])
    for where, expected in SELECTED.items():
        assert names(rollreel.find_runs(where=where, sort="name")) == expected, where[:40]
        assert names(rollreel.find_episodes(where=where), "run") == expected, where[:40]
    assert names(rollreel.find_runs(sort="-config.optim.lr")) == "cabde"
    assert names(rollreel.find_runs(sort="-success"))[0] == "a"
    assert names(rollreel.find_episodes(sort="config.optim.lr"), "run") == "abcde"
    rows = rollreel.summarise(by="config.optim.lr")
    found = [(each.key["config.optim.lr"], each.episodes, each.value) for each in rows]
    assert found == [(0.001, 2, 0.5), (0.01, 1, 0), ("auto", 1, 0), (None, 1, 0)]
    seeds = [each.key["config.seed"] for each in rollreel.summarise(by="config.seed")]
    assert seeds == [2**63, 2**63 + 1, None]
    [run] = rollreel.find_runs(where="run=b")
    assert (run.group, run.config["optim.lr"], run.config["seed"]) == ("ab", 0.001, 2**63)
    with pytest.raises(InputError, match=r"Did you mean 'config\.optim\.lr'"):
        rollreel.find_episodes(where="config.lr=1")


def test_a_job_replaces_no_value_of_a_trainers(each_database, library):
    announce(library, "a", lr=1, policy="MlpPolicy", wandb_api_key="0123456789abcdef")
    announce(library, "a", lr=1.0)
    announce(library, "a")
    spec = {"run": "a", "env": PAINTED, "policy": "x.zip", "config": {"gamma": 0.9}, "group": "g"}
    queue_job(library, JobSpec.parse(spec), this_runtime())
    [run] = rollreel.find_runs()
    kept = {"lr": 1, "policy": "MlpPolicy", "wandb_api_key": "***", "gamma": 0.9, "env": PAINTED}
    assert (run.group, run.config) == ("g", kept)


def test_a_run_started_with_several_values_has_none_of_them(each_database, library):
    for run, lr in ("a", 10), ("a", 2), ("a", 10), ("b", 10), ("c", 3):
        announce(library, run, lr=lr, seed=0)
        stock(library, [episode(run=run)])
    assert rollreel.find_runs(where="run=a")[0].config == {"lr": "mixed: 2, 10", "seed": 0}
    for where, expected in {"=10": "b", "=2": "", ">2": "bc", "!=10": "c", "!=null": "abc"}.items():
        assert names(rollreel.find_runs(where=f"config.lr{where}", sort="name")) == expected
        found = rollreel.find_episodes(where=f"config.lr{where}")
        assert {each.run for each in found} == set(expected)
    found = [(each.key["config.lr"], each.episodes) for each in rollreel.summarise(by="config.lr")]
    assert found == [(3, 1), (10, 1), ("mixed: 2, 10", 3)]


def test_a_jobs_default_is_a_value_too(library):
    for own in {"env_args": {"steps": 5}}, {}:
        queue_job(library, JobSpec.parse({"run": "a", "env": PAINTED} | own), this_runtime())
    assert rollreel.find_runs()[0].config == {"env": PAINTED, "env_args.steps": "mixed: 5, default"}


def test_an_upgrade_finds_the_mixed_values(each_database, library):
    for lr in 1, 2:
        announce(library, "a", lr=lr, seed=0)
    with library.database.write() as connection:
        connection.execute(run_values.update().values(text="2", number=2))
        with Operations.context(MigrationContext.configure(connection)):
            import_module("rollreel.migrations.versions.0014_mixed_values").upgrade()
    assert rollreel.find_runs()[0].config == {"lr": "mixed: 1, 2", "seed": 2}


def test_a_resumed_trainer_does_not_undo_a_persons_group(each_database, library):
    announce(library, "a", "first")
    set_group(library, get_run_id(library, "a"), "chosen")
    announce(library, "a", "first", resumed=True)
    assert rollreel.find_runs()[0].group == "chosen"
    announce(library, "a", "second")
    assert rollreel.find_runs()[0].group == "second"


def test_a_parameter_named_group_is_found_while_no_run_has_one(library):
    stock(library, [episode(params={"group": "left"}), episode(params={"group": "right"})])
    assert len(rollreel.find_episodes(where="group=left")) == 1
    assert [each.key["group"] for each in rollreel.summarise(by="group")] == ["left", "right"]


def test_commands_give_and_show_groups(library):
    write("results.csv", "run,seed,return\na,1,5\nb,1,6\n")
    call("import", "results.csv", "--group", "old")
    assert [run.group for run in rollreel.find_runs()] == ["old", "old"]
    call("runs", "group", "new", "b")
    listed = call("runs", "--sort", "group").stdout.splitlines()[2:]
    assert [line.split()[:2] for line in listed] == [["b", "new"], ["a", "old"]]
    call("runs", "group", "", "a", "b")
    assert [run.group for run in rollreel.find_runs()] == [None, None]
