"""RGB pictures and their sizes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from rollreel.limits import MAX_FRAME_SIDE
from rollreel.video.ffmpeg import VideoError

Pixels = NDArray[np.uint8]  # height x width x RGB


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
