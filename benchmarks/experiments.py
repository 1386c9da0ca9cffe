"""How the experiments page's time grows from 50 runs to 5,000."""

import contextlib
import gc
import itertools
import random
import statistics
import time
from collections.abc import Iterator

from measure import scratch
from million import load
from starlette.testclient import TestClient

from rollreel.app import create_app
from rollreel.core.bundle import BundleWriter
from rollreel.core.episode import Episode, Run, new_id
from rollreel.library.ingest import store_spool
from rollreel.library.library import Library
from rollreel.settings import Settings
from tests.support.postgres import Postgres

ROUNDS = 7
PAGES = [
    "",
    "page=100",
    "q=ppo",
    "q=config.lr<0.01",
    "sort=config.lr",
    "by=config.lr",
    "sort=-success",
]


@contextlib.contextmanager
def filled(runs: int, database_url: str | None) -> Iterator[Library]:
    """Each run has 20 config values, and four evaluations of five episodes."""
    draw = random.Random(0)
    with scratch() as home, Library(Settings(home, database_url)) as library:
        with library.spool.workspace() as workspace:
            bundle = BundleWriter(workspace.new_bundle_path())
            for index in range(runs):
                name, lr = f"ppo-{index}", draw.choice([1e-4, 3e-4, 1e-3])
                config = {f"key{at}": at for at in range(17)} | {"lr": lr, "seed": index % 5}
                bundle.append(Run(name, config | {"out": name}, {"python": "3"}, f"g{index // 5}"))
                facts = {"run": name, "origin": "job", "env": "Lander-v0", "length": 100}
                for checkpoint, seed in itertools.product(range(4), range(5)):
                    outcome = draw.choice(["success", "failure"])
                    own = {"checkpoint": checkpoint, "seed": seed, "outcome": outcome}
                    own |= {"id": new_id(), "created_at": time.time(), "return_": draw.random()}
                    bundle.append(Episode(**facts, **own))
            bundle.close()
        store_spool(library)
        if database_url:
            with library.database.engine.connect() as connection:
                # What autovacuum does by itself within minutes.
                connection.execution_options(isolation_level="AUTOCOMMIT")
                connection.exec_driver_sql("VACUUM ANALYZE")
        yield library


def compare(small_url: str | None, large_url: str | None) -> None:
    """The first load after a start works out the runs' results, and is given apart."""
    with filled(50, small_url) as small, filled(5000, large_url) as large:
        clients = [TestClient(create_app(each), "http://localhost") for each in (small, large)]
        for client in clients:
            load(client, "/runs?archived=1")  # compiles the templates
        gc.freeze()  # as the server does
        for page in PAGES:
            first, *rounds = (
                [load(client, f"/runs?{page}") for client in clients] for _ in range(ROUNDS + 1)
            )
            few, many = (statistics.median(times) for times in zip(*rounds, strict=True))
            print(
                f"  /runs?{page:18}{few * 1000:5.0f} ms{many * 1000:5.0f} ms{many / few:5.1f} times"
                f"; at first {first[0] * 1000:.0f} and {first[1] * 1000:.0f} ms"
            )


def main() -> None:
    print("SQLite: 50 runs, and 5,000")
    compare(None, None)
    print("Postgres: 50 runs, and 5,000")
    server = Postgres()
    server.start()
    try:
        compare(server.new_database(), server.new_database())
    finally:
        server.stop()
