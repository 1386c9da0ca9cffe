"""The demo's jobs, note and report. Each has a key, so that running the demo again adds nothing."""

import importlib.util
import itertools
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from rollreel.app.reports.editing import ReportEditor, draft_report
from rollreel.demo.policies import Weights, train_cartpole
from rollreel.errors import disk_errors
from rollreel.library.episodes import find_page
from rollreel.library.jobs import Job, Runtime, get_job
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.review.notes import add_note
from rollreel.library.review.reports import list_reports
from rollreel.library.runs import list_run_names
from rollreel.rollout.jobs import queue_job
from rollreel.rollout.spec import JobSpec

_AUTHOR = "rollreel demo"
_LAST_STEPS = 30
_NOTE = "The last steps before the failure. A note like this can mark any step or range."
_OPENING = """\
Each figure here is a link alone on a line: choose **Edit** to see them. \
**Add to report** on an episode, the gallery or a diff adds more.

{draft}

## A closer look

The end of the longest failure that was filmed:

{clip}"""

_LANDER = JobSpec(
    env="LunarLander-v3",
    run="lander-wind",
    env_args={"enable_wind": True, "wind_power": 10.0, "turbulence_power": 1.0},
    policy="rollreel.demo.policies:land",
    checkpoint=1,
)
# It takes the lander's place where Box2D is not installed.
_CAR = JobSpec(
    env="MountainCar-v0", run="car-swing", policy="rollreel.demo.policies:swing", checkpoint=1
)
_CARTPOLE = JobSpec(
    env="CartPole-v1",
    run="cartpole-cem",
    checkpoints="cartpole",
    load="rollreel.demo.policies:load_cartpole",
    seeds="0-39",
    film="success=2,failure=3",
)
# An experiment: does it pay to learn only from the best of each generation?
_ELITES, _TRAINING_SEEDS = (4, 14), 4
_STEPS, _EVALUATED_EVERY = 16_000, 4000


def write_up(library: Library, run: str) -> None:
    is_written = any(report.author == _AUTHOR for report in list_reports(library))
    if is_written or run not in list_run_names(library).values():
        return
    failures = find_page(library, Query.of(run=run, outcome="failure", sort="-length")).episodes
    if not (failure := next((each for each in failures if each.views), None)):
        return
    last = failure.length or 0
    first = max(last - _LAST_STEPS, 0)
    if not failure.note_count:
        add_note(library, failure.id, _NOTE, _AUTHOR, first, last)
    draft = draft_report(library, run)
    text = _OPENING.format(draft=draft.text, clip=f"/e/{failure.id}?steps={first}-{last}")
    ReportEditor(library).create(draft.title, text, _AUTHOR)


def run_demo(library: Library, say: Callable[[str], None]) -> None:
    """Queue the jobs for the server's worker, and report when they have ended."""
    folder = library.settings.home / "demo"
    with disk_errors(folder):
        (folder / "cartpole").mkdir(parents=True, exist_ok=True)

    def queue(spec: JobSpec) -> Job:
        runtime = Runtime(sys.executable, str(folder))
        side = spec.run if spec.checkpoint is None else f"{spec.run}@{spec.checkpoint}"
        return queue_job(library, spec, runtime, key=f"demo/{side}/{spec.seeds}")

    def finish(spec: JobSpec) -> None:
        """One at a time, as a process that changes jobs starts afresh."""
        job = queue(spec)
        while not (job := get_job(library, job.id)).finished_at:
            time.sleep(0.2)
        if job.error:
            say(f"The demo's run {job.run} failed: {job.error}")

    base = _LANDER if importlib.util.find_spec("Box2D") else _CAR
    fault = {"policy": f"{base.policy}_with_a_fault", "checkpoint": 2}
    # A dozen filmed at once fill the gallery. The rest are simulated first, and some are filmed.
    first, faulty, rest = (
        base.model_copy(update=changes)
        for changes in (
            {"seeds": "0-11"},
            {"seeds": "0-119", "film": "failure=2"} | fault,
            {"seeds": "12-119", "film": "success=4,failure=8"},
        )
    )
    queue(first)
    _train(folder / "cartpole")
    for spec in first, _CARTPOLE, rest, faulty:
        finish(spec)
    write_up(library, base.run)
    for elites, seed in itertools.product(_ELITES, range(_TRAINING_SEEDS)):
        finish(_train_for_experiment(folder, elites, seed))
    say("The demo is complete.")


def _train(folder: Path) -> None:
    for generation, (steps, weights) in enumerate(itertools.islice(train_cartpole(), 5)):
        if generation != 1:
            _save(folder, steps, weights)


def _train_for_experiment(folder: Path, elites: int, seed: int) -> JobSpec:
    """Each checkpoint is the last generation that had ended by then, so all train equally long."""
    run = f"elites-{elites}-seed-{seed}"
    (folder / run).mkdir(exist_ok=True)
    ended = list(itertools.takewhile(lambda each: each[0] <= _STEPS, train_cartpole(seed, elites)))
    for due in range(_EVALUATED_EVERY, _STEPS + 1, _EVALUATED_EVERY):
        _save(folder / run, due, [weights for steps, weights in ended if steps <= due][-1])
    own = {"run": run, "checkpoints": run, "seeds": "0-9", "film": "none"}
    setting = {"group": f"{elites} elites", "config": {"elites": elites, "seed": seed}}
    return _CARTPOLE.model_copy(update=own | setting)


def _save(folder: Path, steps: int, weights: Weights) -> None:
    if not (path := folder / f"cem_{steps}_steps.json").exists():
        path.write_text(json.dumps(weights.tolist()), "utf-8")
