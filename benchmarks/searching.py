"""A search over every step, against bare DuckDB on the same files and Rerun's catalog server."""

import itertools
import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import gymnasium as gym
import numpy as np
from measure import clean_settings, install_rival, scratch
from starlette.testclient import TestClient

from rollreel.app import create_app
from rollreel.core.bundle import BundleWriter
from rollreel.core.episode import Episode, new_id
from rollreel.core.trace import Trace
from rollreel.library import parquet
from rollreel.library.ingest import store_spool
from rollreel.library.library import Library
from rollreel.recording.recipes import known_labels
from rollreel.settings import Settings

PLAYED, STORED, TURNS = 2000, 100_000, 6


def play() -> list[Trace]:
    env, traces = gym.make("LunarLander-v3"), []
    env.action_space.seed(0)
    for seed in range(PLAYED):
        observations, actions, rewards, ends = [env.reset(seed=seed)[0]], [], [], [False]
        while not any(ends):
            actions.append(env.action_space.sample())
            observation, reward, *ends, _ = env.step(actions[-1])
            observations.append(observation)
            rewards.append(reward)
        series = {"rewards": rewards, "actions": actions, "observations": observations}
        traces.append(
            Trace(**{k: np.array(v) for k, v in series.items()}, labels=known_labels(env))
        )
    return traces


def fill(home: Path, traces: list[Trace], count: int) -> None:
    """Copies lie further apart than a file of the cache reaches, so none compresses another."""
    packed = itertools.cycle([(len(each.rewards), each.to_bytes()) for each in traces])
    with Library(Settings(home)) as library:
        with library.spool.workspace() as workspace:
            bundle = BundleWriter(workspace.new_bundle_path())
            for seed, (length, trace) in zip(range(count), packed, strict=False):
                own = {"id": new_id(), "created_at": time.time(), "seed": seed, "length": length}
                bundle.append(Episode(run="a", origin="job", env="LunarLander-v3", **own), [trace])
            bundle.close()
        store_spool(library)


def search(home: Path) -> dict[str, float]:
    """In a new process, for its memory. Each turn has another threshold, so nothing is recalled."""
    with Library(Settings(home)) as library, parquet.connect() as duck:
        client = TestClient(create_app(library), "http://localhost")

        def ask(path: str, least: float) -> int:
            where = f"ever(abs(angle) > {least} and y < 0.3)"
            answer = client.get(path, params={"where": where, "limit": 24}).raise_for_status()
            return answer.json()["total"] if path != "/" else 0

        def ask_duckdb(least: float) -> int:
            met = (
                f"SELECT DISTINCT episode FROM read_parquet(?) WHERE abs({angle}) > ? AND {y} < 0.3"
            )
            return len(
                duck.execute(met, [f"{home}/steps/*/*.parquet", least]).fetchnumpy()["episode"]
            )

        start = time.perf_counter()
        ask("/api/episodes", 0.1)
        figures = {"first": time.perf_counter() - start}
        [(_, columns, _)] = json.loads(next(home.glob("steps/*/index.json")).read_bytes())
        angle, y = f"c{columns['angle']}", f"c{columns['y']}"
        ways: dict[str, Callable[[float], int]] = {
            "ours": lambda least: ask("/api/episodes", least),
            "bare": ask_duckdb,
            "page": lambda least: ask("/", least + 0.1),
        }
        times, found = {name: [] for name in ways}, {}
        for turn, name in itertools.product(range(TURNS), ways):
            start = time.perf_counter()
            found[name] = ways[name](0.5 + turn / 1000)
            times[name].append(time.perf_counter() - start)
    assert found["ours"] == found["bare"] > 0
    figures |= {name: statistics.median(own[1:]) for name, own in times.items()}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    size = sum(each.stat().st_size for each in home.glob("steps/*/*")) / 1e6
    return figures | {"found": found["ours"], "peak": peak, "size": size}


def report(traces: list[Trace], count: int) -> dict[str, float]:
    with scratch() as home, ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        fill(home, traces, count)
        own = pool.submit(search, home).result()
    print(
        f"{count:,} episodes, {own['found']:,} found: {own['ours'] * 1000:.0f} ms, "
        f"{own['ours'] / own['bare']:.1f} times bare DuckDB's {own['bare'] * 1000:.0f} ms; "
        f"the gallery {own['page'] * 1000:.0f} ms; the first search {own['first']:.1f} s; "
        f"{own['size']:.0f} MB of cache; a peak of {own['peak']:.0f} MB"
    )
    return own


def ask_rerun(traces: list[Trace]) -> tuple[float, int]:
    python = install_rival("rerun-sdk[catalog]", "0.47.0")
    with scratch() as folder:
        np.savez(folder / "observations.npz", *(each.observations for each in traces))
        private = {"HOME": str(folder), "CI": "1"}  # which turns its analytics off
        command = [python, Path(__file__).with_name("rerun_rival.py"), folder]
        said = subprocess.check_output(command, env=clean_settings() | private, text=True)
    return tuple(json.loads(said.splitlines()[-1]))


def main() -> None:
    traces = play()
    print(f"{statistics.mean(len(each.rewards) for each in traces):.0f} steps an episode")
    few, (seconds, found) = report(traces, PLAYED), ask_rerun(traces)
    assert found == few["found"]
    print(f"Rerun: {seconds * 1000:.0f} ms, {seconds / few['ours']:.1f} times as long")
    many = report(traces, STORED)
    if seconds < 5 * few["ours"] or many["ours"] > 3 * many["bare"] or many["peak"] > 1000:
        sys.exit("Missed a target: 5 times Rerun's speed, 3 times DuckDB's time, or 1 GB.")
