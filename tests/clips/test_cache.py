import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rollreel import limits
from rollreel.clips.exporting import Cache
from rollreel.errors import InputError, StorageError
from rollreel.library.episodes import media_path
from rollreel.video.ffmpeg import VideoError
from tests.support.commands import wait_for


def ten_bytes(path):
    path.write_bytes(bytes(10))
    return ["less"]


@pytest.mark.parametrize(("limit", "most"), [("EXPORTS", 2), ("EXPORT_BYTES", 25)])
def test_the_least_recently_used_goes(tmp_path, monkeypatch, limit, most):
    monkeypatch.setattr(limits, f"MAX_CACHED_{limit}", most)
    cache = Cache(tmp_path)
    cache.make("aa.gif", ten_bytes)
    cache.make("bb.gif", ten_bytes)
    first, second = cache.folder / "aa.json", cache.folder / "bb.json"
    wait_for(lambda: cache.find("aa.gif") and first.stat().st_mtime > second.stat().st_mtime)
    cache.make("cc.gif", ten_bytes)
    kept = sorted(path.name for path in cache.folder.glob("*.*"))
    assert kept == ["aa.gif", "aa.json", "cc.gif", "cc.json"]


def test_few_are_made_at_once_and_none_twice(tmp_path):
    started, go = [], threading.Event()

    def write(path):
        started.append(path)
        go.wait(60)
        return ten_bytes(path)

    with ThreadPoolExecutor(8) as threads:
        jobs = [threads.submit(Cache(tmp_path).make, f"{n % 4}0.gif", write) for n in range(8)]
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
    assert [path.name for path in Cache(library.settings.home).folder.iterdir()] == ["locks"]


def test_a_cache_that_cannot_be_written_says_so(library, painted, export):
    Cache(library.settings.home).folder.touch()
    with pytest.raises(StorageError, match="Cannot write to"):
        export(painted(3), format="png")


def test_a_clip_past_the_limit_is_refused(painted, export, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLIP_FRAMES", 10)
    with pytest.raises(InputError, match=r"have 11 frames.*limit is 10"):
        export(f"{painted(20)}:0-10")
