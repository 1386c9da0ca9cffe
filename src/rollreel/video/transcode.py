"""Videos that something else wrote: what they hold, and a playable copy of all or a part."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from rollreel.limits import MAX_FPS, MAX_FRAME_SIDE
from rollreel.video.ffmpeg import VideoError, run_ffmpeg, stream_ffmpeg
from rollreel.video.pixels import Pixels, Size
from rollreel.video.poster import GHOSTS, Trail
from rollreel.video.writer import MIN_FPS, Clip, VideoWriter, frame_rate, zoom_for

# Only containers that hold their own pictures: a playlist would make ffmpeg open what it names.
SAFE_INPUT = ("-protocol_whitelist", "file", "-format_whitelist", "mov,matroska,avi,gif,apng,ogg")

_LIST_PACKETS = ("-map", "0:v:0", "-c", "copy", "-f", "framecrc", "-")
# One tick a frame, longer than any frame lasts, so that ffmpeg neither drops nor repeats any.
_EACH_AS_PPM = "settb=1000,setpts=N -r 1/1000 -pix_fmt rgb24 -c:v ppm -f image2pipe -"
_JITTER = 0.1  # of a frame; a seek aims at a frame's middle
# The pixel format alone does not tell: lossless H.264 is High 4:4:4 Predictive even in yuv420p.
# Some players also refuse the tag avc3, which keeps the stream's parameters out of the header.
_PLAYS_EVERYWHERE = re.compile(
    r"Video: h264 \((Constrained Baseline|Main|High)\)(?! \(avc3).*, yuv420p[(,]"
)
_DISTORTED = re.compile(r"rotation of|SAR (?!1:1\b)|(top|bottom) (coded )?first|Frame cropping")
_COMPLAINT = re.compile(r"^(?:\[[^\]]* @ \w+\] )*\[(?:error|fatal)\] (.*)", re.MULTILINE)
_CAUSES = {
    "moov atom not found": "it has no index, so it is no mp4 or was cut off while being written",
    "partial file": "it is cut off",
    "ended prematurely": "it is cut off",
    "not on whitelist": "it is not the kind of video that its name says",
    "matches no streams": "it holds no pictures",
}


class DamagedVideoError(VideoError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The video cannot be read: {cause}.")


@dataclass(frozen=True)
class Probe:
    size: Size
    seconds: NDArray[np.float64]
    """When each frame is shown."""
    steady_fps: float | None
    """None unless frame k is shown at `k / fps`, which seeking relies on."""
    plays_everywhere: bool

    @property
    def frames(self) -> int:
        return len(self.seconds)


def probe(path: Path) -> Probe:
    """Reads packets without decoding them. Raises DamagedVideoError unless it is a whole video."""
    if not path.stat().st_size:
        raise DamagedVideoError("the file is empty")
    done = run_ffmpeg(["-nostats", *_input(path), *_LIST_PACKETS], log="level+info")
    if (complaints := _COMPLAINT.findall(done.stderr)) or done.returncode:
        raise DamagedVideoError(_explain(complaints))
    header = dict(re.findall(r"^#(\w+) 0: (.*)", done.stdout, re.MULTILINE))
    ticks = sorted(map(int, re.findall(r"^0, *-?\d+, *(-?\d+)", done.stdout, re.MULTILINE)))
    if not ticks:
        raise DamagedVideoError("it holds no pictures")
    size = Size(*map(int, header["dimensions"].split("x")))
    if max(size) > MAX_FRAME_SIDE:
        raise DamagedVideoError(
            f"it is {size.width}x{size.height}, and a side has at most {MAX_FRAME_SIDE} pixels"
        )
    stream = done.stderr.partition("Output #0")[2]
    is_plain = bool(_PLAYS_EVERYWHERE.search(stream)) and not _DISTORTED.search(stream)
    is_even = size.width % 2 == size.height % 2 == 0
    tick = Fraction(header["tb"])
    seconds = np.array(ticks, np.float64) * float(tick)
    return Probe(size, seconds, _steady_fps(ticks, tick), is_plain and is_even)


def playable_copy(source: Path, found: Probe, target: Path) -> Clip:
    """It keeps the pictures as they are, where every player can show them."""
    fps = found.steady_fps if found.plays_everywhere else None
    if fps and _remux(source, target) and (poster := _poster(target, found)):
        return Clip(target, poster, fps, found.frames, *found.size, warnings=())
    return reencode(source, target).finish()


def reencode(source: Path, target: Path, max_size: int | None = None) -> VideoWriter:
    """A video with each of the source's frames once, at its rate. The caller finishes it."""
    header = run_ffmpeg(_input(source), log="info", timeout=60).stderr
    rates = [re.search(rf"Video:.*?([0-9.]+) {unit}", header) for unit in ("fps", "tbr")]
    fps = frame_rate(*(rate and rate[1] for rate in rates))
    return encode(_decode(_input(source)), fps, target, max_size)


