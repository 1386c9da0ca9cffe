"""Storing an uploaded bundle. A record that is refused costs none of the others."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from rollreel import limits
from rollreel.episodes.bundle import Receipt, Record, read_bundle
from rollreel.episodes.episode import Episode, Footage, Run
from rollreel.episodes.spool import Workspace
from rollreel.episodes.stored import to_stored
from rollreel.errors import InputError
from rollreel.library.ingest import find_uploaders, ingest_records
from rollreel.library.library import Library
from rollreel.uploads.fields import check_episode, check_footage, check_run
from rollreel.uploads.footage import check_poster, check_video
from rollreel.uploads.traces import check_trace


def receive(
    library: Library, bundle: Path, uploader: str, name: str | None, workspace: Workspace
) -> Receipt:
    """Raises InputError, with nothing stored, unless the file is a whole bundle.

    `name` is the uploader's account's, which a server without sign-in does not have.
    """
    _check_whole(bundle)
    receipt = Receipt(0, [])
    mentions: list[tuple[str, str]] = []
    keyed: set[str] = set()

    def fit_records() -> Iterator[Record]:
        for record in read_bundle(bundle):
            try:
                body = _check(record, name, workspace)
            except InputError as error:
                receipt.refused.append(f"{record.title}: {error}")
                continue
            if not isinstance(body, Run):
                mentions.append(
                    (body.id if isinstance(body, Episode) else body.episode, record.title)
                )
            if isinstance(body, Episode) and body.key:
                keyed.add(body.id)
            yield dataclasses.replace(record, body=to_stored(body))

    receipt.stored = ingest_records(library, fit_records(), uploader)
    owners = find_uploaders(library, {id for id, _ in mentions})
    for id, title in mentions:
        # An import that is not there under its id is there under its key.
        if owners.get(id, uploader if id in keyed else None) != uploader:
            receipt.refused.append(f"{title}: The server holds no episode of yours with this id.")
    return receipt


def _check_whole(bundle: Path) -> None:
    try:
        for count, _ in enumerate(read_bundle(bundle, must_be_whole=True), 1):
            if count > limits.MAX_UPLOAD_RECORDS:
                raise InputError(f"it holds more than {limits.MAX_UPLOAD_RECORDS:,} records")
    except InputError as error:
        raise InputError(f"The upload is refused: {error}.") from None


def _check(record: Record, name: str | None, workspace: Workspace) -> Run | Episode | Footage:
    body: Run | Episode | Footage
    if record.kind == "run":
        body, views, most_traces = check_run(record.arguments, name), 0, 0
    elif record.kind == "episode":
        body, views, most_traces = check_episode(record.arguments), 0, 1
        body.recipe = body.recipe if record.blobs else None  # a replay needs the trace
    else:
        body = check_footage(record.arguments)
        views, most_traces = len(body.views), int(bool(body.views))
    if not 0 <= len(record.blobs) - 2 * views <= most_traces:
        raise InputError("It comes with the wrong number of files.")
    for trace in record.blobs[2 * views :]:
        check_trace(trace)
    for at, view in enumerate(body.views if isinstance(body, Footage) else ()):
        check_poster(record.blobs[2 * at + 1])
        check_video(record.blobs[2 * at], view, workspace)
    return body
