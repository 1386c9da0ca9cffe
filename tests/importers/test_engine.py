import hashlib
import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from rollreel import find_episodes
from rollreel.backend import open_backend
from rollreel.errors import InputError
from rollreel.importers.pipeline import ImportOptions, import_once, import_path
from rollreel.library.episodes import media_path
from rollreel.library.query import Query
from rollreel.library.review.marks import Change, mark_episodes, mark_selection
from tests.support.commands import call, write
from tests.support.foreign import imported, video
from tests.support.painted import decode, read_paint

MONITOR = '#{"t_start": 1700000000.0}\nr,l,t\n'


def add(path, **options):
    return import_path(Path(path), **options).imported


def runs(library):
    return Counter(each.run.rpartition("/")[2] for each in imported(library))


def shown(library, episode):
    return read_paint(decode(media_path(library, episode.id, "video"))[0])[0]


def test_again_moved_copied_or_from_above_adds_nothing(each_database, library):
    video("all/a/0.mp4", 0)
    video("all/a/rl-video-episode-1.mp4", 1)
    write("all/a/monitor.csv", MONITOR + "1,1,1\n1,1,1\n")
    assert add("all/a") == 4
    shutil.copytree("all/a", "copy")
    assert [add(path) for path in ("all/a", "all", "copy", "all/a/0.mp4")] == [0, 0, 0, 0]
    video("copy/2.mp4", 2)
    assert [add("copy"), add("copy"), len(imported(library))] == [1, 0, 5]


def test_a_second_import_reads_no_video(library, monkeypatch):
    video("a/0.mp4")
    add("a")
    monkeypatch.delattr(hashlib, "file_digest")
    assert import_path(Path("a")).known == {"a": 1}


def test_changed_bytes_are_a_new_episode_and_the_old_link_keeps_its_footage(library):
    add(video("a/0.mp4", 1))
    (old,) = imported(library)
    assert add(video("a/0.mp4", 2)) == 1
    footage = {each.id == old.id: shown(library, each) for each in imported(library)}
    assert footage == {True: 1, False: 2}


@pytest.mark.slow
@pytest.mark.parametrize("first", ["all", "all/a", "all/b"])
def test_distinct_episodes_with_the_same_bytes_all_arrive(library, first):
    same = video("all/a/success/0.mp4")
    shutil.copy(same, "all/a/success/1.mp4")
    shutil.copytree("all/a/success", "all/a/failure")
    shutil.copytree("all/a", "all/b")
    add(first)
    add("all")
    assert runs(library) == {"a": 4, "b": 4}
    Path("all").rename("renamed")
    assert [add(path) for path in ("renamed", "renamed/a", "renamed/b")] == [0, 0, 0]


def test_two_experiments_that_agree_in_part_both_arrive_whole(library):
    for name, last in (("a", 20), ("b", 30)):
        Path(name).mkdir()
        results = [[500, 500, last]]
        np.savez(f"{name}/evaluations.npz", timesteps=[10], results=results, ep_lengths=results)
    assert [add("a"), add("b"), add("a"), add("b")] == [3, 3, 0, 0]


def test_a_copy_arrives_when_it_is_given_a_run_of_its_own(library):
    video("a/0.mp4")
    shutil.copytree("a", "b")
    assert [add("a", run="A"), add("b", run="B"), add("b", run="B"), add("a")] == [1, 1, 0, 0]


def test_a_grown_log_adds_only_its_new_rows(library):
    add(write("a/monitor.csv", MONITOR + "1,1,1\n"))
    assert add(write("a/monitor.csv", MONITOR + "1,1,1\n2,2,2\n")) == 1


@pytest.mark.slow
def test_an_episode_counts_without_its_video_and_gains_it_later(library):
    write("a/list.csv", "video,seed,return\n1.mp4,1,10\n2.mp4,2,20\n")
    Path("a/2.mp4").touch()
    assert add("a") == 2
    assert [each.video.cause for each in imported(library)] == [
        "The video is missing.",
        "The video cannot be read: the file is empty.",
    ]
    video("a/1.mp4", 1)
    video("a/2.mp4", 2)
    assert [import_path(Path("a")).completed for _ in range(2)] == [2, 0]
    assert [shown(library, each) for each in imported(library)] == [1, 2]


