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
    timeline = _timeline(record)
    return {
        "episode": record,
        "view": dataclasses.asdict(record.video) if state == "ready" else timeline,
        "timeline": timeline,
        "other_views": [dataclasses.asdict(view) for view in record.views.values()][1:],
        "replay": replay,
        "waiting_for": replay and explain_wait(library, replay),
        "can_film": state in ("renderable", "failed") and bool(get_recipe(library, record.id)),
    }


def every_step(last: int, fps: float = TRACE_FPS) -> dict[str, Any]:
    """A timeline: what a clock runs through."""
    return {"fps": fps, "frames": last + 1, "stride": 1, "first_step": 0, "last_step": last}


def _timeline(record: EpisodeRecord) -> dict[str, Any] | None:
    """Every step, filmed or not, at the video's pace."""
    if video := next(iter(record.views.values()), None):
        return every_step(max(video.last_step, record.length or 0), video.fps * video.stride)
    return every_step(record.length) if record.length else None
