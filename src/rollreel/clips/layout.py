"""Arranging a request's sources: tiles that play together in segments, one after another."""

import contextlib
import math
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from rollreel import limits
from rollreel.clips.overlays import (
    MUTED,
    Chart,
    SignalCurve,
    TextRenderer,
    Values,
    find_bounds,
    find_signals,
    value_at,
    within,
)
from rollreel.clips.sources import ClipRequest, Source
from rollreel.core.episode import SCENE_VIEW
from rollreel.core.parsing import Steps
from rollreel.core.units import number
from rollreel.errors import InputError, suggest
from rollreel.library import records
from rollreel.video.pixels import Pixels, Size
from rollreel.video.text import INK, PAPER, Colour
from rollreel.video.writer import ENLARGED_SIDE, zoom_for

NARROWEST = 320
GAP = 4
LONGEST_ROW = 3
WIDEST_PICTURES = 2880  # together, across a composed frame
OUTCOME_COLOURS = {"success": (96, 205, 128), "failure": (255, 122, 112), "unknown": MUTED}


@dataclass(frozen=True)
class Overlays:
    """What surrounds each picture. Nothing covers it."""

    has_caption: bool
    has_readout: bool
    charts: int
    charts_below: bool
    has_task: bool = False
    """The caption has a line for the task and instruction."""


