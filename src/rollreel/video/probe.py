"""What a video file holds, read from its packets without decoding them."""

import re
import subprocess
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from rollreel.limits import MAX_FPS, MAX_FRAME_SIDE
from rollreel.video.ffmpeg import VideoError, find_ffmpeg
from rollreel.video.film import MIN_FPS
from rollreel.video.pixels import Size
from rollreel.video.refilm import SAFE_INPUT

_LIST_PACKETS = ("-map", "0:v:0", "-c", "copy", "-f", "framecrc", "-")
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
    frames: int
    steady_fps: float | None
    """None unless frame k is shown at `k / fps`, which seeking relies on."""
    plays_everywhere: bool


def probe(path: Path) -> Probe:
    """Raises DamagedVideoError for a file that is not a whole video."""
    if not path.stat().st_size:
        raise DamagedVideoError("the file is empty")
    command = [find_ffmpeg(), "-nostdin", "-hide_banner", "-nostats", "-loglevel", "level+info"]
    command += [*SAFE_INPUT, "-i", f"file:{path}", *_LIST_PACKETS]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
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
    return Probe(size, len(ticks), _steady_fps(ticks, Fraction(header["tb"])), is_plain and is_even)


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
