"""`rollreel render`."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from rollreel.cli.output import say, show
from rollreel.cli.record import Jobs

if TYPE_CHECKING:
    from rollreel.library.records import Video

_WITHOUT_CAUSE = {
    "none": "it was stored without what a replay needs.",
    "renderable": "the replay did not get to it.",
    "rendering": "a worker has been asked to film it; see `rollreel jobs`.",
}


def render(
    ids: Annotated[list[str], Argument(metavar="ID...", help="As `rollreel episodes` lists them.")],
    jobs: Jobs = None,
) -> None:
    """Film stored episodes by replaying them."""
    from rollreel.cli.progress import follow
    from rollreel.cli.summary import INTERRUPTED
    from rollreel.exports import film
    from rollreel.library.episodes import get_episode, get_episodes, media_path
    from rollreel.library.library import Library

    ids, replays = list(dict.fromkeys(ids)), []
    with Library.existing() as library:
        if wanted := [id for id in ids if get_episode(library, id).video.state != "ready"]:
            with follow(library, "filming") as on_progress:
                replays = film(library, wanted, jobs, on_progress)
        status = 0
        for episode in get_episodes(library, ids):
            if episode.video.state == "ready":
                show(f"{episode.id}  {media_path(library, episode.id, 'video')}")
            else:
                say(f"Error: {episode.id} is not filmed: {_explain(episode.video)}", style="red")
                status = 1
    raise typer.Exit(INTERRUPTED if any(job.state == "cancelled" for job in replays) else status)


def _explain(video: "Video") -> str:
    return video.cause or _WITHOUT_CAUSE.get(video.state, "its replay failed.")
