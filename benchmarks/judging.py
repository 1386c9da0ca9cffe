"""Judging 100,000 stored episodes again and undoing that, while another writer goes on."""

import threading
import time

import numpy as np
from measure import ROLLREEL, measure, scratch

from rollreel.core.bundle import BundleWriter
from rollreel.core.episode import Episode, new_id
from rollreel.core.trace import Ending, Trace
from rollreel.library.ingest import store_spool
from rollreel.library.library import Library
from rollreel.settings import Settings

STEPS = 100
COMMANDS = {
    "a rule over the steps": ["--success", "always(abs(angle) < 2.7) and return > 0"],
    "undoing it": ["--undo"],
}


def fill(library: Library, episodes: int) -> None:
    rng, ending = np.random.default_rng(0), Ending(terminated=True, truncated=False)
    with library.spool.workspace() as workspace:
        bundle = BundleWriter(workspace.new_bundle_path())
        for seed in range(episodes):
            signals = {"angle": rng.standard_normal(STEPS + 1, np.float32)}
            steps = {"rewards": np.ones(STEPS), "actions": np.zeros(STEPS, np.int8)}
            facts = {"seed": seed % 100, "checkpoint": seed // 100, "length": STEPS}
            facts |= {"return_": STEPS, "outcome": "success", "ended": "terminated"}
            episode = Episode(id=new_id(), run="a", origin="job", created_at=seed, **facts)
            bundle.append(episode, [Trace(**steps, signals=signals, ending=ending).to_bytes()])
        bundle.close()
    store_spool(library)


def write_until(library: Library, done: threading.Event, waits: list[float]) -> None:
    while not done.wait(0.1):
        start = time.perf_counter()
        with library.database.write():
            waits.append(time.perf_counter() - start)


def main(episodes: int = 100_000) -> None:
    with scratch() as folder, Library(Settings(folder / "rollreel-data")) as library:
        fill(library, episodes)
        for name, flags in COMMANDS.items():
            done, waits = threading.Event(), []
            writer = threading.Thread(target=write_until, args=(library, done, waits))
            writer.start()
            try:
                cost = measure(*ROLLREEL, "judge", *flags, folder=folder)
            finally:
                done.set()
                writer.join()
            print(
                f"  {name}: {cost.cpu_seconds:.0f} s of CPU and {cost.peak_megabytes:.0f} MB; "
                f"another writer waited at most {max(waits):.1f} s"
            )
