"""From a finding to the records of a bundle."""

import contextlib
import time

import numpy as np

from rollreel import limits
from rollreel.episodes.episode import Episode, Footage, View
from rollreel.episodes.ids import new_id
from rollreel.episodes.trace import Trace
from rollreel.episodes.values import as_json, as_metrics, check_whole, clean_text, finite
from rollreel.importers.found import Found
from rollreel.video import Clip

NO_VIDEO = "Its source has no video of it."
_YEAR_3000 = 32_503_680_000


def check_numbers(found: Found) -> None:
    """Raise an InputError for a number that no library can store."""
    bounds = {"seed": limits.MAX_SEED, "checkpoint": 2**63 - 1, "length": 2**31 - 1}
    for name, greatest in bounds.items():
        if (value := getattr(found, name)) is not None:
            check_whole(f"The {name}", value, 0, greatest)


def as_episode(found: Found, run: str, key: str, no_video_cause: str | None) -> Episode:
    judged = not found.is_window
    metrics = {name: n for name, n in found.metrics.items() if name not in found.labels}
    return Episode(
        id=found.id or new_id(),
        key=key,
        run=run,
        origin="import",
        created_at=_created_at(found),
        is_window=found.is_window,
        env=_text(found.env),
        task=_text(found.task),
        instruction=found.instruction and clean_text(found.instruction, limits.MAX_INSTRUCTION),
        phase=found.phase,
        is_extra=found.is_extra,
        seed=found.seed,
        checkpoint=found.checkpoint,
        return_=finite(found.return_) if judged else None,
        length=found.length if judged else None,
        outcome=found.outcome if judged else "unknown",
        reason=_text(found.reason) if judged else None,
        rule=_text(found.rule) if judged else None,
        ended=found.ended,
        metrics=as_metrics({name: np.nan if n is None else n for name, n in metrics.items()}),
        params=as_json(dict(list((found.params | found.labels).items())[: limits.MAX_METRICS])),
        tags=tuple(clean_text(tag, limits.MAX_TAG_LENGTH) for tag in found.tags),
        warnings=tuple(map(clean_text, found.warnings)),
        no_video_cause=no_video_cause,
    )


def as_trace(found: Found) -> bytes | None:
    if not found.rewards:
        return None
    return Trace(rewards=np.asarray(found.rewards, dtype=np.float64), actions=[]).to_bytes()


def as_footage(found: Found, episode_id: str, clip: Clip) -> Footage:
    """Frame k stands for step k, since no source says more."""
    view = View(
        fps=clip.fps,
        frames=clip.frames,
        width=clip.width,
        height=clip.height,
        last_step=clip.frames - 1,
    )
    warnings = list(clip.warnings)
    if found.length is not None and clip.frames - found.length not in (0, 1):
        warnings.append(
            f"The video has {clip.frames:,} frames for {found.length:,} steps, "
            "so the player counts frames."
        )
    return Footage(episode=episode_id, views=(view,), warnings=tuple(warnings))


def _created_at(found: Found) -> float:
    moment = found.created_at
    if moment is None or not 0 <= moment < _YEAR_3000:
        with contextlib.suppress(OSError, ValueError):
            return min(max((found.video or found.source).stat().st_mtime, 0), time.time())
        return time.time()
    return moment


def _text(text: str | None) -> str | None:
    return clean_text(text) if text else None
