"""Arranging a request's sources as a reel."""

import math
from collections.abc import Sequence

from rollreel import limits
from rollreel.clips.charts import Curve, find_bounds, within
from rollreel.clips.reel import Reel
from rollreel.clips.request import ClipRequest
from rollreel.clips.scenes import Scene
from rollreel.clips.signals import Values, find_signals
from rollreel.clips.sources import Source
from rollreel.clips.tiles import Shape, Tile, Trimmings
from rollreel.episodes.steps import Steps
from rollreel.errors import InputError, suggest
from rollreel.library.captions import assignment
from rollreel.video.film import ENLARGED_SIDE, zoom_for
from rollreel.video.pixels import Size

GAP = 4
LONGEST_ROW = 3
WIDEST_PICTURES = 2880  # together, across a composed frame


def arrange(request: ClipRequest, sources: Sequence[Source]) -> Reel:
    count = len(sources)
    is_row = count > 1 and (request.layout == "row" or request.format == "png")
    columns = (count if count <= LONGEST_ROW else math.ceil(math.sqrt(count))) if is_row else 1
    rows = math.ceil(count / columns) if is_row else 1
    trimmings = Trimmings(
        request.overlay or count > 1,
        request.overlay,
        len(request.signals),
        charts_below=is_row,
        has_task=any(assignment(each.episode) for each in sources),
    )
    pictures = _picture_sizes(sources, columns, trimmings)
    shape = Shape(max(pictures), trimmings)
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
    reel = Reel([Scene(tiles, size)] if is_row else [Scene([each], size) for each in tiles], size)
    _check_effort(reel)
    return reel


def _picture_sizes(sources: Sequence[Source], columns: int, trimmings: Trimmings) -> list[Size]:
    """A bare picture is as it was stored. Others share a height at which text suits them."""
    sizes = [each.size.times(zoom_for(each.size, None)) for each in sources]
    if not (trimmings.has_caption or trimmings.charts):
        return sizes
    tallest = max(sizes, key=lambda size: size.height)
    height = tallest.height * math.ceil(ENLARGED_SIDE / max(tallest))
    widest = max(size.width / size.height for size in sizes)
    height = max(min(height, int(WIDEST_PICTURES / columns / max(widest, 1))), 1)
    return [Size(max(round(size.width * height / size.height), 1), height) for size in sizes]


def _curves(
    name: str, sources: Sequence[Source], signals: Sequence[dict[str, Values]]
) -> list[Curve]:
    if not any(name in each for each in signals):
        known = {other for each in signals for other in each}
        raise InputError(f"There is no signal {name[:60]!r} to chart. {suggest(name, known)}")
    spans = [_charted_steps(each) for each in sources]
    values = [each.get(name) for each in signals]
    bounds = find_bounds(list(map(within, values, spans)))
    return [Curve(name, own, span, bounds) for own, span in zip(values, spans, strict=True)]


def _charted_steps(source: Source) -> Steps:
    """One step makes no curve, so its chart shows the whole episode."""
    is_one = source.steps.first == source.steps.last
    return Steps(source.view.first_step, source.view.last_step) if is_one else source.steps


def _check_effort(reel: Reel) -> None:
    width, height = reel.size
    most = min(limits.MAX_CLIP_FRAMES, limits.MAX_CLIP_PIXELS // (width * height))
    if reel.count > most:
        raise InputError(
            f"This clip would have {reel.count:,} frames, and at {width}x{height} pixels the "
            f"limit is {most:,}. Choose fewer steps or episodes."
        )
