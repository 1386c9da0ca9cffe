"""Describing stored episodes, from the cache where it can."""

import contextlib
import itertools
import math
import time
import zlib
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal

import sqlalchemy as sa

from rollreel import limits
from rollreel.analysis.descriptions import (
    Description,
    DescriptionPart,
    describe_facts,
    describe_pictures,
    describe_steps,
    says_little,
)
from rollreel.core.episode import View, from_stored
from rollreel.core.trace import Trace
from rollreel.library.description_cache import BLOCK
from rollreel.library.history import read_snapshot
from rollreel.library.library import Library
from rollreel.library.media import MissingMediaError
from rollreel.library.query import Snapshot
from rollreel.library.step_cache import read_revisions
from rollreel.library.tables import episodes, traces
from rollreel.video.codec import read_frames
from rollreel.video.ffmpeg import VideoError, find_ffmpeg
from rollreel.video.pixels import Size

_NOTHING = describe_facts({}, {})
_PICTURE = Size(48, 48)
_MOST_PICTURES = 300
_ROWS = sa.select(
    *episodes.c["number", "id", "task", "instruction", "length", "return", "metrics", "views"],
    sa.func.length(traces.c.data).label("trace_size"),
).select_from(episodes.outerjoin(traces))


class OutOfTime(Exception):
    """What was described so far is kept."""


class Describer:
    """`pictures` says whose video is looked at; by default, that of episodes with little else.

    It raises OutOfTime once it has spent `seconds` on what was not cached."""

    def __init__(self, library: Library, seconds: float = math.inf) -> None:
        self.pictures: Literal["all", "needed", "none"] = "needed"
        self.done: set[int] = set()
        self._library, self._seconds = library, seconds

    def describe(self, numbers: Sequence[int]) -> list[Description]:
        """That of a deleted episode is empty."""
        found: dict[int, Description] = {}
        for block, some in itertools.groupby(sorted(numbers), lambda number: number // BLOCK):
            parts = self._library.descriptions.read(block)
            cached = len(parts)
            try:
                with self._library.database.read() as connection:
                    rows = connection.execute(_ROWS.where(episodes.c.number.in_(list(some)))).all()
                    for row in rows:
                        found[row.number] = self._describe(connection, row, parts)
                        self.done.add(row.number)
            finally:
                if len(parts) > cached:
                    self._library.descriptions.write(block, parts)
        return [found.get(number, []) for number in numbers]

    def _describe(
        self,
        connection: sa.Connection,
        row: sa.Row[*tuple[Any, ...]],
        parts: dict[str, DescriptionPart],
    ) -> Description:
        steps = pictures = _NOTHING
        if row.trace_size:  # a trace changes only by gaining observations
            name = f"{row.id}-{row.trace_size}"
            steps = self._get(parts, name, lambda: _read_steps(connection, row.number))
        is_needed = self.pictures == "needed" and says_little(steps)
        if row.views and (is_needed or self.pictures == "all"):
            main = row.views[0]
            with contextlib.suppress(MissingMediaError):
                pictures = self._get(parts, main["video"], lambda: self._look_at(main))
        # Metrics stand in for a state. Beside one, they may only tell how it was recorded.
        has_state = any(each.name not in ("reward", "action") for each in steps.subjects)
        numbers = {"length": row.length, "return": getattr(row, "return")}
        labels = {"task": row.task, "instruction": row.instruction != row.task and row.instruction}
        facts = describe_facts(numbers if has_state else row.metrics | numbers, labels)
        return [facts, steps, pictures]

    def _get(
        self, parts: dict[str, DescriptionPart], name: str, make: Callable[[], DescriptionPart]
    ) -> DescriptionPart:
        if name not in parts:
            if self._seconds < 0:
                raise OutOfTime
            start = time.monotonic()
            parts[name] = make()
            self._seconds -= time.monotonic() - start
        return parts[name]

    def _look_at(self, stored: dict[str, Any]) -> DescriptionPart:
        view = View(**from_stored(View, stored["view"]))
        if not 0 < view.frames <= limits.MAX_CLIP_FRAMES:
            return _NOTHING
        find_ffmpeg()  # the lack of one is no fault of the video
        path, filmed = (
            self._library.media.local_path(stored["video"]),
            Size(view.width, view.height),
        )
        frames = read_frames(path, view.fps, range(view.frames), filmed, _PICTURE)
        stride = math.ceil(view.frames / _MOST_PICTURES)
        try:
            return describe_pictures(itertools.islice(frames, 0, None, stride))
        except VideoError:
            return _NOTHING


def read_version(connection: sa.Connection, snapshot: Snapshot | None) -> Hashable | None:
    """Of an answer about a snapshot. The present's follows the replays that bring observations.
    An earlier time has none, so that its lists keep their order while episodes are filmed."""
    is_present = snapshot in (None, read_snapshot(connection))
    return frozenset(read_revisions(connection).items()) if is_present else None


def _read_steps(connection: sa.Connection, number: int) -> DescriptionPart:
    data = connection.scalar(sa.select(traces.c.data).where(traces.c.episode == number))
    try:
        return describe_steps(Trace.from_bytes(data))
    except (ValueError, TypeError, KeyError, AttributeError, zlib.error):  # it is not compared
        return _NOTHING
