"""How long a click on an unfilmed episode takes to play, while the worker has a batch job."""

import contextlib
import statistics
import time

from browsing import chromium
from measure import measure, scratch, serving
from simulate_first import RECORD

from rollreel.core.trace import Trace
from rollreel.library.episodes import find_all
from rollreel.library.jobs import get_replay
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.recording.writer import SpoolWriter
from rollreel.rollout.graphics import prepare_rendering
from rollreel.rollout.replay import film_replay
from rollreel.settings import Settings

IS_PLAYING = "() => document.querySelector('main video:not(.card video)')?.currentTime > 0"


def film_alone(library: Library, episode_id: str) -> float:
    """In this process, with nothing else running, into a spool that is thrown away."""
    recipe, trace, _ = get_replay(library, episode_id)
    with scratch() as home, contextlib.closing(SpoolWriter(home)) as spool_writer:
        start = time.perf_counter()
        assert film_replay(spool_writer, episode_id, recipe, Trace.from_bytes(trace)) is None
        return time.perf_counter() - start


def main(clicks: int = 10) -> None:
    prepare_rendering()
    with scratch() as folder, Library(Settings(folder / "rollreel-data")) as library:
        measure(*RECORD, "--run", "a", "--seeds", f"0-{clicks}", "--film", "none", folder=folder)
        alone = {each.id: film_alone(library, each.id) for each in find_all(library, Query())}
        measure(*RECORD, "--run", "batch", "--seeds", "0-9999", "--detach", folder=folder)
        # Or the next episodes would be filmed before their clicks.
        with serving(folder, ROLLREEL_PREVIEWS="off") as address, chromium() as browser:
            page = browser.new_page()
            while not any(find_all(library, Query.of(run="batch"))):
                time.sleep(0.5)
            waits = []
            for episode_id, seconds in alone.items():
                page.goto(f"{address}/?run=a")
                start = time.perf_counter()
                page.evaluate(
                    "link => document.querySelector(link).click()", f"a[href*='{episode_id}']"
                )
                page.wait_for_function(IS_PLAYING, polling=20, timeout=120_000)
                waits.append((time.perf_counter() - start, 2 * seconds + 1))
                print(f"  alone {seconds:.2f} s, click to play {waits[-1][0]:.2f} s")
    warm = waits[1:]  # the first click warms the browser and the worker
    print(
        f"A click plays after {statistics.median(wait for wait, _ in warm):.1f} s (median), and "
        f"{sum(wait <= bound for wait, bound in warm)} of {clicks} within twice the time of "
        "filming alone plus a second."
    )
