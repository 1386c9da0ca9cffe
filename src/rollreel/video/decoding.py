"""Reading exact frames back from a video that a Film wrote."""

import subprocess
import tempfile
from collections.abc import Generator
from fractions import Fraction
from pathlib import Path

import numpy as np

from rollreel.video.ffmpeg import QUIET, VideoError, find_ffmpeg, last_words
from rollreel.video.pixels import Pixels, Size


def read_frames(
    path: Path, fps: float, frames: range, filmed: Size, size: Size
) -> Generator[Pixels, None, None]:
    """The frames at `size`. `filmed` is their size before the Film enlarged and padded them."""
    rate = Fraction(fps).limit_denominator(1001)  # as the encoder rounded it
    command = [
        *(find_ffmpeg(), *QUIET, "-filter_threads", "1", "-threads", "1"),
        *(*_seek(rate, frames.start), "-f", "mov", "-i", f"file:{path}"),
        # From zero and at the video's own rate, ffmpeg neither drops nor repeats a frame.
        *f"-vf setpts=PTS-STARTPTS,{_fit(filmed, size)} -r {rate}".split(),
        *f"-frames:v {len(frames)} -pix_fmt rgb24 -f rawvideo -".split(),
    ]
    length = size.width * size.height * 3
    with (
        tempfile.TemporaryFile() as complaints,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=complaints) as decoder,
    ):
        assert decoder.stdout
        try:
            for frame in frames:
                if len(data := decoder.stdout.read(length)) < length:
                    status = decoder.wait()
                    complaints.seek(0)
                    reason = last_words(complaints.read(), status)
                    raise VideoError(f"Frame {frame} of {path.name} cannot be read: {reason}.")
                yield np.frombuffer(data, np.uint8).reshape(size.height, size.width, 3)
        finally:
            decoder.kill()


def _seek(rate: Fraction, frame: int) -> list[str]:
    """ffmpeg decodes from the keyframe before. Half a frame early, no rounding can miss."""
    return ["-ss", f"{(frame - 0.5) / rate:.6f}"] if frame else []


def _fit(filmed: Size, size: Size) -> str:
    unpadded = f"crop=iw-mod(iw\\,{filmed.width}):ih-mod(ih\\,{filmed.height}):0:0:exact=1"
    method = "neighbor" if size.width % filmed.width == 0 else "bicubic"
    return f"{unpadded},scale={size.width}:{size.height}:flags={method}"
