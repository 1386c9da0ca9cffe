"""Filling a library through its one way in, without running an environment."""

import itertools

import numpy as np

from rollreel.core.bundle import BundleWriter
from rollreel.core.episode import Episode, Footage, Run, View, new_id
from rollreel.core.trace import Trace
from rollreel.library.ingest import store_spool
from rollreel.video.writer import VideoWriter
from tests.support.painted import paint

_clock = itertools.count(1_800_000_000)
_videos = {}


def episode(**fields):
    """An episode that is newer than every one made before it."""
    defaults = {"id": new_id(), "run": "a", "origin": "job", "env": "Painted-v0", "length": 5}
    return Episode(**defaults | {"created_at": next(_clock)} | fields)


def stock(library, episodes, film=False, fps=30):
    """Store episodes with traces and, if asked, videos painted with their seed and step."""
    episodes = list(episodes)
    with library.spool.workspace() as workspace:
        bundle = BundleWriter(workspace.new_bundle_path())
        for each in episodes:
            steps = each.length or 0
            trace = Trace(rewards=np.ones(steps), actions=np.arange(steps) % 2)
            bundle.append(each, [trace.to_bytes()])
            if film:
                bundle.append(*painted_footage(each, workspace.new_path(".mp4"), fps))
        bundle.close()
    store_spool(library)
    return episodes


def announce(library, name, group=None, **config):
    """As a trainer does when it starts."""
    with library.spool.workspace() as workspace:
        bundle = BundleWriter(workspace.new_bundle_path())
        bundle.append(Run(name, config, {"python": "3"}, group))
        bundle.close()
    store_spool(library)


def film_later(library, episodes):
    """Give videos to episodes that are stored already."""
    with library.spool.workspace() as workspace:
        bundle = BundleWriter(workspace.new_bundle_path())
        for each in episodes:
            bundle.append(*painted_footage(each, workspace.new_path(".mp4")))
        bundle.close()
    store_spool(library)


def painted_footage(each, path, fps=30):
    video, poster, facts = _film(path, (each.seed or 0) % 65536, each.length, fps)
    path.write_bytes(video)
    view = View(fps=fps, last_step=each.length, **facts)
    return Footage(episode=each.id, views=(view,)), [path, poster]


def _film(path, *key):
    """Tests ask for the same few videos again and again."""
    if key not in _videos:
        seed, length, fps = key
        film = VideoWriter(path, fps)
        for step in range(length + 1):
            film.add(paint(seed, step))
        clip = film.finish()
        facts = {"frames": clip.frames, "width": clip.width, "height": clip.height}
        _videos[key] = clip.path.read_bytes(), clip.poster, facts
    return _videos[key]
