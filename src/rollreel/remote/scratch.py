"""A job on a machine that has no library.

Conducting a job and filming by replay need one, so the job gets one of its own for as long as it
runs. Each bundle that this library has stored moves on to the spool that goes to the server.
"""

import contextlib
import math
from collections.abc import Iterator

from rollreel.episodes.spool import Spool
from rollreel.library.library import Library
from rollreel.recording.courier import Courier
from rollreel.settings import Settings


@contextlib.contextmanager
def scratch_library(settings: Settings) -> Iterator[Library]:
    """At its end the server has everything, or a warning says what still waits and why."""
    courier = Courier.hire(settings)
    # Inside a workspace, so that after a kill its bundles are rescued and the rest is cleared.
    home = courier.outbox.workspace.folder / "library"
    try:
        with Library(Settings(home, public_url=settings.public_url or settings.server)) as library:
            library.spool = Spool(home, onward=courier.outbox.spool)
            yield library
    finally:
        courier.dismiss(patience=math.inf)
