"""Tiles that play together, on the same step as the compare page keeps them."""

import contextlib
import math
from collections.abc import Generator, Iterable, Sequence

import numpy as np
from PIL import Image

from rollreel.clips.tiles import Tile
from rollreel.video.pixels import Pixels, Size
from rollreel.video.text import PAPER


class Scene:
    """Its first tile sets the speed, and one that has ended holds its last frame."""

    def __init__(self, tiles: Sequence[Tile], size: Size) -> None:
        self._tiles, self._size = tiles, size
        sources = [tile.source for tile in tiles]
        self._stride = math.gcd(*(each.view.stride for each in sources))
        self.fps = sources[0].view.fps * sources[0].view.stride / self._stride
        # A range that starts between two frames starts at the one before.
        self._lead = min(each.steps.first - each.step_of(each.frames[0]) for each in sources)
        longest = max(each.step_of(each.frames[-1]) - each.steps.first for each in sources)
        self.count = max(math.ceil((longest + self._lead) / self._stride), 0) + 1

    def draw(self, indices: Iterable[int]) -> Generator[Pixels, None, None]:
        """The frames of these indices, which may skip and repeat but not go back."""
        still = Image.new("RGB", self._size, PAPER)
        for tile in self._tiles:
            tile.draw_still(still)
        is_bare = self._tiles[0].picture == self._size
        with contextlib.ExitStack() as stack:
            heads = [stack.enter_context(contextlib.closing(_Head(each))) for each in self._tiles]
            for index in indices:
                shown = [head.advance(index * self._stride - self._lead) for head in heads]
                if is_bare:
                    yield shown[0][0]
                    continue
                image = still.copy()
                for tile, (pixels, step) in zip(self._tiles, shown, strict=True):
                    tile.draw(image, pixels, step)
                yield np.asarray(image)


class _Head:
    """Reads forwards through a source, and holds one frame."""

    def __init__(self, tile: Tile) -> None:
        self._source = tile.source
        self._frames = tile.source.read(tile.picture)
        self._frame, self._pixels = tile.source.frames[0], next(self._frames)

    def advance(self, offset: int) -> tuple[Pixels, int]:
        """The picture this many steps into the range, and the step that it shows."""
        steps = self._source.steps
        while self._frame < self._source.frame_of(min(steps.first + offset, steps.last)):
            self._frame, self._pixels = self._frame + 1, next(self._frames)
        return self._pixels, self._source.step_of(self._frame)

    def close(self) -> None:
        self._frames.close()
