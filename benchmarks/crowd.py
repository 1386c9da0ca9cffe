"""Many people reading pages while trainers write, beside the same readers with no trainer."""

import contextlib
import itertools
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
from big_library import fill
from measure import running, scratch, serving

from rollreel.library.episodes import find_all
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.settings import Settings
from tests.support.postgres import Postgres

STORED = 10_000
PAUSE_SECONDS = 1  # a reader's mean pause between two requests
# It sleeps where a real one would compute, or the cores and not the library would be measured.
TRAINER = """
import itertools, pathlib, sys, time
import gymnasium as gym
import rollreel

env = gym.make("tests.support.painted:Painted-v0", length=100, render_mode="rgb_array")
env = rollreel.RecordEpisodes(env, run=sys.argv[1], film=50)
for seed in itertools.count():
    env.reset(seed=seed)
    while not env.step(0)[2]:
        pass
    if seed == 0:
        print("training", flush=True)
    if pathlib.Path("stop").exists():
        break
    time.sleep(0.1)
env.close()
print(seed + 1)
"""


def list_pages(library: Library) -> list[str]:
    filmed = next(iter(find_all(library, Query.of(where="video=ready")))).id
    return [
        *("/", "/?outcome=failure&sort=return", "/?run=run-0&where=fuel>0.5", "/runs"),
        *(f"/e/{filmed}", f"/api/episodes/{filmed}/video.mp4", "/api/episodes?limit=50"),
    ]


def read(address: str, pages: list[str], readers: int, seconds: float) -> str:
    """Each reader has a connection of its own, and goes round the pages."""

    def browse(reader: int) -> list[tuple[float, bool]]:
        draw, answers = random.Random(reader), []
        with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
            for page in itertools.islice(itertools.cycle(pages), reader, None):
                time.sleep(draw.uniform(0, 2 * PAUSE_SECONDS))
                if time.monotonic() > end:
                    break
                answers.append(fetch(client, page))
        return answers

    end = time.monotonic() + seconds
    with ThreadPoolExecutor(readers) as pool:
        times, successes = zip(*itertools.chain(*pool.map(browse, range(readers))), strict=True)
    p50, p99 = np.percentile(times, [50, 99]) * 1000
    errors = successes.count(False)
    return f"{len(times):,} requests, {errors} errors, p50 {p50:.0f} ms, p99 {p99:.0f} ms"


def fetch(client: httpx.Client, page: str) -> tuple[float, bool]:
    start = time.perf_counter()
    try:
        is_success = client.get(page).is_success
    except httpx.TransportError:
        is_success = False
    return time.perf_counter() - start, is_success


@contextlib.contextmanager
def training(folder: Path, trainers: int, settings: dict[str, str]) -> Iterator[dict[str, int]]:
    """After the block, the dictionary says how many episodes each run played."""
    played: dict[str, int] = {}
    with contextlib.ExitStack() as stack:
        processes = {
            run: stack.enter_context(
                running(sys.executable, "-c", TRAINER, run, folder=folder, **settings)
            )
            for run in (f"trainer-{index}" for index in range(trainers))
        }
        for process in processes.values():
            process.stdout.readline()
        yield played
        (folder / "stop").touch()
        played |= {run: int(process.stdout.read()) for run, process in processes.items()}


def audit(library: Library, played: dict[str, int]) -> str:
    wanted = Counter((run, seed) for run, count in played.items() for seed in range(count))
    found = Counter((e.run, int(e.seed)) for e in find_all(library, Query.of(run=list(played))))
    return (
        f"{wanted.total():,} episodes played, {(wanted - found).total()} lost, "
        f"{(found - wanted).total()} stored twice"
    )


def crowd(database_url: str | None, readers: int, trainers: int, seconds: float) -> None:
    settings = {"ROLLREEL_DATABASE_URL": database_url} if database_url else {}
    with scratch() as folder, Library(Settings(folder / "rollreel-data", database_url)) as library:
        fill(library, 1, STORED)
        pages = list_pages(library)
        with serving(folder, **settings) as address:
            for page in pages:  # warms the server
                httpx.get(address + page, timeout=60, trust_env=False).raise_for_status()
            print(f"  {readers} readers alone: {read(address, pages, readers, seconds / 2)}")
            with training(folder, trainers, settings) as played:
                print(f"  with {trainers} trainers: {read(address, pages, readers, seconds)}")
        print(f"  {audit(library, played)}")


def main(readers: int = 20, trainers: int = 8, seconds: float = 20) -> None:
    print(f"SQLite, starting with {STORED:,} episodes")
    crowd(None, readers, trainers, seconds)
    print(f"Postgres, starting with {STORED:,} episodes")
    server = Postgres()
    server.start()
    try:
        crowd(server.new_database(), readers, trainers, seconds)
    finally:
        server.stop()
