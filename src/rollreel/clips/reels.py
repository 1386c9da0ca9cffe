"""The steps with which a search's match goes into a reel or a report."""

from rollreel.core.parsing import Steps
from rollreel.library.access.shares import nearest_filmed
from rollreel.library.records import EpisodeRecord

_CONTEXT_SECONDS = 0.5
_USUAL_FPS = 30


def _find_stretch(episode: EpisodeRecord) -> Steps | None:
    """None unless it was found by a search, in which only some of its steps decide."""
    match = episode.match
    if not match or (match.first_step, match.last_step) == (0, episode.length or 0):
        return None
    return Steps(match.first_step, match.last_step)


def surround_match(episode: EpisodeRecord) -> Steps | None:
    """With a little of what led there and what followed, since one step alone shows nothing."""
    if not (stretch := _find_stretch(episode)):
        return None
    video = episode.video
    margin = max(round(_CONTEXT_SECONDS * (video.fps or _USUAL_FPS) * (video.stride or 1)), 1)
    return nearest_filmed(episode, Steps(max(stretch.first - margin, 0), stretch.last + margin))


def spell_match(episode: EpisodeRecord) -> str:
    if not (stretch := _find_stretch(episode)):
        return "the whole episode"
    first, last = stretch.first, stretch.last
    return f"step {first:,}" if first == last else f"steps {first:,}–{last:,}"
