"""From loading the gallery until a failure plays, beside Trackio's media page showing any video."""

import itertools
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

import trackio_rival
from browsing import DESKTOP, chromium
from measure import ROLLREEL, measure, scratch, serving
from playwright.sync_api import Browser, BrowserContext

from rollreel.library.episodes import find_all, media_path
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.settings import Settings

FAILURE = "section[aria-label=failure] .card"
# The page notes the times itself, since asking it over and over would slow it.
STOPWATCH = """
sessionStorage.start ??= performance.timeOrigin;
document.addEventListener("{event}", () => {{
  console.log("elapsed", performance.timeOrigin + performance.now() - sessionStorage.start);
}}, {{ capture: true, once: true }});
"""
CLICK_ONCE_DRAWN = f"""
addEventListener("DOMContentLoaded", () => requestAnimationFrame(() => setTimeout(() =>
  document.querySelector("{FAILURE}")?.click())));
"""


@dataclass(frozen=True)
class Visit:
    name: str
    address: str
    script: str
    pointer: tuple[float, float] | None = None

    def time(self, context: BrowserContext) -> float:
        page = context.new_page()
        said: list[str] = []
        page.on("console", lambda line: line.text.startswith("elapsed") and said.append(line.text))
        page.add_init_script(self.script)
        page.goto(self.address, wait_until="commit")
        deadline = time.monotonic() + 60
        for nudge in itertools.cycle([0, 1]):
            if said:
                break
            if time.monotonic() > deadline:
                raise SystemExit(f"{self.name}: no video showed.")
            # Again and again, since a browser drops the moves that come before its first paint.
            if self.pointer:
                page.mouse.move(self.pointer[0] + nudge, self.pointer[1])
            page.wait_for_timeout(30)
        milliseconds = float(said[0].split()[1])
        page.close()
        return milliseconds


def record(folder: Path, episodes: int) -> None:
    """A third are flown well, and the rest without the main engine."""
    command = [*ROLLREEL, "record", "LunarLander-v3", "--run", "a", "--film", "all"]
    for policy, seeds in [
        ("rollreel.demo.policies:land", f"0-{episodes // 3 - 1}"),
        ("tests.support.faulty_landers:dead_main_engine", f"{episodes // 3}-{episodes - 1}"),
    ]:
        measure(*command, "--policy", policy, "--seeds", seeds, folder=folder)


def list_clips(folder: Path) -> list[tuple[str, str, float]]:
    with Library(Settings(folder / "rollreel-data")) as library:
        return [
            (str(media_path(library, each.id, "video")), each.outcome, each.return_)
            for each in find_all(library, Query())
        ]


def locate_first_failure(browser: Browser, gallery: str) -> tuple[float, float]:
    with browser.new_page(viewport=DESKTOP) as page:
        page.goto(gallery)
        box = page.locator(FAILURE).first.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 3


def time_twice(browser: Browser, visit: Visit) -> tuple[float, float]:
    """With an empty cache, and again with a full one."""
    with browser.new_context(viewport=DESKTOP) as context:
        return visit.time(context), visit.time(context)


def compare(gallery: str, media_page: str, rounds: int) -> None:
    """They take turns, so a machine's drift slows all alike. The first turn warms the servers."""
    shown, playing = (STOPWATCH.format(event=event) for event in ("loadeddata", "playing"))
    with chromium() as browser:
        pointer = locate_first_failure(browser, gallery)
        visits = [
            Visit("Trackio, a first frame of any video", media_page, shown),
            Visit("rollreel, pointing at the first failure", gallery, playing, pointer),
            Visit("rollreel, clicking through to its player", gallery, playing + CLICK_ONCE_DRAWN),
        ]
        turns = [[time_twice(browser, visit) for visit in visits] for _ in range(rounds + 1)][1:]
    for cache, label in enumerate(["An empty cache", "A second visit"]):
        print(f"{label}, median and range of {rounds}:")
        baseline = statistics.median(turn[0][cache] for turn in turns)
        for index, visit in enumerate(visits):
            times = [turn[index][cache] for turn in turns]
            median = statistics.median(times)
            print(
                f"  {visit.name:42}{median:6.0f} ms ({min(times):.0f} to {max(times):.0f})"
                + (f", {baseline / median:.1f} times as fast" if index else "")
            )


def main(episodes: int = 201, rounds: int = 7) -> None:
    with scratch() as folder:
        record(folder, episodes)
        clips = list_clips(folder)
        print(f"{len(clips)} LunarLander clips in each; Trackio {trackio_rival.VERSION}")
        with trackio_rival.showing(clips, folder) as media_page, serving(folder) as gallery:
            compare(gallery, media_page, rounds)