def test_a_later_pattern_fills_the_gaps_and_leaves_a_correction(each_database, library):
    video("a/s3_r5_w2_success.mp4")
    add("a", run="mine")
    (bare,) = imported(library)
    mark_episodes(library, [bare.id], Change(outcome="failure"), "reviewer")
    pattern = "s{seed}_r{return}_w{wind}_{outcome}"
    assert [import_path(Path("a"), pattern=pattern).completed for _ in range(2)] == [1, 0]
    (full,) = find_episodes(run="mine", where=["wind>1"])
    assert (full.id, full.seed, full.return_, full.outcome) == (bare.id, "3", 5, "failure")


def test_deleting_the_originals_adds_nothing(library):
    write("a/list.csv", "video,seed,return\n1.mp4,1,10\n")
    original = video("a/1.mp4")
    add("a")
    original.unlink()
    assert (add("a"), len(imported(library))) == (0, 1)


@pytest.mark.slow
def test_an_interrupted_import_goes_on(library):
    for number in range(3):
        video(f"a/{number}.mp4", number)

    def interrupt(*_):
        raise KeyboardInterrupt

    destination = open_backend(keeps_connections=False)
    summary = import_once(Path("a").absolute(), destination, ImportOptions(), on_progress=interrupt)
    assert (summary.is_interrupted, len(imported(library)), add("a")) == (True, 1, 2)
    assert sorted(shown(library, each) for each in imported(library)) == [0, 1, 2]


def test_loops_of_links_and_the_library_itself_do_no_harm(library):
    video("a/0.mp4")
    Path("a/up").symlink_to("..")
    Path("a/self.mp4").symlink_to("self.mp4")
    Path("latest").symlink_to("a")
    assert [add("."), add("."), add("a")] == [1, 0, 0]
    with pytest.raises(InputError, match="is a rollreel library"):
        add("home")


def test_what_cannot_be_read_is_named_and_the_rest_arrives(library, monkeypatch):
    def guarded(function):
        # File modes would not stop root.
        def call(path, *arguments, **options):
            if "locked" in str(path):
                raise PermissionError(13, "Permission denied")
            return function(path, *arguments, **options)

        return call

    for name in ("good.mp4", "locked.mp4", "locked/0.mp4"):
        video(f"a/{name}")
    monkeypatch.setattr(os, "scandir", guarded(os.scandir))
    monkeypatch.setattr(Path, "open", guarded(Path.open))
    summary = import_path(Path("a"))
    denied = [each.path.name for each in summary.refused if "Permission denied" in each.reason]
    assert (summary.imported, denied) == (1, ["locked", "locked.mp4"])


def test_a_window_cannot_be_given_an_outcome(each_database, library):
    video("a/rl-video-step-0-to-step-5.mp4")
    video("a/plain.mp4")
    add("a")
    (window,) = (each for each in imported(library) if each.is_window)
    with pytest.raises(InputError, match="no outcome to correct"):
        mark_episodes(library, [window.id], Change(outcome="success"), "reviewer")
    mark_selection(library, Query(), Change(outcome="success"), "reviewer")
    outcomes = {each.is_window: each.outcome for each in imported(library)}
    assert outcomes == {True: "unknown", False: "success"}


def test_a_dry_run_says_the_same_and_writes_nothing():
    video("a/0.mp4")
    Path("a/1.mp4").touch()
    dry = call("import", "a", "--dry-run").stdout
    assert not Path("home").exists()
    assert dry.replace("Would import", "Imported") == call("import", "a").stdout
    assert "1.mp4: The video cannot be read: the file is empty." in dry
    assert "No such file" in call("import", "b", status=1).stderr
