"""One picture of how an episode went: what moved leaves a trail, older positions fainter."""

import ctypes
import io
import sys
import zlib
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from rollreel.video.pixels import Pixels, Size, resize

GHOSTS = 14
LONGEST_SIDE = 640
FAINTEST, STRONGEST = 0.22, 0.62  # the opacity of the oldest and of the newest ghost
NOTICEABLE = 24  # the least change in a channel that counts as movement
VIEW_MOVED = 0.25  # when this share of the picture changes, a trail would be a smear
BACKDROP = 0.05  # a colour that covers this share of the picture is background
PACKING_STRIDE = 32  # with samples this far apart, compressing them costs next to nothing a frame


class Trail:
    """Keeps evenly spaced frames, never more than twice GHOSTS, however long the episode."""

    def __init__(self) -> None:
        # Loaded now: an import at exit makes Python forget that Ctrl-C ended the program.
        from PIL import Image

        Image.preinit()
        self._samples: list[Pixels | bytes] = []
        self._stride = 1
        self._seen = 0

    def add(self, frame: Pixels) -> None:
        if self._seen % self._stride == 0:
            self._keep(_shrunk(frame))
        self._seen += 1

    def poster(self, last: Pixels, zoom: int, is_text: bool) -> bytes:
        from PIL import Image

        # With one common step the ghosts' spacing shows speed, and nothing else.
        step = max(1, round(len(self._samples) / GHOSTS))
        last = _shrunk(last)
        ghosts = [_unpacked(sample, last.shape) for sample in self._samples[::step]]
        picture = overlay([*ghosts, last], is_text)
        image = Image.fromarray(resize(picture, Size.of(picture).times(zoom)))
        image.save(jpeg := io.BytesIO(), "JPEG", quality=85, subsampling=0)
        return jpeg.getvalue()

    def _keep(self, sample: Pixels) -> None:
        self._samples.append(_packed(sample) if self._stride >= PACKING_STRIDE else sample)
        if len(self._samples) == 2 * GHOSTS:
            del self._samples[1::2]
            self._stride *= 2
            if self._stride == PACKING_STRIDE:
                self._samples = [_packed(each) for each in self._samples]
                _return_freed_memory()


def overlay(frames: list[Pixels], is_text: bool = False) -> Pixels:
    """The frames over their background, or just the last one where much of the picture moves."""
    last = frames[-1].reshape(-1, 3)
    flat = [frame.reshape(-1, 3) for frame in frames]
    moved = np.flatnonzero(_differ(reduce(np.minimum, flat), reduce(np.maximum, flat)))
    if not 0 < len(moved) < VIEW_MOVED * len(last):
        return frames[-1]
    # Only the pixels that ever change are worked on: a few in a hundred.
    layers = [frame.take(moved, axis=0) for frame in flat]
    background = _background(layers, _common_colours(last))
    if is_text:  # words over words cannot be read, so only coloured marks leave a trail
        layers[:-1] = [np.where(_is_coloured(layer), layer, background) for layer in layers[:-1]]
    picture = last.copy()
    picture[moved] = _blend(layers, background)
    return picture.reshape(frames[-1].shape)


def _blend(layers: list[Pixels], background: Pixels) -> Pixels:
    blended = background.copy()
    opacities = [*np.linspace(FAINTEST, STRONGEST, len(layers) - 1), 1.0]
    for layer, opacity in zip(layers, opacities, strict=True):
        shown = np.flatnonzero(_differ(layer, background))
        blended[shown] = opacity * layer[shown] + (1 - opacity) * background[shown] + 0.5
    return blended


def _background(layers: list[Pixels], is_common: NDArray[np.bool_]) -> Pixels:
    """The median, except where an agent rested so long that the median shows the agent."""
    background = _median(layers).copy()
    covered = np.flatnonzero(~is_common[_colour_codes(background)])
    for layer in layers:
        bare = covered[is_common[_colour_codes(layer[covered])]]
        background[bare] = layer[bare]
    return background


def _median(layers: list[Pixels]) -> Pixels:
    """Half a bubble sort of whole arrays, many times faster than np.median on bytes."""
    rows = list(layers)
    middle = len(rows) // 2
    for end in range(len(rows) - 1, middle - 1, -1):
        for i in range(end):
            rows[i], rows[i + 1] = np.minimum(*rows[i : i + 2]), np.maximum(*rows[i : i + 2])
    return rows[middle]


def _common_colours(pixels: Pixels) -> NDArray[np.bool_]:
    """For each colour code, whether it covers much of the picture."""
    codes = _colour_codes(pixels[::17])
    return np.bincount(codes, minlength=4096) > BACKDROP * len(codes)


def _colour_codes(pixels: Pixels) -> NDArray[np.uint16]:
    red, green, blue = (pixels >> 4).astype(np.uint16).T
    codes: NDArray[np.uint16] = red << 8 | green << 4 | blue
    return codes


def _is_coloured(pixels: Pixels) -> NDArray[np.bool_]:
    return _differ(pixels, np.roll(pixels, 1, axis=1))[:, None]


def _differ(one: Pixels, other: Pixels) -> NDArray[np.bool_]:
    red, green, blue = (np.maximum(one, other) - np.minimum(one, other) > NOTICEABLE).T
    differ: NDArray[np.bool_] = red | green | blue
    return differ


def _shrunk(frame: Pixels) -> Pixels:
    return resize(frame, Size.of(frame).within(LONGEST_SIDE))


def _packed(sample: Pixels | bytes) -> bytes:
    return sample if isinstance(sample, bytes) else zlib.compress(sample.tobytes(), level=1)


def _unpacked(sample: Pixels | bytes, shape: tuple[int, ...]) -> Pixels:
    if isinstance(sample, bytes):
        return np.frombuffer(zlib.decompress(sample), np.uint8).reshape(shape)
    return sample


def _return_freed_memory() -> None:
    """glibc keeps freed frames in its heap, where they would count against the trainer for good."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
