"""A strip of frames, as papers show them: a row for each source, and time from left to right."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image, ImageDraw

from rollreel.clips.layout import final_result, share_height, spread, write_identity
from rollreel.clips.overlays import TextRenderer
from rollreel.clips.sources import Source
from rollreel.core.parsing import Steps
from rollreel.library import records
from rollreel.video.pixels import Size

WHITE, BLACK, BORDER = (255, 255, 255), (0, 0, 0), (190, 190, 190)
LONGEST_SIDE = 7200  # of the pictures together
PAGE_INCHES = 7  # the width at which a word processor or LaTeX places the file


@dataclass(frozen=True)
class StripRow:
    source: Source
    start: int
    """The step of the first column. Each other column lies at an offset from it."""

    def offset_of(self, frame: int) -> int:
        return max(self.source.step_of(frame) - self.start, 0)

    def step_shown(self, offset: int) -> int:
        source = self.source
        within = min(max(self.start + offset, source.steps.first), source.steps.last)
        return source.step_of(source.frame_of(within))

    def label(self, offset: int) -> str:
        episode, step = self.source.episode, self.step_shown(offset)
        has_ended = step == episode.length and not episode.is_window
        is_held = self.start + offset > step or self.start == step
        return f"step {step:,}" + (" (ended)" if has_ended and is_held else "")


def write_strip(path: Path, sources: Sequence[Source], count: int, overlay: bool) -> list[str]:
    """Returns what had to be reduced."""
    rows = _align(sources)
    offsets = _choose_offsets(rows, count)
    image = _draw(rows, offsets, has_captions=overlay or len(rows) > 1)
    image.save(path, dpi=(max(image.width / PAGE_INCHES, 300),) * 2)
    if len(offsets) == count:
        return []
    return [f"Reduced the frames from {count} to {len(offsets)}, since these steps have no more."]


def _align(sources: Sequence[Source]) -> list[StripRow]:
    # A range starts in the first column. Footage that merely begins late stays in step with others.
    earliest = min(each.steps.first for each in sources)
    return [
        StripRow(each, earliest if each.steps.first == each.view.first_step else each.steps.first)
        for each in sources
    ]


def _choose_offsets(rows: Sequence[StripRow], count: int) -> list[int]:
    """Evenly spread over the longest row, on steps that every row filmed if there are enough."""
    end = max(row.offset_of(row.source.frames[-1]) for row in rows)
    stride = math.lcm(*(row.source.view.stride for row in rows))
    if stride * (count - 1) <= end:
        phase = (rows[0].source.view.first_step - rows[0].start) % stride
        offsets = [0, *range(phase or stride, end, stride), end]
    else:
        offsets = sorted({row.offset_of(frame) for row in rows for frame in row.source.frames})
    return [offsets[at] for at in spread(len(offsets), min(count, len(offsets)))]


def _draw(rows: Sequence[StripRow], offsets: Sequence[int], has_captions: bool) -> Image.Image:
    sources, count = [row.source for row in rows], len(offsets)
    labels = [[row.label(offset) for offset in offsets] for row in rows]
    pictures = share_height(sources, LONGEST_SIDE // max(count, len(rows)))
    widest, height = max(pictures)
    # About 8 points across a page, unless the columns are too narrow for that.
    type = TextRenderer(max(min(widest * count // 64, widest // 10), 13))
    cell = max(widest, *(type.width(label) for own in labels for label in own))
    gap = max(cell // 50, 4)
    has_task = any(records.assignment(each.episode) for each in sources)
    above = (1 + has_task) * type.line if has_captions else 0
    has_own_labels = any(own != labels[0] for own in labels)
    pitch = Size(cell + gap, above + height + has_own_labels * type.line + type.margin)
    bottom = len(rows) * pitch.height - type.margin + (0 if has_own_labels else type.line)
    image = Image.new("RGB", (count * pitch.width + gap, bottom + 2 * gap), WHITE)
    pen = ImageDraw.Draw(image)
    for at, (row, picture) in enumerate(zip(rows, pictures, strict=True)):
        top = gap + at * pitch.height
        if has_captions:
            _draw_caption(pen, type, (gap, top), row.source, image.width - 2 * gap)
        top += above
        steps = [row.step_shown(offset) for offset in offsets]
        frames = {step: _read_frame(row.source, step, picture) for step in set(steps)}
        for column, (step, label) in enumerate(zip(steps, labels[at], strict=True)):
            middle = gap + column * pitch.width + cell // 2
            left = middle - picture.width // 2
            # Many environments draw on white, and would have no edge.
            pen.rectangle((left - 2, top - 2, left + picture.width + 1, top + height + 1), BORDER)
            image.paste(frames[step], (left, top))
            if has_own_labels or row is rows[-1]:
                type.write(pen, (middle - type.width(label) // 2, top + height), label, None, BLACK)
    return image


def _draw_caption(
    pen: ImageDraw.ImageDraw, type: TextRenderer, at: tuple[int, int], source: Source, room: int
) -> None:
    write_identity(pen, type, at, source, room, final_result(source), BLACK)
    type.write(pen, (at[0], at[1] + type.line), records.assignment(source.episode), room, BLACK)


def _read_frame(source: Source, step: int, size: Size) -> Image.Image:
    """By seeking, so that a long episode costs no more than a short one."""
    [pixels] = replace(source, steps=Steps(step, step)).read(size)
    return Image.fromarray(pixels)
