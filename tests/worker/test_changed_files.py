"""Files that change between evaluations. A policy file holds the one action that it takes."""

import os
import pickle
import shutil
import zipfile
from pathlib import Path

import pytest
import sqlalchemy as sa

import rollreel
from rollreel.library.jobs import end_job
from rollreel.library.tables import episodes
from rollreel.rollout import job_files
from rollreel.rollout.checkpoints import Checkpoint, CheckpointFolder
from rollreel.rollout.job_files import JobFiles
from rollreel.rollout.jobs import retry_job
from rollreel.worker.runner import JobRunner
from tests.support.commands import PAINTED, call, write
from tests.support.loops import filmed
from tests.worker.test_runner import FOLDER, LOADER, run_job, spec_of

slow = pytest.mark.slow
FEW = {"seeds": "0-2", "film": "none"}


@pytest.fixture(autouse=True)
def loader(isolated, monkeypatch):
    # Python would not see an edit of the same size within a second.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    write("loader.py", LOADER)


def actions(**filters):
    return sorted(int(each.trace.actions[0]) for each in rollreel.find_episodes(**filters))


def replaced(**filters):
    return actions(where="replaced=true", **filters)


def retry(library, job):
    with JobRunner(library, 1) as runner:
        return runner.finish([retry_job(library, job.id)], own=[])[0]


@slow
def test_the_command_prints_the_result_of_the_file_that_is_there():
    write("rule.py", "def left(episode): return episode.actions[0] == 0")
    record = "record", PAINTED, "--run", "a", "--seeds", "0-4", "--film", "none", "--jobs", 1
    record += "--checkpoints", "ckpt", "--load", "loader.py:load", "--success", "rule:left"
    write("ckpt/m_1.txt", "0")
    assert "100% (5 of 5" in call(*record).stdout
    write("ckpt/m_1.txt", "1")
    done = call(*record)
    assert " 0% (0 of 5" in done.stdout
    assert "Replaced 5 episodes" in done.stderr


@slow
def test_only_a_changed_checkpoint_is_played_and_filmed_again(library, each_database):
    fields = FOLDER | {"seeds": "0-2", "film": "failure=1"}
    write("ckpt/m_1.txt", "0")
    second = write("ckpt/m_2.txt", "0")
    run_job(library, **fields)
    before = second.stat()
    second.write_text("1")
    os.utime(second, ns=(before.st_atime_ns, before.st_mtime_ns))
    Path("ckpt/m_1.txt").touch()
    assert run_job(library, **fields).total == 3
    assert (actions(checkpoint=1), actions(checkpoint=2)) == ([0] * 3, [1] * 3)
    assert replaced() == [0] * 3
    assert [int(each.trace.actions[0]) for each in filmed(checkpoint=2)] == [1]

    shutil.copytree("ckpt", "copy")
    assert run_job(library, **fields | {"checkpoints": "copy"}).total == 0
    second.write_text("0")
    run_job(library, **fields)
    assert (actions(), replaced()) == ([0] * 6, [0] * 3 + [1] * 3)


@slow
def test_a_file_that_becomes_a_copy_of_an_evaluated_one_loses_its_own_results(library):
    for folder, action in ("ckpt", "0"), ("other", "1"):
        write(f"{folder}/m_1.txt", action)
        run_job(library, **FOLDER | FEW | {"checkpoints": folder})
    assert actions() == [0] * 3 + [1] * 3
    shutil.copy("other/m_1.txt", "ckpt")
    assert run_job(library, **FOLDER, **FEW).total == 0
    assert actions() == [1] * 3


@slow
def test_a_watch_follows_a_file_there_and_back_and_reads_each_version_once(library, monkeypatch):
    monkeypatch.setattr("rollreel.rollout.checkpoints._SETTLE_SECONDS", 0)
    reads, digest = [], job_files._digest
    monkeypatch.setattr(job_files, "_digest", lambda path: reads.append(path) or digest(path))
    path = write("ckpt/m_1.txt", "0")
    versions, seen = ["1", "1", "0"], []

    def rewrite_when_idle(job):
        if job.activity == "Waiting for checkpoints" and len(reads) > len(seen):
            seen.append((actions(), job.total))
            if versions:
                path.write_text(versions.pop(0))
            else:
                end_job(library, job.id, "cancelled")

    with JobRunner(library, 1) as runner:
        runner.record(spec_of(**FOLDER, **FEW, watch=True), rewrite_when_idle)
    assert seen == [([0] * 3, 3), ([1] * 3, 6), ([1] * 3, 6), ([0] * 3, 9)]
    assert len(reads) == 4


@slow
def test_a_watch_plays_the_next_checkpoint_with_the_edited_loader(library, monkeypatch):
    monkeypatch.setattr("rollreel.rollout.checkpoints._SETTLE_SECONDS", 0)
    write("ckpt/m_1.txt", "0")

    def edit_when_idle(job):
        if job.activity == "Waiting for checkpoints" and job.total == len(actions()) == 3:
            write("loader.py", LOADER.replace(": action", ": 1 - action"))
            write("ckpt/m_2.txt", "0")
        elif len(actions()) == 6:
            end_job(library, job.id, "cancelled")

    with JobRunner(library, 1) as runner:
        runner.record(spec_of(**FOLDER, **FEW, watch=True), edit_when_idle)
    assert (actions(checkpoint=1), actions(checkpoint=2)) == ([0] * 3, [1] * 3)


