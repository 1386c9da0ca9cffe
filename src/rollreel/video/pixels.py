"""RGB pictures, their sizes, and their conversion to yuv420p in BT.709 and the limited range."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rollreel.limits import MAX_FRAME_SIDE
from rollreel.video.ffmpeg import VideoError

Pixels = NDArray[np.uint8]  # height x width x RGB

_LUMA = np.array([0.2126, 0.7152, 0.0722])
_BLUE = (np.array([0, 0, 1]) - _LUMA) / (2 - 2 * _LUMA[2])
_RED = (np.array([1, 0, 0]) - _LUMA) / (2 - 2 * _LUMA[0])
# The weights of red, green and blue, then an offset.
_Y, _U, _V = (*_LUMA * 219 / 255, 16), (*_BLUE * 224 / 255, 128), (*_RED * 224 / 255, 128)


class Size(NamedTuple):
    width: int
    height: int

    @classmethod
    def of(cls, pixels: Pixels) -> Self:
        return cls(pixels.shape[1], pixels.shape[0])

    def times(self, factor: float) -> "Size":
        return Size(*(max(1, round(side * factor)) for side in self))

    def within(self, longest: int | None) -> "Size":
        """Shrunk, if need be, until the longer side fits."""
        return self.times(min(1, longest / max(self))) if longest else self

    def check(self) -> None:
        if max(self) > MAX_FRAME_SIDE:
            raise VideoError(
                f"A frame of {self.width}x{self.height} pixels is past the limit of "
                f"{MAX_FRAME_SIDE} a side. Render a smaller one."
            )


def black(size: Size) -> Pixels:
    return np.zeros((size.height, size.width, 3), np.uint8)


def resize(pixels: Pixels, size: Size) -> Pixels:
    from PIL import Image

    if Size.of(pixels) == size:
        return pixels
    method = Image.Resampling.NEAREST if size > Size.of(pixels) else Image.Resampling.BOX
    return np.asarray(Image.fromarray(pixels).resize(size, method))


def letterbox(pixels: Pixels, size: Size) -> Pixels:
    """The picture as large as fits, unstretched, in the middle of a black one."""
    own = Size.of(pixels)
    inner = own.times(min(size.width / own.width, size.height / own.height))
    left, top = (size.width - inner.width) // 2, (size.height - inner.height) // 2
    boxed = black(size)
    boxed[top : top + inner.height, left : left + inner.width] = resize(pixels, inner)
    return boxed


class Converter:
    """Converts only the rectangle that changed since the frame before, which is usually small.

    ffmpeg would convert every pixel, and that takes nearly as long as encoding them.
    """

    def __init__(self, size: Size, zoom: int) -> None:
        # Loaded now: an import at exit makes Python forget that Ctrl-C ended the program.
        from PIL import Image

        self._pillow, self._zoom = Image, zoom
        self._zoomed = size.times(zoom)
        self.size = width, height = Size(*(side + side % 2 for side in self._zoomed))
        self._planes = np.empty(width * height * 3 // 2, np.uint8)
        self._luma = self._planes[: width * height].reshape(height, width)
        self._chroma = self._planes[width * height :].reshape(2, height // 2, width // 2)
        self._before: Pixels | None = None

    def convert(self, frame: Pixels) -> memoryview:
        """Enlarged and padded to `size`. The next call overwrites the result."""
        if self._before is None:
            self._paint(frame, 0, 0)
        elif changed := _find_change(self._before, frame):
            rows, columns = changed
            self._paint(frame[rows, columns], rows.start * self._zoom, columns.start * self._zoom)
        self._before = frame
        return self._planes.data

    def _paint(self, patch: Pixels, top: int, left: int) -> None:
        image = self._pillow.fromarray(np.ascontiguousarray(patch))
        if self._zoom > 1:
            image = image.resize(Size.of(patch).times(self._zoom), self._pillow.Resampling.NEAREST)
        _paste(self._luma, np.asarray(image.convert("L", _Y)), top, left)
        halved = image.reduce(2)
        for plane, weights in zip(self._chroma, (_U, _V), strict=True):
            _paste(plane, np.asarray(halved.convert("L", weights)), top // 2, left // 2)
        # A black border would bleed into the picture, so the edge is repeated.
        width, height = self._zoomed
        self._luma[:, width:] = self._luma[:, width - 1 : width]
        self._luma[height:] = self._luma[height - 1]


def _find_change(before: Pixels, after: Pixels) -> tuple[slice, slice] | None:
    differs = (before != after).reshape(len(after), -1)
    if (rows := _even_span(differs.any(axis=1))) is None:
        return None
    columns = _even_span(differs[rows].any(axis=0).reshape(-1, 3).any(axis=1))
    return columns and (rows, columns)


def _even_span(marks: NDArray[np.bool_] | np.bool_) -> slice | None:
    """From the first mark to the last, in whole pairs, because 2x2 pixels share a colour."""
    marked = np.flatnonzero(marks)
    return slice(marked[0] // 2 * 2, marked[-1] // 2 * 2 + 2) if len(marked) else None


def _paste(plane: Pixels, patch: Pixels, top: int, left: int) -> None:
    height, width = patch.shape
    plane[top : top + height, left : left + width] = patch
