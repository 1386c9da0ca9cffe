"""Which numbers stand for black and white in frames that are not bytes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rollreel.video.pixels import Pixels

UNIT_PEAK = 1.5  # floats meant for 0..1 often overshoot a little
FLASH_PEAK = 8  # and a later frame by more, without changing what the earlier ones meant
UNDERSHOOT = -0.25  # as far below 0 as resampling takes a picture in 0..1
HIGHLIGHTS = 0.05  # the share of a picture in 0..1 that may be any brighter


class Scale(NamedTuple):
    black: float
    white: float

    def to_bytes(self, values: NDArray[Any]) -> Pixels:
        # fmax, unlike clip, turns NaN into black.
        values = np.minimum(np.fmax(values, self.black), self.white) - self.black
        scaled: Pixels = (values * (255 / (self.white - self.black)) + 0.5).astype(np.uint8)
        return scaled

    def to_values(self, pixels: Pixels) -> NDArray[Any]:
        return pixels.astype(np.float32) * ((self.white - self.black) / 255) + self.black


UNIT, SIGNED, BYTE, WORD = Scale(0, 1), Scale(-1, 1), Scale(0, 255), Scale(0, 65535)


class ScaleFinder:
    """The narrowest usual scale that holds an episode's frames so far. It only ever widens."""

    def __init__(self) -> None:
        self.scale: Scale | None = None
        """None while every frame is black."""
        self._peak = 0.0

    def see(self, values: NDArray[Any], dtype: np.dtype[Any]) -> None:
        is_finite = np.isfinite(values)
        peak = values.max(initial=0, where=is_finite)
        self._peak = max(self._peak, peak)
        if dtype == np.uint16 and peak > BYTE.white:
            self.scale = WORD
        elif self.scale in (BYTE, WORD):
            return
        elif dtype.kind in "iu":
            self.scale = BYTE if peak else self.scale
        elif peak > (FLASH_PEAK if self.scale else UNIT_PEAK) and not _has_only_highlights(values):
            self.scale = BYTE
        elif self._peak <= UNIT_PEAK and (
            -UNIT_PEAK <= values.min(initial=0, where=is_finite) < UNDERSHOOT
        ):
            self.scale = SIGNED
        elif peak:
            self.scale = self.scale or UNIT


def _has_only_highlights(values: NDArray[Any]) -> bool:
    shades = np.count_nonzero((values > 0) & (values < 1))
    return bool(np.count_nonzero(values > UNIT_PEAK) < HIGHLIGHTS * shades)
