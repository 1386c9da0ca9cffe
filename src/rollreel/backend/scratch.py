"""Where a job runs whose real library is on a server, or open on another host."""

import contextlib
import math
from collections.abc import Iterator

from rollreel.core.spool import Spool
from rollreel.library.library import Library
from rollreel.recording.writer import BackgroundWriter
from rollreel.settings import Settings


@contextlib.contextmanager
def open_scratch_library(settings: Settings, address: str | None) -> Iterator[Library]:
    """Each bundle that it stores moves on to the spool of `settings`.

    At its end the real library has everything, or a warning says what still waits and why.
    """
    writer = BackgroundWriter.acquire(settings)
    # Inside a workspace, so that after a kill its bundles are rescued and the rest is cleared.
    home = writer.spool_writer.workspace.folder / "library"
    try:
        with Library(Settings(home, public_url=address)) as library:
            library.spool = Spool(home, onward=writer.spool_writer.spool)
            yield library
    finally:
        writer.release(patience=math.inf)
