"""A playable copy of a video that something else wrote."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from rollreel.limits import MAX_FRAME_SIDE
from rollreel.video.ffmpeg import VideoError, find_ffmpeg, last_words
from rollreel.video.film import Film, frame_rate
from rollreel.video.pixels import Pixels

# Only containers that hold their own pictures: a playlist would make ffmpeg open what it names.
SAFE_INPUT = ("-protocol_whitelist", "file", "-format_whitelist", "mov,matroska,avi,gif,apng,ogg")


def refilm(source: Path, target: Path, max_size: int | None = None) -> Film:
    """A film with each of the source's frames once, at its rate. The caller finishes it."""
    opening = [find_ffmpeg(), "-nostdin", "-hide_banner", *SAFE_INPUT, "-i", f"file:{source}"]
    header = subprocess.run(opening, capture_output=True, timeout=60).stderr.decode(
        errors="replace"
    )
    rates = [re.search(rf"Video:.*?([0-9.]+) {unit}", header) for unit in ("fps", "tbr")]
    film = Film(target, frame_rate(*(rate and rate[1] for rate in rates)), max_size)
    # One tick a frame, longer than any frame lasts, so that ffmpeg neither drops nor repeats any.
    ticks = "-vf settb=1000,setpts=N -r 1/1000"
    output = f"-v error -map 0:v:0 {ticks} -pix_fmt rgb24 -c:v ppm -f image2pipe -"
    with (
        tempfile.TemporaryFile() as complaints,
        subprocess.Popen(
            [*opening, *output.split()], stdout=subprocess.PIPE, stderr=complaints
        ) as decoder,
    ):
        assert decoder.stdout
        try:
            for frame in read_pictures(decoder.stdout):
                film.add(frame)
            if decoder.wait():
                complaints.seek(0)
                reason = last_words(complaints.read(), decoder.returncode)
                raise VideoError(f"The video cannot be read: {reason}.")
        except BaseException:
            decoder.kill()
            film.abort()
            raise
    return film


def read_pictures(stream: IO[bytes]) -> Iterator[Pixels]:
    """PPM: a line each for the format, the size and the depth, then the pixels."""
    while stream.readline():
        width, height = map(int, stream.readline().split())
        stream.readline()
        if max(width, height) > MAX_FRAME_SIDE:
            raise VideoError(
                f"The video is {width}x{height}; a side has at most {MAX_FRAME_SIDE} pixels."
            )
        yield np.frombuffer(stream.read(width * height * 3), np.uint8).reshape(height, width, 3)
