"""Text on exported frames. Pillow draws it, so none of it reaches an ffmpeg filter."""

import bisect
import contextlib

from PIL import ImageDraw, ImageFont

from rollreel.video.text import INK, Colour

MUTED = (154, 161, 174)
FONTS = ("DejaVuSans.ttf", "Helvetica.ttc", "segoeui.ttf", "LiberationSans-Regular.ttf")
_LONGEST = 300


class Lettering:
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
