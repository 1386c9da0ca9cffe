"""What a page needs to play an episode, or to say why it has no video."""

import dataclasses
from typing import Any

from rollreel.library.job_reports import explain_wait
from rollreel.library.library import Library
from rollreel.library.records import EpisodeRecord
from rollreel.library.replays import find_replay_job, get_recipe

TRACE_FPS = 30


def describe_footage(library: Library, record: EpisodeRecord) -> dict[str, Any]:
    state = record.video.state
    replay = find_replay_job(library, record.id) if state == "rendering" else None
    return {
        "episode": record,
        "view": _view(record),
        "other_views": [dataclasses.asdict(view) for view in record.views.values()][1:],
        "replay": replay,
        "waiting_for": replay and explain_wait(library, replay),
        "can_film": state in ("renderable", "failed") and bool(get_recipe(library, record.id)),
    }


def every_step(last: int, fps: float = TRACE_FPS) -> dict[str, Any]:
    """A view for a clock that has no video."""
    return {"fps": fps, "frames": last + 1, "stride": 1, "first_step": 0, "last_step": last}


def _view(record: EpisodeRecord) -> dict[str, Any] | None:
    """What the clock runs through: the video's frames or, without one, the trace's steps."""
    if record.video.state == "ready":
        return dataclasses.asdict(record.video)
    return every_step(record.length) if record.length else None
