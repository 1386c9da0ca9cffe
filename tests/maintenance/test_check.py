import os
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta

import pytest

from rollreel.errors import ConflictError
from rollreel.library.maintenance.files import delete_unused
from rollreel.library.maintenance.pruning import PruningRule, check_media, prune, remove_orphans
from rollreel.library.media import whole_file
from tests.support.commands import call, write
from tests.support.stock import episode, stock

ORPHAN = "aa/aaaaaaaaaaaa-0123456789abcdef.mp4"


def test_check_names_each_fault_and_removes_only_old_orphans(library):
    stock(library, [episode()], film=True)
    assert "Checked 2 files: clean" in call("check").stdout
    folder = library.media.folder
    lost, broken = (each.key for each in library.media.list())
    (folder / lost).unlink()
    (folder / broken).write_bytes((folder / broken).read_bytes()[:-1] + b"?")
    arriving = write(folder / ORPHAN.replace("a-", "b-"), "its row is on the way")
    foreign = write(folder / "README", "not ours")
    for path in write(folder / ORPHAN, "left by a crash"), foreign:
        os.utime(path, (0, 0))
    lines = call("check", "--remove-orphans", "--yes", status=1).stdout.splitlines()
    assert lines[:3] == [f"missing {lost}", f"damaged {broken}", f"orphaned {ORPHAN}"]
    assert [path.exists() for path in (folder / ORPHAN, arriving, foreign)] == [False, True, True]


def test_what_is_stored_or_pruned_during_a_check_is_no_fault(library, monkeypatch):
    stock(library, [episode(outcome="success")], film=True)
    list_files = library.media.list

    def list_late():
        stock(library, [episode(outcome="failure")], film=True)
        yield from list_files()
        prune(library, PruningRule(outcomes=("success",)))

    monkeypatch.setattr(library.media, "list", list_late)
    found = check_media(library, timedelta(0))
    assert (found.used, found.is_clean, found.recent) == (2, True, [])


def test_the_draft_of_a_killed_writer_is_an_orphan(library):
    with whole_file(library.media.folder / ORPHAN) as draft:
        draft.touch()
        assert check_media(library, timedelta(seconds=-5)).orphaned == [f"aa/{draft.name}"]


def test_a_wrong_database_does_not_empty_the_media_store(library):
    path = write(library.media.folder / ORPHAN, "another library's")
    with pytest.raises(ConflictError, match="another library"):
        remove_orphans(library, check_media(library, timedelta(seconds=-5)))
    assert path.exists()


def test_no_episode_takes_up_a_file_that_is_being_deleted(each_database, library, monkeypatch):
    write(library.media.folder / ORPHAN, "left by a crash")
    arrivals = []

    def delete_while_one_arrives(key):
        arrivals.append(threads.submit(stock, library, [episode()]))
        assert not wait(arrivals, timeout=0.5).done

    monkeypatch.setattr(library.media, "delete", delete_while_one_arrives)
    with ThreadPoolExecutor(1) as threads:
        delete_unused(library, {ORPHAN})
    assert [len(each.result()) for each in arrivals] == [1]
