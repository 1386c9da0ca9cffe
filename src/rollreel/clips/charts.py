"""A signal's chart, with a cursor that follows the picture."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from rollreel.clips.lettering import MUTED, Lettering
from rollreel.clips.signals import Values, value_at
from rollreel.episodes.numerals import number
from rollreel.episodes.steps import Steps
from rollreel.video.pixels import Size
from rollreel.video.text import INK, PALETTE, PAPER

LINES = [PALETTE[index] for index in (4, 3, 2, 5, 6, 1, 7, 0)]
AXIS = (70, 75, 87)
SMOOTHING = 3  # Pillow's lines are jagged, so they are drawn this much larger and shrunk


@dataclass(frozen=True)
class Curve:
    name: str
    values: Values | None
    steps: Steps
    bounds: tuple[float, float]

    def shown(self) -> Values:
        return within(self.values, self.steps)


def within(values: Values | None, steps: Steps) -> Values:
    return np.empty((0, 1)) if values is None else values[steps.first : steps.last + 1]


def find_bounds(stretches: list[Values]) -> tuple[float, float]:
    """One scale for all, so that episodes can be compared by eye."""
    known = np.concatenate([each[~np.isnan(each)] for each in stretches])
    low, high = (float(known.min()), float(known.max())) if known.size else (0, 0)
    spare = 0 if low < high else max(abs(low) / 2, 1)
    return low - spare, high + spare


class Chart:
    def __init__(self, curve: Curve, corner: tuple[int, int], size: Size, type: Lettering) -> None:
        self._curve, self._type = curve, type
        x, y = corner
        self._title = (x + type.margin, y + type.margin // 2)
        # Usual numbers fit a common margin, which lines the charts up.
        self._left = (
            self._title[0] + max(map(type.width, ["-000.0", *map(number, curve.bounds)])) + 6
        )
        self._right = x + size.width - type.margin
        self._top = self._title[1] + type.line + type.margin // 2
        self._bottom = y + size.height - type.line

    def draw_still(self, image: Image.Image) -> None:
        curve, type, pen = self._curve, self._type, ImageDraw.Draw(image)
        left, top, right, bottom = self._left, self._top, self._right, self._bottom
        image.paste(self._plot(), (left, top))
        pen.line([(left - 1, top), (left - 1, bottom), (right, bottom)], AXIS)
        type.write(pen, self._title, curve.name, right - self._title[0] - type.width("-0.000000"))
        for bound, y in zip(curve.bounds, (bottom - type.line + 4, top - 4), strict=True):
            type.write(pen, (left - 6 - type.width(number(bound)), y), number(bound), colour=MUTED)
        first, last = f"step {curve.steps.first:,}", f"{curve.steps.last:,}"
        type.write(pen, (left, bottom), first, colour=MUTED)
        type.write(pen, (right - type.width(last), bottom), last, colour=MUTED)

    def draw_cursor(self, pen: ImageDraw.ImageDraw, step: int) -> None:
        steps, values = self._curve.steps, self._curve.values
        share = max(step - steps.first, 0) / max(steps.last - steps.first, 1)
        x = round(self._left + share * (self._right - 1 - self._left))
        pen.line([(x, self._top), (x, self._bottom)], INK)
        if values is None or values.shape[1] == 1:
            text = number(value_at(values, step))
            self._type.write(pen, (self._right - self._type.width(text), self._title[1]), text)

    def _plot(self) -> Image.Image:
        size = Size(self._right - self._left, self._bottom - self._top)
        large, inset = size.times(SMOOTHING), SMOOTHING
        pen = ImageDraw.Draw(plot := Image.new("RGB", large, PAPER))
        steps, (low, high) = self._curve.steps, self._curve.bounds
        xs = np.linspace(inset, large.width - inset, steps.last - steps.first + 1)
        # Halved, so that the span of two huge numbers stays finite.
        shares = (high / 2 - self._curve.shown() / 2) / (high / 2 - low / 2)
        for ys, colour in zip((inset + shares * (large.height - 2 * inset)).T, LINES, strict=False):
            known = np.flatnonzero(~np.isnan(ys))
            for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
                points = np.column_stack([xs[run], ys[run]])
                if len(run) == 1:
                    pen.ellipse([*(points[0] - 2 * inset), *(points[0] + 2 * inset)], colour)
                else:
                    pen.line(points.ravel().tolist(), colour, width=SMOOTHING * 3 // 2)
        return plot.reduce(SMOOTHING)
