"""Painted videos as other tools write them."""

import subprocess
from pathlib import Path

from rollreel.library.episodes import find_all
from rollreel.library.query import Query
from rollreel.video.ffmpeg import find_ffmpeg
from tests.support.painted import HEIGHT, WIDTH, paint

H264 = "-c:v libx264 -pix_fmt yuv420p"
UNEVEN = f"-vf setpts=N*N/30/TB -fps_mode passthrough {H264}"


def video(path, episode=0, frames=6, output=H264, fps=30):
    return encode(path, [paint(episode, step) for step in range(frames)], output, fps)


def encode(path, pictures, output, fps):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    source = f"-y -v error -f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -r {fps} -i -"
    pixels = b"".join(picture.tobytes() for picture in pictures)
    command = [find_ffmpeg(), *source.split(), *output.split(), f"file:{path}"]
    subprocess.run(command, input=pixels, check=True)
    return path


def imported(library):
    return list(find_all(library, Query(sort="seed")))
