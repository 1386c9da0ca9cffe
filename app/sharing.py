"""What a page says about the clip that its link names."""

from typing import Any

from rollreel.app import formats
from rollreel.app.links import Links
from rollreel.episodes.steps import Steps
from rollreel.errors import InputError
from rollreel.library.access.shares import nearest_filmed
from rollreel.library.captions import caption
from rollreel.library.records import EpisodeRecord


def read_steps(text: str | None, view: dict[str, Any] | None) -> dict[str, Any]:
    """`steps`, or `steps_problem`: a link with a bad range still opens its episode."""
    steps = problem = None
    try:
        if text and view:
            asked = Steps.parse(text)
            asked.check_within(view["first_step"], view["last_step"])
            steps = asked
    except InputError as error:
        problem = f"{error} The link's range was left out."
    return {"steps": steps, "steps_problem": problem}


def open_graph(url: Links, episode: EpisodeRecord, steps: Steps | None) -> dict[str, object]:
    """The tags from which chat programs and wikis draw a link's preview."""
    cut = [("steps", str(steps))] if steps else []
    length = episode.length is not None and formats.counted(episode.length, "step")
    extent = f"steps {steps}" if steps else length
    tags: dict[str, object] = {
        "site_name": "rollreel",
        "type": "video.other" if episode.views else "website",
        "title": caption(episode),
        "description": ", ".join(part for part in (episode.env, extent) if part),
        "url": url.absolute(f"/e/{episode.id}", cut),
    }
    if not episode.views:
        return tags
    api = f"/api/episodes/{episode.id}"
    video = url.absolute(f"{api}/video.mp4")
    if steps:
        filmed = [("e", episode.id), ("steps", str(nearest_filmed(episode, steps)))]
        video = url.absolute("/api/clips/clip.mp4", filmed)
    return tags | {
        "image": url.absolute(f"{api}/poster"),
        "video": video,
        "video:type": "video/mp4",
        "video:width": episode.video.width,
        "video:height": episode.video.height,
    }