@slow
def test_a_single_file_is_replaced_when_recorded_again_or_retried(library):
    single = {"load": "loader:load", **FEW}
    write("mine.txt", "0")
    write("theirs.txt", "0")
    run_job(library, policy="theirs.txt", **single)
    run_job(library, policy="mine.txt", **single)
    write("mine.txt", "1")
    job = run_job(library, policy="./mine.txt", **single)
    assert (actions(), replaced()) == ([0] * 3 + [1] * 3, [0] * 3)
    same = retry(library, job)
    assert same.total == 0
    write("mine.txt", "0")
    assert retry(library, same).total == 3
    assert actions() == [0] * 6


@slow
def test_a_file_that_changes_just_before_it_is_loaded_is_not_taken_for_the_old_one(library):
    write("ckpt/m_1.txt", "0")
    overwrite = "pathlib.Path(path).read_text() == '0' and pathlib.Path(path).write_text('1'); "
    write("loader.py", LOADER.replace("action = ", overwrite + "action = "))
    assert run_job(library, **FOLDER, **FEW).state == "done"
    # What `printf 1 | sha256sum` starts with.
    assert [each.policy for each in rollreel.find_episodes()] == ["6b86b273ff34fce1"] * 3


@slow
def test_a_new_version_that_does_not_load_costs_no_results(library):
    write("ckpt/m_1.txt", "0")
    run_job(library, **FOLDER, **FEW)
    write("ckpt/m_1.txt", "garbage")
    assert "Still counted: 3 episodes from an earlier" in run_job(library, **FOLDER, **FEW).error
    assert (actions(), replaced()) == ([0] * 3, [])


@slow
def test_changed_code_of_a_loader_or_a_rule_is_played_again(library):
    fields = FOLDER | FEW | {"success": "rule.py:judge"}
    write("ckpt/m_1.txt", "0")
    write("loader.py", "import net\ndef load(path, env): return lambda observation: net.ACTION")
    write("net.py", "ACTION = 0")
    write("rule.py", "def judge(episode): return True")
    run_job(library, **fields)
    write("net.py", "ACTION = 1")
    run_job(library, **fields)
    assert actions(outcome="success") == [1] * 3
    write("rule.py", "def judge(episode): return False")
    run_job(library, **fields)
    assert (actions(outcome="success"), actions(outcome="failure")) == ([], [1] * 3)
    run_job(library, **fields | {"load": f"{write('plain.py', LOADER)}:load"})
    assert actions() == [0] * 3 + [1] * 3


@slow
def test_episodes_without_a_digest_give_way_only_to_their_own_file(library, each_database):
    for folder in "ckpt", "other":
        write(f"{folder}/m_1.txt", "0" if folder == "ckpt" else "1")
        run_job(library, **FOLDER | FEW | {"checkpoints": folder})
    with library.database.write() as connection:  # as the first release stored them
        connection.execute(episodes.update().values(policy=None))
        connection.execute(sa.text("DELETE FROM policy_files"))
    run_job(library, policy="ckpt/m_1.txt", checkpoint=1, load="loader:load", **FEW)
    assert actions() == [0] * 3 + [1] * 3
    assert [each.policy for each in rollreel.find_episodes(where="replaced=true")] == [None] * 3


def files_of(path, **fields):
    return JobFiles(spec_of(checkpoints="ckpt", **fields), Checkpoint(path=path), ".")


def test_a_zip_is_known_by_its_members_and_a_folder_by_its_files():
    def digest_zip(weights, year):
        with zipfile.ZipFile("m.zip", "w") as archive:
            archive.writestr(zipfile.ZipInfo("policy.pth", (year, 1, 1, 0, 0, 0)), weights)
        return files_of("m.zip").digest_policy()

    assert digest_zip("a", 2020) == digest_zip("a", 2021) != digest_zip("b", 2021)
    write("m_1/deep/weights", "a")
    shutil.copytree("m_1", "m_2")
    assert files_of("m_1").digest_policy() == files_of("m_2").digest_policy()
    write("m_2/deep/weights", "b")
    assert files_of("m_1").digest_policy() != files_of("m_2").digest_policy()


def test_statistics_that_arrive_or_change_make_a_new_version(monkeypatch):
    monkeypatch.setattr("rollreel.rollout.checkpoints._SETTLE_SECONDS", 0)
    path = str(write("ckpt/m_1_steps.pt", "0"))
    folder, versions, digests, unused = CheckpointFolder("ckpt", ".", has_loader=True), [], [], []
    for statistics in None, [1], [1, 2]:
        if statistics:
            Path("ckpt/m_vecnormalize_1_steps.pkl").write_bytes(pickle.dumps(statistics))
        versions += folder.list_settled()
        digests.append(files_of(path).digest_loading())
        unused.append(files_of(path, vecnormalize="none").digest_loading())
    assert [len(set(each)) for each in (versions, digests, unused)] == [3, 3, 1]


@pytest.mark.parametrize(
    "line",
    [
        "import os, pack.net as net",
        "from pack import (\n  other,\n  net,\n)",
        "from pack.net import *",
        "def f():\n  from .net import Net",
    ],
)
def test_code_includes_what_it_imports_from_the_folder(line):
    write("pack/agent.py", line)
    digests = []
    for name, text in ("net", "a = 1"), ("unused", "a = 1"), ("net", "a = 2"):
        write(f"pack/{name}.py", text)
        files = JobFiles(spec_of(policy="pack.agent:act"), Checkpoint(), ".")
        digests.append(files.digest_loading())
    assert digests[0] == digests[1] != digests[2]