class Shape:
    """Where things lie in a tile with room for a picture of this size."""

    def __init__(self, picture: Size, overlays: Overlays) -> None:
        self.overlays = overlays
        has_text = overlays.has_caption or overlays.charts
        self.room = Size(max(picture.width, NARROWEST if has_text else 1), picture.height)
        self.type = type = TextRenderer(min(max(self.room.width // 36, 13), 32))
        lines = 2 + overlays.has_task
        self.top = lines * type.line + type.margin if overlays.has_caption else 0
        self.foot = self.top + self.room.height
        height = self.foot + (type.line + type.margin if overlays.has_readout else 0)
        count, lowest = overlays.charts, 5 * type.line
        if overlays.charts_below or not count:
            self.chart = Size(self.room.width, lowest)
            self.chart_corners = [(0, height + row * lowest) for row in range(count)]
            self.size = Size(self.room.width, height + count * lowest)
        else:
            columns = math.ceil(count / max(height // lowest, 1))
            rows = math.ceil(count / columns)
            self.chart = Size(16 * type.line, max(height // rows, lowest))
            self.chart_corners = [
                (self.room.width + at // rows * self.chart.width, at % rows * self.chart.height)
                for at in range(count)
            ]
            width = self.room.width + columns * self.chart.width
            self.size = Size(width, max(height, lowest))


@dataclass
class Tile:
    source: Source
    picture: Size
    shape: Shape
    corner: tuple[int, int]
    signals: dict[str, Values]
    curves: Sequence[SignalCurve]

    def __post_init__(self) -> None:
        shape = self.shape
        self._charts = [
            Chart(curve, self._at(*corner), shape.chart, shape.type)
            for curve, corner in zip(self.curves, shape.chart_corners, strict=True)
        ]

    def draw_still(self, image: Image.Image) -> None:
        if self.shape.overlays.has_caption:
            self._draw_caption(ImageDraw.Draw(image))
        for chart in self._charts:
            chart.draw_still(image)

    def draw(self, image: Image.Image, pixels: Pixels, step: int) -> None:
        shape, pen = self.shape, ImageDraw.Draw(image)
        left = (shape.room.width - self.picture.width) // 2
        image.paste(Image.fromarray(pixels), self._at(left, shape.top))
        if shape.overlays.has_readout:
            at = self._at(shape.type.margin, shape.foot + shape.type.margin // 2)
            self._draw_readout(pen, at, step)
        for chart in self._charts:
            chart.draw_cursor(pen, step)

    def _draw_caption(self, pen: ImageDraw.ImageDraw) -> None:
        episode, type = self.source.episode, self.shape.type
        room, (x, y) = self.shape.room.width - 2 * type.margin, self._at(type.margin, 0)
        y += type.margin // 2
        write_identity(pen, type, (x, y), self.source, room)
        colour = OUTCOME_COLOURS[episode.outcome]
        type.write(pen, (x, y + type.line), final_result(self.source), room, colour)
        if assignment := records.assignment(episode):
            type.write(pen, (x, y + 2 * type.line), assignment, room)

    def _draw_readout(self, pen: ImageDraw.ImageDraw, at: tuple[int, int], step: int) -> None:
        """In columns, so that the words stand still while the numbers change."""
        texts = [f"step {step:,}"] + [
            f"{name} {number(value_at(self.signals[name], step))}"
            for name in ("reward", "return")
            if name in self.signals
        ]
        width = self.shape.room.width - 2 * self.shape.type.margin
        for text, share in zip(texts, (0, 0.28, 0.66), strict=False):
            self.shape.type.write(pen, (at[0] + round(share * width), at[1]), text)

    def _at(self, x: int, y: int) -> tuple[int, int]:
        return self.corner[0] + x, self.corner[1] + y


class Segment:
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
            readers = [
                stack.enter_context(contextlib.closing(_FrameReader(each))) for each in self._tiles
            ]
            for index in indices:
                shown = [reader.advance(index * self._stride - self._lead) for reader in readers]
                if is_bare:
                    yield shown[0][0]
                    continue
                image = still.copy()
                for tile, (pixels, step) in zip(self._tiles, shown, strict=True):
                    tile.draw(image, pixels, step)
                yield np.asarray(image)


class _FrameReader:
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


class Timeline:
    """Segments in turn, at the fastest one's rate. Others repeat frames to keep their speed."""

    def __init__(self, segments: Sequence[Segment], size: Size) -> None:
        self.size = size
        self.fps = min(max(segment.fps for segment in segments), limits.MAX_FPS)
        self._lengths = {each: max(round(each.count * self.fps / each.fps), 1) for each in segments}
        self.count = sum(self._lengths.values())
        self.seconds = self.count / self.fps

    def draw(self, count: int | None = None) -> Generator[Pixels, None, None]:
        """Every frame, or this many spread evenly from the first to the last."""
        indices, start = spread(self.count, count or self.count), 0
        for segment, length in self._lengths.items():
            own = (index - start for index in indices if start <= index < start + length)
            yield from segment.draw([index * segment.count // length for index in own])
            start += length

    def sample(self, count: int) -> Generator[Pixels, None, None]:
        """About this many frames, with a share for every segment however short it is."""
        for segment in self._lengths:
            yield from segment.draw(
                spread(segment.count, min(count // len(self._lengths), segment.count))
            )


def arrange(request: ClipRequest, sources: Sequence[Source]) -> Timeline:
    count = len(sources)
    is_row = count > 1 and (request.layout == "row" or request.format == "png")
    columns = (count if count <= LONGEST_ROW else math.ceil(math.sqrt(count))) if is_row else 1
    rows = math.ceil(count / columns) if is_row else 1
    overlays = Overlays(
        request.overlay or count > 1,
        request.overlay,
        len(request.signals),
        charts_below=is_row,
        has_task=any(records.assignment(each.episode) for each in sources),
    )
    pictures = _picture_sizes(sources, columns, overlays)
    shape = Shape(max(pictures), overlays)
    pitch = Size(shape.size.width + GAP, shape.size.height + GAP)
    size = Size(columns * pitch.width - GAP, rows * pitch.height - GAP)
    needs_trace = request.overlay or request.signals
    signals = [find_signals(each.find_trace() if needs_trace else None) for each in sources]
    curves = [_curves(name, sources, signals) for name in request.signals]
    tiles = [
        Tile(
            source,
            pictures[at],
            shape,
            (at % columns * pitch.width, at // columns % rows * pitch.height),
            signals[at],
            [each[at] for each in curves],
        )
        for at, source in enumerate(sources)
    ]
    timeline = Timeline(
        [Segment(tiles, size)] if is_row else [Segment([each], size) for each in tiles], size
    )
    _check_effort(timeline)
    return timeline


def write_identity(
    pen: ImageDraw.ImageDraw,
    type: TextRenderer,
    at: tuple[int, int],
    source: Source,
    room: int,
    suffix: str | None = None,
    colour: Colour = INK,
) -> None:
    """A long name of a run gives way, since the seed and checkpoint tell neighbours apart."""
    episode, run = source.episode, f"Run {source.episode.run}"
    view = (len(episode.views) > 1 or source.view.name == SCENE_VIEW) and source.view.name
    rest = records.joined(records.identity(episode), view, suffix).removeprefix(run)
    taken = min(type.width(run), max(room - type.width(rest), room // 4))
    type.write(pen, at, run, taken, colour)
    type.write(pen, (at[0] + taken, at[1]), rest, room - taken, colour)


def final_result(source: Source) -> str:
    return ("final " if source.episode.return_ is not None else "") + records.result(source.episode)


def spread(total: int, count: int) -> list[int]:
    if count <= 1:
        return [total - 1]
    return [round(at * (total - 1) / (count - 1)) for at in range(count)]


def _picture_sizes(sources: Sequence[Source], columns: int, overlays: Overlays) -> list[Size]:
    if overlays.has_caption or overlays.charts:
        return share_height(sources, WIDEST_PICTURES / columns)
    return _stored_sizes(sources)


def _stored_sizes(sources: Sequence[Source]) -> list[Size]:
    return [each.size.times(zoom_for(each.size, None)) for each in sources]


def share_height(sources: Sequence[Source], longest_side: float) -> list[Size]:
    """Sizes of one height, at which text suits the pictures."""
    sizes = _stored_sizes(sources)
    tallest = max(sizes, key=lambda size: size.height)
    height = tallest.height * math.ceil(ENLARGED_SIDE / max(tallest))
    widest = max(size.width / size.height for size in sizes)
    height = max(min(height, int(longest_side / max(widest, 1))), 1)
    return [Size(max(round(size.width * height / size.height), 1), height) for size in sizes]


def _curves(
    name: str, sources: Sequence[Source], signals: Sequence[dict[str, Values]]
) -> list[SignalCurve]:
    if not any(name in each for each in signals):
        known = {other for each in signals for other in each}
        raise InputError(f"There is no signal {name[:60]!r} to chart. {suggest(name, known)}")
    spans = [_charted_steps(each) for each in sources]
    values = [each.get(name) for each in signals]
    bounds = find_bounds(list(map(within, values, spans)))
    return [SignalCurve(name, own, span, bounds) for own, span in zip(values, spans, strict=True)]


def _charted_steps(source: Source) -> Steps:
    """One step makes no curve, so its chart shows the whole episode."""
    is_one = source.steps.first == source.steps.last
    return Steps(source.view.first_step, source.view.last_step) if is_one else source.steps


def _check_effort(timeline: Timeline) -> None:
    width, height = timeline.size
    most = min(limits.MAX_CLIP_FRAMES, limits.MAX_CLIP_PIXELS // (width * height))
    if timeline.count > most:
        raise InputError(
            f"This clip would have {timeline.count:,} frames, and at {width}x{height} pixels the "
            f"limit is {most:,}. Choose fewer steps or episodes."
        )
