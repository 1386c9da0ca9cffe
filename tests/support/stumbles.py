"""Walks that all end alike. In some, the walker stumbles on the way, at any time, and recovers."""

import numpy as np

from rollreel.core.bundle import BundleWriter
from rollreel.core.episode import Footage, View
from rollreel.core.trace import Trace
from rollreel.library.ingest import store_spool
from rollreel.video.writer import VideoWriter
from tests.support.stock import episode

NAMES = ["x", "height", "lean", *(f"joint {at}" for at in range(5))]


def walk(random, stumbles):
    steps = int(random.integers(50, 70))
    states = random.normal(0, 0.03, (steps + 1, len(NAMES))).cumsum(axis=0)
    states[:, 0] += np.linspace(0, 5, steps + 1)
    states[:, 1] = 0.5 + 0.2 * states[:, 1] + random.normal(0, 0.01, steps + 1)
    if stumbles:
        at = random.integers(10, steps - 20)
        states[at : at + 9, 1] -= random.uniform(0.25, 0.4) * np.hanning(9)
    return states


def trace_of(random, states, is_observed=True):
    steps = len(states) - 1
    return Trace(
        rewards=random.normal(0, 0.1, steps),
        actions=random.integers(0, 3, steps),
        observations=states if is_observed else None,
        first_observation=states[0],
        last_observation=states[-1],
        labels={"observation": NAMES},
    )


def film(random, states, path):
    """Each has scenery of its own."""
    scenery = np.full((64, 96, 3), 30, np.uint8)
    scenery[58:] = random.integers(60, 120, 12).repeat(8)[:, None]
    writer = VideoWriter(path, 30)
    for x, height in states[:, :2]:
        frame, top, left = scenery.copy(), int(52 - 60 * height), int(12 + 12 * x)
        frame[top : top + 6, left : left + 6] = 240, 200, 60
        writer.add(frame)
    return writer.finish()


def store_walks(library, count, stumbles, seed=0, kept="observations", **fields):
    """Their ids. `kept` is "observations", "ends", "video" or "nothing"."""
    random, ids = np.random.default_rng([seed, stumbles]), []
    with library.spool.workspace() as workspace:
        bundle = BundleWriter(workspace.new_bundle_path())
        for _ in range(count):
            states = walk(random, stumbles)
            steps = len(states) - 1
            id = "".join(random.choice(list("abcdefghjkmnpqrs"), 12))
            facts = {"id": id, "outcome": "failure", "reason": "timeout", "length": steps}
            each = episode(**facts | fields)
            trace = trace_of(random, states, kept == "observations")
            bundle.append(each, [trace.to_bytes()] if kept in ("observations", "ends") else [])
            if kept == "video":
                clip = film(random, states, workspace.new_path(".mp4"))
                view = View(fps=30, frames=clip.frames, width=96, height=64, last_step=steps)
                bundle.append(Footage(episode=id, views=(view,)), [clip.path, clip.poster])
            ids.append(id)
        bundle.close()
    store_spool(library)
    return ids
