"""GIFs with one palette, and making the best one that fits a size."""

import contextlib
import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from rollreel.clips.layout import Timeline
from rollreel.errors import InputError
from rollreel.video.ffmpeg import VideoError, stream_ffmpeg
from rollreel.video.pixels import Pixels, Size

# A GIF counts in hundredths of a second, and browsers stretch a delay under two of them to ten.
SHORTEST_DELAY, LONGEST_DELAY = 2, 65_535
MAX_GIF_FPS = 100 / SHORTEST_DELAY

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


def write_within(path: Path, timeline: Timeline, megabytes: float) -> list[str]:
    """Returns what had to be reduced. Frames are dropped evenly, so the speed never changes."""
    budget = int(megabytes * 1e6)
    every = math.ceil(max(timeline.size) / SAMPLE_SIDE)
    samples = [frame[::every, ::every].copy() for frame in timeline.sample(SAMPLES)]

    @functools.cache
    def palette_of(colours: int) -> Path:
        _write_palette(palette := path.with_name(f"palette{colours}.png"), samples, colours)
        return palette

    qualities = list(dict.fromkeys(_quality(timeline, *rung) for rung in LADDER))
    affordable = math.inf
    for quality in qualities:
        if quality.cost > affordable and quality != qualities[-1]:
            continue
        expected = _attempt(path, timeline, quality, palette_of(quality.colours), budget)
        if expected <= budget:
            return _describe(timeline, quality, None if quality == qualities[0] else megabytes)
        # The guess is rough, so a quality that may just fit still gets its try.
        affordable = 1.15 * quality.cost * budget / expected
    raise InputError(
        f"This GIF does not fit in {megabytes:g} MB: at its smallest it takes about "
        f"{expected / 1e6:.2g} MB. Choose fewer steps, allow more megabytes, or export an MP4."
    )


def _quality(timeline: Timeline, fps: float, scale: float, colours: int) -> _Quality:
    # Keeping every second or third frame moves more smoothly than a rate in between.
    count = max(timeline.count // math.ceil(timeline.fps / fps), 1)
    return _Quality(count, timeline.size.times(scale), colours)


def _attempt(path: Path, timeline: Timeline, quality: _Quality, palette: Path, budget: int) -> int:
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
    with contextlib.closing(timeline.draw(quality.count)) as frames:
        _write_gif(
            path,
            while_it_fits(),
            count=quality.count,
            fps=quality.count / timeline.seconds,
            given=timeline.size,
            size=quality.size,
            palette=palette,
        )
    return path.stat().st_size * quality.count // written


def _describe(timeline: Timeline, quality: _Quality, megabytes: float | None) -> list[str]:
    changes = []
    if quality.count < timeline.count:
        fps = quality.count / timeline.seconds
        changes.append(
            f"the frame rate from {timeline.fps:.4g} to {fps:.3g} fps (at the same speed)"
        )
    if quality.size != timeline.size:
        changes.append("the size from {}x{} to {}x{}".format(*timeline.size, *quality.size))
    if quality.colours < ALL_COLOURS:
        changes.append(f"the colours from {ALL_COLOURS} to {quality.colours}")
    if not changes:
        return []
    why = f"To fit {megabytes:g} MB" if megabytes else f"As GIFs play at most {MAX_GIF_FPS:g} fps"
    return [f"{why}, reduced {changes[0]}.", *(f"Reduced {each}." for each in changes[1:])]


def _write_palette(path: Path, samples: list[Pixels], colours: int) -> None:
    output = f"-vf palettegen=max_colors={colours} -update 1 -c:v png -f image2"
    _feed(samples, Size.of(samples[0]), 1, output.split(), path)


def _write_gif(
    path: Path,
    frames: Iterable[Pixels],
    *,
    count: int,
    fps: float,
    given: Size,
    size: Size,
    palette: Path,
) -> None:
    """Loops, and lasts `count / fps` seconds."""
    last_delay = round(100 * count / fps) - round(100 * (count - 1) / fps)
    # Dithering would make a simulator's flat colours shimmer, and the file several times larger.
    filters = (
        f"[0]scale={size.width}:{size.height}:flags=area,format=bgra[scaled];"
        "[scaled][1]paletteuse=dither=none:diff_mode=rectangle"
    )
    arguments = [
        *("-f", "png_pipe", "-i", f"file:{palette}", "-filter_complex", filters),
        *("-final_delay", str(min(max(last_delay, SHORTEST_DELAY), LONGEST_DELAY)), "-f", "gif"),
    ]
    _feed(frames, given, fps, arguments, path)


def _feed(
    frames: Iterable[Pixels], size: Size, fps: float, arguments: list[str], path: Path
) -> None:
    rate = Fraction(fps).limit_denominator(10_000)
    source = f"-f rawvideo -pix_fmt rgb24 -s {size.width}x{size.height} -framerate {rate} -i pipe:0"
    threads = "-filter_threads 1 -filter_complex_threads 1 -threads 1"
    command = [*f"-y {threads} {source}".split(), *arguments, f"file:{path}"]
    with stream_ffmpeg(command, is_fed=True) as encoder:
        # Once the pipe breaks, ffmpeg's own words say more.
        with contextlib.suppress(BrokenPipeError), encoder.pipe:
            for frame in frames:
                encoder.pipe.write(frame.tobytes())
        if encoder.wait():
            reason = encoder.last_words()
            raise VideoError(f"ffmpeg could not write a GIF in {path.parent}: {reason}.")
