import json
import shutil
import subprocess
from pathlib import Path

import pytest

from rollreel.importers.pipeline import import_path
from rollreel.library.episodes import media_path
from rollreel.video.codec import read_frames
from rollreel.video.ffmpeg import find_ffmpeg
from rollreel.video.pixels import Size
from rollreel.video.transcode import probe
from tests.support.commands import write
from tests.support.foreign import H264, UNEVEN, imported, video
from tests.support.painted import HEIGHT, WIDTH, decode, read_paint

KINDS = {
    "part2.mp4": "-c:v mpeg4 -q:v 3",
    "444.mp4": "-c:v libx264 -pix_fmt yuv444p",
    "lossless.mp4": f"{H264} -qp 0",
    "ten-bits.mp4": "-c:v libx264 -pix_fmt yuv420p10le",
    "av1.mp4": "-c:v libaom-av1 -cpu-used 8 -pix_fmt yuv420p",
    "vp9.webm": "-c:v libvpx-vp9 -deadline realtime -pix_fmt yuv420p",
    "loop.gif": "",
    "uneven.mp4": UNEVEN,
    "late.mp4": f"{H264} -output_ts_offset 2",
    "h264.mkv": H264,
    "h264.avi": H264,
    "-a: 100% 'b' 模型.mp4": H264,
    "odd.mp4": "-vf scale=161:97 -c:v libx264 -pix_fmt yuv444p",
}


@pytest.mark.parametrize("name", KINDS)
def test_any_video_gets_a_playable_copy_in_which_seeks_are_exact(library, name):
    original = video(f"old/{name}", episode=5, frames=12, output=KINDS[name])
    before = original.read_bytes(), original.stat().st_mtime_ns
    import_path(Path("old"))
    assert (original.read_bytes(), original.stat().st_mtime_ns) == before
    shutil.rmtree("old")

    (episode,) = imported(library)
    path, view = media_path(library, episode.id, "video"), episode.video
    found = probe(path)
    assert found.plays_everywhere
    assert (view.frames, view.fps) == (12, pytest.approx(found.steady_fps, rel=1e-3))
    assert [read_paint(frame) for frame in decode(path)] == [(5, step) for step in range(12)]
    filmed = Size(view.width, view.height)
    sought = read_frames(path, view.fps, range(7, 12), filmed, Size(WIDTH, HEIGHT))
    assert [read_paint(frame)[1] for frame in sought] == [7, 8, 9, 10, 11]
    assert (episode.length, episode.return_, episode.outcome) == (None, None, "unknown")


def test_a_video_that_players_would_turn_is_stored_upright(library):
    turn = [find_ffmpeg(), "-display_rotation", "90", "-i", video("flat.mp4"), "-c", "copy"]
    subprocess.run([*turn, "phone.mp4"], capture_output=True, check=True)
    import_path(Path("phone.mp4"))
    (episode,) = imported(library)
    assert (episode.video.width, episode.video.height) == (HEIGHT, WIDTH)


def packets(path):
    command = [find_ffmpeg(), "-i", path, "-c", "copy", "-f", "md5", "-"]
    return subprocess.run(command, capture_output=True, check=True).stdout


@pytest.mark.parametrize(("fps", "rate"), [("50", 50), ("30000/1001", 30000 / 1001), ("1", 1)])
def test_a_playable_video_keeps_its_packets_and_gains_faststart(library, fps, rate):
    original = video("old/a.mp4", frames=45, fps=fps)
    import_path(original)
    (episode,) = imported(library)
    copy = media_path(library, episode.id, "video")
    assert packets(copy) == packets(original)
    assert copy.read_bytes().index(b"moov") < copy.read_bytes().index(b"mdat")
    assert (episode.video.frames, episode.video.fps) == (45, pytest.approx(rate))


@pytest.mark.parametrize(
    ("options", "is_copied"),
    [
        ("-profile:v baseline", True),
        ("-profile:v main", True),
        ("-qp 0", False),
        ("-qp 0 -g 1", False),
        ("-tag:v avc3", False),
        ("-flags +ildct", False),
    ],
)
def test_only_the_h264_that_every_browser_decodes_is_copied(library, options, is_copied):
    original = video("old/a.mp4", output=f"{H264} {options}")
    import_path(original)
    (episode,) = imported(library)
    copy = media_path(library, episode.id, "video")
    assert (packets(copy) == packets(original)) == is_copied
    header = copy.read_bytes().partition(b"avcC")
    assert b"avc1" in header[0].partition(b"stsd")[2]
    assert header[2][1] in (66, 77, 100)  # the numbers of Baseline, Main and High


def test_a_clip_of_another_length_is_not_shown_as_a_maniskill_episode(library):
    rows = [{"episode_id": n, "episode_seed": n, "elapsed_steps": 5} for n in (0, 1)]
    video("old/0.mp4", frames=6)
    video("old/1.mp4", frames=9)  # left by an earlier recording
    write("old/trajectory.json", json.dumps({"env_info": {}, "episodes": rows}))
    (refused,) = import_path(Path("old")).refused
    assert refused.path.name == "1.mp4"
    assert "9 frames and not 6" in refused.reason
    assert [e.video.state for e in imported(library)] == ["ready", "none"]


@pytest.mark.parametrize("dry_run", [False, True])
def test_bad_files_are_listed_with_reasons_and_the_good_one_arrives(library, dry_run):
    good = video("old/good.mp4", frames=60).read_bytes()
    fast = video("fast.mp4", frames=60, output=f"{H264} -movflags +faststart").read_bytes()
    Path("old/empty.mp4").touch()
    Path("old/header.mp4").write_bytes(good[:48])
    Path("old/cut.mp4").write_bytes(good[: len(good) // 2])
    Path("old/cut-fast.mp4").write_bytes(fast[:-300])
    write("old/playlist.mp4", "ffconcat version 1.0\nfile good.mp4\n")
    summary = import_path(Path("old"), dry_run=dry_run)
    reasons = {each.path.stem: each.reason for each in summary.refused}
    assert "empty" in reasons.pop("empty")
    assert "not the kind of video" in reasons.pop("playlist")
    assert {name for name in reasons if "cut off" in reasons[name]} == {"header", "cut", "cut-fast"}
    assert (summary.imported, len(imported(library))) == (1, 0 if dry_run else 1)
