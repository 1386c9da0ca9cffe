"""How long a page of 24 unfilmed cards takes to have all its posters, beside filming 3 of them."""

import statistics
import time

import psutil
from browsing import chromium
from measure import measure, scratch, serving
from simulate_first import RECORD

from rollreel.library.episodes import find_all, get_episode
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.settings import Settings

CARDS = 24
HAS_POSTERS = """() => {
  const images = [...document.querySelectorAll('.card img')];
  return images.length && images.every((each) => each.src.endsWith('/poster') && each.complete);
}"""


def server_cpu() -> float:
    """Of the server, its worker's children and their encoders."""
    (server,) = (each for each in psutil.Process().children() if "serve" in each.cmdline())
    return sum(sum(each.cpu_times()[:4]) for each in [server, *server.children(recursive=True)])


def timed(work, *arguments) -> tuple[float, float]:
    start, cpu = time.perf_counter(), server_cpu()
    work(*arguments)
    return time.perf_counter() - start, server_cpu() - cpu


def main(pages: int = 3) -> None:
    with scratch() as folder, Library(Settings(folder / "rollreel-data")) as library:
        seeds = f"0-{CARDS * (pages + 1) - 1}"
        measure(*RECORD, "--run", "a", "--seeds", seeds, "--film", "none", folder=folder)
        stored = list(find_all(library, Query(sort="seed")))
        with serving(folder) as address, chromium() as browser:
            page = browser.new_page(viewport={"width": 1366, "height": 1400})

            def look(first: int) -> None:
                chosen = f"where=seed>={first}&where=seed<{first + CARDS}"
                page.goto(f"{address}/?group=none&{chosen}", wait_until="commit")
                page.wait_for_function(HAS_POSTERS, polling=20, timeout=120_000)

            def film(episodes) -> None:
                for each in episodes:
                    page.request.post(f"{address}/api/episodes/{each.id}/render")
                    while get_episode(library, each.id).video.state != "ready":
                        time.sleep(0.02)

            ratios = []
            for first in range(0, len(stored), CARDS):
                shown = stored[first : first + CARDS]
                mean = statistics.mean(each.length for each in shown)
                typical = sorted(shown, key=lambda each: abs(each.length - mean))[:3]
                posters = timed(look, first)
                page.goto("about:blank")
                videos = timed(film, typical)
                ratios.append(posters[0] / videos[0])
                print(
                    f"  {'warm' if first else 'cold'}: {CARDS} posters of {mean:.0f} steps each "
                    f"{posters[0]:.2f} s ({posters[1]:.2f} s of CPU), 3 videos of "
                    f"{statistics.mean(each.length for each in typical):.0f} steps each "
                    f"{videos[0]:.2f} s ({videos[1]:.2f} s of CPU)"
                )
    print(
        f"With a warm worker, {CARDS} posters take {statistics.median(ratios[1:]):.2f} times as "
        "long as filming 3 of their episodes in turn (median)."
    )
