"""Text and signal charts on exported frames. Pillow draws them, so no text reaches ffmpeg."""

import bisect
import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from rollreel.core.parsing import Steps
from rollreel.core.trace import Series, Trace
from rollreel.core.units import number
from rollreel.video.pixels import Size
from rollreel.video.text import INK, PALETTE, PAPER, Colour

Values = NDArray[np.float64]  # a row for each step from 0, and a column for each line

MUTED = (154, 161, 174)
AXIS = (70, 75, 87)
LINES = [PALETTE[index] for index in (4, 3, 2, 5, 6, 1, 7, 0)]
FONTS = ("DejaVuSans.ttf", "Helvetica.ttc", "segoeui.ttf", "LiberationSans-Regular.ttf")
MOST_LINES = 8
SMOOTHING = 3  # Pillow's lines are jagged, so they are drawn this much larger and shrunk
_LONGEST = 300


class TextRenderer:
    """One size of type. A FreeType font must stay with one thread, so none is shared."""

    def __init__(self, size: int) -> None:
        self.line = round(size * 1.4)
        self.margin = round(size * 0.6)
        self._font = _font(size)

    def width(self, text: str) -> int:
        return round(self._font.getlength(_printable(text)))

    def write(
        self,
        pen: ImageDraw.ImageDraw,
        at: tuple[int, int],
        text: str,
        room: int | None = None,
        colour: Colour = INK,
    ) -> None:
        """One line whose top left corner is `at`, cut short where it has no more room."""
        text = _printable(text)
        if room is not None and self.width(text) > room:
            fitting = bisect.bisect(
                range(len(text)), room, key=lambda count: self.width(f"{text[:count]}...")
            )
            text = f"{text[: max(fitting - 1, 0)]}..."
        pen.text((at[0], at[1] + self.line // 2), text, colour, self._font, anchor="lm")


def _printable(text: str) -> str:
    # Pillow's own font has no minus sign.
    text = text[:_LONGEST].replace("−", "-").replace("–", "-")
    return "".join(each if each.isprintable() else " " for each in text)


def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in FONTS:
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


def list_signals(traces: Iterable[Trace]) -> list[str]:
    return list(dict.fromkeys(name for trace in traces for name in find_signals(trace)))


def find_signals(trace: Trace | None) -> dict[str, Values]:
    """An agent's are named `AGENT/NAME`. What is not finite is NaN."""
    found: dict[str, Values] = {}
    for name, series in _named(trace) if trace else ():
        if isinstance(series, np.ndarray) and series.size and series.dtype.kind in "biuf":
            values = series.reshape(len(series), -1)
            if values.shape[1] <= MOST_LINES and (known := np.isfinite(values)).any():
                found.setdefault(name, np.where(known, values.astype(float), np.nan))
    return found


def value_at(values: Values | None, step: int) -> float | None:
    """Of the first line."""
    is_known = values is not None and step < len(values) and not np.isnan(values[step, 0])
    return float(values[step, 0]) if values is not None and is_known else None


def _named(trace: Trace, prefix: str = "") -> Iterator[tuple[str, Series]]:
    if np.isfinite(trace.rewards).any():
        # A reward belongs to the state that it led to.
        yield f"{prefix}reward", np.append(np.nan, trace.rewards)
        yield f"{prefix}return", np.append(0, np.nancumsum(trace.rewards))
    yield f"{prefix}action", trace.actions
    for name, series in trace.signals.items():
        yield prefix + name, series
    if trace.observations is not None and trace.observations.ndim == 2:
        for name, column in zip(
            trace.labels.get("observation") or (), trace.observations.T, strict=False
        ):
            yield f"{prefix}{name}", column
    for agent, own in trace.agents.items():
        yield from _named(own, f"{prefix}{agent}/")


@dataclass(frozen=True)
class SignalCurve:
    name: str
    values: Values | None
    steps: Steps
    bounds: tuple[float, float]

    def shown(self) -> Values:
        return within(self.values, self.steps)


def within(values: Values | None, steps: Steps) -> Values:
    return np.empty((0, 1)) if values is None else values[steps.first : steps.last + 1]


def find_bounds(series: list[Values]) -> tuple[float, float]:
    """One scale for all, so that episodes can be compared by eye."""
    known = np.concatenate([each[~np.isnan(each)] for each in series])
    low, high = (float(known.min()), float(known.max())) if known.size else (0, 0)
    spare = 0 if low < high else max(abs(low) / 2, 1)
    return low - spare, high + spare


class Chart:
    def __init__(
        self, curve: SignalCurve, corner: tuple[int, int], size: Size, type: TextRenderer
    ) -> None:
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
