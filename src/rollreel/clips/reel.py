"""Scenes one after another, at one frame rate."""

from collections.abc import Generator, Sequence

from rollreel.clips.scenes import Scene
from rollreel.limits import MAX_FPS
from rollreel.video.pixels import Pixels, Size


class Reel:
    """It has the rate of its fastest scene. Slower ones repeat frames, and so keep their speed."""

    def __init__(self, scenes: Sequence[Scene], size: Size) -> None:
        self.size = size
        self.fps = min(max(scene.fps for scene in scenes), MAX_FPS)
        self._lengths = {each: max(round(each.count * self.fps / each.fps), 1) for each in scenes}
        self.count = sum(self._lengths.values())
        self.seconds = self.count / self.fps

    def draw(self, count: int | None = None) -> Generator[Pixels, None, None]:
        """Every frame, or this many spread evenly from the first to the last."""
        indices, start = _spread(self.count, count or self.count), 0
        for scene, length in self._lengths.items():
            own = (index - start for index in indices if start <= index < start + length)
            yield from scene.draw([index * scene.count // length for index in own])
            start += length

    def sample(self, count: int) -> Generator[Pixels, None, None]:
        """About this many frames, with a share for every scene however short it is."""
        for scene in self._lengths:
            yield from scene.draw(
                _spread(scene.count, min(count // len(self._lengths), scene.count))
            )


def _spread(total: int, count: int) -> list[int]:
    if count <= 1:
        return [total - 1]
    return [round(at * (total - 1) / (count - 1)) for at in range(count)]
