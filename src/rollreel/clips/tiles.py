"""One source's place in a frame: its caption, picture, readout and charts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw

from rollreel.clips.charts import Chart, Curve
from rollreel.clips.lettering import MUTED, Lettering
from rollreel.clips.signals import Values, value_at
from rollreel.clips.sources import Source
from rollreel.episodes.numerals import number
from rollreel.library import captions
from rollreel.video.pixels import Pixels, Size

NARROWEST = 320
OUTCOME_COLOURS = {"success": (96, 205, 128), "failure": (255, 122, 112), "unknown": MUTED}


@dataclass(frozen=True)
class Trimmings:
    """What surrounds each picture. Nothing covers it."""

    has_caption: bool
    has_readout: bool
    charts: int
    charts_below: bool
    has_task: bool = False
    """The caption has a line for the task and instruction."""


class Shape:
    """Where things lie in a tile with room for a picture of this size."""

    def __init__(self, picture: Size, trimmings: Trimmings) -> None:
        self.trimmings = trimmings
        has_text = trimmings.has_caption or trimmings.charts
        self.room = Size(max(picture.width, NARROWEST if has_text else 1), picture.height)
        self.type = type = Lettering(min(max(self.room.width // 36, 13), 32))
        lines = 2 + trimmings.has_task
        self.top = lines * type.line + type.margin if trimmings.has_caption else 0
        self.foot = self.top + self.room.height
        height = self.foot + (type.line + type.margin if trimmings.has_readout else 0)
        count, lowest = trimmings.charts, 5 * type.line
        if trimmings.charts_below or not count:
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
    curves: Sequence[Curve]

    def __post_init__(self) -> None:
        shape = self.shape
        self._charts = [
            Chart(curve, self._at(*corner), shape.chart, shape.type)
            for curve, corner in zip(self.curves, shape.chart_corners, strict=True)
        ]

    def draw_still(self, image: Image.Image) -> None:
        if self.shape.trimmings.has_caption:
            self._draw_caption(ImageDraw.Draw(image))
        for chart in self._charts:
            chart.draw_still(image)

    def draw(self, image: Image.Image, pixels: Pixels, step: int) -> None:
        shape, pen = self.shape, ImageDraw.Draw(image)
        left = (shape.room.width - self.picture.width) // 2
        image.paste(Image.fromarray(pixels), self._at(left, shape.top))
        if shape.trimmings.has_readout:
            at = self._at(shape.type.margin, shape.foot + shape.type.margin // 2)
            self._draw_readout(pen, at, step)
        for chart in self._charts:
            chart.draw_cursor(pen, step)

    def _draw_caption(self, pen: ImageDraw.ImageDraw) -> None:
        episode, type = self.source.episode, self.shape.type
        view = len(episode.views) > 1 and self.source.view.name
        room, (x, y) = self.shape.room.width - 2 * type.margin, self._at(type.margin, 0)
        y += type.margin // 2
        # A long name of a run gives way, since the seed and checkpoint tell neighbours apart.
        run = f"Run {episode.run}"
        rest = captions.joined(captions.identity(episode), view).removeprefix(run)
        taken = min(type.width(run), max(room - type.width(rest), room // 4))
        type.write(pen, (x, y), run, taken)
        type.write(pen, (x + taken, y), rest, room - taken)
        colour = OUTCOME_COLOURS[episode.outcome]
        result = ("final " if episode.return_ is not None else "") + captions.result(episode)
        type.write(pen, (x, y + type.line), result, room, colour)
        if assignment := captions.assignment(episode):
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
