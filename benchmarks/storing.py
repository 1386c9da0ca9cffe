"""Storing unfilmed episodes, beside a bare CartPole loop that makes them, and importing as many."""

import gc
import random
import time
from pathlib import Path

from measure import measure, scratch
from startup import warm_up

from rollreel.core.locks import FileLock
from rollreel.importers.pipeline import import_path
from rollreel.library.ingest import store_spool
from rollreel.library.library import Library
from rollreel.settings import Settings

# Random actions give the shortest episodes, of about 22 steps.
LOOP = """
import os, pathlib, time, gymnasium as gym
env = gym.make("CartPole-v1")
{wrap}
env.action_space.seed(0)
env.reset(seed=0)
start = time.perf_counter()
for _ in range({episodes}):
    while not any(env.step(env.action_space.sample())[2:4]):
        pass
    env.reset()
played = time.perf_counter()
{close}
pathlib.Path("seconds").write_text(f"{{played - start}} {{time.perf_counter() - played}}")
os._exit(0)
"""
WRAP = "import rollreel; env = rollreel.RecordEpisodes(env, run='a', film='none')"


def play(folder: Path, episodes: int, wrap: str = "", close: str = "") -> list[float]:
    """The seconds of the loop, and of closing."""
    measure("-c", LOOP.format(episodes=episodes, wrap=wrap, close=close), folder=folder)
    return [*map(float, (folder / "seconds").read_text().split())]


def store_alone(episodes: int) -> tuple[float, int]:
    """The seconds that a trainer's bundles take to store, and the bytes that they add."""
    with scratch() as folder:
        settings = Settings(folder / "rollreel-data")
        with Library(settings) as library:
            spool = library.spool
        empty = (database := settings.home / "rollreel.db").stat().st_size
        with FileLock(spool.lock_path("keeper")) as turn:
            turn.acquire()  # so that the bundles pile up
            play(folder, episodes, WRAP)
        with Library(settings) as library:
            gc.freeze()  # as the process that stores a trainer's episodes does
            start = time.perf_counter()
            stored = store_spool(library)
            seconds = time.perf_counter() - start
            gc.unfreeze()
        assert stored == episodes
        return seconds, database.stat().st_size - empty


def write_manifest(folder: Path, rows: int) -> Path:
    draw, path = random.Random(0).random, folder / "results.csv"
    lines = (
        f"a,{seed},{draw() * 300:.2f},{draw() < 0.7},200,{draw():.3f}\n" for seed in range(rows)
    )
    path.write_text("run,seed,return,success,length,fuel\n" + "".join(lines))
    return path


def import_alone(rows: int) -> float:
    """The seconds that a manifest takes to read and store, like storing without a start."""
    with scratch() as folder:
        settings, manifest = Settings(folder / "rollreel-data"), write_manifest(folder, rows)
        Library(settings).close()
        gc.freeze()
        start = time.perf_counter()
        summary = import_path(manifest, settings=settings)
        seconds = time.perf_counter() - start
        gc.unfreeze()
        assert summary.imported == rows
        return seconds


def main(episodes: int = 10_000) -> None:
    warm_up()
    with scratch() as folder:
        bare, _ = play(folder, episodes)
        wrapped, closing = play(folder, episodes, WRAP, "env.close()")
    storing, size = store_alone(episodes)
    importing = import_alone(episodes)
    print(f"  a bare loop: {episodes / bare:,.0f} episodes a second")
    print(f"  a wrapped loop: {episodes / wrapped:,.0f}, all stored {closing:.1f} s after its end")
    print(f"  storing alone, on SQLite: {episodes / storing:,.0f}")
    print(
        f"  importing a manifest: {episodes / importing:,.0f} rows, "
        f"{storing / importing:.2f} times as fast as storing"
    )
    print(
        f"Storing {episodes:,} CartPole episodes is {bare / storing:.2f} times as fast as a bare "
        f"loop plays them, and each takes {size / episodes:,.0f} bytes with its trace and indexes."
    )


if __name__ == "__main__":
    main()
