"""Converting only what changed gives what the standard says of the whole frame."""

import numpy as np
import pytest

from rollreel.video.pixels import Size
from rollreel.video.yuv import YuvConverter


def by_the_standard(frame, zoom):
    """BT.709 in limited range, with one colour for each square of four pixels."""
    height, width = (side * zoom for side in frame.shape[:2])
    ys, xs = (np.arange(side + side % 2).clip(max=side - 1) // zoom for side in (height, width))
    red, green, blue = frame[ys][:, xs].transpose(2, 0, 1) / 255
    luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    chroma = np.array([(blue - luma) / 1.8556, (red - luma) / 1.5748])
    chroma = chroma.reshape(2, len(ys) // 2, 2, len(xs) // 2, 2).mean(axis=(2, 4))
    return np.concatenate([16 + 219 * luma.ravel(), 128 + 224 * chroma.ravel()])


@pytest.mark.parametrize(
    ("size", "zoom"), [((400, 300), 1), ((301, 201), 1), ((7, 5), 3), ((8, 6), 2), ((1, 1), 1)]
)
def test_every_change_is_converted(size, zoom):
    random, (width, height) = np.random.default_rng(0), size
    converter = YuvConverter(Size(*size), zoom)
    frame = random.integers(256, size=(height, width, 3), dtype=np.uint8)
    corners = [np.s_[0, 0, 0], np.s_[-1, -1, 2], np.s_[0, -1, 1], np.s_[-1, 0, 2]]
    nothing, stripe, everything = np.s_[:0], np.s_[1:, 3:4], np.s_[:]
    for place in [nothing, *corners, nothing, stripe, np.s_[3:-2, 1:-2], everything]:
        frame = frame.copy()
        frame[place] ^= 128
        planes = np.frombuffer(converter.convert(frame), np.uint8)
        assert np.abs(planes - by_the_standard(frame, zoom)).max() < 0.51
