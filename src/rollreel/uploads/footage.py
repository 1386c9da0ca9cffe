"""Uploaded videos and posters: each is what it says it is, and decodes to its end."""

import io
import math
import subprocess
from pathlib import Path

from PIL import JpegImagePlugin

from rollreel import limits
from rollreel.episodes.bundle import Blob
from rollreel.episodes.episode import View
from rollreel.episodes.spool import Workspace
from rollreel.errors import InputError, StorageError
from rollreel.video.ffmpeg import QUIET, VideoError, find_ffmpeg
from rollreel.video.pixels import Size
from rollreel.video.probe import DamagedVideoError, probe
from rollreel.video.refilm import SAFE_INPUT

_ONLY_H264 = ("-codec_whitelist", "h264", "-max_pixels", str((limits.MAX_FRAME_SIDE + 64) ** 2))
_STOPPED = (-9, -15, 255)  # by SIGKILL or SIGTERM, which says nothing about the video


def check_video(blob: Blob, view: View, workspace: Workspace) -> None:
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


def check_poster(blob: Blob) -> None:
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
    """A film is its view enlarged by a whole factor, and padded to even sides."""
    most = size.width // view.width
    return any(
        0 <= size.width - zoom * view.width <= 1 and 0 <= size.height - zoom * view.height <= 1
        for zoom in (most, most - 1)
    )
