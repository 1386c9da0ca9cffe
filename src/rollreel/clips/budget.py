"""Making the best GIF that fits a size."""

import contextlib
import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rollreel.clips.reel import Reel
from rollreel.errors import InputError
from rollreel.video.gif import MAX_GIF_FPS, write_gif, write_palette
from rollreel.video.pixels import Pixels, Size

ALL_COLOURS = 256
SAMPLES, SAMPLE_SIDE = 48, 400
# From best to worst: the highest frame rate, the share of the width, and the colours.
LADDER = (
    (MAX_GIF_FPS, 1, ALL_COLOURS),
    (30, 1, ALL_COLOURS),
    (25, 1, 128),
    (17, 1, 64),
    (17, 0.8, 64),
    (13, 0.65, 64),
    (10, 0.5, 64),
    (10, 0.4, 32),
    (7, 0.3, 32),
    (5, 0.2, 16),
)


@dataclass(frozen=True)
class _Quality:
    count: int
    size: Size
    colours: int

    @property
    def cost(self) -> float:
        """Roughly in proportion to the file's size."""
        return self.count * self.size.width * self.size.height * math.log2(self.colours)


def write_within(path: Path, reel: Reel, megabytes: float) -> list[str]:
    """Returns what had to be reduced. Frames are dropped evenly, so the speed never changes."""
    budget = int(megabytes * 1e6)
    every = math.ceil(max(reel.size) / SAMPLE_SIDE)
    samples = [frame[::every, ::every].copy() for frame in reel.sample(SAMPLES)]

    @functools.cache
    def palette_of(colours: int) -> Path:
        write_palette(palette := path.with_name(f"palette{colours}.png"), samples, colours)
        return palette

    qualities = list(dict.fromkeys(_quality(reel, *rung) for rung in LADDER))
    affordable = math.inf
    for quality in qualities:
        if quality.cost > affordable and quality != qualities[-1]:
            continue
        expected = _attempt(path, reel, quality, palette_of(quality.colours), budget)
        if expected <= budget:
            return _describe(reel, quality, None if quality == qualities[0] else megabytes)
        # The guess is rough, so a quality that may just fit still gets its try.
        affordable = 1.15 * quality.cost * budget / expected
    raise InputError(
        f"This GIF does not fit in {megabytes:g} MB: at its smallest it takes about "
        f"{expected / 1e6:.2g} MB. Choose fewer steps, allow more megabytes, or export an MP4."
    )


def _quality(reel: Reel, fps: float, scale: float, colours: int) -> _Quality:
    # Keeping every second or third frame moves more smoothly than a rate in between.
    count = max(reel.count // math.ceil(reel.fps / fps), 1)
    return _Quality(count, reel.size.times(scale), colours)


def _attempt(path: Path, reel: Reel, quality: _Quality, palette: Path, budget: int) -> int:
    """The file's size or, if it was given up for passing the budget, what it would have been."""
    written = 0

    def while_it_fits() -> Iterator[Pixels]:
        nonlocal written
        for frame in frames:
            yield frame
            written += 1
            if path.stat().st_size > budget:
                return

    path.write_bytes(b"")
    with contextlib.closing(reel.draw(quality.count)) as frames:
        write_gif(
            path,
            while_it_fits(),
            count=quality.count,
            fps=quality.count / reel.seconds,
            given=reel.size,
            size=quality.size,
            palette=palette,
        )
    return path.stat().st_size * quality.count // written


def _describe(reel: Reel, quality: _Quality, megabytes: float | None) -> list[str]:
    changes = []
    if quality.count < reel.count:
        fps = quality.count / reel.seconds
        changes.append(f"the frame rate from {reel.fps:.4g} to {fps:.3g} fps (at the same speed)")
    if quality.size != reel.size:
        changes.append("the size from {}x{} to {}x{}".format(*reel.size, *quality.size))
    if quality.colours < ALL_COLOURS:
        changes.append(f"the colours from {ALL_COLOURS} to {quality.colours}")
    if not changes:
        return []
    why = f"To fit {megabytes:g} MB" if megabytes else f"As GIFs play at most {MAX_GIF_FPS:g} fps"
    return [f"{why}, reduced {changes[0]}.", *(f"Reduced {each}." for each in changes[1:])]
