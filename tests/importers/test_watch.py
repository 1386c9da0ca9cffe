import signal
import subprocess
from pathlib import Path

import pytest

from rollreel.backend import open_backend
from rollreel.importers.pipeline import ImportOptions
from rollreel.importers.watching import FolderWatcher
from tests.support.commands import started, wait_for, write
from tests.support.foreign import imported, video


@pytest.fixture
def look(library):
    """Looks at the given seconds, and returns the last summary."""
    destination = open_backend(keeps_connections=False)
    watcher = FolderWatcher(Path("live").absolute(), destination, ImportOptions())
    return lambda *seconds: [watcher.look(second) for second in seconds][-1]


def test_a_video_waits_until_it_has_settled(library, look):
    whole = video("live/0.mp4").read_bytes()
    video("live/1.mp4", 1)
    Path("live/0.mp4").write_bytes(whole[:500])
    assert look(0) is None
    Path("live/0.mp4").write_bytes(whole)
    summary = look(6)
    assert (summary.imported, summary.refused) == (1, [])
    assert (look(12).imported, look(18), len(imported(library))) == (1, None, 2)


def test_a_clip_gets_facts_that_were_being_written(library, look):
    video("live/0.mp4")
    look(0)
    write("live/list.csv", "video,seed,return\n")
    look(6)
    write("live/list.csv", "video,seed,return\n0.mp4,7,10\n")
    look(7, 13)
    assert [each.seed for each in imported(library)] == ["7"]


def test_facts_that_come_late_do_not_store_the_clip_twice(library, look):
    video("live/0.mp4")
    look(0, 6)
    write("live/list.csv", "video,seed,return\n0.mp4,7,10\n")
    summary = look(100, 106)
    assert (summary.completed, [each.return_ for each in imported(library)]) == (1, [10])


def test_a_log_that_never_rests_is_read_and_a_bad_file_is_named_once(library, look):
    log = write("live/monitor.csv", '#{"t_start": 1700000000.0}\nr,l,t\n')
    Path("live/empty.mp4").touch()
    summaries = []
    for second in range(0, 70, 2):
        log.write_text(f"{log.read_text()}1,1,{second}\n")
        summaries += filter(None, [look(second)])
    assert len(imported(library)) == 32
    assert [each.path.name for summary in summaries for each in summary.refused] == ["empty.mp4"]


@pytest.mark.slow
def test_the_command_follows_a_folder_until_it_is_stopped(library):
    Path("live").mkdir()
    with started("import", "live", "--watch", stdout=subprocess.PIPE) as process:
        video("live/0.mp4")
        wait_for(lambda: imported(library))
        process.send_signal(signal.SIGINT)
        assert "Imported 1 episode (1 with video)." in process.communicate()[0]
    assert process.returncode == 0