def cut(source: Path, found: Probe, frames: range, fps: float, target: Path) -> Clip:
    """Exactly these frames, or an error: one that is lost would shift all the rest."""
    # Each bound lies midway between two frames, where no rounding can miss.
    start, end = (
        float(found.seconds[at - 1 : at + 1].mean()) if 0 < at < found.frames else None
        for at in (frames.start, frames.stop)
    )
    seek = ["-ss", f"{start:.6f}"] if start and start > 0 else []
    trim = f"trim=end={end - max(start or 0, 0):.6f}," if end else ""
    clip = encode(_decode(["-threads", "1", *seek, *_input(source)], trim), fps, target).finish()
    if clip.frames != len(frames):
        clip.path.unlink()
        raise DamagedVideoError("some of its frames are damaged")
    return clip


def encode(
    pictures: Generator[Pixels, None, None], fps: float, target: Path, max_size: int | None = None
) -> VideoWriter:
    """The caller finishes it."""
    writer = VideoWriter(target, fps, max_size)
    try:
        with closing(pictures):
            for picture in pictures:
                writer.add(picture)
    except BaseException:
        writer.abort()
        raise
    return writer


def _decode(source: list[str], filters: str = "") -> Generator[Pixels, None, None]:
    with stream_ffmpeg([*source, *f"-map 0:v:0 -vf {filters}{_EACH_AS_PPM}".split()]) as decoder:
        yield from _read_pictures(decoder.pipe)
        if decoder.wait():
            raise VideoError(f"The video cannot be read: {decoder.last_words()}.")


def _explain(complaints: list[str]) -> str:
    known = (cause for words, cause in _CAUSES.items() if any(words in c for c in complaints))
    # ffmpeg's own words may hold the file's path, which is not for the library's readers.
    return next(known, "it is damaged, or not a video")


def _steady_fps(ticks: list[int], seconds_per_tick: Fraction) -> float | None:
    if ticks[-1] <= 0 or len(ticks) == 1:
        return None
    gap = ticks[-1] / (len(ticks) - 1)
    fps = float((len(ticks) - 1) / (ticks[-1] * seconds_per_tick))
    is_steady = all(abs(tick / gap - k) <= _JITTER for k, tick in enumerate(ticks))
    return fps if is_steady and MIN_FPS <= fps <= MAX_FPS else None


def _remux(source: Path, target: Path) -> bool:
    output = "-y -map 0:v:0 -c copy -map_metadata -1 -map_chapters -1 -movflags +faststart -f mp4"
    arguments = ["-threads", "1", *_input(source), *output.split(), f"file:{target}"]
    return run_ffmpeg(arguments).returncode == 0


def _poster(video: Path, found: Probe) -> bytes | None:
    """None unless the video decodes without a fault to exactly the frames that were counted."""
    last, stride = found.frames - 1, max(1, found.frames // GHOSTS)
    output = f"-xerror -vf select=not(mod(n\\,{stride}))+gte(n\\,{last}),{_EACH_AS_PPM}"
    trail, count, picture = Trail(), 0, None
    with stream_ffmpeg(["-threads", "1", *_input(video), *output.split()]) as decoder:
        for picture in _read_pictures(decoder.pipe):
            trail.add(picture)
            count += 1
        status = decoder.wait()
    if status or picture is None or count != len(range(0, last, stride)) + 1:
        return None
    return trail.poster(picture, zoom_for(found.size, None), is_text=False)


def _read_pictures(stream: IO[bytes]) -> Iterator[Pixels]:
    """PPM: a line each for the format, the size and the depth, then the pixels."""
    while stream.readline():
        width, height = map(int, stream.readline().split())
        stream.readline()
        if max(width, height) > MAX_FRAME_SIDE:
            raise VideoError(
                f"The video is {width}x{height}; a side has at most {MAX_FRAME_SIDE} pixels."
            )
        yield np.frombuffer(stream.read(width * height * 3), np.uint8).reshape(height, width, 3)


def _input(path: Path) -> list[str]:
    return [*SAFE_INPUT, "-i", f"file:{path}"]
