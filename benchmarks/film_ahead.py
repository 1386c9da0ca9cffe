"""How long Next takes to play in a triage of unfilmed episodes, beside one of filmed episodes."""

import statistics
import time

from browsing import chromium
from film_on_demand import IS_PLAYING
from measure import measure, scratch, serving
from simulate_first import RECORD

from rollreel.library.episodes import find_all, get_episode
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.settings import Settings

WATCHING_SECONDS = 3


def triage(page, library: Library, address: str, ids: list[str], watching: float) -> list[float]:
    page.goto(f"{address}/e/{ids[0]}?sort=seed&group=none")
    page.wait_for_function(IS_PLAYING, polling=10, timeout=120_000)
    waits, ready = [], 0
    for episode_id in ids[1:]:
        time.sleep(watching)
        state = get_episode(library, episode_id).video.state
        start = time.perf_counter()
        with page.expect_navigation(url=f"**/e/{episode_id}*", wait_until="commit"):
            page.evaluate("document.getElementById('next').click()")
        page.wait_for_function(IS_PLAYING, polling=10, timeout=120_000)
        waits.append(time.perf_counter() - start)
        ready += state == "ready"
    print(f"  {ready} of {len(waits)} were filmed before the click")
    print("  seconds:", *(f"{wait:.2f}" for wait in waits))
    return waits


def main(clicks: int = 20) -> None:
    with scratch() as folder, Library(Settings(folder / "rollreel-data")) as library:
        measure(*RECORD, "--run", "a", "--seeds", f"0-{clicks}", "--film", "none", folder=folder)
        ids = [each.id for each in find_all(library, Query(sort="seed"))]
        with serving(folder) as address, chromium() as browser:
            print("unfilmed")
            unfilmed = triage(browser.new_page(), library, address, ids, WATCHING_SECONDS)
            browser.contexts[0].close()
            print("the same episodes, now filmed, in a browser that has not seen them")
            filmed = triage(browser.new_page(), library, address, ids, 0.5)
    print(
        f"Next plays after {statistics.median(unfilmed):.2f} s (median), and after "
        f"{statistics.median(filmed):.2f} s where all are filmed. "
        f"{sum(wait <= max(filmed) for wait in unfilmed)} of {clicks} were no slower than the "
        f"slowest filmed one, {max(filmed):.2f} s."
    )
