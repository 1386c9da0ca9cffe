"""Finding an ffmpeg that works, launching it, and reading its complaints.

`run_ffmpeg` waits for its end, and `stream_ffmpeg` pipes pictures meanwhile. Both are built on
`start_ffmpeg`, which serves by itself where the child has to outlive a block.
"""

import importlib.util
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, cast

from rollreel.errors import RollreelError

CURE = (
    "Run `pip install --force-reinstall imageio-ffmpeg` and unset IMAGEIO_FFMPEG_EXE, "
    "or set it to an ffmpeg built with libx264."
)


class VideoError(RollreelError):
    """Frames cannot be turned into a video."""


def find_ffmpeg() -> str:
    """IMAGEIO_FFMPEG_EXE, or else imageio-ffmpeg's binary, once it has been seen to work."""
    return _tried(os.environ.get("IMAGEIO_FFMPEG_EXE") or _bundled())


def start_ffmpeg(
    arguments: Sequence[str], *, log: str = "error", **options: Any
) -> subprocess.Popen[Any]:
    """`log` is ffmpeg's log level, and `options` are Popen's."""
    binary = find_ffmpeg()
    try:
        return subprocess.Popen(_command(binary, arguments, log), **options)
    except OSError as error:
        raise VideoError(f"Cannot start {binary}: {error.strerror}.") from error


def run_ffmpeg(
    arguments: Sequence[str], *, log: str = "error", timeout: float | None = None
) -> subprocess.CompletedProcess[str]:
    """Its status and what it printed. Raises TimeoutExpired after `timeout` seconds."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with start_ffmpeg(arguments, log=log, encoding="utf-8", errors="replace", **pipes) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


class FfmpegStream:
    def __init__(self, process: subprocess.Popen[bytes], complaints: IO[bytes]) -> None:
        self.pipe = cast(IO[bytes], process.stdin or process.stdout)
        self._process, self._complaints = process, complaints

    def wait(self) -> int:
        """Its exit status."""
        return self._process.wait()

    def last_words(self) -> str:
        status = self.wait()
        self._complaints.seek(0)
        return last_words(self._complaints.read(), status)


@contextmanager
def stream_ffmpeg(arguments: Sequence[str], *, is_fed: bool = False) -> Iterator[FfmpegStream]:
    """The pipe is its output, or its input if it `is_fed`. The block's end stops it."""
    pipe: dict[str, Any] = {"stdin" if is_fed else "stdout": subprocess.PIPE}
    # A file, since a second pipe would fill up while only the first is read.
    with (
        tempfile.TemporaryFile() as complaints,
        start_ffmpeg(arguments, stderr=complaints, **pipe) as process,
    ):
        try:
            yield FfmpegStream(process, complaints)
        finally:
            process.kill()


def last_words(stderr: bytes, status: int | None) -> str:
    """Why ffmpeg stopped. Its first lines hold the cause and the rest the consequences."""
    text = re.sub(r"\[[^\]]* @ \w+\] ", "", stderr.decode(errors="replace"))
    if "No space left on device" in text or "quota exceeded" in text:
        return "the disk is full (no space left on device)"
    lines = dict.fromkeys(line.strip(" .\r") for line in text.split("\n") if line.strip())
    ending = f"killed by signal {-status}" if status and status < 0 else f"exit status {status}"
    return "; ".join([*list(lines)[:3], ending])[-600:]


def _command(binary: str, arguments: Sequence[str], log: str = "error") -> list[str]:
    return [binary, "-nostdin", "-hide_banner", "-loglevel", log, *arguments]


@cache
def _bundled() -> str:
    # imageio-ffmpeg's own search starts ffmpeg once more, so it is only the fallback.
    package = importlib.util.find_spec("imageio_ffmpeg")
    if package and package.origin:
        for binary in Path(package.origin).parent.glob("binaries/ffmpeg-*"):
            with suppress(VideoError):
                return _tried(str(binary))
    try:
        import imageio_ffmpeg

        return str(imageio_ffmpeg.get_ffmpeg_exe())
    except (ImportError, RuntimeError) as error:
        raise VideoError(f"No ffmpeg was found. {CURE}") from error


@cache
def _tried(binary: str) -> str:
    test = "-f rawvideo -pix_fmt yuv420p -s 16x16 -i pipe:0 -c:v libx264 -f null -"
    command = _command(binary, test.split())
    try:
        done = subprocess.run(command, input=bytes(384), capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = getattr(error, "strerror", "it hangs")
        raise VideoError(f"The ffmpeg at {binary} does not run: {reason}. {CURE}") from error
    if done.returncode:
        reason = last_words(done.stderr, done.returncode)
        raise VideoError(f"The ffmpeg at {binary} cannot encode H.264: {reason}. {CURE}")
    return binary
