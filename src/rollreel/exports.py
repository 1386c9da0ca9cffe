"""Exporting clips from Python and the command line, where a replay may run on the spot."""

import dataclasses
import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import cast
from urllib.parse import unquote

from rollreel.clips import exporting
from rollreel.clips.exporting import Export
from rollreel.clips.request import DEFAULT_MEGABYTES, ClipRequest, Format, Layout, read_parts
from rollreel.clips.sources import list_unfilmed
from rollreel.core.episode import derive_id
from rollreel.core.files import atomic_write
from rollreel.core.parsing import Steps
from rollreel.errors import InputError, StorageError
from rollreel.library.jobs import Job
from rollreel.library.library import Library
from rollreel.library.records import EpisodeRecord, caption
from rollreel.remote.client import PATIENT, BusyError, Client
from rollreel.remote.reader import ServerReader
from rollreel.settings import Settings

Named = str | EpisodeRecord
_SUFFIXES = (".mp4", ".gif", ".png")


def export_clip(
    episodes: Named | Iterable[Named],
    path: str | Path | None = None,
    *,
    steps: str | int | tuple[int, int] | range | None = None,
    view: str | Iterable[str] = (),
    layout: Layout = "row",
    overlay: bool = False,
    signals: str | Iterable[str] = (),
    max_megabytes: float = DEFAULT_MEGABYTES,
) -> Export:
    """Export episodes as an MP4, a GIF or a PNG, filming first any that need it.

    Args:
        episodes: One or several, each from `find_episodes`, an id, or "ID:A-B" for some steps.
        path: The .mp4, .gif or .png file to write. Without it the result is an MP4 in the library's
            cache, for a notebook to show.
        steps: "A-B" or `(A, B)` with both ends, one step, or a `range`. By default it is all.
        view: The names of the views to show. By default it is the main one.
        layout: "row" for side by side, or "sequence" for one after another.
        overlay: Whether to add the caption, outcome, step, reward and return.
        signals: The signals to chart, such as "reward".
        max_megabytes: A GIF's size budget. Its frame rate, colours and width give way until it
            fits.

    Returns:
        The file's `path`, and the `reductions` that were needed. A notebook plays it.
    """
    target = None if path is None else Path(path).expanduser()
    named = [episodes] if isinstance(episodes, Named) else episodes
    ids = [each.id if isinstance(each, EpisodeRecord) else str(each) for each in named]
    parts = read_parts(ids, _read_steps(steps), list(dict.fromkeys(_texts(view))))
    format = "mp4" if target is None else _read_format(target)
    request = ClipRequest(parts, format, layout, overlay, _texts(signals), max_megabytes)
    settings = Settings.from_env()
    export = _fetch(settings, request) if settings.server else _make(request)
    return export if target is None else _save(export, target)


def _fetch(settings: Settings, request: ClipRequest) -> Export:
    parts = (f"{p.episode_id}:{p.steps}" if p.steps else p.episode_id for p in request.parts)
    views = dict.fromkeys(part.view for part in request.parts if part.view is not None)
    params = {
        "e": list(parts)[:: len(views) or 1],
        "view": list(views),
        "layout": request.layout,
        "overlay": request.overlay,
        "signal": list(request.signals),
        "max_mb": request.max_megabytes,
    }
    with Client(settings) as client:
        reader = ServerReader(client)
        path = client.downloads / f"{derive_id(client.address, params)}.{request.format}"
        headers = None
        while headers is None:
            try:
                headers = client.download(
                    f"/api/clips/clip.{request.format}", path, params=params, timeout=PATIENT
                )
            except BusyError:
                reader.wait_for_workers()
        ids = dict.fromkeys(part.episode_id for part in request.parts)
        captions = tuple(caption(reader.get_episode(id)) for id in ids)
    reduced = unquote(headers.get("Rollreel-Reduced", ""))
    reductions = tuple(filter(None, re.split(r"(?<=\.) ", reduced)))
    return Export(path, reductions, captions, f"{'-'.join(ids)}.{request.format}")


def _make(request: ClipRequest) -> Export:
    with Library.existing() as library:
        if unfilmed := list_unfilmed(library, request.parts):
            replays = film(library, unfilmed)
            if any(job.state == "cancelled" for job in replays):
                raise KeyboardInterrupt
        return exporting.export_clip(library, request)


def film(
    library: Library,
    ids: list[str],
    processes: int | None = None,
    on_progress: Callable[[Job], None] = lambda _: None,
) -> list[Job]:
    """Replay in child processes, and return the ended jobs."""
    from rollreel.worker.foreground import Foreground
    from rollreel.worker.pool import usable_cores

    with Foreground(library, min(processes or usable_cores(), len(ids))) as foreground:
        return foreground.render(ids, on_progress)


def _read_steps(steps: object) -> Steps | None:
    match steps:
        case None:
            return None
        case range(step=1) if steps:
            return Steps.parse(f"{steps[0]}-{steps[-1]}")
        case tuple([first, last]) | list([first, last]):
            return Steps.parse(f"{first}-{last}")
    return Steps.parse(str(steps))


def _texts(given: str | Iterable[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given or ()))


def _read_format(target: Path) -> Format:
    if target.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"Cannot tell a format from {target.name!r}. End it in .mp4, .gif or .png."
        )
    return cast(Format, target.suffix[1:].lower())


def _save(export: Export, target: Path) -> Export:
    """A file that is there already is replaced only by a whole one."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(target) as draft:
            shutil.copyfile(export.path, draft)
    except OSError as error:
        raise StorageError(f"Cannot write {target}: {error.strerror}.") from error
    return dataclasses.replace(export, path=target)
