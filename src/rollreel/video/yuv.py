"""RGB frames as H.264 takes them: yuv420p, in BT.709's colours and limited range.

ffmpeg would convert every pixel of every frame. Most of a rollout's picture stands still, so here
only the part that changed is converted, and half as many bytes go through the pipe.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rollreel.video.pixels import Pixels, Size

# Arrays for many more would be mapped afresh for each frame, which takes longer than the sums.
_PIXELS_AT_ONCE = 1 << 15

# The weights of red, green and blue.
_LUMA = np.array([0.182586, 0.614231, 0.062007], np.float32)
_CHROMA = np.array([[-0.100644, -0.338572, 0.439216], [0.439216, -0.398942, -0.040274]], np.float32)


class YuvConverter:
    """For the frames of one video, which are enlarged by `zoom` and padded to even sides."""

    def __init__(self, size: Size, zoom: int) -> None:
        self.size = width, height = Size(*(side + side % 2 for side in size.times(zoom)))
        self._zoom = zoom
        self._luma = np.empty((height, width), np.uint8)
        self._chroma = np.empty((2, height // 2, width // 2), np.uint8)
        self._shown: Pixels | None = None

    def convert(self, frame: Pixels) -> bytes:
        """Nobody may change the frame afterwards."""
        frame = self._fitted(frame)
        for rows, columns in _changed_bands(self._shown, frame):
            rgb = frame[rows, columns].transpose(2, 0, 1).astype(np.float32, order="C")
            pairs = rgb[:, ::2] + rgb[:, 1::2]
            squares = pairs[..., ::2] + pairs[..., 1::2]
            # Unlike `@`, einsum wakes no BLAS threads. The added halves round.
            self._luma[rows, columns] = np.einsum("c,cyx->yx", _LUMA, rgb) + 16.5
            chroma = np.einsum("pc,cyx->pyx", _CHROMA / 4, squares) + 128.5
            self._chroma[:, _halved(rows), _halved(columns)] = chroma
        self._shown = frame
        return b"".join([self._luma.data, self._chroma.data])

    def _fitted(self, frame: Pixels) -> Pixels:
        if self._zoom > 1:
            frame = frame.repeat(self._zoom, axis=1).repeat(self._zoom, axis=0)
        right, bottom = (side % 2 for side in Size.of(frame))
        if right or bottom:  # a black border would bleed into the picture, so the edge repeats
            frame = np.pad(frame, [(0, bottom), (0, right), (0, 0)], "edge")
        return frame


def _changed_bands(before: Pixels | None, frame: Pixels) -> Iterator[tuple[slice, slice]]:
    """The rows and columns that hold every difference, a few rows at a time."""
    differs = np.ones_like(frame, bool) if before is None else before != frame
    differs = differs.reshape(len(frame), -1)
    if not (changed := np.flatnonzero(differs.any(axis=1))).size:
        return
    top, bottom = _even_span(changed)
    left, right = _even_span(np.flatnonzero(differs[top:bottom].any(axis=0)) // 3)
    height = _PIXELS_AT_ONCE // (right - left) // 2 * 2 + 2
    for row in range(top, bottom, height):
        yield slice(row, min(row + height, bottom)), slice(left, right)


def _even_span(places: NDArray[np.intp]) -> tuple[int, int]:
    """Each square of four pixels shares its colour."""
    return int(places[0]) // 2 * 2, int(places[-1]) // 2 * 2 + 2


def _halved(side: slice) -> slice:
    return slice(side.start // 2, side.stop // 2)
