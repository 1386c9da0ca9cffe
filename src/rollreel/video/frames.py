"""Whatever `render()` returns, as RGB bytes of our own."""

import io
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rollreel.core.values import is_tensor
from rollreel.video.ffmpeg import VideoError
from rollreel.video.pixels import Pixels, Size
from rollreel.video.text import Terminal

_UNIT_PEAK = 1.5  # floats meant for 0..1 often overshoot a little
_FLASH_PEAK = 8  # and a later frame by more, without changing what the earlier ones meant
_UNDERSHOOT = -0.25  # as far below 0 as resampling takes a picture in 0..1
_HIGHLIGHTS = 0.05  # the share of a picture in 0..1 that may be any brighter

_CHANNELS = (1, 3, 4)


class BrightnessRange(NamedTuple):
    """Which numbers stand for black and white in frames that are not bytes."""

    black: float
    white: float

    def to_bytes(self, values: NDArray[Any]) -> Pixels:
        # fmax, unlike clip, turns NaN into black.
        values = np.minimum(np.fmax(values, self.black), self.white) - self.black
        scaled: Pixels = (values * (255 / (self.white - self.black)) + 0.5).astype(np.uint8)
        return scaled

    def to_values(self, pixels: Pixels) -> NDArray[Any]:
        return pixels.astype(np.float32) * ((self.white - self.black) / 255) + self.black


_UNIT, _SIGNED = BrightnessRange(0, 1), BrightnessRange(-1, 1)
_BYTE, _WORD = BrightnessRange(0, 255), BrightnessRange(0, 65535)


class UnreadableFrame(Exception):
    """Not a picture. The message says what it is."""


class FrameReader:
    """Reads the frames of one episode, which share a scale of brightness and a grid for text."""

    def __init__(self) -> None:
        self.is_text = False
        self.scale: BrightnessRange | None = None
        """That of the frame last read; None if it needed none."""
        self._finder = _ScaleFinder()
        self._terminal = Terminal()

    def read(self, frame: object) -> Pixels:
        """A contiguous copy. Raises VideoError for a picture that is ambiguous or too large."""
        self.scale = None
        if isinstance(frame, io.StringIO):
            frame = frame.getvalue()
        if isinstance(frame, str):
            if not frame:
                raise UnreadableFrame("empty text")
            self.is_text = True
            return self._terminal.draw(frame)
        array = _picture(frame)
        Size.of(array).check()
        array = self._to_bytes(array[..., :3])
        return array.repeat(3, axis=2) if array.shape[2] == 1 else np.array(array, order="C")

    def _to_bytes(self, array: NDArray[Any]) -> Pixels:
        if array.dtype == np.uint8:
            return array
        values: NDArray[Any] = array.astype(np.float32)
        self._finder.see(values, array.dtype)
        self.scale = self._finder.scale
        return (self.scale or _BYTE).to_bytes(values)


class _ScaleFinder:
    """The narrowest usual scale that holds an episode's frames so far. It only ever widens."""

    def __init__(self) -> None:
        self.scale: BrightnessRange | None = None
        """None while every frame is black."""
        self._peak = 0.0

    def see(self, values: NDArray[Any], dtype: np.dtype[Any]) -> None:
        is_finite = np.isfinite(values)
        peak = values.max(initial=0, where=is_finite)
        self._peak = max(self._peak, peak)
        if dtype == np.uint16 and peak > _BYTE.white:
            self.scale = _WORD
        elif self.scale in (_BYTE, _WORD):
            return
        elif dtype.kind in "iu":
            self.scale = _BYTE if peak else self.scale
        elif peak > (_FLASH_PEAK if self.scale else _UNIT_PEAK) and not _has_only_highlights(
            values
        ):
            self.scale = _BYTE
        elif self._peak <= _UNIT_PEAK and (
            -_UNIT_PEAK <= values.min(initial=0, where=is_finite) < _UNDERSHOOT
        ):
            self.scale = _SIGNED
        elif peak:
            self.scale = self.scale or _UNIT


def _has_only_highlights(values: NDArray[Any]) -> bool:
    shades = np.count_nonzero((values > 0) & (values < 1))
    return bool(np.count_nonzero(values > _UNIT_PEAK) < _HIGHLIGHTS * shades)


def _picture(frame: Any) -> NDArray[Any]:
    """Height x width x channels, in the frame's own type of number."""
    if frame is None:
        raise UnreadableFrame("None")
    try:
        if hasattr(frame, "getbands"):  # a PIL image, whose layout is known
            return _checked(np.asarray(frame.convert("RGB")))
        array = _checked(np.asarray(_off_device(frame)))
    except (TypeError, ValueError, RuntimeError, OSError) as error:
        raise UnreadableFrame(f"a {type(frame).__name__} that is no array of numbers") from error
    while array.ndim > 3 and len(array) == 1:
        array = array[0]
    return _channels_last(array)


def _off_device(frame: Any) -> Any:
    if not is_tensor(frame):
        return frame
    tensor = frame.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy()  # for bfloat16


def _checked(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind not in "buif":
        raise TypeError(array.dtype)
    if array.size == 0:
        raise UnreadableFrame("an empty array")
    return array


def _channels_last(array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim == 2:
        return array[..., None]
    if array.ndim != 3 or not {array.shape[0], array.shape[2]} & set(_CHANNELS):
        raise UnreadableFrame(f"an array of shape {array.shape}, not (height, width, 3)")
    first, middle, last = array.shape
    # Where both ends could be the channels, a square picture or plain RGB is the likelier reading.
    if last in _CHANNELS and (first not in _CHANNELS or first == middle or last == 3 != first):
        return array
    if last not in _CHANNELS or middle == last:
        return array.transpose(1, 2, 0)
    raise VideoError(
        f"A frame of shape {array.shape} is ambiguous: its channels could be first or last. "
        "Return a PIL image, or enlarge the picture to more than 4 pixels a side."
    )
