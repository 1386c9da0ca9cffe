"""How the pages' times grow from ten thousand episodes to a million."""

import contextlib
import gc
import statistics
import time
from collections.abc import Iterator

from big_library import CHECKPOINTS, fill
from measure import scratch
from starlette.testclient import TestClient

from rollreel.app import create_app
from rollreel.library.episodes import find_all
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.runs import get_run_id
from rollreel.settings import Settings
from tests.support.postgres import Postgres

PER_RUN = 10_000
ROUNDS = 3
CHOICES = [
    "outcome=failure",
    "reason=timeout",
    "seed=17",
    "checkpoint=500000",
    "tag=slow",
    "where=return<0",
    "where=length>990",
    "where=fuel>0.5",
    "where=fuel>0.999",
    "where=wind=2",
    "where=note=drifts",
    "where=starred=true",
    "where=min(reward)>0",
    "sort=-date",
    "sort=return",
    "sort=-length",
    "sort=seed",
    "sort=-fuel",
    "group=checkpoint",
]


def list_pages(library: Library) -> dict[str, str]:
    failures = list(find_all(library, Query.of(run="run-0", outcome="failure")))
    deep = [each for each in failures if each.video.state != "ready"][len(failures) * 9 // 10].id
    last = CHECKPOINTS * 100_000
    return {
        "gallery": "/",
        "list of runs": "/runs",
        "run page": f"/runs/{get_run_id(library, 'run-0')}",
        "diff": f"/diff?a=run-0@{last - 100_000}&b=run-0@{last}",
        "episode": f"/e/{failures[0].id}?run=run-0",
        "in a run": "/?run=run-0",
        "in a run: deep page": f"/?run=run-0&cursor={deep}",
        **{f"in a run: {choice}": f"/?run=run-0&{choice}" for choice in CHOICES},
        "all runs: deep page": f"/?cursor={deep}",
        **{f"all runs: {choice}": f"/?{choice}" for choice in CHOICES},
    }


def compare(small: Library, large: Library) -> None:
    """The two take turns, so a machine's drift slows both alike. The first turn warms caches."""
    sides = [
        (TestClient(create_app(library), "http://localhost"), list_pages(library))
        for library in (small, large)
    ]
    gc.freeze()  # as the server does
    for name in sides[0][1]:
        rounds = [[load(client, pages[name]) for client, pages in sides] for _ in range(ROUNDS + 1)]
        few, many = (statistics.median(times) for times in zip(*rounds[1:], strict=True))
        print(f"  {name:34}{few * 1000:6.0f} ms{many * 1000:7.0f} ms{many / few:6.1f} times")


def load(client: TestClient, address: str) -> float:
    start = time.perf_counter()
    client.get(address).raise_for_status()
    return time.perf_counter() - start


@contextlib.contextmanager
def filled(runs: int, database_url: str | None) -> Iterator[Library]:
    with scratch() as home, Library(Settings(home, database_url)) as library:
        fill(library, runs, PER_RUN)
        yield library


def on_sqlite() -> None:
    print("SQLite: one run of 10,000 episodes, and a hundred of them")
    with filled(1, None) as small, filled(100, None) as large:
        compare(small, large)


def on_postgres() -> None:
    print("Postgres: one run of 10,000 episodes, and a hundred of them")
    server = Postgres()
    server.start()
    try:
        with filled(1, server.new_database()) as small, filled(100, server.new_database()) as large:
            compare(small, large)
    finally:
        server.stop()


def main() -> None:
    on_sqlite()
    on_postgres()
