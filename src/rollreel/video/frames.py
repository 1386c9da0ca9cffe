"""Whatever `render()` returns, as RGB bytes of our own."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollreel.video.brightness import BYTE, Scale, ScaleFinder
from rollreel.video.ffmpeg import VideoError
from rollreel.video.pixels import Pixels, Size
from rollreel.video.text import Terminal

CHANNELS = (1, 3, 4)


class UnreadableFrame(Exception):
    """Not a picture. The message says what it is."""


class FrameReader:
    """Reads the frames of one episode, which share a scale of brightness and a grid for text."""

    def __init__(self) -> None:
        self.is_text = False
        self.scale: Scale | None = None
        """That of the frame last read; None if it needed none."""
        self._finder = ScaleFinder()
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
        return (self.scale or BYTE).to_bytes(values)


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
    if not hasattr(frame, "detach"):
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
    if array.ndim != 3 or not {array.shape[0], array.shape[2]} & set(CHANNELS):
        raise UnreadableFrame(f"an array of shape {array.shape}, not (height, width, 3)")
    first, middle, last = array.shape
    # Where both ends could be the channels, a square picture or plain RGB is the likelier reading.
    if last in CHANNELS and (first not in CHANNELS or first == middle or last == 3 != first):
        return array
    if last not in CHANNELS or middle == last:
        return array.transpose(1, 2, 0)
    raise VideoError(
        f"A frame of shape {array.shape} is ambiguous: its channels could be first or last. "
        "Return a PIL image, or enlarge the picture to more than 4 pixels a side."
    )
