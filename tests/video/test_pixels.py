import subprocess

import numpy as np
import pytest

from rollreel.video.ffmpeg import find_ffmpeg
from rollreel.video.pixels import Converter, Size


@pytest.mark.parametrize("zoom", [1, 2, 3])
@pytest.mark.parametrize("size", [Size(1, 1), Size(8, 6), Size(9, 7), Size(2, 13)])
def test_converting_what_changed_gives_the_same_as_converting_all(size, zoom):
    random = np.random.default_rng(0)
    frame = random.integers(256, size=(size.height, size.width, 3), dtype=np.uint8)
    converter = Converter(size, zoom)
    for _ in range(50):
        frame = frame.copy()
        for _ in range(random.integers(3)):
            frame[tuple(random.integers(frame.shape))] = random.integers(256)
        assert converter.convert(frame) == Converter(size, zoom).convert(frame)


def test_ffmpeg_reads_the_same_colours_back():
    colours = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    colours[0, :8] = 255 * np.indices((2, 2, 2)).reshape(3, -1).T
    planes = Converter(Size.of(colours), zoom=2).convert(colours)
    exact = "in_color_matrix=bt709:in_range=tv:flags=neighbor+accurate_rnd+full_chroma_int"
    options = f"-f rawvideo -pix_fmt yuv420p -s 64x64 -i - -vf scale={exact} -pix_fmt rgb24"
    command = [find_ffmpeg(), *options.split(), "-f", "rawvideo", "-"]
    done = subprocess.run(command, input=planes.tobytes(), capture_output=True, check=True)
    back = np.frombuffer(done.stdout, np.uint8).reshape(64, 64, 3)[::2, ::2]
    assert np.abs(back.astype(int) - colours).max() <= 2
