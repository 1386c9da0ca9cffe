"""`rollreel render`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from rollreel.cli.output import say, show
from rollreel.cli.record import Jobs
from rollreel.settings import Settings

if TYPE_CHECKING:
    from rollreel.library.records import EpisodeRecord, Video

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
    ids, settings = list(dict.fromkeys(ids)), Settings.from_env()
    raise typer.Exit(_render_remotely(settings, ids) if settings.server else _render(ids, jobs))


def _render(ids: list[str], jobs: int | None) -> int:
    from rollreel.cli.job_results import INTERRUPTED
    from rollreel.cli.progress import follow
    from rollreel.exports import film
    from rollreel.library.episodes import get_episode, get_episodes, media_path
    from rollreel.library.library import Library

    replays = []
    with Library.existing() as library:
        if wanted := [id for id in ids if get_episode(library, id).video.state != "ready"]:
            with follow(library, "filming") as on_progress:
                replays = film(library, wanted, jobs, on_progress)
        status = _tell(get_episodes(library, ids), lambda id: media_path(library, id, "video"))
    return INTERRUPTED if any(job.state == "cancelled" for job in replays) else status


def _render_remotely(settings: Settings, ids: list[str]) -> int:
    from rollreel.remote.client import Client
    from rollreel.remote.reader import ServerReader

    with Client(settings) as client:
        reader = ServerReader(client)
        return _tell(reader.film(ids), lambda id: reader.media_path(id, "video"))


def _tell(episodes: "list[EpisodeRecord]", find_video: Callable[[str], Path]) -> int:
    status = 0
    for episode in episodes:
        if episode.video.state == "ready":
            show(f"{episode.id}  {find_video(episode.id)}")
        else:
            say(f"Error: {episode.id} is not filmed: {_explain(episode.video)}", style="red")
            status = 1
    return status


def _explain(video: "Video") -> str:
    return video.cause or _WITHOUT_CAUSE.get(video.state, "its replay failed.")
