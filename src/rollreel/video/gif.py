"""GIFs with one palette, chosen for their pictures."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

from rollreel.video.ffmpeg import QUIET, VideoError, find_ffmpeg, last_words
from rollreel.video.pixels import Pixels, Size

# A GIF counts in hundredths of a second, and browsers stretch a delay under two of them to ten.
SHORTEST_DELAY, LONGEST_DELAY = 2, 65_535
MAX_GIF_FPS = 100 / SHORTEST_DELAY


def write_palette(path: Path, samples: list[Pixels], colours: int) -> None:
    output = f"-vf palettegen=max_colors={colours} -update 1 -c:v png -f image2"
    _feed(samples, Size.of(samples[0]), 1, output.split(), path)


def write_gif(
    path: Path,
    frames: Iterable[Pixels],
    *,
    count: int,
    fps: float,
    given: Size,
    size: Size,
    palette: Path,
) -> None:
    """Loops, and lasts `count / fps` seconds."""
    last_delay = round(100 * count / fps) - round(100 * (count - 1) / fps)
    # Dithering would make a simulator's flat colours shimmer, and the file several times larger.
    filters = (
        f"[0]scale={size.width}:{size.height}:flags=area,format=bgra[scaled];"
        "[scaled][1]paletteuse=dither=none:diff_mode=rectangle"
    )
    arguments = [
        *("-f", "png_pipe", "-i", f"file:{palette}", "-filter_complex", filters),
        *("-final_delay", str(min(max(last_delay, SHORTEST_DELAY), LONGEST_DELAY)), "-f", "gif"),
    ]
    _feed(frames, given, fps, arguments, path)


def _feed(
    frames: Iterable[Pixels], size: Size, fps: float, arguments: list[str], path: Path
) -> None:
    rate = Fraction(fps).limit_denominator(10_000)
    source = f"-f rawvideo -pix_fmt rgb24 -s {size.width}x{size.height} -framerate {rate} -i pipe:0"
    threads = "-filter_threads 1 -filter_complex_threads 1 -threads 1"
    command = [find_ffmpeg(), *QUIET, *f"-y {threads} {source}".split(), *arguments, f"file:{path}"]
    with tempfile.TemporaryFile() as complaints:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=complaints) as encoder:
            assert encoder.stdin
            # Once the pipe breaks, ffmpeg's own words say more.
            with contextlib.suppress(BrokenPipeError), encoder.stdin:
                for frame in frames:
                    encoder.stdin.write(frame.tobytes())
        if encoder.returncode:
            complaints.seek(0)
            reason = last_words(complaints.read(), encoder.returncode)
            raise VideoError(f"ffmpeg could not write a GIF in {path.parent}: {reason}.")
