"""Storing an uploaded bundle, once its videos have proved to be what they say."""

import dataclasses
import io
import math
import subprocess
from collections.abc import Iterator
from pathlib import Path

from PIL import JpegImagePlugin

from rollreel import limits
from rollreel.core.bundle import Blob, Receipt, Record, read_bundle
from rollreel.core.episode import Episode, Footage, Run, View, to_stored
from rollreel.core.spool import Workspace
from rollreel.errors import InputError, StorageError
from rollreel.library.ingest import find_uploaders, ingest_records
from rollreel.library.library import Library
from rollreel.uploads.checks import check_episode, check_footage, check_run, check_trace
from rollreel.video.ffmpeg import QUIET, VideoError, find_ffmpeg
from rollreel.video.pixels import Size
from rollreel.video.transcode import SAFE_INPUT, DamagedVideoError, probe

_ONLY_H264 = ("-codec_whitelist", "h264", "-max_pixels", str((limits.MAX_FRAME_SIDE + 64) ** 2))
_STOPPED = (-9, -15, 255)  # by SIGKILL or SIGTERM, which says nothing about the video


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
        _check_poster(record.blobs[2 * at + 1])
        _check_video(record.blobs[2 * at], view, workspace)
    return body


def _check_video(blob: Blob, view: View, workspace: Workspace) -> None:
    if blob.size < 8 or Blob(blob.path, blob.offset + 4, 4).read() != b"ftyp":
        raise InputError("Its video is not an mp4.")
    path = workspace.new_path(".mp4")
    try:
        with path.open("wb") as file:
            file.writelines(blob.chunks())
        _decode(path)
        found = probe(path)
    except DamagedVideoError as error:
        raise InputError(str(error)) from None
    except VideoError as error:  # the server's own ffmpeg is at fault, so the sender must wait
        raise StorageError(str(error)) from None
    finally:
        path.unlink(missing_ok=True)
    if not found.plays_everywhere:
        raise InputError("Its video is not plain H.264 in yuv420p.")
    is_on_time = found.frames == 1 or math.isclose(found.steady_fps or 0, view.fps, rel_tol=0.01)
    if found.frames != view.frames or not is_on_time or not _is_enlarged(view, found.size):
        raise InputError(
            f"Its video is not the {view.frames:,} frames of {view.width}x{view.height} "
            f"at {view.fps:g} fps that its view states."
        )


def _check_poster(blob: Blob) -> None:
    if blob.size > limits.MAX_UPLOADED_POSTER_BYTES:
        raise InputError(
            f"Its poster takes more than {limits.MAX_UPLOADED_POSTER_BYTES >> 20} MiB."
        )
    data = io.BytesIO(blob.read())
    try:
        with JpegImagePlugin.JpegImageFile(data) as image:
            is_fit = max(image.size) <= limits.MAX_FRAME_SIDE and image.load() is not None
    except Exception:  # Pillow has no one error for a bad file
        is_fit = False
    if not is_fit:
        raise InputError(
            f"Its poster is not a JPEG of at most {limits.MAX_FRAME_SIDE} pixels a side."
        )


def _decode(path: Path) -> None:
    command = [find_ffmpeg(), *QUIET, "-xerror", "-threads", "1", *SAFE_INPUT, *_ONLY_H264]
    command += ["-f", "mov", "-i", f"file:{path}", "-map", "0:v:0", "-f", "null", "-"]
    silent = subprocess.DEVNULL
    try:
        status = subprocess.call(
            command, stdout=silent, stderr=silent, timeout=limits.MAX_DECODING_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise DamagedVideoError(
            f"it takes over {limits.MAX_DECODING_SECONDS} s to decode"
        ) from None
    if status in _STOPPED:
        raise VideoError("The check of a video was stopped.")
    if status:
        raise DamagedVideoError("it is damaged, or not H.264")


def _is_enlarged(view: View, size: Size) -> bool:
    """A video is its view enlarged by a whole factor, and padded to even sides."""
    most = size.width // view.width
    return any(
        0 <= size.width - zoom * view.width <= 1 and 0 <= size.height - zoom * view.height <= 1
        for zoom in (most, most - 1)
    )
