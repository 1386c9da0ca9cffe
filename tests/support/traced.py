"""Storing an episode with a trace of one's own, and painted views at any fps and stride."""

import numpy as np

from rollreel.core.bundle import BundleWriter
from rollreel.core.episode import Footage, View
from rollreel.core.trace import Trace
from rollreel.library.ingest import store_spool
from rollreel.video.writer import VideoWriter
from tests.support.painted import paint


def stock_traced(library, each, views=None, **trace):
    """`views` maps names to (fps, stride) or (fps, stride, first step).

    By default the reward that leads to step k is k.
    """
    plain = {"rewards": np.arange(1.0, each.length + 1), "actions": np.arange(each.length) % 2}
    with library.spool.workspace() as workspace:
        bundle = BundleWriter(workspace.new_bundle_path())
        bundle.append(each, [Trace(**plain | trace).to_bytes()])
        if views:
            films = [_film(each, workspace.new_path(".mp4"), name, *views[name]) for name in views]
            footage = Footage(episode=each.id, views=tuple(view for view, _ in films))
            bundle.append(footage, [path for _, clip in films for path in (clip.path, clip.poster)])
        bundle.close()
    store_spool(library)
    return each


def store(library, pairs):
    """Episodes, each with its trace."""
    with library.spool.workspace() as workspace:
        bundle = BundleWriter(workspace.new_bundle_path())
        for each, trace in pairs:
            bundle.append(each, [trace.to_bytes()])
        bundle.close()
    store_spool(library)


def _film(each, path, name, fps, stride, first=0):
    film = VideoWriter(path, fps)
    for step in [*range(first, each.length, stride), each.length]:
        film.add(paint(each.seed or 0, step))
    clip = film.finish()
    size = {"frames": clip.frames, "width": clip.width, "height": clip.height}
    steps = {"stride": stride, "first_step": first, "last_step": each.length}
    return View(name=name, fps=fps, **steps, **size), clip
