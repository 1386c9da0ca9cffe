import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rollreel import limits
from rollreel.clips.exporting import ExportCache
from rollreel.errors import InputError, StorageError
from rollreel.library.episodes import media_path
from rollreel.video.ffmpeg import VideoError
from tests.support.commands import wait_for


def ten_bytes(path):
    path.write_bytes(bytes(10))
    return ["less"]


@pytest.mark.parametrize(("limit", "most"), [("EXPORTS", 2), ("EXPORT_BYTES", 45)])
def test_the_least_recently_used_goes(tmp_path, monkeypatch, limit, most):
    monkeypatch.setattr(limits, f"MAX_CACHED_{limit}", most)
    cache = ExportCache(tmp_path)
    cache.make("aa.gif", ten_bytes)
    cache.make("bb.gif", ten_bytes)
    for at, path in enumerate(sorted(cache.folder.glob("*.*"))):
        os.utime(path, (at, at))
    assert cache.find("aa.gif")
    cache.make("cc.gif", ten_bytes)
    kept = sorted(path.name for path in cache.folder.glob("*.*"))
    assert kept == ["aa.gif", "aa.json", "cc.gif", "cc.json"]


def test_what_was_just_handed_out_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CACHED_EXPORT_BYTES", 1)
    cache = ExportCache(tmp_path)
    cache.make("aa.gif", ten_bytes)
    cache.make("bb.gif", ten_bytes)
    assert cache.find("aa.gif") == cache.find("bb.gif") == ["less"]


def test_few_are_made_at_once_and_none_twice(tmp_path):
    started, go = [], threading.Event()

    def write(path):
        started.append(path)
        go.wait(60)
        return ten_bytes(path)

    with ThreadPoolExecutor(8) as threads:
        jobs = [
            threads.submit(ExportCache(tmp_path).make, f"{n % 4}0.gif", write) for n in range(8)
        ]
        wait_for(lambda: len(started) >= limits.MAX_RUNNING_EXPORTS)
        at_once = len(started)
        go.set()
    assert [job.result() for job in jobs] == [["less"]] * 8
    assert (at_once, len(started)) == (limits.MAX_RUNNING_EXPORTS, 4)


@pytest.mark.parametrize("format", ["mp4", "gif", "png"])
def test_a_damaged_video_is_named_and_leaves_nothing(library, painted, export, format):
    id = painted(20)
    media_path(library, id, "video").write_bytes(b"junk")
    with pytest.raises(VideoError, match=f"of {id}.* cannot be read"):
        export(f"{id}:3-9", format=format)
    assert [path.name for path in ExportCache(library.settings.home).folder.iterdir()] == ["locks"]


def test_a_cache_that_cannot_be_written_says_so(library, painted, export):
    ExportCache(library.settings.home).folder.touch()
    with pytest.raises(StorageError, match="Cannot write to"):
        export(painted(3), format="png")


def test_a_clip_past_the_limit_is_refused(painted, export, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLIP_FRAMES", 10)
    with pytest.raises(InputError, match=r"have 11 frames.*limit is 10"):
        export(f"{painted(20)}:0-10")
