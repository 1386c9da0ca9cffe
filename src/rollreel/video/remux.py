"""A playable copy of a foreign video that keeps its pictures as they are, where it can."""

import subprocess
from pathlib import Path

from rollreel.video.ffmpeg import QUIET, find_ffmpeg
from rollreel.video.film import Clip, zoom_for
from rollreel.video.poster import GHOSTS, Trail
from rollreel.video.probe import Probe
from rollreel.video.refilm import SAFE_INPUT, read_pictures, refilm


def playable_copy(source: Path, found: Probe, target: Path) -> Clip:
    fps = found.steady_fps if found.plays_everywhere else None
    if fps and _remux(source, target) and (poster := _poster(target, found)):
        return Clip(target, poster, fps, found.frames, *found.size, warnings=())
    return refilm(source, target).finish()


def _remux(source: Path, target: Path) -> bool:
    output = "-y -map 0:v:0 -c copy -map_metadata -1 -map_chapters -1 -movflags +faststart -f mp4"
    command = [*_opening(source), *output.split(), f"file:{target}"]
    return subprocess.run(command, capture_output=True).returncode == 0


def _poster(video: Path, found: Probe) -> bytes | None:
    """None unless the video decodes without a fault to exactly the frames that were counted."""
    last, stride = found.frames - 1, max(1, found.frames // GHOSTS)
    chosen = f"select=not(mod(n\\,{stride}))+gte(n\\,{last}),settb=1000,setpts=N"
    output = f"-xerror -vf {chosen} -r 1/1000 -pix_fmt rgb24 -c:v ppm -f image2pipe -"
    trail, count, picture = Trail(), 0, None
    with subprocess.Popen(
        [*_opening(video), *output.split()], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as decoder:
        assert decoder.stdout
        for picture in read_pictures(decoder.stdout):
            trail.add(picture)
            count += 1
    if decoder.returncode or picture is None or count != len(range(0, last, stride)) + 1:
        return None
    return trail.poster(picture, zoom_for(found.size, None), is_text=False)


def _opening(path: Path) -> list[str]:
    return [find_ffmpeg(), *QUIET, "-threads", "1", *SAFE_INPUT, "-i", f"file:{path}"]
