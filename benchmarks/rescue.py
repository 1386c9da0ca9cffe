"""A rescue of a LunarLander crash of about 200 steps, beside filming that episode twice."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import httpx
import numpy as np
import psutil
from measure import ROLLREEL, measure, scratch, serving

from rollreel.demo.policies import land
from rollreel.library.episodes import find_all
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.takeovers import list_rescues
from rollreel.settings import Settings

RECORD = (*ROLLREEL, "record", "LunarLander-v3", "--film", "none", "--jobs", 1)


def flare_late(observation: np.ndarray) -> int:
    """Close to the ground, it leaves its main engine off."""
    action = land(observation)
    return 0 if action == 2 and observation[1] < 0.05 else action


def time_server(work: Callable[..., None], *arguments: object) -> tuple[float, float]:
    """Seconds, and the CPU seconds of the server with its worker and all their children."""

    def used() -> float:
        return sum(sum(each.cpu_times()[:4]) for each in psutil.Process().children(recursive=True))

    start, before = time.perf_counter(), used()
    work(*arguments)
    return time.perf_counter() - start, used() - before


def ask(client: httpx.Client, path: str, body: dict[str, str]) -> None:
    answer = client.post(path, json=body).raise_for_status().json()
    job = answer.get("job") or answer["jobs"][0]
    while not (status := client.get(f"/api/jobs/{job}").json())["finished_at"]:
        time.sleep(0.1)
    assert status["state"] == "done", status["error"]


def tell(title: str, rescues: list[tuple[float, float]], films: list[tuple[float, float]]) -> None:
    (wall, cpu), (film_wall, film_cpu) = (
        map(statistics.median, zip(*each, strict=True)) for each in (rescues, films)
    )
    print(
        f"{title}: a rescue takes {wall:.2f} s and {cpu:.2f} s of CPU; filming twice takes "
        f"{2 * film_wall:.2f} s and {2 * film_cpu:.2f} s of CPU (medians)."
    )


def main(rounds: int = 3) -> None:
    with scratch() as folder, Library(Settings(folder / "rollreel-data")) as library:
        good, bad = "rollreel.demo.policies:land", f"{Path(__file__).resolve()}:flare_late"
        measure(*RECORD, "--run", "good", "--seeds", 0, "--policy", good, folder=folder)
        measure(*RECORD, "--run", "bad", "--seeds", "0-299", "--policy", bad, folder=folder)
        failures = find_all(library, Query.of(run="bad", outcome="failure"))
        chosen = sorted(failures, key=lambda each: abs(each.length - 200))[: 2 * rounds]
        ids = [each.id for each in chosen]
        costs = [
            [measure(*ROLLREEL, *command, id, folder=folder) for id in ids[::2]]
            for command in (["rescue", "--with", "good"], ["render"])
        ]
        tell("Commands", *([(each.seconds, each.cpu_seconds) for each in own] for own in costs))
        with serving(folder) as address, httpx.Client(base_url=address) as client:
            time.sleep(5)  # for the worker and its warm child to start
            times = [
                [time_server(ask, client, f"/api/episodes/{id}/{verb}", body) for id in ids[1::2]]
                for verb, body in [("render", {}), ("rescue", {"with": "good"})]
            ]
        tell("From the page", *times[::-1])
        for each in chosen:
            print(f"  {each.length} steps: {list_rescues(library, each.id)[0].summary}")
