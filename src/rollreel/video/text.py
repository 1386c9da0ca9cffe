"""The text of an `ansi` environment, drawn as a terminal would show it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rollreel.video.pixels import Pixels, Size

if TYPE_CHECKING:
    from PIL import ImageFont

Colour = tuple[int, ...]

INK, PAPER = (226, 229, 235), (24, 26, 32)
# Black is grey here, to show on dark paper. The bright eight repeat these.
PALETTE = [
    (110, 116, 128),
    (224, 62, 62),
    (52, 168, 83),
    (214, 164, 22),
    (77, 139, 255),
    (206, 92, 220),
    (42, 176, 196),
    (240, 240, 240),
]
FONTS = ("DejaVuSansMono.ttf", "Menlo.ttc", "consola.ttf")
ESCAPE = re.compile(r"\x1b\[([0-9;?]{0,64})([@-~])")
# Spare cells around the first text: most environments add a line for the action after a step.
SIDE, ABOVE, BELOW = 6, 1, 2
GOOD_SIDE = 600


class Style(NamedTuple):
    ink: Colour = INK
    paper: Colour = PAPER
    bold: bool = False
    reverse: bool = False


class Terminal:
    """A grid of characters, sized for the first text. Only text that overflows it is larger."""

    def __init__(self) -> None:
        self._grid: Size | None = None

    def draw(self, text: str) -> Pixels:
        lines = ESCAPE.sub("", text).expandtabs().removesuffix("\n").split("\n")
        used = Size(SIDE + max(map(len, lines)), ABOVE + len(lines))
        grid = self._grid or Size(used.width + SIDE, used.height + BELOW)
        columns, rows = max(grid.width, used.width), max(grid.height, used.height)
        cell = _cell_size(grid)
        Size(columns * cell.width, rows * cell.height).check()
        self._grid = grid
        screen = np.empty((rows, cell.height, columns, cell.width, 3), np.uint8)
        screen[:] = _glyph(" ", Style(), cell)[:, None]
        for row, column, character, style in _cells(text):
            screen[ABOVE + row, :, SIDE + column] = _glyph(character, style, cell)
        return screen.reshape(rows * cell.height, columns * cell.width, 3)


def _cell_size(grid: Size) -> Size:
    unit = min(max(GOOD_SIDE // max(grid.width * 4, grid.height * 6), 2), 8)
    return Size(unit * 4, unit * 6)


def _cells(text: str) -> Iterator[tuple[int, int, str, Style]]:
    row, column, style = 0, 0, Style()
    for token in re.finditer(f"{ESCAPE.pattern}|(.)", text, re.DOTALL):
        codes, command, character = token.groups()
        if command == "m":
            style = _restyle(style, (int(c) if c.isdigit() else 0 for c in codes.split(";")))
        elif character in ("\n", "\r"):
            row, column = row + (character == "\n"), 0
        elif character == "\t":
            column += 8 - column % 8
        elif character and character.isprintable():
            yield row, column, character, style
            column += 1


def _restyle(style: Style, codes: Iterator[int]) -> Style:
    for code in codes:
        if code == 0:
            style = Style()
        elif code in (1, 22):
            style = style._replace(bold=code == 1)
        elif code in (7, 27):
            style = style._replace(reverse=code == 7)
        elif code // 10 in (3, 9):
            style = style._replace(ink=_colour(code % 10, codes) or INK)
        elif code // 10 in (4, 10):
            style = style._replace(paper=_colour(code % 10, codes) or PAPER)
    return style


def _colour(number: int, codes: Iterator[int]) -> Colour | None:
    if number != 8:
        return PALETTE[number] if number < 8 else None
    form = next(codes, None)
    if form == 2:
        return tuple(next(codes, 0) % 256 for _ in "rgb")
    return _indexed(next(codes, 0) % 256) if form == 5 else PALETTE[1]  # Gymnasium's "crimson"


def _indexed(index: int) -> Colour:
    if index < 16:
        return PALETTE[index % 8]
    if index < 232:
        return tuple((0, 95, 135, 175, 215, 255)[(index - 16) // by % 6] for by in (36, 6, 1))
    return (8 + 10 * (index - 232),) * 3


@lru_cache(maxsize=1024)
def _glyph(character: str, style: Style, cell: Size) -> Pixels:
    from PIL import Image, ImageDraw

    ink, paper = (style.paper, style.ink) if style.reverse else (style.ink, style.paper)
    image = Image.new("RGB", cell, paper)
    ImageDraw.Draw(image).text(
        (cell.width / 2, cell.height * 0.8),
        character,
        fill=ink,
        font=_font(round(cell.height * 0.8)),
        anchor="ms",
        stroke_width=int(style.bold and cell.height >= 30),
    )
    return np.asarray(image)


@lru_cache
def _font(size: int) -> "ImageFont.FreeTypeFont | ImageFont.ImageFont":
    from PIL import ImageFont

    for name in FONTS:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)
