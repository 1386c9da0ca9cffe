"""The demo's jobs. Each has a key, so that running the demo again adds nothing."""

import importlib.util
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from rollreel.demo.policies import train_cartpole
from rollreel.errors import disk_errors
from rollreel.library.jobs import Job, Site, get_job
from rollreel.library.library import Library
from rollreel.rollout.jobs import queue_job
from rollreel.rollout.spec import JobSpec

_LANDER = JobSpec(
    env="LunarLander-v3",
    run="lander-wind",
    env_args={"enable_wind": True},
    policy="rollreel.demo.policies:land",
    seeds="0-31",
)
_CARTPOLE = JobSpec(
    env="CartPole-v1",
    run="cartpole-cem",
    checkpoints="cartpole",
    load="rollreel.demo.policies:load_cartpole",
    seeds="0-7",
)


def run_demo(library: Library, say: Callable[[str], None]) -> None:
    """Queue the jobs for the server's worker, and report when they have ended."""
    folder = library.settings.home / "demo"
    with disk_errors(folder):
        (folder / "cartpole").mkdir(parents=True, exist_ok=True)

    def queue(spec: JobSpec) -> Job:
        site = Site(sys.executable, str(folder))
        return queue_job(library, spec, site, key=f"demo/{spec.run}")

    jobs = [queue(_LANDER)] if importlib.util.find_spec("Box2D") else []
    if not jobs:
        say("With the box2d extra installed, the demo also lands on the moon.")
    _train(folder / "cartpole")
    for job in [*jobs, queue(_CARTPOLE)]:
        while not (job := get_job(library, job.id)).finished_at:
            time.sleep(0.5)
        if job.error:
            say(f"The demo's run {job.run} failed: {job.error}")
    say("The demo is complete.")


def _train(folder: Path) -> None:
    for generation, (steps, weights) in enumerate(train_cartpole(generations=6)):
        path = folder / f"cem_{steps}_steps.json"
        if generation in (0, 2, 4, 5) and not path.exists():
            path.write_text(json.dumps(weights.tolist()))
