"""The ffmpeg children that encode RGB frames as an mp4, and read exact frames back."""

import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import IO, NoReturn, cast

import numpy as np

from rollreel.core.processes import OWN_GROUP
from rollreel.video.ffmpeg import VideoError, last_words, start_ffmpeg, stream_ffmpeg
from rollreel.video.pixels import Pixels, Size
from rollreel.video.yuv import YuvConverter

QUEUE_BYTES = 8 << 20
PIPE_BYTES = 1 << 20
PATIENCE_SECONDS = 60
GATHERING_SECONDS = 0.01  # frames that go one by one each wake all of ffmpeg's threads

H264 = "-c:v libx264 -preset veryfast -crf 22 -g 60 -threads 1"
# These save a quarter of the time for a sixth more bytes. The next preset would double the bytes.
SHORTCUTS = "-x264-params bframes=0:me=dia:scenecut=0:weightp=0"
COLOUR = "-colorspace bt709 -color_primaries bt709 -color_trc iec61966-2-1 -color_range tv"
TAGS = "setparams=colorspace=bt709:color_primaries=bt709:color_trc=iec61966-2-1:range=tv"


class Encoder:
    """A full queue makes the caller wait; no frame is ever dropped."""

    def __init__(self, path: Path, size: Size, fps: float, zoom: int) -> None:
        self._path = path
        self._written = 0
        self._stderr = b""
        self._broken = False
        room = QUEUE_BYTES // (size.width * size.height * 3)
        self._queue: queue.Queue[Pixels | None] = queue.Queue(min(max(room, 2), 1024))
        self._converter = YuvConverter(size, zoom)
        self._process, self._pipe = _launch(_encoding_arguments(path, self._converter.size, fps))
        self._writer = threading.Thread(target=self._feed, name="rollreel-encoder", daemon=True)
        self._writer.start()

    def write(self, frame: Pixels) -> None:
        """Queue a frame, which nobody may change afterwards."""
        self._wait_for(lambda: self._offer(frame))
        if self._broken:
            self._fail()

    def close(self) -> int:
        """Wait until the file is whole, and return the number of its frames."""
        self._wait_for(lambda: self._offer(None))
        self._wait_for(self._ended)
        if self._broken or self._process.returncode:
            self._fail()
        return self._written

    def kill(self) -> None:
        self._process.kill()
        with suppress(queue.Empty):
            while True:
                self._queue.get_nowait()
        self._offer(None)
        self._ended()

    def _offer(self, frame: Pixels | None) -> bool:
        with suppress(queue.Full):
            self._queue.put(frame, timeout=0 if self._broken else 1)
            return True
        return self._broken

    def _ended(self) -> bool:
        self._writer.join(timeout=1)
        return not self._writer.is_alive()

    def _wait_for(self, attempt: Callable[[], bool]) -> None:
        # Attempts are counted, not timed, so that a suspended trainer is not taken for a stall.
        idle, before = 0, None
        while not attempt():
            now = self._progress()
            idle, before = (idle + 1 if now == before else 1), now
            if idle >= PATIENCE_SECONDS:
                self.kill()
                raise VideoError(
                    f"ffmpeg accepted nothing for {PATIENCE_SECONDS} s and was stopped. "
                    f"Check that the disk of {self._path.parent} responds."
                )

    def _progress(self) -> tuple[int, int]:
        try:
            return self._written, self._path.stat().st_mtime_ns
        except OSError:
            return self._written, 0

    def _fail(self) -> NoReturn:
        self._ended()
        reason = last_words(self._stderr, self._process.returncode)
        raise VideoError(f"ffmpeg could not write a video in {self._path.parent}: {reason}.")

    def _feed(self) -> None:
        try:
            while (frame := self._queue.get()) is not None:
                data = memoryview(self._converter.convert(frame))
                while data:
                    data = data[self._pipe.write(data) :]
                self._written += 1
                if self._queue.empty():
                    time.sleep(GATHERING_SECONDS)
        except (OSError, MemoryError):
            self._broken = True
        _close(self._pipe)
        with cast(IO[bytes], self._process.stderr) as stderr:
            self._stderr = stderr.read()
        self._process.wait()


def read_frames(
    path: Path, fps: float, frames: range, filmed: Size, size: Size
) -> Generator[Pixels, None, None]:
    """An Encoder's frames at `size`. `filmed` is their size before enlarging and padding."""
    rate = _as_fraction(fps)
    arguments = [
        *("-filter_threads", "1", "-threads", "1"),
        *(*_seek(rate, frames.start), "-f", "mov", "-i", f"file:{path}"),
        # From zero and at the video's own rate, ffmpeg neither drops nor repeats a frame.
        *f"-vf setpts=PTS-STARTPTS,{_fit(filmed, size)} -r {rate}".split(),
        *f"-frames:v {len(frames)} -pix_fmt rgb24 -f rawvideo -".split(),
    ]
    length = size.width * size.height * 3
    with stream_ffmpeg(arguments) as decoder:
        for frame in frames:
            if len(data := decoder.pipe.read(length)) < length:
                reason = decoder.last_words()
                raise VideoError(f"Frame {frame} of {path.name} cannot be read: {reason}.")
            yield np.frombuffer(data, np.uint8).reshape(size.height, size.width, 3)


def _as_fraction(fps: float) -> Fraction:
    return Fraction(fps).limit_denominator(1001)


def _seek(rate: Fraction, frame: int) -> list[str]:
    """ffmpeg decodes from the keyframe before. Half a frame early, no rounding can miss."""
    return ["-ss", f"{(frame - 0.5) / rate:.6f}"] if frame else []


def _fit(filmed: Size, size: Size) -> str:
    unpadded = f"crop=iw-mod(iw\\,{filmed.width}):ih-mod(ih\\,{filmed.height}):0:0:exact=1"
    method = "neighbor" if size.width % filmed.width == 0 else "bicubic"
    return f"{unpadded},scale={size.width}:{size.height}:flags={method}"


def _encoding_arguments(path: Path, size: Size, fps: float) -> list[str]:
    source = f"-f rawvideo -pix_fmt yuv420p -s {size.width}x{size.height}"
    return [
        *f"-y -xerror -filter_threads 1 -threads 1 -probesize 32 {source}".split(),
        *f"-framerate {_as_fraction(fps)} -i pipe:0".split(),
        *f"-vf {TAGS} {H264} {SHORTCUTS} {COLOUR} -movflags +faststart -f mp4".split(),
        f"file:{path}",
    ]


# ffmpeg ends when every copy of its pipe is closed, so a forked child must close those it inherits.
# The lock keeps a fork from landing while a pipe is open but not listed.
_pipes: set[IO[bytes]] = set()
_pipes_lock = threading.RLock()


def _launch(arguments: list[str]) -> tuple[subprocess.Popen[bytes], IO[bytes]]:
    with _pipes_lock:
        process = start_ffmpeg(
            arguments,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,  # not a file, which a full disk would leave empty
            **OWN_GROUP,  # Ctrl-C must leave ffmpeg alive to finish the file
        )
        pipe = cast(IO[bytes], process.stdin)
        _pipes.add(pipe)
    _widen(pipe)
    return process, pipe


def _widen(pipe: IO[bytes]) -> None:
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # past the user's allowance, the usual size will do
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)


def _close(pipe: IO[bytes]) -> None:
    with _pipes_lock:
        _pipes.discard(pipe)
        pipe.close()


def _close_inherited() -> None:
    while _pipes:
        _pipes.pop().close()
    _pipes_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_pipes_lock.acquire,
        after_in_parent=_pipes_lock.release,
        after_in_child=_close_inherited,
    )
